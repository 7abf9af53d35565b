import json
import shutil
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

import icl
from icl import tasks
from icl.engines.trie import TokenTree
from icl.experiment import Plan
from icl.models.checkpoint import Checkpoint
from icl.models.names import source
from icl.models.options import RunOptions
from icl.selections import SELECTIONS
from icl.tasks import Example, Task
from icl.variants import VARIANTS
from icl_tools.book.pages import live

INSTRUCT = "HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac"  # as in results/
SHAPES = {
    "own beginning": (
        "{{ bos_token }}{% for m in messages %}{% if m.role == 'user' %}[Q] {{ m.content }} [A]"
        "{% else %}{{ m.content }}{{ eos_token }}{% endif %}{% endfor %}"
    ),
    "system turn": (
        "{% if messages[0].role != 'system' %}### system\nBe brief.\n\n{% endif %}"
        "{% for m in messages %}### {{ m.role }}\n{{ m.content | trim }}\n\n{% endfor %}"
        "{% if add_generation_prompt %}### assistant\n{% endif %}"
    ),
}


@pytest.fixture(scope="module")
def save_chat(save_tiny):
    def save(folder, shape, **changes):
        save_tiny(folder, **changes)
        # The first shape's tokenizer also adds a beginning-of-text token by itself, which must not make two.
        tokenizer = AutoTokenizer.from_pretrained(folder, add_bos_token=shape == "own beginning")
        tokenizer.chat_template = SHAPES[shape]
        tokenizer.save_pretrained(folder)
        return str(folder)

    return save


@pytest.fixture(scope="module")
def models(save_chat, tmp_path_factory):
    return {shape: save_chat(tmp_path_factory.mktemp("chat"), shape) for shape in SHAPES} | {INSTRUCT: INSTRUCT}


@pytest.fixture
def experiment(models):
    arguments = {"tasks": "bundled-sentiment", "variants": "gold", "methods": "direct", "ks": 2, "seeds": 1}
    return icl.Experiment(models=models["system turn"], templates="chat", n_eval=2, **arguments)


def tokenizer_of(model):
    return Checkpoint(source(model)).tokenizer.backend


def first_text(experiment):
    return tokenizer_of(experiment.models[0]).decode(experiment.prompts()["ids"][0])


@pytest.mark.filterwarnings("error::icl.IclWarning")
@pytest.mark.parametrize("shape", [*SHAPES, pytest.param(INSTRUCT, marks=pytest.mark.end_to_end)])
def test_the_ids_are_the_tokenizers_own_rendering_and_the_tree_scores_them(experiment, models, shape):
    experiment = experiment.replace(models=models[shape], variants="none,gold")
    task, tokenizer = tasks.load("bundled-sentiment"), tokenizer_of(models[shape])
    for row in experiment.prompts().itertuples():
        messages = []
        for demo in (task.train[i] for i in SELECTIONS["sampled"].rows(task, "", row.k, row.seed)):
            messages += [{"role": "user", "content": demo.input}, {"role": "assistant", "content": demo.output}]
        messages.append({"role": "user", "content": task.test[row.item].input})
        own = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        assert row.ids[: -row.target_tokens] == own
        assert row.ids[-row.target_tokens :] == tokenizer.encode(task.classes[row.option], add_special_tokens=False)
    experiment = experiment.replace(variants="gold")
    tree, plain = (experiment.run(engine=engine, fresh=True) for engine in ("tree", "plain"))
    assert ((tree["nll"] - plain["nll"]).abs() / tree["target_tokens"]).max() < 1e-4


def test_one_prefix_serves_the_cell_and_the_estimate_knows(experiment, scored):
    experiment = experiment.replace(ks=16, n_eval=16)
    plan = Plan([experiment], RunOptions())
    estimate = plan.tokens_left(plan.jobs[0])
    plan.run()
    tree = TokenTree.of(scored)
    assert tree.trunk > 0.9 * len(scored[0].context)
    assert estimate == pytest.approx(len(tree.token), rel=0.1)


@pytest.mark.parametrize("variant", [name for name in VARIANTS if name != "none"])
def test_every_variant_has_its_turns_or_is_refused(experiment, variant):
    if variant in ("labels-only", "no-labels"):
        with pytest.raises(icl.IclError, match=f"{variant} has no meaning in chat.*other variants"):
            experiment.replace(variants=variant).run()
        return
    text = first_text(experiment.replace(variants=variant))
    turns = [turn.split("\n")[1] for turn in text.split("### ")[2:]]
    assert " ".join(turns) == first_text(experiment.replace(variants=variant, templates="minimal"))
    assert len(turns) == 6


def test_a_users_variant_may_not_leave_a_turn_empty(experiment):
    def mute(demos, rng):
        return [Example(d.input, "", d.options) for d in demos]

    with pytest.raises(icl.IclError, match="label empty"):
        experiment.replace(variants=[mute]).run()


def test_the_channel_method_is_refused(experiment):
    with pytest.raises(icl.IclError, match=r"no channel method.*methods='direct'"):
        experiment.replace(methods="channel").run()
    with pytest.warns(icl.IclWarning, match="no channel method"):
        assert set(experiment.replace(methods="direct,channel").prompts()["method"]) == {"direct"}


def test_a_model_with_no_chat_template_is_refused_before_any_work(experiment, model, scored):
    with pytest.raises(icl.IclError, match=r"no chat template.*instruction-tuned"):
        experiment.replace(models=[*experiment.models, model]).run()
    assert not scored


@pytest.mark.end_to_end
@pytest.mark.parametrize("protocol", ["revised", "authors"])
def test_a_small_window_keeps_whole_turns(experiment, save_chat, tmp_path, protocol):
    small = save_chat(tmp_path, "system turn", max_position_embeddings=128)
    experiment = experiment.replace(models=small, ks=16, n_eval="all", protocol=protocol)
    [kept] = set(experiment.run()["k_kept"])
    assert 0 < kept < 16
    assert experiment.prompts()["ids"].tolist() == experiment.replace(ks=kept).prompts()["ids"].tolist()


def test_a_long_item_is_cut_inside_its_turn_and_its_text_stays_text(experiment, tokenizer):
    rows = (Example("word " * 2000 + "[SEP] Why <|endoftext|>?", "a", ("a", "b")),)
    experiment = experiment.replace(tasks=Task("t", "multi-choice", rows, rows), ks=1)
    ids = experiment.prompts()["ids"][0]
    assert 1000 < len(ids) <= 1024 and tokenizer.eos_token_id not in ids
    assert tokenizer.decode(ids).endswith(" [SEP] Why <|endoftext|>?\n\n### assistant\na")


def test_your_own_wording_in_turns(experiment):
    own = icl.Template(name="own", chat=True, instruction="Judge.", input="<{input}>", words={"negative": "bad"})
    text = first_text(experiment.replace(templates=own))
    assert text.startswith("### system\nBe brief.\n\n### user\nJudge.\n\n<") and text.count("Judge.") == 1
    assert text.endswith(">\n\n### assistant\nbad")


def test_an_edited_chat_template_changes_only_the_identity_of_chat(experiment, save_chat, tmp_path, scored):
    experiment = experiment.replace(models=save_chat(tmp_path, "system turn"), templates="minimal,chat")
    size = len(experiment.run())
    (tmp_path / "chat_template.jinja").write_text(SHAPES["system turn"].replace("brief", "kind"))
    experiment.run()
    assert len(scored) == size + size // 2


def test_a_chat_template_that_fails_is_named(experiment, save_chat, tmp_path):
    experiment = experiment.replace(models=save_chat(tmp_path, "system turn"))
    (tmp_path / "chat_template.jinja").write_text("{{ raise_exception('needs a system turn') }}")
    with pytest.raises(icl.IclError, match=r"chat template fails.*needs a system turn"):
        experiment.run()


def test_a_pages_cards_show_turns_and_your_own_wording(experiment, stand_in, monkeypatch):
    stand_in(lambda request: float(request.target[-1]))
    monkeypatch.setattr(live, "show", lambda *parts: shown.extend(parts))
    own = icl.Template(name="own", instruction="Judge.", input="<{input}>", words={"positive": "up", "other": "x"})
    shown = []
    live.prompts(experiment.replace(methods="channel"), ["gold"], task="bundled-sentiment", templates=["chat", own])
    cards, caption = shown
    assert "### assistant\n<u>" in cards and "<mark>Judge.</mark>" in cards
    assert cards.count("<mark>&lt;") == 9 and "<mark>up</mark>" in cards
    assert "direct scoring" in caption and "channel scoring" in caption


def turns_as(user, assistant, asking):
    return (
        f"{{% for m in messages %}}{{% if m.role == 'user' %}}{user}{{% else %}}{assistant}{{% endif %}}{{% endfor %}}"
        f"{{% if add_generation_prompt %}}{asking}{{% endif %}}"
    )


TEXT, PARTS = "{{ m.content }}", "{% for part in m.content %}{{ part.text }}{% endfor %}"
THOUGHT = "{% if loop.last %}{{ '<think>\\n\\n</think>\\n\\n' }}{% endif %}"
# Each with the text of a conversation "Q", "yes", "R" and its answer "no", and what is scored of it.
FINISHED = {
    "a longer opening": (turns_as(f"U={TEXT};", f"A/final={TEXT};", "A"), "U=Q;A/final=yes;U=R;A/final=no", "no"),
    "a space": (turns_as(f"U: {TEXT};", f"A: {TEXT};", "A:"), "U: Q;A: yes;U: R;A: no", " no"),
    "a space in both": (turns_as(f"U: {TEXT};", f"A: {TEXT};", "A: "), "U: Q;A: yes;U: R;A: no", " no"),
    "an open thought": (turns_as(f"U={TEXT};", f"A={TEXT};", "A=<think>"), "U=Q;A=yes;U=R;A=no", "no"),
    "an empty thought": (
        turns_as(f"U={TEXT};", f"A={THOUGHT}{TEXT};", "A="),
        "U=Q;A=yes;U=R;A=<think>\n\n</think>\n\nno",
        "no",
    ),
    "parts": (turns_as(f"U={PARTS};", f"A={PARTS};", "A="), "U=Q;A=yes;U=R;A=no", "no"),
    "parts for the user": (turns_as(f"U={PARTS};", f"A={TEXT};", "A="), "U=Q;A=yes;U=R;A=no", "no"),
}


@pytest.fixture
def with_template(experiment, model, tmp_path):
    def make(template):
        folder = shutil.copytree(model, tmp_path / "m", dirs_exist_ok=True)
        (folder / "chat_template.jinja").write_text(template)
        train, test = (Example("Q", "yes", ("no", "yes")),), (Example("R", "no", ("no", "yes")),)
        return experiment.replace(models=folder, tasks=Task("t", "multi-choice", train, test), ks=1)

    return make


@pytest.mark.parametrize("shape", FINISHED)
def test_an_answer_is_scored_as_it_stands_in_a_finished_turn(with_template, tokenizer, shape):
    template, text, target = FINISHED[shape]
    row = with_template(template).prompts().iloc[0]
    assert row["ids"] == tokenizer.encode(text) and tokenizer.decode(row["ids"][-row["target_tokens"] :]) == target


@pytest.fixture(scope="module")
def spaced(model, tmp_path_factory):
    folder = shutil.copytree(model, tmp_path_factory.mktemp("spaced") / "m")
    (folder / "chat_template.jinja").write_text(FINISHED["a space"][0])
    return Checkpoint(source(str(folder))).chat_tokenizer


@given(st.lists(st.text("ab 1:-\né", min_size=1, max_size=5), min_size=1, max_size=3))
def test_any_answers_share_one_context_and_keep_their_own_tokens(spaced, answers):
    context, targets = spaced.conversation(["Q", "yes", "R"], answers)
    for answer, target in zip(answers, targets, strict=True):
        assert target and [*context, *target] == spaced.backend.encode(f"U: Q;A: yes;U: R;A: {answer}")


@pytest.mark.parametrize(("shape", "is_renewed"), [("a longer opening", True), ("a space", True), (None, False)])
def test_only_chats_whose_tokens_have_changed_lose_their_older_key(with_template, monkeypatch, shape, is_renewed):
    experiment = with_template(FINISHED[shape][0] if shape else SHAPES["system turn"])
    now = Plan([experiment], RunOptions()).jobs[0].keys
    monkeypatch.setattr("icl.store.renewed_keys.answered_elsewhere", lambda prompts: False)
    assert (now != Plan([experiment], RunOptions()).jobs[0].keys) == is_renewed


@pytest.mark.parametrize("template", ["{{ messages[-1].content }}", turns_as("{{ m.value }}", TEXT, ""), "Hello"])
def test_a_template_that_loses_text_is_refused(with_template, template):
    with pytest.raises(icl.IclError, match="leaves the text of some turns out"):
        with_template(template).run()


def test_the_template_of_an_image_processor_is_used(with_template, tokenizer, tmp_path):
    template, text, _ = FINISHED["parts"]
    experiment = with_template("")
    (tmp_path / "m/chat_template.jinja").unlink()
    (tmp_path / "m/chat_template.json").write_text(json.dumps({"chat_template": template}))
    assert tokenizer.decode(experiment.prompts()["ids"][0]) == text


def test_the_date_is_fixed(with_template, monkeypatch, scored):
    experiment = with_template("{{ strftime_now('%d %b %Y') }} " + SHAPES["system turn"])
    size = len(experiment.run())

    class Later(datetime):
        @classmethod
        def now(cls):
            return datetime(2100, 2, 3)

    monkeypatch.setattr("transformers.utils.chat_template_utils.datetime", Later)
    assert len(experiment.run()) == len(scored) == size and first_text(experiment).startswith("01 Jan 2025 ###")

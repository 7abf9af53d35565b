import pandas as pd
import pytest

import icl
from icl.templates import TEMPLATES
from icl.variants import VARIANTS, Variant

FIELDS = {
    "name": "mood",
    "instruction": "Judge each {review}.",
    "input": "Review: {input} How is it?",
    "output": "Mood: {output}",
    "words": {"positive": "yes", "negative": "no"},
}
MOOD = icl.Template(**FIELDS)
FILE = """\
instruction: Judge each {review}.
Input: "Review: {input} How is it?"

output: 'Mood: {output}'
words:
  Positive: yes
  negative: no
"""


@pytest.fixture
def experiment(model):
    return icl.Experiment(
        models=model, tasks="bundled-sentiment", variants="gold", methods="direct", ks=2, seeds=1, n_eval=2
    )


@pytest.fixture
def texts(tokenizer):
    def decode(experiment, **changes):
        return [tokenizer.decode(ids) for ids in experiment.replace(**{"templates": MOOD} | changes).prompts()["ids"]]

    return decode


def test_a_template_words_demonstrations_and_test_items_alike(experiment, texts):
    pool = tuple(icl.Example(f"{{film}} {i}", "positive", ("negative", "positive")) for i in (1, 1, 2))
    task = icl.tasks.Task("t", "classification", pool[:2], pool[2:])
    one, two = "Review: {film} 1 How is it?", "Review: {film} 2 How is it?"
    assert texts(experiment, tasks=task, ks=1) == [
        f"Judge each {{review}}. {one} Mood: yes {two} Mood: {word}" for word in ("no", "yes")
    ]
    assert (
        texts(experiment, tasks=task, ks=0, separators="newline")[0] == f"Judge each {{review}}.\n\n\n{two}\nMood: no"
    )
    assert texts(experiment, tasks=task, ks=0, methods="channel")[0] == f"Judge each {{review}}. Mood: no {two}"


@pytest.mark.parametrize("variant", [name for name in VARIANTS if name != "none"])
def test_a_variant_changes_what_is_inside_the_wrappers(experiment, texts, variant):
    text = texts(experiment, variants=variant)[0]
    assert text.count("Review: ") == (1 if variant == "labels-only" else 3)
    assert text.count("Mood: ") == (1 if variant == "no-labels" else 3)
    assert "Mood: positive" not in text and "Mood: negative" not in text


def test_templates_share_their_items_labels_and_random_draws(experiment, texts):
    experiment = experiment.replace(variants="random", ks=16)
    renamed = icl.Template(name="renamed", words={"positive": "up"})
    assert texts(experiment, templates=renamed) == [
        text.replace(" positive", " up") for text in texts(experiment, templates="minimal")
    ]
    scores = experiment.replace(templates=["minimal", renamed], seeds=[1, 2, 3]).run()
    minimal, own = (rows[["seed", "item", "label", "is_gold"]].to_numpy() for _, rows in scores.groupby("template"))
    assert (minimal == own).all()
    assert icl.compare(scores, "renamed", "minimal", on="template")["low"].notna().all()


@pytest.mark.parametrize("protocol", ["revised", "authors"])
@pytest.mark.parametrize("k", [0, 32])
def test_neither_the_instruction_nor_a_wrapper_is_ever_cut(experiment, texts, tokenizer, protocol, k):
    rows = tuple(icl.Example("long " * n, "positive", ("negative", "positive")) for n in [2000, *[60] * 32])
    task = icl.tasks.Task("t", "classification", rows[1:], rows[:2])
    for text in texts(experiment, tasks=task, ks=k, protocol=protocol):
        assert text.startswith("Judge each {review}.") and "How is it? Mood: " in text[-25:]
        assert len(tokenizer.encode(text)) <= 1024


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_mapping_or_a_file_is_the_same_template(experiment, texts, tmp_path, encoding):
    (file := tmp_path / "mood.yml").write_text(FILE, encoding=encoding, newline="\r\n")
    assert icl.Experiment(templates=FIELDS).templates == [MOOD]
    minimal, chat, read = icl.Experiment(templates=f"minimal,chat,{file}").templates
    assert (minimal, chat, read.name) == ("minimal", "chat", "mood")
    assert texts(experiment, templates=file) == texts(experiment)


def test_its_content_and_not_its_name_is_a_templates_identity(experiment, scored):
    first = experiment.replace(templates=MOOD).run()
    again = experiment.replace(templates=FIELDS | {"name": "other"}).run()
    pd.testing.assert_frame_equal(again, first.assign(template="other"))
    assert len(scored) == len(first)
    changes = {"instruction": "Judge.", "input": "{input}", "output": "{output}", "words": {}}
    experiment.replace(templates=[FIELDS | {"name": name, name: new} for name, new in changes.items()]).run()
    assert len(scored) == 5 * len(first)


def test_a_new_template_or_variant_is_one_entry_of_its_table(experiment, texts, monkeypatch):
    monkeypatch.setitem(TEMPLATES, "quoted", icl.Template(name="quoted", input="<{input}>"))
    monkeypatch.setitem(VARIANTS, "first", Variant("FLIM", "the first alone", lambda demos, draws: demos[:1]))
    assert texts(experiment, templates="quoted", variants="first")[0].count("<") == 2
    summary = icl.summarise(experiment.replace(templates="quoted", variants="first").run())
    assert set(zip(summary["template"], summary["variant"], strict=True)) == {("quoted", "first")}


def test_words_serve_the_tasks_that_have_those_classes(experiment, texts):
    endings = {text.rsplit("Mood: ", 1)[1] for text in texts(experiment, tasks="bundled-sentiment,bundled-topic")}
    assert endings == {"yes", "no", *icl.read_task("bundled-topic").classes}


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("chatt", "Did you mean 'chat'"),
        ("nowhere.yml", "no template file 'nowhere.yml'"),
        (3, "not a template"),
        ({"instruction": "Judge."}, "needs a name"),
        ({"name": "manual"}, "is taken"),
        ({"name": "m", "instructions": "Judge."}, "Did you mean 'instruction'"),
        ({"name": "m", "input": "Review: {text}"}, "holds {input} once"),
        ({"name": "m", "output": {"output": None}}, "in quotes"),
        ({"name": "m", "words": {"positive": True}}, "bare yes.*quotes"),
        ({"name": "m", "words": {"positive": " "}}, "needs a word"),
        ({"name": "m", "words": ["good", "bad"]}, "each class its word"),
        ({"name": "m", "words": {"positiv": "good"}}, "Did you mean 'positive'"),
        ({"name": "m", "words": {"positive": "negative"}}, "two classes"),
        ({"name": "m", "instruction": "long " * 1024}, "no room"),
        ([FIELDS, FIELDS | {"instruction": ""}], "both named mood"),
    ],
)
def test_a_mistake_in_a_template(experiment, template, message, scored):
    with pytest.raises(icl.IclError, match=message) as caught:
        experiment.replace(templates=template).run()
    assert len(str(caught.value).splitlines()) <= 2 and not scored


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: a\ninput: Review: {input}", "Line 2 of .*quotes"),
        ("input: {input}", "In .*t.yml.*quotes"),
        ("Judge each review.", "holds no template"),
        ("", "t.yml"),
    ],
)
def test_a_mistake_in_a_file(tmp_path, text, message):
    (tmp_path / "t.yml").write_text(text)
    with pytest.raises(icl.IclError, match=message):
        icl.Experiment(templates=tmp_path / "t.yml")

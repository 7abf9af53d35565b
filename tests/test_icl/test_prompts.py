import numpy as np
import pytest
import tokenizers
from conftest import GPT2
from tokenizers import models, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

import icl
from icl import tasks
from icl.cells import Cell
from icl.models.checkpoint import Checkpoint, Source
from icl.models.tokenizer import Tokenizer
from icl.prompts import Layout, Prompts
from icl.selections import SELECTIONS
from icl.tasks import Example, Task
from icl.templates import TEMPLATES
from icl.variants import variant_named


def prompts_of(tokenizer, task=None, **changes):
    cell = Cell("m", "float32", "t", "gold", "", "minimal", "direct", "newline", 2, 100, "revised")._replace(**changes)
    task = task or tasks.load("bundled-topic")
    layout = Layout.of(cell, task, tokenizer, TEMPLATES["minimal"])
    return Prompts(cell, task, tokenizer, layout, SELECTIONS["sampled"], variant_named(cell.variant), corpus=None)


def build(tokenizer, task=None, items=(0,), **changes):
    return prompts_of(tokenizer, task, **changes).build(items)


@pytest.fixture
def sentencepiece():
    """Like Llama 2's: it adds a beginning-of-text token, and a space of its own before any text."""
    letters = ["<s>", "▁", "\n", *map(chr, range(33, 127))]
    core = tokenizers.Tokenizer(models.BPE({letter: i for i, letter in enumerate(letters)}, []))
    core.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    core.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    return PreTrainedTokenizerFast(tokenizer_object=core, bos_token="<s>")


@pytest.mark.parametrize("protocol", ["authors", "revised"])
@pytest.mark.parametrize(("k", "window"), [(0, 1024), (2, 1024), (16, 100), (2, 20)])
def test_exactly_one_beginning_token_first_and_unscored(sentencepiece, k, window, protocol):
    for context, target in build(Tokenizer(sentencepiece, window), k=k, protocol=protocol)[1]:
        assert context[0] == 0 and 0 not in context[1:] + target
        assert len(context + target) <= window


@pytest.mark.parametrize(("separators", "expected"), [("space", "▁wer"), ("newline", "\nwer")])
def test_a_tokenizer_that_adds_a_space_does_not_double_the_separator(sentencepiece, separators, expected):
    row = Example("Ans", "wer", ("wer", "<s>"))
    requests = build(Tokenizer(sentencepiece, 99), Task("t", "multi-choice", (), (row,)), k=0, separators=separators)[1]
    assert "".join(sentencepiece.convert_ids_to_tokens(list(requests[0].target))) == expected
    assert 0 not in requests[1].target  # text that looks like a special token stays text


@pytest.mark.parametrize("name", [GPT2, "HuggingFaceTB/SmolLM2-135M"])
def test_pieces_never_merge_and_a_typed_space_is_not_a_second_separator(name, tmp_path):
    file = tmp_path / "t.csv"
    file.write_text("text,label\n" + "".join(f'{i} Ans,"{["wer", " yes"][i % 2]}"\n' for i in range(20)))
    experiment = icl.Experiment(models=name, tasks=file, variants="gold", methods="direct", ks=2, seeds=1, n_eval=1)
    decode, separator = Checkpoint(Source(name)).tokenizer.backend.decode, " " if name == GPT2 else "\n"
    for row, word in zip(experiment.prompts().itertuples(), ["wer", "yes"], strict=True):
        assert decode(row.ids[-row.target_tokens :]) == separator + word
        assert decode(row.ids[: -row.target_tokens]).endswith("Ans")
        assert decode(row.ids).count("\n\n\n") == (0 if name == GPT2 else 2)
    assert np.isfinite(experiment.run()["nll"]).all()


def test_a_small_window_keeps_whole_demonstrations_and_says_how_many(tokenizer):
    rows, requests = build(Tokenizer(tokenizer, 64), k=16, items=range(64))
    [kept] = {row["k_kept"] for row in rows}
    assert 0 < kept < 16
    assert requests == build(Tokenizer(tokenizer, None), k=kept, items=range(64))[1]
    assert max(len(context + target) for context, target in requests) <= 64


def test_what_is_kept_depends_on_neither_items_nor_labels_and_never_falls_with_k(tokenizer):
    def kept(**changes):
        return build(Tokenizer(tokenizer, 200), **changes)[0][0]["k_kept"]

    counts = [kept(k=k) for k in (1, 4, 16, 32, 64)]
    assert counts == sorted(counts) and counts[1] == 4 and counts[-1] < 16
    assert {kept(k=32, variant=v, items=[i]) for v in ("gold", "random", "no-labels") for i in (0, 9)} == {counts[-1]}
    assert build(Tokenizer(tokenizer, None), k=64)[0][0]["k_kept"] == 64


def test_the_share_of_correct_labels_counts_what_the_model_sees(tokenizer):
    task = tasks.load("bundled-topic")
    demos = prompts_of(Tokenizer(tokenizer, 200), task, variant="correct-50", separators="space", k=64, seed=1).demos(0)
    assert len(demos) < 20 and sum(demo in task.train for demo in demos) == len(demos) // 2


@pytest.mark.parametrize("variant", ["english-words", "english-words-gold", "repeated-input"])
def test_a_variant_that_overflows_drops_whole_demonstrations(tokenizer, variant):
    for seed in range(3):
        rows, requests = build(Tokenizer(tokenizer, 120), k=16, variant=variant, seed=seed, items=range(64))
        for row, (context, target) in zip(rows, requests, strict=True):
            assert len(context + target) <= 120
            assert tokenizer.decode(context).count("\n\n\n") == row["k_kept"]


@pytest.mark.parametrize("method", ["direct", "channel"])
def test_an_item_longer_than_the_window_is_cut_and_counted(save_tiny, tmp_path, method):
    rows = (
        Example("short", "a", ("a", "b")),
        Example("long " * 200, "b", ("a", "b")),
        Example("x", "a", ("a", "b " * 99)),
    )
    task, small = Task("long", "multi-choice", rows, rows), save_tiny(tmp_path / "m", max_position_embeddings=64)
    with pytest.warns(icl.IclWarning, match="cut .* 2 of long"):
        scores = icl.Experiment(models=small, tasks=task, variants="gold", methods=method, ks=2, seeds=1).run()
    assert np.isfinite(scores["nll"]).all() and set(scores["k_kept"]) == {0}


def test_single_newlines_and_the_unpublished_variants(tokenizer):
    rows = tuple(Example(text, "a", ("a", "b")) for text in ("one", "two"))

    def text(**changes):
        task = Task("t", "classification", rows[:1], rows[1:])
        context, target = build(Tokenizer(tokenizer, 99), task, k=1, separators="single-newline", **changes)[1][0]
        return tokenizer.decode(context + target)

    assert text() == "one\na\ntwo\na"
    assert text(variant="constant-label", method="channel") == "answer\none\na\ntwo"
    assert text(variant="repeated-input") in ("two\na\ntwo\na", "two\nb\ntwo\na")

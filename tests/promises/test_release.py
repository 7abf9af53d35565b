"""What was written against the manual of a release keeps working. Add to these tests, and never weaken them."""

import inspect
import json
import pkgutil
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import yaml
from conftest import ROOT

import icl
from icl_tools.book.notebooks import Section

HERE = Path(__file__).parent
RELEASED = yaml.safe_load((HERE / "released.yml").read_text(encoding="utf-8"))
CELL = ["model", "dtype", "task", "variant", "corpus", "template", "method", "separators", "k", "seed", "protocol"]


def of_the_release(frame):
    """The columns of a frame, less those that a later release has added."""
    return [name for name in frame if name != "selection"]


INTERVALS = ["low", "high", "logprob", "logprob_low", "logprob_high"]


@pytest.fixture
def table(tmp_path):
    """Paths of a training file and of a test file."""
    for name, rows in {"train": range(40), "test": range(40, 56)}.items():
        lines = [f"Parcel {row} came {['late', 'early'][row % 2]}.,{row % 2}" for row in rows]
        (tmp_path / f"{name}.csv").write_text("\n".join(["note,happy", *lines]))
    return tmp_path / "train.csv", tmp_path / "test.csv"


def shouted(demos, rng):
    return [replace(demo, input=demo.input.upper()) for demo in demos]


def test_a_program_with_every_public_name(model, table):
    task = icl.read_task(table[0], text=["note"], label="happy", words={"0": "no", "1": "yes"}, evaluation=table[1])
    assert (task.kind, sorted(task.classes), len(task.train), len(task.test)) == (
        "classification",
        ["no", "yes"],
        40,
        16,
    )
    assert task.name and task.test[0] == icl.Example(input="Parcel 40 came late.", output="no", options=task.classes)
    quiz = pd.DataFrame(
        {"q": [f"Why {n}?" for n in range(40)], "choices": [["this", "that"]] * 40, "a": ["this", "that"] * 20}
    )
    quiz = icl.read_task(source=quiz, text=["q"], label="a", options="choices", words=None, evaluation=None)
    assert quiz.kind == "multi-choice"

    experiment = icl.Experiment(
        models=[model],
        tasks=[task],
        variants=["none", "gold", shouted],
        methods=["paper"],
        ks=[2],
        seeds=[1, 2, 3],
        n_eval=4,
        items=None,
        templates=["minimal"],
        separators="auto",
        corpus="auto",
        protocol="revised",
    )
    assert of_the_release(experiment.prompts()) == [*CELL, "item", "option", "is_gold", "ids", "target_tokens"]
    scores = experiment.run(fresh=False, engine="auto", device="auto", dtype="float32", device_map=None, ray=None)
    assert of_the_release(scores) == [
        *CELL,
        "kind",
        "item",
        "option",
        "label",
        "is_gold",
        "nll",
        "target_tokens",
        "k_kept",
    ]
    assert len(scores) == 3 * 3 * 4 * 2

    summary = icl.summarise(scores, "sum")
    assert {"score", *INTERVALS, "chance", "majority", "collapsed"} <= set(summary)
    assert summary.equals(icl.summarise(scores=scores, rule="sum"))
    difference = icl.compare(scores, "shouted", "gold", "variant", "sum")
    assert {"difference", *INTERVALS} <= set(difference) and "average" in set(difference["task"])
    assert difference.equals(icl.compare(scores=scores, a="shouted", b="gold", on="variant", rule="sum"))
    assert issubclass(icl.IclError, ValueError) and issubclass(icl.IclWarning, UserWarning)


@pytest.mark.end_to_end
def test_its_commands_with_every_flag(cli, model, table, tmp_path):
    for command, flags in RELEASED["flags"].items():
        assert set(flags) <= set(cli(command, "--help")[1].split()), command
    (tmp_path / "p.yml").write_text("all: {device: cpu}\nk_ablation: {ks: [4, 8]}")
    common = ["--out", tmp_path / "out", "--dry-run", "--ray", "local"]
    assert "Nothing to score" in cli("run", "k_ablation", "-p", "ks", "4,8", "--parameter", "n_eval", 8, *common)[1]
    assert "cells" in cli("book", "--params", tmp_path / "p.yml", *common)[1]

    reading = [table[0], "--text", "note", "--label", "happy", "--words", "0=no,1=yes", "--eval", table[1]]
    running = ["--model", model, "--minutes", 0, "--margin", 10, "--device", "cpu", "--dtype", "float32"]
    status, out, _ = cli("check", *reading, *running, "--out", tmp_path / "out", "--json")
    assert status == 0 and {"rows", "text_columns", "label_column", "labels", "results", "report"} <= set(
        json.loads(out)
    )


def test_its_notebook_parameters():
    for section, parameters in RELEASED["parameters"].items():
        assert set(parameters) <= Section(section).types.keys(), section


@pytest.mark.parametrize(("name", "arguments"), RELEASED["calls"].items())
def test_its_calls_keep_their_arguments(name, arguments):
    call = pkgutil.resolve_name(name)
    if hasattr(call, "model_fields"):
        assert set(arguments) <= call.model_fields.keys()
    elif arguments:
        signature = inspect.signature(call)
        in_order = [argument for argument in arguments if not argument.startswith("*")]
        assert list(signature.parameters)[: len(in_order)] == in_order
        signature.bind(*in_order, **{argument[1:]: None for argument in arguments[len(in_order) :]})
    assert callable(call)


def test_the_columns_of_its_tables():
    scores = icl.Experiment(tasks="six", methods="channel", seeds=[100, 13, 21]).run()
    dose = icl.Experiment(tasks="six", methods="channel", seeds=[100, 13, 21], variants="gold,correct-0").run()
    tables = {
        "summarise": icl.summarise(scores),
        "compare": icl.compare(scores, "gold", "random"),
        "slope": icl.slope(dose),
        "share_of_gain": icl.share_of_gain(scores, "random"),
        "judge": icl.judge(scores),
    }
    for name, columns in RELEASED["columns"].items():
        assert set(columns) <= set(tables[name]), name


def test_scores_that_248d7a5_stored_open_whole(store, scored):
    shutil.copytree(ROOT / "tests/stores/248d7a5/v1", store / "v1")
    experiment = icl.Experiment(tasks="bundled-sentiment", variants="ood", methods="channel", ks=2, seeds=100, n_eval=2)
    scores = experiment.run()
    assert not scored
    columns = of_the_release(scores)
    pd.testing.assert_frame_equal(scores[columns], pd.read_parquet(next(store.rglob("*.parquet")))[columns])

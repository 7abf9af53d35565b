"""What is stored is what was scored, and a run's memory and notes are in proportion."""

import gc
import shutil
import tracemalloc
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import icl
from icl.experiment import Plan
from icl.models.options import RunOptions
from icl.store.scores import Store
from icl.tasks import Example, Task


@pytest.fixture
def experiment(model):
    return icl.Experiment(models=model, tasks="bundled-sentiment", variants="gold", methods="direct", ks=2, seeds=1)


@pytest.mark.parametrize("during", ["another model", "its own scoring"])
def test_weights_replaced_during_a_run_are_never_stored_as_the_old(
    experiment, model, save_tiny, tmp_path, monkeypatch, during
):
    folder, new = save_tiny(tmp_path / "m", seed=1), save_tiny(tmp_path / "new", seed=2)
    old = shutil.copytree(folder, tmp_path / "old")
    experiment, keep = experiment.replace(seeds=[1, 2], n_eval=2), Store.keep

    def keep_and_replace(*arguments):
        keep(*arguments)
        shutil.copyfile(Path(new, "model.safetensors"), Path(folder, "model.safetensors"))

    with monkeypatch.context() as patch, pytest.raises(icl.IclError, match=r"have changed.*\nRun again"):
        patch.setattr(Store, "keep", keep_and_replace)
        experiment.replace(models=[model, folder] if during == "another model" else folder).run()
    for weights in (old, folder):
        again = experiment.replace(models=weights)
        pd.testing.assert_frame_equal(again.run(), again.run(fresh=True), atol=1e-4)


@pytest.mark.parametrize("name", ["notes.parquet", "9999999999999999999-0123abcd.parquet"])
@pytest.mark.parametrize("kind", ["other columns", "an export", "another model's", "another cell's, of the release"])
def test_somebody_elses_file_in_the_store_is_ignored_with_a_note(experiment, store, scored, name, kind):
    first = experiment.run()
    [own] = store.glob("v1/*/*.parquet")
    foreign, wrong = own.with_name(name), pd.read_parquet(own).assign(nll=0.5)
    table = {"other columns": pd.DataFrame({"a": [1]}), "another cell's, of the release": wrong.assign(seed=2)}
    metadata = {
        "another model's": {"icl.format": "1", "icl.identity": "0" * 16},
        "another cell's, of the release": {"icl.format": "1"},
    }
    pq.write_table(pa.table(table.get(kind, wrong)).replace_schema_metadata(metadata.get(kind)), foreign)
    with pytest.warns(icl.IclWarning, match=f"{name}.*is ignored"):
        pd.testing.assert_frame_equal(experiment.run(), first)
    assert foreign.exists() and len(scored) == len(first)


@pytest.mark.end_to_end
@pytest.mark.parametrize("stored", [False, True])
def test_memory_grows_only_with_the_scores(experiment, stand_in, stored):
    stand_in(lambda request: float(sum(request.target)))
    experiment = experiment.replace(n_eval=2)
    experiment.replace(seeds=range(40) if stored else 99).run()

    def held():
        gc.collect()
        return tracemalloc.get_traced_memory()[0] + pa.total_allocated_bytes()

    tracemalloc.start()
    try:
        made = Plan([experiment.replace(seeds=range(40))], RunOptions())
        made.run()
        with_plan = held()
        del made.jobs
        assert (with_plan - held()) / 40 < 2000  # bytes for a cell of four scores
    finally:
        tracemalloc.stop()


def test_ties_are_counted_in_a_note_that_suggests_float32(experiment, stand_in):
    tied = {tuple(ids[:-1]) for ids in experiment.replace(n_eval=14).prompts()["ids"]}
    stand_in(lambda request: 1.0 if request.context in tied else float(request.target[0]))
    for _ in ("scored", "stored"):
        with pytest.warns(icl.IclWarning, match=r"14 of 64 items have options that tie exactly.*dtype='float32'"):
            experiment.replace(n_eval=64).run(dtype="bfloat16")


@pytest.mark.filterwarnings("error::icl.IclWarning")
def test_an_option_that_is_given_twice_is_no_tie(experiment, stand_in):
    stand_in(lambda request: float(request.target[0]))
    rows = (Example("x", "a", ("a", "b", "a")),) * 2
    scores = experiment.replace(tasks=Task("t", "multi-choice", rows, rows)).run(dtype="bfloat16")
    assert scores["nll"][0] == scores["nll"][2] == scores["nll"].min()

"""`protocol="authors"` against what the authors' own code produces."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, python

import icl
from icl import tasks
from icl.engines.dispatch import open_engine
from icl.experiment import jobs_of
from icl.models.options import RunOptions
from icl.selections import sampled

pytestmark = pytest.mark.filterwarnings("error::icl.IclWarning")  # such as a fingerprint that differs
KEYS = ["task", "variant", "template", "method", "separators", "k", "seed", "item"]


def job_for(key, load):
    task, variant, template, method, separators, k, seed, _ = key
    cell = {"variants": variant, "templates": template, "methods": method, "separators": separators, "ks": int(k)}
    [job] = jobs_of([icl.Experiment(tasks=load(task), seeds=int(seed), protocol="authors", **cell)])
    return job


@pytest.fixture(scope="module")
def load():
    """Each dataset is read once."""
    return cache(icl.read_task)


def test_every_row(data, load):
    rows = pd.read_parquet(data.parent / "reference/rows.parquet").sort_values("position")
    assert set(rows["task"]) == set(tasks.GROUPS["paper"])
    for (name, part, seed), expected in rows.groupby(["task", "part", "seed"], dropna=False):
        task = tasks.load(name)
        found = task.test if part == "eval" else sampled(task.train, "", 32, np.random.RandomState(int(seed)))
        assert list(found) == [icl.Example(r.input, r.output, tuple(r.options)) for r in expected.itertuples()], name


def test_every_prompt(data, load):
    reference = pd.read_parquet(data.parent / "reference/prompts.parquet")
    assert len(reference) == 1320
    for key, expected in reference.groupby(KEYS):
        rows, requests = job_for(key, load).prompts.build([key[-1]])
        for row in expected.itertuples():
            context, target = requests[row.option]
            assert (list(context + target), len(target)) == (row.ids.tolist(), row.target_tokens), key
            assert rows[row.option]["is_gold"] == row.is_gold, key


@pytest.mark.end_to_end
def test_every_loss(data, load):
    reference = pd.read_parquet(data.parent / "reference/prompts.parquet").dropna(subset="loss")
    assert len(reference) == 105
    by_key = dict(list(reference.groupby(KEYS)))
    jobs = {key: job_for(key, load) for key in by_key}
    batches = ((key, job.prompts.build([key[-1]])[1]) for key, job in jobs.items())
    with open_engine(next(iter(jobs.values())).model, RunOptions(engine="tree", device="cpu")) as engine:
        for key, nll in engine.score_batches(batches):
            expected = by_key[key]
            found = np.array(nll)[expected["option"]] / expected["target_tokens"]
            assert found.tolist() == pytest.approx(expected["loss"].tolist(), abs=1e-3), key


def test_the_public_interface_gives_the_same_ids(data):
    row = (
        pd.read_parquet(data.parent / "reference/prompts.parquet").query("variant == 'random' and option == 1").iloc[0]
    )
    found = icl.Experiment(
        tasks=row.task,
        variants="random",
        templates=row.template,
        methods=row.method,
        separators=row.separators,
        ks=row.k,
        seeds=row.seed,
        items=row["item"],
        protocol="authors",
    ).prompts()
    assert found["ids"][1] == row.ids.tolist()


def test_revised_names_the_medical_labels_as_their_makers_do(data):
    def answers(protocol):
        prompts = icl.Experiment(tasks="medical_questions_pairs", variants="none", seeds=1, protocol=protocol).prompts()
        return prompts["is_gold"]

    assert (answers("authors") != answers("revised")).all()


@pytest.mark.end_to_end
def test_no_tracked_file_quotes_a_dataset(shared):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a checkout")
    assert python(shared / "find_dataset_text.py", cwd=ROOT).startswith("0 tracked")

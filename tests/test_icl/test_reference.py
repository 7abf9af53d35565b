"""`protocol="authors"` against what the authors' own code produces."""

import pandas as pd
import pytest
from conftest import GPT2, ROOT, python

import icl
from icl import tasks
from icl import variants as draws
from icl.cells import Cell
from icl.engines.local import LocalScorer
from icl.models.options import RunOptions
from icl.store.published import published

pytestmark = pytest.mark.filterwarnings("error::icl.IclWarning")  # such as a fingerprint that differs
KEYS = ["task", "variant", "template", "method", "separators", "k", "seed", "item"]


@pytest.fixture(scope="module")
def sources():
    return Sources(published())


def requests_for(sources, key):
    task, variant, template, method, separators, k, seed, item = key
    cell = Cell(GPT2, "float32", task, variant, "", template, method, separators, int(k), int(seed), "authors")
    return sources.prompts(cell).build([item])


def test_every_row(data, sources):
    rows = pd.read_parquet(data.parent / "reference/rows.parquet").sort_values("position")
    assert set(rows["task"]) == set(tasks.GROUPS["paper"])
    for (name, part, seed), expected in rows.groupby(["task", "part", "seed"], dropna=False):
        task = sources.task(name)
        found = task.test if part == "eval" else draws.draw(task, 32, int(seed))
        assert list(found) == [icl.Example(r.input, r.output, tuple(r.options)) for r in expected.itertuples()], name


def test_every_prompt(data, sources):
    reference = pd.read_parquet(data.parent / "reference/prompts.parquet")
    assert len(reference) == 1320
    for key, expected in reference.groupby(KEYS):
        rows, requests = requests_for(sources, key)
        for row in expected.itertuples():
            context, target = requests[row.option]
            assert (list(context + target), len(target)) == (row.ids.tolist(), row.target_tokens), key
            assert rows[row.option]["is_gold"] == row.is_gold, key


def test_every_loss(data, sources):
    reference = pd.read_parquet(data.parent / "reference/prompts.parquet").dropna(subset="loss")
    assert len(reference) == 105
    scorer = LocalScorer(sources.checkpoint(GPT2, "direct"), RunOptions(engine="tree", device="cpu"))
    for key, expected in reference.groupby(KEYS):
        requests = requests_for(sources, key)[1]
        nll = scorer.score([requests[option] for option in expected["option"]])
        assert (nll / expected["target_tokens"]).tolist() == pytest.approx(expected["loss"].tolist(), abs=1e-3), key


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


def test_no_tracked_file_quotes_a_dataset(shared):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a checkout")
    assert python(shared / "find_dataset_text.py", cwd=ROOT).startswith("0 tracked")

import json
import re

import pandas as pd
import pytest
from conftest import GPT2, ROOT, python
from servers import LOOPBACK_ONLY, closed_address

import icl
from icl.experiment import jobs_of
from icl.store import published
from icl.store.scores import STORED, read_table, write_table
from icl.tasks import CATALOGUE, GROUPS
from icl_tools.book.notebooks import Section
from icl_tools.book.pages import takeaways
from icl_tools.book.parameter_files import PUBLISHED, for_section
from icl_tools.grid import read_grid
from scripts.publish import publish


@pytest.mark.end_to_end
def test_every_published_cell_and_every_chapters_default_needs_nothing_else(tmp_path):
    script = """
import sys
import pandas as pd
from icl.store import published
from icl.cells import CELL
from icl_tools.grid import published_grid
from icl_tools.book.notebooks import Section, sections
from icl_tools.book.parameter_files import PUBLISHED, for_book

found = pd.concat(experiment.run() for experiment in published_grid())
assert len(found) == len(published.published().scores) and not found.duplicated([*CELL, "item", "option"]).any()
assert set(found.groupby(CELL)["item"].nunique()) == {32}
for section in [*map(Section, sections()), *(own for own in for_book(PUBLISHED) if own.parameters)]:
    if section.name not in ("scoring", "gpt_series", "your_own_data") and (plan := section.plan()):
        plan.run()
print("torch" in sys.modules)
"""
    assert python("-c", LOOPBACK_ONLY + script, HF_HOME=tmp_path, HF_ENDPOINT=closed_address()) == "False\n"


@pytest.mark.end_to_end
def test_gpt2_large_is_found_under_each_of_its_names_with_no_network(tmp_path):
    script = """
import icl
from icl_tools.book.notebooks import Section
from icl_tools.book.pages.live import example_model
from icl.store.published import published

hub = "openai-community/gpt2-large"
losses = set()
for name in ["gpt2-large", hub, f"{hub}@{published().manifest['models'][hub]['revision'][:12]}"]:
    given = {"models": name, "tasks": "openbookqa", "methods": "direct"}
    scores = icl.Experiment(**given).run()
    section = Section("main_result", given)
    assert set(scores["model"]) == {name} and scores.equals(section.plan().run())
    assert example_model(section.experiments()[0][0], "small") == "small"
    losses.add(scores["nll"].sum())
print(len(losses))
"""
    assert python("-c", LOOPBACK_ONLY + script, HF_HOME=tmp_path, HF_ENDPOINT=closed_address()) == "1\n"


def test_the_results_are_small_and_hold_no_text_but_names():
    assert sum(file.stat().st_size for file in published.FOLDER.iterdir()) < 15e6
    scores = published.published().scores
    assert list(scores) == STORED
    assert set(scores["label"]) == {
        "",
        *(word for entry in CATALOGUE.values() for word in getattr(entry.format_row, "words", ())),
    }
    assert {name: entry["fingerprint"] for name, entry in published.published().manifest["tasks"].items()} == {
        name: entry.fingerprint for name, entry in CATALOGUE.items()
    }


def test_published_cells_are_extended_and_not_redone(data, stand_in):
    scored = []
    stand_in(lambda request: scored.append(request) or 1.0)
    experiment = icl.Experiment(tasks="superglue-copa", variants="gold", methods="channel", seeds=100)
    whole = experiment.run()
    pd.testing.assert_frame_equal(experiment.replace(n_eval=5).run(), whole[:10])
    assert whole[:10]["item"].tolist() == experiment.replace(n_eval=5).prompts()["item"].tolist() and not scored
    pd.testing.assert_frame_equal(experiment.replace(n_eval=35, seeds=[100, 1]).run()[:64], whole)
    assert len(scored) == 2 * (3 + 35)


@pytest.fixture
def copy(results):
    """One published cell, in a folder that a test may spoil."""
    manifest = json.loads((ROOT / "results/manifest.json").read_text()) | {"files": {"one.parquet": {}}}
    (results / "manifest.json").write_text(json.dumps(manifest))
    scores = read_table(ROOT / "results/gpt2-channel.parquet")
    write_table(results / "one.parquet", scores.query("task == 'superglue-copa' and variant == 'none' and seed == 100"))
    return results


def spoil(folder, heading, name):
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest[heading][name]["fingerprint"] = "another"
    (folder / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(("heading", "name"), [("models", GPT2), ("tasks", "superglue-copa")])
def test_other_weights_or_data_are_never_mixed_with_the_published(data, copy, stand_in, heading, name):
    spoil(copy, heading, name)
    stand_in(lambda request: 1.0)
    with pytest.warns(icl.IclWarning, match=f"Your {name} is not the one behind"):
        scores = icl.Experiment(tasks="superglue-copa", variants="none", methods="channel", seeds=[100, 1]).run()
    assert set(scores["nll"]) == {1.0}


@pytest.mark.end_to_end
def test_verify_a_small_sample(data, cli):
    smallest = ["--model", GPT2, "--model", "HuggingFaceTB/SmolLM2-135M"]
    status, out, _ = cli("verify", "--cells", 3, "--items", 1, "--seed", 0, *smallest)
    assert status == 0 and "3 of 3" in out
    assert "Did you mean 'HuggingFaceTB/SmolLM2-135M'" in cli("verify", "--model", "smollm2-135m")[2]


@pytest.mark.parametrize(
    "tamper", [{"nll": lambda s: s["nll"] + 0.1}, {"is_gold": lambda s: s["is_gold"] ^ (s["rank"] == 31)}]
)
def test_verify_fails_on_a_tampered_score(data, copy, cli, tamper):
    write_table(copy / "one.parquet", read_table(copy / "one.parquet").assign(**tamper))
    status, out, _ = cli("verify")
    assert status == 1 and "MISMATCH" in out


def test_verify_says_when_a_dataset_is_missing_or_different(shared, copy, cli, monkeypatch):
    spoil(copy, "tasks", "superglue-copa")
    assert re.search("skipped +Cannot load superglue-copa", cli("verify")[1])
    monkeypatch.setenv("ICL_DATA", str(shared / "hub"))
    status, out, _ = cli("verify")
    assert status == 2 and "copy of superglue-copa is not the one" in out


@pytest.mark.end_to_end
def test_one_command_publishes_a_grid_and_resumes_it(model, results, store, monkeypatch):
    for name in ("OMP_NUM_THREADS", "TQDM_DISABLE"):
        monkeypatch.setenv(name, "1")  # so that they are restored
    common = {"models": model, "tasks": "bundled-topic", "seeds": 1, "ks": 2, "n_eval": 4}
    steps = {"one": [{"variants": "gold"}, {"variants": "ood"}], "two": [{"variants": "random"}]}
    (results / "grid.yml").write_text(json.dumps({"common": common, "steps": steps}))
    publish(results / "grid.yml", workers=1)
    assert set(read_table(results / "one.parquet")["variant"]) == {"gold", "ood"}
    assert set(read_table(results / "two.parquet")["variant"]) == {"random"}
    first = {file: file.stat().st_mtime_ns for file in results.iterdir()}
    monkeypatch.setenv("ICL_CACHE", str(store.with_name("empty")))
    publish(results / "grid.yml", workers=1)
    assert (
        first == {file: file.stat().st_mtime_ns for file in results.iterdir()} and not store.with_name("empty").exists()
    )
    assert published.published().manifest["files"]["one.parquet"]["cells"] == 4
    assert len(icl.Experiment(variants="ood", **common).run()) == 32


def test_every_task_of_every_planned_step_has_something_to_score():
    """`make results` scores a step task by task, and stops at a task that its `kinds` leave out."""
    for step, experiments in read_grid(published.FOLDER / "grid.yml").items():
        for whole in experiments:
            assert {job.cell.task for job in jobs_of([whole.replace(seeds=100)])} == set(whole.tasks), step


def test_the_readmes_headline_is_what_the_results_say(monkeypatch):
    readme = " ".join((ROOT / "README.md").read_text().split())
    scores = icl.run(*Section("index", for_section(PUBLISHED, "index")).experiments()[0])
    is_classic = scores["task"].isin(GROUPS["classic"])
    scores, classic_scores = scores[~is_classic], scores[is_classic]
    said = {}
    monkeypatch.setattr(takeaways, "answers", lambda by_question, figure: said.update(by_question))
    takeaways.conclude("index", {"scores": scores, "classic_scores": classic_scores})
    assert len(said) == 3 and all(f"**{question}** {answer}" in readme for question, answer in said.items())

    large = scores.query("model == 'gpt2-large' and kind == 'classification'")
    least, most = sorted(takeaways.averages(icl.compare(large, "gold", "random")))
    assert f"freshly drawn ones cost {least.value:.1f} to {most.value:.1f} points" in readme

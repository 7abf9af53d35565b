"""Meta-training a tiny model."""

from pathlib import Path

import pandas as pd
import pytest
import torch
from tiny_models import tiny

import icl
from icl.experiment import jobs_of
from icl.tasks import GROUPS
from icl_tools import meta_training
from icl_tools.meta_training import UNSCORED, Row, steps_of, train, twins

pytestmark = pytest.mark.filterwarnings("ignore:fan_in_fan_out")


def scored(row):
    return [token for token in row.labels if token != UNSCORED]


def test_no_task_of_the_ablations_or_of_classic_is_trained_on():
    assert len(meta_training.OTHER_TASKS) == 17
    assert not set(meta_training.OTHER_TASKS) & {*GROUPS["ablation"], *GROUPS["classic"]}


def test_the_control_has_the_same_targets_without_the_demonstrations(model, tokenizer):
    jobs = jobs_of([icl.Experiment(models=model, tasks="bundled-topic", variants="gold", seeds=0)])
    prompts, singles = steps_of(jobs, 2000)
    lengths = [len(prompt.ids) for [prompt] in prompts]
    assert sum(lengths[:-1]) < 2000 <= sum(lengths)
    for [prompt], rows in zip(prompts, singles, strict=True):
        assert len(rows) == 16 and scored(prompt) == [token for row in rows for token in scored(row)]
    direct = [set(tokenizer.decode(scored(prompt)).split()) <= set(jobs[0].task.classes) for [prompt] in prompts]
    assert abs(2 * sum(direct) - len(direct)) <= 1


def test_the_loss_falls_and_a_stopped_run_ends_with_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(meta_training, "RATE", 0.02)
    steps = [[Row([1, 2, 3, 4], [UNSCORED, UNSCORED, 3, 4]), Row([5, 6], [UNSCORED, 6])]] * 40
    whole, losses = train(tiny("llama"), steps, tmp_path / "whole.pt")
    assert losses[-1] < 0.8 * losses[0]

    class Stopped(list):
        def __getitem__(self, step):
            if step == 30:
                raise KeyboardInterrupt
            return steps[step]

    with pytest.raises(KeyboardInterrupt):
        train(tiny("llama"), Stopped(steps), tmp_path / "stopped.pt")
    resumed, again = train(tiny("llama"), [None] * 25 + steps[25:], tmp_path / "stopped.pt")
    assert again == pytest.approx(losses)
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict())


def test_a_step_trains_alike_however_its_rows_are_batched(tmp_path, monkeypatch):
    rows = [Row(list(range(1, n)), [UNSCORED, *range(2, n)]) for n in (9, 3, 20, 5, 4, 12)]
    in_parts, losses = train(tiny("llama"), [rows] * 5, tmp_path / "parts.pt")
    monkeypatch.setattr(meta_training, "BATCH", len(rows))
    at_once, expected = train(tiny("llama"), [rows] * 5, tmp_path / "whole.pt")
    assert losses == pytest.approx(expected)
    torch.testing.assert_close(in_parts.state_dict(), at_once.state_dict())


@pytest.mark.end_to_end
def test_the_chapter_trains_twins_once_and_scores_them(cli, model, tmp_path, store):
    small = f"-p models {model} -p tasks bundled-topic -p train_on bundled-sentiment -p seeds 1 -p n_eval 2 -p ks 2"
    status, _, errors = cli("run", "meta_training", *small.split(), "-p", "budget", 600, "--out", tmp_path)
    assert status == 0, errors
    predictions = pd.read_csv(tmp_path / "meta_training-predictions.csv")
    by_model = predictions.groupby("model", sort=False)["probability"].sum()
    assert [Path(name).name for name in by_model.index] == ["tiny", "control", "meta-trained"] and by_model.is_unique
    assert "mean loss of the last" in (tmp_path / "meta_training.html").read_text(encoding="utf-8")

    written = {file: file.stat().st_mtime_ns for file in store.rglob("*.safetensors")}
    experiment = icl.Experiment(models=model, tasks="bundled-topic")
    assert twins(experiment, 600, ["bundled-sentiment"]) == list(by_model.index[1:])
    assert {file: file.stat().st_mtime_ns for file in store.rglob("*.safetensors")} == written


def test_a_tested_task_is_not_trained_on(model):
    with pytest.raises(icl.IclError, match="Leave bundled-topic out"):
        twins(icl.Experiment(models=model, tasks="bundled"), 100, ["bundled-topic"])

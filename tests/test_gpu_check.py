"""`make gpu-check`, at the size that it has on a CPU."""

import torch

from benchmarks import gpu_check
from icl.engines.tree import TreeScorer


def test_every_check_passes_and_both_models_are_timed(tmp_path):
    gpu_check.main("cpu", tmp_path / "report.md")
    report = (tmp_path / "report.md").read_text(encoding="utf-8")
    assert report.count("| ok |") == 11 and report.count("× |") == 2


def test_a_wrong_mask_fails_every_check(monkeypatch):
    right = TreeScorer._mask
    monkeypatch.setattr(TreeScorer, "_mask", lambda *arguments: torch.zeros_like(right(*arguments)))
    _, *lines = gpu_check.checks(torch.device("cpu"), items=1)
    assert len(lines) == 11 and all("FAILED" in line for line in lines)

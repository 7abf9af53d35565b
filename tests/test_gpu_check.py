"""`make gpu-check` and `benchmarks.host`, at the size that they have on a CPU."""

import re

import pytest
import torch
from conftest import ROOT, python

from benchmarks import gpu_check, host
from icl.engines import tree

pytestmark = pytest.mark.end_to_end

# A machine with a GPU often has little but PyTorch and transformers.
ABSENT = [
    *("altair", "bm25s", "chardet", "datasets", "IPython", "jupyter_book", "llama_cpp", "lm_eval", "matplotlib"),
    *("nbformat", "papermill", "peft", "python_calamine", "ray", "seaborn", "sklearn", "xopen", "icl_tools"),
]
PROGRAM = f"""
import runpy, sys
sys.modules.update(dict.fromkeys({ABSENT}))
runpy.run_module("benchmarks.gpu_check", run_name="__main__")
"""


def test_every_check_passes_and_both_dtypes_are_timed_without_the_books_packages(tmp_path):
    out = tmp_path / "report.md"
    python("-c", PROGRAM, "--device", "cpu", "--model", "GPT-2", "--seeds", 1, "--out", out, cwd=ROOT)
    report = out.read_text(encoding="utf-8")
    assert report.count("| ok |") == 11
    assert re.findall(r"^\| GPT-2 \| (\w+) \| [1-9]", report, re.MULTILINE) == ["bfloat16", "float32"]


def test_a_wrong_mask_fails_every_check(monkeypatch):
    right = tree.tree_mask
    monkeypatch.setattr(tree, "tree_mask", lambda *arguments: torch.zeros_like(right(*arguments)))
    _, *lines = gpu_check.checks(torch.device("cpu"), items=1)
    assert len(lines) == 11 and all("FAILED" in line for line in lines)


def test_the_host_benchmark_ends_with_its_ratio(capsys):
    host.main(against=str(ROOT), task=["bundled-topic"], cpu=False)
    *_, today, other, ratio = capsys.readouterr().out.splitlines()
    assert re.search(r": (\S+) scores", today)[1] == re.search(r": (\S+) scores", other)[1]
    assert re.fullmatch(rf"\d+\.\d\d times as fast as {re.escape(str(ROOT))}", ratio)

"""Every public call explains itself, and its example runs."""

import doctest
import inspect

import pytest
from conftest import ROOT

import icl
from icl import plot

EXPORTED = {f"{module.__name__}.{name}": getattr(module, name) for module in (icl, plot) for name in module.__all__}
METHODS = {f"icl.Experiment.{name}": getattr(icl.Experiment, name) for name in ("replace", "prompts", "run")}
CALLS = {name: call for name, call in (EXPORTED | METHODS).items() if call not in (icl.IclError, icl.IclWarning)}
del CALLS["icl.plot.COLOURS"]


@pytest.mark.parametrize("name", CALLS)
def test_a_public_call_gives_its_arguments_its_result_and_an_example_that_runs(name, tmp_path, monkeypatch):
    call, text = CALLS[name], inspect.getdoc(CALLS[name])
    for argument in getattr(call, "model_fields", None) or inspect.signature(call).parameters.keys() - {"self"}:
        assert f"{argument}: " in text
    assert inspect.isclass(call) or "Returns:" in text
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(text, {"icl": icl, "plot": plot}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


def test_the_manual_lists_every_public_name():
    lines = (ROOT / "book/manual/python.md").read_text(encoding="utf-8").splitlines()
    listed = {line.split(":: ")[1].partition("(")[0] for line in lines if line.startswith((".. auto", ".. py:data"))}
    assert listed == EXPORTED.keys()

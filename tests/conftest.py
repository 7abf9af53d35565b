import os
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from hypothesis import settings

import icl.experiment
from icl.engines.dispatch import OneByOne
from icl.store import published
from icl_tools.startup import QUICK_START

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
GPT2 = "openai-community/gpt2"
PAPER_SECTIONS = [
    *("main_result", "correct_labels", "k_ablation", "templates"),
    *("input_label_mapping", "input_distribution", "label_space", "pair_format"),
]

exec(QUICK_START)
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT / "tests/startup")]))
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """Each test has an empty store, and no dataset: it is looked for in an empty folder, never on the Hub."""
    monkeypatch.setenv("ICL_CACHE", str(tmp_path / "store"))
    monkeypatch.setenv("ICL_DATA", str(tmp_path / "no-data"))
    monkeypatch.setenv("ICL_RAY", "")
    return tmp_path / "store"


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "hub").is_dir():
        pytest.skip("needs copies of the datasets and the authors' outputs in ../shared")
    return SHARED


@pytest.fixture
def data(shared, store, monkeypatch):
    monkeypatch.setenv("ICL_DATA", str(shared / "hub"))
    return shared / "hub"


@pytest.fixture(scope="session")
def tokenizer():
    from icl.models.checkpoint import Checkpoint, Source

    return Checkpoint(Source(GPT2)).tokenizer.backend


@pytest.fixture(scope="session")
def save_tiny(tokenizer):
    """Saves a random model with GPT-2's tokenizer, and returns its folder."""
    from tiny_models import tiny

    def save(folder, architecture="gpt2", seed=0, dtype=None, **changes):
        model = tiny(architecture, seed, **{"vocab_size": len(tokenizer), "max_position_embeddings": 1024} | changes)
        (model.to(dtype) if dtype else model).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return str(folder)

    return save


@pytest.fixture(scope="session")
def model(save_tiny, tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture
def scored(monkeypatch):
    """The list of all requests that reach a scorer."""
    seen, real = [], icl.experiment.open_engine

    @contextmanager
    def open_engine(model, options):
        def watched(batches):
            for label, requests in batches:
                seen.extend(requests)
                yield label, requests

        with real(model, options) as engine:
            yield SimpleNamespace(
                batch_size=engine.batch_size, score_batches=lambda batches: engine.score_batches(watched(batches))
            )

    monkeypatch.setattr(icl.experiment, "open_engine", open_engine)
    return seen


@pytest.fixture
def stand_in(monkeypatch):
    """Puts a function from a request to its loss in the place of every model."""

    def install(loss):
        engine = OneByOne(SimpleNamespace(score=lambda requests: [loss(request) for request in requests]))
        monkeypatch.setattr(icl.experiment, "open_engine", lambda model, options: nullcontext(engine))

    return install


@pytest.fixture
def results(tmp_path, monkeypatch):
    """An empty folder in the place of results/."""
    (folder := tmp_path / "results").mkdir()
    monkeypatch.setattr(published, "FOLDER", folder)
    return folder


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command in this process, and returns its exit status, output and errors."""
    from icl_tools.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["icl", *map(str, arguments)])
        with patch.dict(os.environ), pytest.raises(SystemExit) as stop:  # as a process of its own would
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def python(*arguments, cwd=None, **environment):
    """Runs a new interpreter, and returns its output."""
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, env=environment, cwd=cwd
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return done.stdout

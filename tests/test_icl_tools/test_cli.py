import io
import json
import re
import shutil
import signal
import subprocess
import sys
import time

import nbformat
import pandas as pd
import papermill
import psutil
import pytest
from conftest import PAPER_SECTIONS, ROOT, python
from servers import LOOPBACK_ONLY, closed_address

import icl
from icl.common.errors import SectionError
from icl_tools.book import executing, notebooks, parameter_cell
from icl_tools.book.notebooks import Section, sections
from icl_tools.book.parameter_files import for_book
from icl_tools.outputs import RECORDS, Outputs
from icl_tools.terminal import plain_messages


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run main_results", "Did you mean 'main_result'"),
        ("run main_result -p KS 4", "Did you mean 'ks'"),
        ("run main_result -p K 4", "Did you mean 'ks'"),
        ("run main_result -p seeds one,two", "seeds"),
        ("run main_result -p seeds", "-p NAME VALUE"),
        ("run main_result -p tasks sixx", "Did you mean 'six'"),
        ("run main_result -p dtype half", "dtype"),
        ("run main_result -p n_eval false", "n_eval"),
        ("run main_result -p per_model {a:", "per_model"),
        ("run main_result -p per_model {openai-community/gpt2:3}", "per_model"),
        ("run main_result -p seeds 1", "Cannot load financial_phrasebank"),
        ("run main_result -p tasks bundled -p ks 99", "more than the 64"),
        ("run correct_labels -p shares 120", "0 to 100"),
        ("book --params nowhere.yml", "Cannot read"),
        ("check nowhere.csv", "There is no file"),
        ("check . --dry-run", "not a file"),
        ("check x.csv --margin 0", "margin"),
        ("check x.csv --words yes", "LABEL=WORD"),
        ("assignment scorring --out x", "Did you mean 'scoring'"),
        ("verify", "ICL_DATA"),
    ],
)
def test_a_mistake_gets_two_lines_and_status_2_at_once(cli, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    start = time.monotonic()
    status, _, errors = cli(*arguments.split())
    assert status == 2 and message in errors and len(errors.splitlines()) <= 2
    assert time.monotonic() - start < 10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("all: {seed: 1}", "'seeds'"),
        ("all: {k: 4}", "'ks'"),
        ("all: {evals: 4}", "'n_eval'"),
        ("main: {}", "'main_result'"),
        ("- a", "under 'all'"),
        ("n_eval: 3", "under 'all'"),
        ("a: [", "YAML"),
    ],
)
def test_a_mistaken_parameter_file(cli, tmp_path, text, message):
    (tmp_path / "p.yml").write_text(text)
    status, _, errors = cli("book", "--params", tmp_path / "p.yml", "--out", tmp_path)
    assert status == 2 and message in errors


def test_parameters_are_typed():
    given = {"seeds": "1,2", "n_eval": "8", "tasks": "six", "per_model": "{m: {tasks: six}}"}
    assert Section("main_result", given).parameters == {
        "seeds": [1, 2],
        "n_eval": 8,
        "tasks": ["six"],
        "per_model": {"m": {"tasks": "six"}},
    }


@pytest.mark.end_to_end
def test_parameters_are_found_on_each_python_that_is_installed():
    """From 3.14 on, annotations are lazy. The workflow runs the commands' tests on the oldest and the newest."""
    script = f"""
import runpy
print(runpy.run_path({parameter_cell.__file__!r})["declared"]("ks: list[int] = [16]")["ks"].type)
"""
    for interpreter in {sys.executable, *filter(None, (shutil.which(f"python3.{minor}") for minor in range(11, 20)))}:
        if subprocess.run([interpreter, "--version"], capture_output=True).returncode == 0:  # else a mere shim
            assert subprocess.check_output([interpreter, "-c", script], text=True) == "list[int]\n"


@pytest.mark.parametrize("name", sections())
def test_a_notebook_is_clean_and_papermill_sees_its_parameters(name):
    path = notebooks.FOLDER / f"{name}.ipynb"
    assert not any(cell.get("outputs") for cell in nbformat.read(path, 4).cells)
    assert papermill.inspect_notebook(path).keys() == Section(name).types.keys()
    for link in re.findall(r"\]\((?!http|#)([^)#]+)", path.read_text(encoding="utf-8")):
        assert (path.parent / link).is_file(), f"{link} is dead in JupyterLab"
    if name in PAPER_SECTIONS:
        assert {"models", "methods", "tasks", "seeds", "n_eval", "protocol"} <= Section(name).types.keys()


@pytest.mark.end_to_end
def test_a_section_follows_its_run_whatever_kernels_are_installed(cli, model, tmp_path, monkeypatch):
    (foreign := tmp_path / "jupyter/kernels/python3").mkdir(parents=True)
    (foreign / "kernel.json").write_text(json.dumps({"argv": ["false"], "display_name": "Other", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    arguments = (
        f"run main_result -p models {model} -p tasks bundled -p seeds 5,6 -p n_eval 4 -p ks 2 --out {tmp_path}".split()
    )
    assert "36 cells, of which 0 are" in cli(*arguments, "--dry-run")[1]
    status, _, errors = cli(*arguments)
    assert status == 0 and "tokens" in errors and "left" in errors
    page = (tmp_path / "main_result.html").read_text()
    assert (
        "seeds 5 and 6; 4 items" in page and "Intervals need three seeds" in page and "an interval needs three" in page
    )
    assert "This is one chapter of" in page and "seeds = [5, 6]" in page and "openai-community" not in page
    assert "GPT-2 124M" not in page and "not the paper" in page
    assert not any(junk in page for junk in ("Scoring ", "np.float64", "nan ", "jupyter-widgets", 'src="http'))
    assert set(pd.read_csv(tmp_path / "summary.csv")["variant"]) == {"none", "gold", "random"}
    assert (tmp_path / "figures/main_result-scores-1.png").read_bytes().startswith(b"\x89PNG")
    drawn, summary = (pd.read_csv(tmp_path / name) for name in ("figures/main_result-scores.csv", "summary.csv"))
    assert sorted(drawn["score"]) == pytest.approx(sorted(summary.query("task == 'average'")["score"]), abs=0.01)
    assert "36 are already stored or published. Nothing to score" in cli(*arguments, "--dry-run")[1]
    assert "36 cells, of which 0 are" in cli(*arguments, "--dry-run", "--fresh")[1]


@pytest.mark.end_to_end
def test_plain_papermill_which_passes_lists_as_strings(model, tmp_path):
    values = {"models": model, "tasks": "bundled-topic", "seeds": "1,2,3", "n_eval": 4, "ks": 2, "shares": "50,0"}
    flags = [word for name, value in values.items() for word in ("-p", name, value)]
    python("-m", "papermill", notebooks.FOLDER / "correct_labels.ipynb", tmp_path / "out.ipynb", *flags)
    assert "seeds 1, 2 and 3" in (tmp_path / "out.ipynb").read_text()


def notebook_of(path, *sources):
    nbformat.write(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources))), path)
    return path


@pytest.mark.end_to_end
def test_notebooks_share_a_process_but_no_variable(tmp_path):
    cell = "import os; print(os.getpid(), sorted({'left', 'a', 'b'} & globals().keys())); left = 1"
    notebook = nbformat.read(notebook_of(tmp_path / "one.ipynb", cell), 4)
    executed = executing.execute([executing.Run(name, notebook, {name: 1}) for name in "ab"])
    pids, seen = zip(*(notebook.cells[-1].outputs[0].text.split() for notebook in executed), strict=True)
    assert seen == ("['a']", "['b']") and pids[0] == pids[1] and not psutil.pid_exists(int(pids[0]))
    assert [[cell.execution_count for cell in notebook.cells] for notebook in executed] == [[1, 2], [1, 2]]


@pytest.mark.end_to_end
def test_a_kernel_that_dies_is_reported(tmp_path):
    with pytest.raises(SectionError, match=r"fatal stopped .* is kept"):
        Section(str(notebook_of(tmp_path / "fatal.ipynb", "import os; os._exit(1)"))).execute(tmp_path)


@pytest.mark.end_to_end
def test_a_cell_that_raises_fails_the_build_and_the_last_good_book_stays(cli, tmp_path, monkeypatch):
    (folder := tmp_path / "notebooks").mkdir()
    notebook_of(folder / "index.ipynb", "1 / 0")
    notebook_of(folder / "slow.ipynb", "import time; time.sleep(300)")  # runs beside it, and must not be waited for
    monkeypatch.setattr(notebooks, "FOLDER", folder)
    monkeypatch.setattr("icl_tools.book.parameter_files.PUBLISHED", None)  # it names the real book's sections
    html = tmp_path / "out/html"
    with Outputs(html.parent, "book", []).writing() as scratch:
        (scratch / "html").mkdir()
        (scratch / "html/index.html").write_text("good")
    start = time.monotonic()
    status, _, errors = cli("book", "--out", html.parent)
    assert status == 1 and "ZeroDivisionError" in errors and time.monotonic() - start < 100
    assert (html / "index.html").read_text() == "good" and {path.name for path in html.parent.iterdir()} == {
        "html",
        RECORDS,
    }


@pytest.mark.end_to_end
def test_ctrl_c_stops_the_kernel_at_once_and_says_only_that(tmp_path):
    cell = f"import os, time; open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid())); time.sleep(300)"
    notebook_of(tmp_path / "slow.ipynb", cell)
    script = """
import pathlib, signal
from icl_tools import cli
from icl_tools.book import notebooks
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
notebooks.FOLDER = pathlib.Path.cwd()
cli.main()
"""
    command = [sys.executable, "-c", script, "run", "slow"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not ((tmp_path / "pid").exists() and (tmp_path / "pid").read_text()):
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=30)[1]
    assert process.returncode == 130
    assert errors.strip() == "Stopped. What was scored is kept: run the command again to go on."
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


@pytest.mark.end_to_end
def test_ctrl_c_needs_no_posix_signal(tmp_path):
    """On Windows it only sets a flag, which a thread that is waiting does not see. `interrupt_main` does the same."""
    script = """
import _thread, pathlib, signal, threading, time
from icl_tools.book.notebooks import Section
signal.signal(signal.SIGINT, signal.default_int_handler)

def press():
    while not pathlib.Path("started").exists():
        time.sleep(0.1)
    _thread.interrupt_main()

threading.Thread(target=press).start()
try:
    Section("slow.ipynb").execute(pathlib.Path())
except KeyboardInterrupt:
    print("stopped")
"""
    notebook_of(tmp_path / "slow.ipynb", "import time; open('started', 'w'); time.sleep(300); open('ended', 'w')")
    assert python("-c", script, cwd=tmp_path) == "stopped\n" and not (tmp_path / "ended").exists()


@pytest.mark.parametrize("name", ["summary.csv", "main_result-summary.csv", "figures/main_result-scores.png"])
def test_an_input_is_never_overwritten(cli, tmp_path, name):
    (tmp_path / "figures").mkdir()
    (tmp_path / name).write_text("text,label")
    status, _, errors = cli("run", "main_result", "-p", "tasks", tmp_path / name, "--out", tmp_path)
    assert status == 2 and "would be overwritten" in errors and (tmp_path / name).read_text() == "text,label"


@pytest.mark.end_to_end
def test_the_book_finds_a_model_unreachable_before_any_kernel_starts(tmp_path):
    script = """
from icl_tools.book import executing
from icl_tools import cli as main
executing.execute = None
try:
    main.main()
except SystemExit as stop:
    print(stop.code)
"""
    offline = {"HF_HOME": tmp_path, "HF_ENDPOINT": closed_address()}
    assert python("-c", LOOPBACK_ONLY + script, "book", cwd=tmp_path, **offline) == "2\n"


def test_the_papers_own_grid():
    chosen = {section.name: section.experiments()[0] for section in for_book(ROOT / "book/paper.yml")}
    sizes = {e.models[0]: (len(e.tasks), len(e.seeds), e.n_eval, e.protocol) for e in chosen["main_result"]}
    assert sizes.pop("fairseq-13b") == (6, 3, "all", "authors")
    assert sizes == dict.fromkeys(["gpt2-large", "metaicl", "gpt-j", "fairseq-6.7b"], (26, 5, "all", "authors"))
    assert {e.models[0] for e in chosen["label_space"]} >= {"metaicl", "gpt2-large"}


def test_the_version(cli):
    assert cli("--version") == (0, f"icl {icl.__version__}\n", "")


@pytest.mark.parametrize("name", ["main_result.ipynb", "summary.csv", "figures/main_result-scores-1.png"])
def test_a_users_file_under_an_outputs_name_is_refused_before_any_work(cli, tmp_path, name):
    (tmp_path / "figures").mkdir()
    (tmp_path / name).write_text("mine")
    status, _, errors = cli("run", "main_result", "-p", "seeds", "1", "--out", tmp_path)  # this would need a dataset
    assert status == 2 and f"{tmp_path / name} would be overwritten" in errors and "--out" in errors
    assert (tmp_path / name).read_text() == "mine"


def test_a_book_with_no_record_is_refused_and_its_folders_are_named(cli, tmp_path):
    """Nothing tells whether it was changed."""
    for name in sections():
        for file in (tmp_path / f"html/notebooks/{name}.html", tmp_path / f"source/notebooks/{name}.ipynb"):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("earlier")
    status, _, errors = cli("book", "--out", tmp_path)
    assert status == 2 and f"under {tmp_path / 'html'} and {tmp_path / 'source'}. Move or delete them" in errors


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_any_character_can_be_printed_in_any_encoding(encoding, monkeypatch):
    streams = {name: io.TextIOWrapper(io.BytesIO(), encoding, write_through=True) for name in ("stdout", "stderr")}
    for name, stream in streams.items():
        monkeypatch.setattr(sys, name, stream)
    with pytest.raises(SystemExit), plain_messages():
        print("gold − random: 好")
        raise icl.IclError("−1 █▎")
    assert streams["stdout"].buffer.getvalue().strip() == rb"gold - random: \u597d"
    assert streams["stderr"].buffer.getvalue().strip() == b"-1 ##"

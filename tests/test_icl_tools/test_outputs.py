import shutil

import pytest

from icl.common.errors import IclError, IclWarning
from icl_tools.outputs import RECORDS, Outputs


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and RECORDS not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def command(out, files, name="run a", meanwhile=None, inputs=()):
    outputs = Outputs(out, name, files, inputs)
    with outputs.writing() as scratch:
        put(scratch, files)
        put(out, meanwhile or {})
    return outputs


def test_a_rerun_replaces_its_files_removes_the_stale_and_leaves_the_users(out):
    command(out, {"page.html": "1", "old/figure.png": "1", "figures/a.png": "1"})
    put(out, {"figures/mine.png": "mine", ".git/HEAD": "mine"})
    command(out, {"page.html": "2"})
    assert contents(out) == {"page.html": "2", "figures/mine.png": "mine", ".git/HEAD": "mine"}
    assert not (out / "old").exists()


def test_commands_share_a_folder_and_a_name(out):
    command(out, {"a.html": "a", "summary.csv": "a"})
    command(out, {"b.html": "b", "summary.csv": "b"}, "run b")
    command(out, {"a.html": "again"})
    assert contents(out) == {"a.html": "again", "b.html": "b", "summary.csv": "b"}


def test_a_changed_file_is_refused_before_the_work_though_it_is_not_expected(out):
    command(out, {"page.html": "1"})
    put(out, {"page.html": "edited"})
    with pytest.raises(IclError, match=r"page.html would be overwritten, and it has been changed.*--out"):
        Outputs(out, "run a", [])


def test_files_without_a_record_are_all_named(out):
    put(out, {"page.html": "mine", "figures/a-1.png": "mine"})
    with pytest.raises(IclError, match=r"a-1.png would be overwritten, and icl has no record.*page.html.*delete them"):
        Outputs(out, "run a", ["page.html", "figures/a-*"])


@pytest.mark.parametrize("text", ["", "[1]", "{", '[["page.html"]]'])
def test_a_damaged_record_vouches_for_nothing(out, text):
    command(out, {"page.html": "1"})
    next((out / RECORDS).iterdir()).write_text(text)
    with pytest.raises(IclError, match="no record"):
        command(out, {"page.html": "2"})


def test_a_folder_or_a_file_in_the_wrong_place_is_refused(out):
    put(out, {"figures": "mine", "page.html/inside": "mine"})
    with pytest.raises(IclError, match="figures is a file"):
        Outputs(out, "run a", ["figures/a-*"])
    with pytest.raises(IclError, match=r"page.html would be overwritten"):
        Outputs(out, "run a", ["page.html"])


def test_an_input_is_kept_even_if_a_command_wrote_it(out):
    command(out, {"summary.csv": "1"})
    with pytest.raises(IclError, match="is an input"):
        command(out, {"summary.csv": "2"}, "check", inputs=[out / "summary.csv"])


def test_a_file_that_appears_meanwhile_is_kept_and_so_is_the_result(out):
    theirs = {"marks.csv": "mine", "marks.new.csv": "mine too"}
    with pytest.warns(IclWarning, match=r"marks.csv .* kept.*marks.new.new.csv"):
        outputs = command(out, {"marks.csv": "marks"}, meanwhile=theirs)
    assert contents(out) == theirs | {"marks.new.new.csv": "marks"}
    assert outputs.path("marks.csv") == out / "marks.new.new.csv"


def test_a_stale_file_that_is_edited_meanwhile_is_kept(out):
    command(out, {"old.png": "1"})
    command(out, {"page.html": "2"}, meanwhile={"old.png": "edited"})
    assert contents(out) == {"old.png": "edited", "page.html": "2"}


def test_a_failure_leaves_the_folder_as_it_was(out):
    command(out, {"page.html": "good"})
    with pytest.raises(ZeroDivisionError), Outputs(out, "run a", []).writing() as scratch:
        put(scratch, {"page.html": "half"})
        raise ZeroDivisionError
    assert contents(out) == {"page.html": "good"}


def test_results_that_cannot_be_moved_in_are_not_lost_and_a_rerun_works(out):
    files = {"a.html": "1", "figures/a.png": "result"}
    with pytest.raises(IclError, match="move them by hand"):
        command(out, files, meanwhile={"figures": "mine"})
    assert "result" in contents(out).values()
    (out / "figures").unlink()
    command(out, files | {"a.html": "2"})
    assert (out / "a.html").read_text() == "2"


def test_a_folder_that_is_moved_keeps_its_record(out, tmp_path):
    command(out, {"page.html": "1"})
    moved = shutil.move(out, tmp_path / "moved [1]")
    command(moved, {"page.html": "2"})
    assert contents(moved) == {"page.html": "2"}


def test_what_another_run_of_the_command_wrote_meanwhile_is_kept(tmp_path):
    one, other = (Outputs(tmp_path, "grade", ["marks.csv"]) for _ in range(2))
    with pytest.warns(IclWarning, match="marks.new.csv"), other.writing() as slow:
        (slow / "marks.csv").write_text("second")
        with one.writing() as quick:
            (quick / "marks.csv").write_text("first")
    assert [(tmp_path / name).read_text() for name in ("marks.csv", "marks.new.csv")] == ["first", "second"]

import re

from conftest import ROOT, python

PAGE = (ROOT / "book/manual/architecture.md").read_text(encoding="utf-8")


def test_the_page_names_every_part_of_both_packages_and_no_other():
    library, tools = PAGE.split("## The tools")
    for package, text in {"icl": library, "icl_tools": tools}.items():
        first_cells = "".join(re.findall(r"^\| (`.*?) \|", text, flags=re.MULTILINE))
        files = {path.name for path in (ROOT / package).glob("[a-z]*.py")}
        folders = {f"{path.parent.name}/" for path in (ROOT / package).glob("*/__init__.py")}
        assert set(re.findall("`(.*?)`", first_cells)) == files | folders


def test_importing_loads_only_the_method_and_what_it_runs_on():
    loaded = python("-c", "import icl, sys; print(*sys.modules)").split()
    assert "icl.experiment" in loaded
    assert not {"icl.analysis", "icl.plot", "icl.reading", "icl_tools", "torch", "matplotlib"} & set(loaded)

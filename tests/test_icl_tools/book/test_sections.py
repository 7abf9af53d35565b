"""What a section's page shows is all that its result takes."""

import ast
import re
import runpy
import shutil

import nbformat
import pandas as pd
import pytest
from conftest import PAPER_SECTIONS

import icl
from icl import plot
from icl_tools.book import notebooks, render
from icl_tools.book.notebooks import Section

pytestmark = pytest.mark.filterwarnings("ignore::icl.IclWarning")
PAGES = "from icl_tools.book import pages"
HIDDEN = {"remove-cell", "remove-input", "hide-input", "hide-cell"}


class WithoutPages(ast.NodeTransformer):
    """Takes out the lines that only display, as the manual says that a script may."""

    def visit_Expr(self, node):
        return ast.Pass() if ast.unparse(node).startswith("pages.") else node

    def visit_ImportFrom(self, node):
        return ast.Pass() if ast.unparse(node) == PAGES else node


def shown_code(section):
    cells = nbformat.read(notebooks.FOLDER / f"{section}.ipynb", 4).cells
    shown = [cell for cell in cells if cell.cell_type == "code" and not HIDDEN & set(cell.metadata.get("tags", []))]
    return ast.unparse(WithoutPages().visit(ast.parse("\n".join(cell.source for cell in shown))))


@pytest.fixture(scope="module")
def claims():
    return icl.judge(icl.run(*Section("claims", {"models": "openai-community/gpt2"}).experiments()[0]))


@pytest.mark.parametrize("section", PAPER_SECTIONS)
def test_the_code_on_the_page_uses_public_names_only(section):
    public = {"icl": icl.__all__, "plot": plot.__all__}
    for node in ast.walk(ast.parse(shown_code(section))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert ast.unparse(node) in ("import icl", "from icl import plot") or "typing" in ast.unparse(node)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in public:
            assert node.attr in public[node.value.id]


@pytest.mark.end_to_end
@pytest.mark.parametrize("section", PAPER_SECTIONS)
def test_a_script_of_that_code_draws_the_figure_and_judges_as_the_claims_page_does(section, claims, tmp_path):
    ending = f'\nfigure.suptitle("Mine")\nfigure.savefig({str(tmp_path / "mine.pdf")!r})'
    (tmp_path / "script.py").write_text(shown_code(section) + ending, encoding="utf-8")
    left = runpy.run_path(tmp_path / "script.py")
    pdf = (tmp_path / "mine.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert left["figure"].get_suptitle() == "Mine"

    own = left["verdicts"].query("chapter == @section and verdict != 'not measured' and model.str.endswith('gpt2')")
    both = own.merge(claims, on=["claim", "model", "method", "kind"])
    assert len(both) == len(own) > 0
    pd.testing.assert_series_equal(both["verdict_x"], both["verdict_y"], check_names=False)
    pd.testing.assert_series_equal(both["value_x"], both["value_y"], check_names=False)


@pytest.mark.end_to_end
def test_a_readers_own_variant_runs_through_a_chapter(cli, model, tmp_path, monkeypatch):
    """The reader has edited the notebook, and the working folder holds files that are named like modules."""
    notebook = nbformat.read(notebooks.FOLDER / "main_result.ipynb", 4)
    [cell] = [cell for cell in notebook.cells if "icl.Experiment(" in cell.source]
    cell.source = "from mine import backwards\n" + cell.source.replace('"random"]', '"random", backwards]')
    nbformat.write(notebook, tmp_path / "main_result.ipynb")
    (tmp_path / "mine.py").write_text("def backwards(demos, rng):\n    return demos[::-1]\n")
    for name in ("icl.py", "random.py"):
        (tmp_path / name).write_text("raise SystemExit('not the package')\n")
    (tmp_path / "p.yml").write_text(f"{{models: {model}, tasks: bundled-topic, seeds: 1, ks: 2, n_eval: 2}}")
    monkeypatch.setattr(notebooks, "FOLDER", tmp_path)
    monkeypatch.chdir(tmp_path)

    status, _, errors = cli("run", "main_result", "--params", "p.yml", "-p", "methods", "direct", "--out", "out")
    assert status == 0, errors
    assert "<strong>backwards</strong>" in (tmp_path / "out/main_result.html").read_text(encoding="utf-8")
    summary = pd.read_csv(tmp_path / "out/main_result-summary.csv")
    assert set(summary["variant"]) == {"none", "gold", "random", "backwards"} and set(summary["method"]) == {"direct"}


@pytest.mark.end_to_end
def test_claims_prints_and_writes_its_verdicts_and_each_section_keeps_its_summary(cli, tmp_path):
    few = ["-p", "models", "openai-community/gpt2", "-p", "tasks", "glue-rte", "-p", "seeds", "100,13,21"]
    assert cli("run", "practice", *few, "--out", tmp_path)[0] == 0
    first = (tmp_path / "summary.csv").read_bytes()
    status, out, errors = cli("run", "claims", *few, "--out", tmp_path)
    assert status == 0, errors
    verdicts = pd.read_csv(tmp_path / "verdicts.csv").query("counted")
    assert len(verdicts) > 20 and all(claim in out for claim in verdicts["claim"])
    assert "direct classification (1 task, 3 seeds)" in out
    assert (tmp_path / "practice-summary.csv").read_bytes() == first
    assert (tmp_path / "claims-summary.csv").read_bytes() == (tmp_path / "summary.csv").read_bytes() != first


@pytest.mark.end_to_end
def test_one_run_compares_minimal_chat_a_file_and_a_mapping(cli, model, tmp_path, monkeypatch):
    shutil.copytree(model, tmp_path / "chatty")
    turns = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}"
    (tmp_path / "chatty/chat_template.jinja").write_text(
        turns + "{% if add_generation_prompt %}assistant:\n{% endif %}"
    )
    (tmp_path / "mood.yml").write_text('instruction: Judge each review.\ninput: "Review: {input}"')
    (tmp_path / "p.yml").write_text("""
        {models: ./chatty, tasks: bundled-sentiment, methods: direct, seeds: [1, 2, 3], ks: 2, n_eval: 4,
         templates: [minimal, chat, mood.yml, {name: polar, words: {positive: yes, negative: no}}]}
    """)
    monkeypatch.chdir(tmp_path)
    status, _, errors = cli("run", "templates", "--params", "p.yml")
    assert status == 0, errors
    page = (tmp_path / "_build/templates.html").read_text(encoding="utf-8")
    for name in ("chat", "mood", "polar"):
        assert re.search(
            rf"{name}.* minus minimal templates, with correct labels</td><td><span[^>]*>\S+ <small>\S+ to \S+</small>",
            page,
        )
    assert "Judge each review." in page


@pytest.mark.end_to_end
def test_a_run_with_no_demonstrations_ends_after_its_scores(cli, model, tmp_path):
    small = f"-p models {model} -p tasks bundled-topic -p seeds 1 -p n_eval 2 -p ks 0".split()
    status, _, errors = cli("run", "k_ablation", *small, "--out", tmp_path)
    assert status == 0, errors
    assert "nothing to compare" in (tmp_path / "k_ablation.html").read_text(encoding="utf-8")
    assert set(pd.read_csv(tmp_path / "summary.csv")["variant"]) == {"none"}


def test_a_page_says_what_was_run_though_the_notebook_itself_was_edited():
    notebook = Section("main_result").notebook
    for cell in notebook.cells:
        cell.source = cell.source.replace("= 32  #", "= 7  #")
    notebook.metadata["papermill"] = {"parameters": {"ks": [3]}}
    note = render.page(notebook, "main_result").split("It was run with")[1].split("</p>")[0]
    assert "ks = [3]; n_eval = 7;" in note

"""The whole book, built at a tiny size from an installed wheel outside the checkout, and read in a browser."""

import os
import re
import shutil
from pathlib import Path
from unittest.mock import patch
from urllib.parse import unquote, urlsplit

import nbformat
import pandas as pd
import pytest
import yaml
from conftest import PAPER_SECTIONS, ROOT, SHARED, python

import icl
from icl_tools.book.notebooks import Section, sections
from icl_tools.book.pages.explorer import rows_of
from icl_tools.book.parameter_files import PUBLISHED, for_section

pytestmark = pytest.mark.end_to_end
PHONE, DESKTOP = {"width": 375, "height": 800}, {"width": 1280, "height": 800}


def files_in(folder):
    return {
        path: path.stat().st_mtime_ns
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs `icl` from the wheel, in a folder of its own, and checks that nothing is written into the package."""
    folder = tmp_path_factory.mktemp("wheel")
    python("-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "--target", folder / "site", ROOT)
    before = files_in(folder / "site")
    settings = {"cwd": folder, "PYTHONPATH": folder / "site", "ICL_CACHE": folder / "store", "ICL_DATA": SHARED / "hub"}
    assert python("-c", "import icl.common.files; print(icl.common.files.HOME)", **settings).startswith(
        str(folder / "site")
    )
    yield folder, lambda *arguments: python(folder / "site/bin/icl", *arguments, **settings)
    assert files_in(folder / "site") == before


@pytest.fixture(scope="module")
def html(installed, model, save_tiny):
    folder, icl = installed
    tasks = ["poem_sentiment", "superglue-copa"] if (SHARED / "hub").is_dir() else ["bundled"]
    two = {"models": [model, save_tiny(folder / "other", "llama")]}
    parameters = {
        "all": {"models": [model], "tasks": tasks, "seeds": [7, 8, 9], "n_eval": 3, "ks": [2]},
        "main_result": two,
        "meta_training": two,
        "label_space": {"protocol": "authors", "methods": ["paper"]},
        "k_ablation": two | {"ks": [1, 3]},
        "gpt_series": {"k": 4, "few": 2},
    }
    (folder / "tiny.yml").write_text(yaml.safe_dump(parameters))
    icl("book", "--params", "tiny.yml", "--repository", "https://example.org/book")
    return folder / "_build/html"


def test_the_wheel_also_checks_files_and_writes_assignments(installed):
    folder, icl = installed
    assert "128 rows" in icl("check", folder / "site/icl/bundled/topic.tsv", "--dry-run")
    assert "Nothing to score" in icl("run", "main_result", "--dry-run")
    pytest.importorskip("otter")
    icl("assignment", "scoring", "--out", "week")
    assert (folder / "week/student/scoring.ipynb").is_file()


def test_every_page_follows_its_run(html):
    for name in set(sections()) - {"provenance", "differences", "claims", "scoring"}:
        page = (html / f"notebooks/{name}.html").read_text()
        assert "seeds 7, 8 and 9; 3 items" in page and "GPT-2 124M on" not in page, name
    assert "tiny and other on" in (html / "notebooks/main_result.html").read_text()
    for page in (path.read_text() for path in html.rglob("*.html")):
        assert not any(
            junk in page for junk in ("np.float64", "tokens, 00:", "output stderr", "BEGIN SOLUTION", "jupyter-widgets")
        )


def test_each_section_offers_its_notebook_its_numbers_and_the_repository(html):
    for name in set(sections()) - {"provenance", "differences", "claims", "scoring", "explore"}:
        page = (html / f"notebooks/{name}.html").read_text()
        notebook, numbers = (
            re.search(rf'href="\.\./(_downloads/\w+/{name}{end})"', page)[1] for end in (".ipynb", "-1.csv")
        )
        offered = Section(str(html / notebook)).notebook.cells
        assert not any(cell.get("outputs") for cell in offered)
        assert any("seeds: list[int] = [7, 8, 9]" in cell.source for cell in offered)
        assert "this run" in set(pd.read_csv(html / numbers)["source"]) and 'href="https://example.org/book"' in page


def test_a_rerun_opens_with_a_sentence_of_its_own(html):
    for name in ["index", *PAPER_SECTIONS, "label_prior", "model_size", "meta_training", "retrieval"]:
        opening = (html / f"notebooks/{name}.html").read_text().split("<h1>")[-1].split("<h2>")[0]
        assert re.search(r'class="icl-answer">.*?(In this run|This run)', opening), name
        assert opening.index("icl-answer") < opening.index("<figure"), name
    assert "at k = 3 than at k = 1" in (html / "notebooks/k_ablation.html").read_text()


def test_an_offered_notebook_gives_its_pages_numbers(installed, html):
    """Its parameters are far from its defaults, and it runs in a store of its own, so nothing is merely read back."""
    folder, _ = installed
    notebook, numbers = (next(html.glob(f"_downloads/*/k_ablation{end}")) for end in (".ipynb", "-1.csv"))
    settings = {"ICL_CACHE": folder / "other-store", "ICL_DATA": SHARED / "hub", "ICL_OUT": folder / "again/k"}
    python("-m", "papermill", notebook, folder / "again.ipynb", cwd=folder, PYTHONPATH=folder / "site", **settings)
    pd.testing.assert_frame_equal(pd.read_csv(folder / "again/figures/k-costs.csv"), pd.read_csv(numbers))


def test_an_offered_notebook_installs_the_package_only_where_it_is_missing(html, monkeypatch):
    first = nbformat.read(next(html.glob("_downloads/*/main_result.ipynb")), 4).cells[0].source
    commands = []
    monkeypatch.setattr("subprocess.run", lambda command, check: commands.append(command[1:]))
    exec(first, {})
    with patch("importlib.util.find_spec", return_value=None):
        exec(first, {})
    assert commands == [["-m", "pip", "install", "icl-companion @ git+https://example.org/book"]]


def test_the_claims_link_to_their_chapters_and_download(html):
    page = (html / "notebooks/claims.html").read_text()
    assert page.index("icl-answer") < page.index('href="label_space.html" class="icl-chapter"') < page.index("<h2>The")
    assert {"claim", "verdict", "low"} <= set(pd.read_csv(next(html.glob("_downloads/*/claims-1.csv"))))


def test_jupyter_book_builds_a_clone_and_shows_no_solution(tmp_path):
    for file in ("_config.yml", "book/references.bib", "notebooks/model_size.ipynb", "assignments/scoring.ipynb"):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        shutil.copyfile(ROOT / file, tmp_path / file)
    shutil.copytree(ROOT / "book/_static", tmp_path / "book/_static")
    toc = {"format": "jb-book", "root": "notebooks/model_size", "chapters": [{"file": "assignments/scoring"}]}
    (tmp_path / "_toc.yml").write_text(yaml.safe_dump(toc))
    python("-c", "from jupyter_book.cli.main import main; main()", "build", ".", cwd=tmp_path)
    built = tmp_path / "_build/html"
    assert "given as the largest" in (built / "notebooks/model_size.html").read_text()
    assert next(built.glob("_downloads/*/model_size-1.csv")).stat().st_size
    assert not [file for file in files_in(built) if b"BEGIN SOLUTION" in file.read_bytes()]


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_context(offline=True, viewport=PHONE).new_page()


@pytest.mark.parametrize("screen", [PHONE, DESKTOP])
def test_the_explorer_follows_the_keyboard(html, page, screen):
    from playwright.sync_api import expect

    page.set_viewport_size(screen)
    page.goto((html / "notebooks/explore.html").as_uri())
    rows = pd.read_csv(next(html.glob("_downloads/*/explore-1.csv")))
    assert "classification" in page.locator("select[name=task]").input_value()
    page.get_by_label("Measure").focus()
    for measure in ("calibrated", "skill", "AUC"):
        page.keyboard.press("ArrowDown")
        chosen = {name: page.locator(f"select[name={name}]").input_value() for name in ("task", "method")}
        wanted = rows.merge(pd.DataFrame([chosen | {"measure": measure}]))
        figures = page.locator("#icl-explorer .mark-text.role-mark text")
        expect(figures).to_have_text([f"{score:.1f}".replace("-", "−") for score in wanted["score"]])
        expect(page.locator("#icl-explorer .role-axis-title")).to_have_text(wanted["axis"][0])
        assert len(wanted) > 2


def test_the_explorer_keeps_its_choice_in_the_address_and_offers_only_what_was_scored(html, page):
    from playwright.sync_api import expect

    page.goto((html / "notebooks/explore.html").as_uri())
    rows = pd.read_csv(next(html.glob("_downloads/*/explore-1.csv")))
    for task, own in rows.groupby("task"):
        page.get_by_label("Task").select_option(task)
        assert set(page.locator("select[name=method] option").all_inner_texts()) == set(own["method"])
    page.get_by_label("Method").select_option("direct")
    page.locator("article").get_by_text("The chapter on size").click()
    page.wait_for_url("**/model_size.html")
    page.go_back()
    expect(page.locator("#icl-choice")).to_have_text(f"tiny, {task}, direct scoring")
    expect(page.get_by_label("Task")).to_have_value(task)


def test_a_search_for_random_labels_finds_the_main_result(html, page):
    page.goto((html / "search.html").as_uri() + "?q=random+labels")
    page.get_by_text("Search finished").wait_for()
    found = page.locator("ul.search > li > a").evaluate_all("links => links.map(link => link.pathname)")
    assert any(path.endswith("main_result.html") for path in found[:3])


@pytest.mark.filterwarnings("ignore::icl.IclWarning")
def test_the_explorer_opens_on_a_choice_that_every_model_has():
    rows = rows_of(icl.run(*Section("explore", for_section(PUBLISHED, "explore")).experiments()[0]))
    opening = rows.merge(rows[["task", "method", "measure"]].head(1))
    assert set(opening["model"]) == set(rows["model"]) and rows["model"].nunique() == 9


def test_the_explorer_fits_a_window_that_is_widened(html, page):
    page.set_viewport_size(PHONE)
    page.goto((html / "notebooks/explore.html").as_uri())
    chart = page.locator("#icl-explorer svg")
    chart.wait_for()
    page.set_viewport_size(DESKTOP)
    page.wait_for_timeout(1500)  # the sidebar slides in
    assert chart.bounding_box()["width"] == pytest.approx(page.locator("#icl-explorer").bounding_box()["width"], abs=2)


def test_the_book_works_from_disk_with_no_network(html, page):
    problems = []
    page.on("pageerror", lambda error: problems.append((page.url, error.message)))
    page.on("requestfailed", lambda request: problems.append((page.url, request.url)))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))
    for file in (path for path in sorted(html.rglob("*.html")) if "_static" not in path.parts):
        if file == html / "index.html":  # it only leads on, and is tried below
            continue
        page.set_viewport_size(PHONE)
        page.goto(file.as_uri())
        if page.locator(".math").count():
            page.wait_for_function("[...document.querySelectorAll('.math')].every(m => m.querySelector('svg'))")
            assert not page.locator("[data-mjx-error]").count(), file
        for screen in (PHONE, DESKTOP):
            page.set_viewport_size(screen)
            page.wait_for_function("[...document.images].every(i => i.complete)")
            assert page.evaluate("[...document.images].every(i => i.naturalWidth && i.alt)"), file
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), file
        for link in map(urlsplit, set(page.evaluate("[...document.querySelectorAll('a[href]')].map(a => a.href)"))):
            target = Path(unquote(link.path))
            if link.scheme == "file" and not (
                target.is_file() and (not link.fragment or f'id="{link.fragment}"' in target.read_text())
            ):
                problems.append((file.name, link.geturl()))
    page.goto((html / "index.html").as_uri())
    page.wait_for_url("**/notebooks/index.html")
    assert page.locator(".search-button-field").count() == 1
    assert "icl-companion contributors" in page.locator(".bd-footer-content").inner_text()
    assert not problems

"""The whole book, built at a tiny size from an installed wheel outside the checkout, and read in a browser."""

import os
import re
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pandas as pd
import pytest
import yaml
from conftest import PAPER_SECTIONS, ROOT, SHARED, python

import icl
from icl_tools.book.notebooks import Section, sections
from icl_tools.book.pages.explorer import rows_of
from icl_tools.book.parameter_files import PUBLISHED, for_section
from icl_tools.grid import grid_for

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
        page = (html / f"{name}.html").read_text()
        assert "seeds 7, 8 and 9; 3 items" in page and "GPT-2 124M on" not in page, name
    assert "tiny and other on" in (html / "main_result.html").read_text()
    for page in (path.read_text() for path in html.rglob("*.html")):
        assert not any(
            junk in page for junk in ("np.float64", "tokens, 00:", "output stderr", "BEGIN SOLUTION", "jupyter-widgets")
        )


def test_each_section_offers_its_notebook_its_numbers_and_the_repository(html):
    for name in set(sections()) - {"provenance", "differences", "claims", "scoring", "explore"}:
        page = (html / f"{name}.html").read_text()
        notebook, numbers = (
            re.search(rf'href="(_downloads/\w+/{name}{end})"', page)[1] for end in (".ipynb", "-1.csv")
        )
        offered = Section(str(html / notebook)).notebook.cells
        assert not any(cell.get("outputs") for cell in offered)
        assert any("seeds: list[int] = [7, 8, 9]" in cell.source for cell in offered)
        assert "this run" in set(pd.read_csv(html / numbers)["source"]) and 'href="https://example.org/book"' in page


def test_a_rerun_opens_with_a_sentence_of_its_own(html):
    for name in ["index", *PAPER_SECTIONS, "label_prior", "model_size", "meta_training"]:
        opening = (html / f"{name}.html").read_text().split("<h1>")[-1].split("<h2>")[0]
        assert 'class="icl-answer">In this run' in opening, name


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
    page.goto((html / "explore.html").as_uri())
    rows = pd.read_csv(next(html.glob("_downloads/*/explore-1.csv")))
    assert "classification" in page.locator("select[name=task]").input_value()
    page.get_by_label("Measure").focus()
    for measure in ("calibrated", "AUC"):
        page.keyboard.press("ArrowDown")
        chosen = {name: page.locator(f"select[name={name}]").input_value() for name in ("task", "method")}
        wanted = rows.merge(pd.DataFrame([chosen | {"measure": measure}]))
        figures = page.locator("#icl-explorer .mark-text.role-mark text")
        expect(figures).to_have_text([f"{score:.1f}" for score in wanted["score"]])
        assert len(wanted) > 2


@pytest.mark.filterwarnings("ignore::icl.IclWarning")
def test_the_explorer_opens_on_a_choice_that_every_model_has():
    rows = rows_of(icl.run(*grid_for(for_section(PUBLISHED, "explore")["models"])))
    opening = rows.merge(rows[["task", "method", "measure"]].head(1))
    assert set(opening["model"]) == set(rows["model"]) and rows["model"].nunique() == 7


def test_the_explorer_fits_a_window_that_is_widened(html, page):
    page.set_viewport_size(PHONE)
    page.goto((html / "explore.html").as_uri())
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
    assert page.locator(".search-button-field").count() == 1
    assert "icl-companion contributors" in page.locator(".bd-footer-content").inner_text()
    assert not problems

"""The functions that the chapter on GPT-1 to GPT-3 defines in its own cells."""

import ast
import copy
import math

import nbformat
import pytest
import torch

from icl.scoring import PlainScorer, Request
from icl_tools.book import notebooks, pages


@pytest.fixture(scope="module")
def chapter():
    """Its imports, constants and functions."""
    cells = nbformat.read(notebooks.FOLDER / "gpt_series.ipynb", 4).cells
    variables = {}
    for statement in ast.parse("\n".join(cell.source for cell in cells if cell.cell_type == "code")).body:
        source = ast.unparse(statement)
        if isinstance(statement, ast.Import | ast.ImportFrom | ast.FunctionDef) or source.startswith("LM_WEIGHT"):
            exec(source, variables)
    return variables


@pytest.mark.parametrize(("window", "fitting"), [(None, 6), (4, 4), (6, 6)])
def test_perplexity_is_over_the_words_that_fit_the_window(chapter, model, window, fitting, monkeypatch):
    network, tokenizer = pages.load(model, "cpu")
    monkeypatch.setattr(tokenizer, "window", window)
    words = list("abcdef")
    ids = tokenizer.encode(" ".join(words[:fitting]))
    [loss] = PlainScorer(network).score([Request(ids[:1], ids[1:])])
    assert chapter["perplexity"](network, tokenizer, words) == pytest.approx(math.exp(loss / (fitting - 1)), rel=1e-3)


def test_fine_tuning_fits_its_labels_and_gives_the_weights_back(chapter, model):
    network, _ = pages.load(model, "cpu")
    before = copy.deepcopy(network.state_dict())
    train = [(1, 2, 3), (4, 5), (1, 2, 3), (4, 5)]
    losses, fitted = chapter["fine_tune"](network, train, [0, 1, 0, 1], train[:2], 2, 0)
    assert fitted == 1 and losses[0][0] < losses[0][1] and losses[1][1] < losses[1][0]
    assert all(torch.equal(weights, before[name]) for name, weights in network.state_dict().items())

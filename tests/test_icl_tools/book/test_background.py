import math
from types import SimpleNamespace

import pytest

from icl_tools.book.pages import background


def test_a_model_with_no_line_break_is_left_out_of_the_probes(monkeypatch):
    shown = []
    monkeypatch.setattr(background, "_load", lambda model, device: (None, SimpleNamespace(encode=str.split)))
    monkeypatch.setattr(background, "show", lambda *parts: shown.extend(parts))
    background.shots(["openai-community/openai-gpt"], few=5, seed=0)
    assert "GPT-1 is left out" in shown[0]


@pytest.mark.parametrize(("window", "scored"), [(None, 5), (4, 3), (6, 5)])
def test_perplexity_is_over_the_words_that_fit_the_window(window, scored, monkeypatch):
    vocabulary = SimpleNamespace(begin=(), window=window, encode=lambda text: tuple(text.split()))
    scorer = SimpleNamespace(score=lambda requests: [len(request.target) ** 2 for request in requests])
    monkeypatch.setattr(background, "PlainScorer", lambda network: scorer)
    assert background._perplexity(None, vocabulary, list("abcdef")) == pytest.approx(math.exp(scored))

"""The sentences that the book makes from a run."""

import pandas as pd
import pytest
from made_scores import with_accuracy

from icl import pages


@pytest.fixture
def said(monkeypatch):
    """What `pages.say` shows for models whose gold labels gain these points, give or take one."""

    def say(gains):
        shown = []
        monkeypatch.setattr(pages.html, "display", lambda output, metadata: shown.append(output))
        runs = (
            with_accuracy(right, model=model, variant=variant, seed=seed)
            for model, gain in gains.items()
            for seed in range(3)
            for variant, right in {"gold": 50 + gain + seed - 1, "random": 50}.items()
        )
        pages.say(pd.concat(runs), "gold", "random")
        [output] = shown
        return output.data

    return say


def test_each_setting_is_sorted_by_its_interval_whatever_its_model_is_called(said):
    text = said({"indirect": 10, "channel-{}": -10, "third": 0})
    assert "score above random labels in indirect, direct multi-choice (+10.0, 7.5 to 12.5)." in text
    assert "score below random labels in channel-{}, direct multi-choice (−10.0, −12.5 to −7.5)." in text
    assert "inconclusive in third, direct multi-choice (+0.0, −2.5 to 2.5)." in text


def test_many_inconclusive_settings_are_folded_and_keep_their_figures(said):
    sentence, folded = said(dict.fromkeys("abcde", 1)).split("<details>")
    assert "inconclusive in all 5 settings." in sentence
    assert folded.count("(+1.0, −1.5 to 3.5)") == 5

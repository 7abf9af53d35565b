import warnings

import pandas as pd
import pytest
from made_scores import with_accuracy
from matplotlib import pyplot

import icl
from icl import plot

VARIANTS = {"gold": 70, "correct-50": 60, "random": 50}


def scores_with(**settings):
    """Two settings that differ in one column. Every score in the second is 20 points higher, and its gap is wider."""
    [(column, values)] = settings.items()
    return pd.concat(
        with_accuracy(right + i * (20 + 5 * (variant == "gold")) + seed, variant=variant, seed=seed, **{column: value})
        for i, value in enumerate(values)
        for variant, right in VARIANTS.items()
        for seed in (-1, 0, 1)
    )


def points(figure, axis):
    return {round(value) for axes in figure.axes for bars in axes.containers for value in bars[0].get_data()[axis]}


def texts(figure):
    figure.draw_without_rendering()
    return " ".join(text.get_text() for text in figure.findobj(lambda part: hasattr(part, "get_text")))


@pytest.mark.parametrize(
    "settings", [{"k": [4, 32]}, {"template": ["minimal", "manual"]}, {"model": ["small", "big"]}], ids=str
)
def test_settings_are_never_pooled(settings):
    scores = scores_with(**settings)
    summary = icl.summarise(scores)
    heights = {round(bar.get_height()) for axes in plot.bars(summary).axes for bar in axes.patches}
    assert heights == {70, 60, 50, 95, 80}
    assert points(plot.by_share(summary), 1) == {70, 60, 95, 80}
    assert points(plot.by_k(summary), 1) == {70, 60, 50, 95, 80}
    by_task = plot.by_task(icl.compare(scores, "gold", "random"))
    assert points(by_task, 0) == {20, 25}
    assert all(str(value) in texts(by_task) for values in settings.values() for value in values)


def test_a_frame_that_cannot_be_drawn_says_what_to_do():
    scores = scores_with(k=[4, 32])
    summary = icl.summarise(scores)
    with pytest.raises(icl.IclError, match="Filter it"):
        plot.bars(pd.concat([summary, summary]))
    with pytest.raises(icl.IclError, match=r"icl\.summarise"):
        plot.bars(scores)
    with pytest.raises(icl.IclError, match="no rows"):
        plot.by_k(summary[:0])
    with pytest.raises(icl.IclError, match="Did you mean 'GPT-2 Large'"):
        plot.paper_scores(3, "gpt2 large")


def test_the_papers_bars_stand_beside_its_own_tasks_only():
    paper = plot.paper_scores(3, "GPT-2 Large")
    figure = plot.bars(icl.summarise(icl.Experiment(tasks="paper").run()), paper=paper)
    hatched = [bar.get_height() for axes in figure.axes for bars in axes.containers for bar in bars if is_hatched(bar)]
    assert sorted(hatched) == sorted(paper["score"]) and len(hatched) == 12
    with pytest.warns(icl.IclWarning, match="not the paper's"):
        assert not plot.bars(icl.summarise(scores_with(k=[16])), paper=paper).cites_paper


def is_hatched(part):
    return hasattr(part, "get_hatch") and part.get_hatch()


def test_a_figure_is_neither_shown_nor_closed_and_keeps_a_users_words(tmp_path):
    figure = plot.bars(icl.summarise(scores_with(model=["$a_{$", "b"])))
    figure.savefig(tmp_path / "figure.svg")
    assert "$a_{$" in texts(figure) and not pyplot.get_fignums()


def test_letters_that_no_font_has_get_one_note(tmp_path):
    figure = plot.bars(icl.summarise(scores_with(model=["\U00013000\U00013001\U00013002", "b"])))
    with warnings.catch_warnings(record=True, action="always") as caught:
        figure.savefig(tmp_path / "figure.png")
    assert [one.category for one in caught] == [icl.IclWarning]


def test_bars_in_different_panels_have_one_scale():
    summary = icl.summarise(icl.Experiment(tasks="six", seeds=[100, 13, 21]).run())
    assert len({axes.get_ylim() for axes in plot.bars(summary).axes}) == 1


@pytest.mark.parametrize(("ours", "theirs"), [([], "random"), (["random-authors"], "random-authors")])
def test_the_papers_random_labels_stand_beside_the_authors_draw(ours, theirs):
    experiment = icl.Experiment(tasks="six", kinds="classification", variants=["gold", "random", *ours])
    figure = plot.bars(icl.summarise(experiment.run()), paper=plot.paper_scores(3, "GPT-2 Large"))
    assert set(pd.concat(figure.rows).query("model == 'GPT-2 Large'")["variant"]) == {"gold", theirs}

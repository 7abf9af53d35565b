import io
import warnings

import pandas as pd
import pytest
import seaborn as sns
from conftest import python
from made_scores import with_accuracy
from matplotlib import pyplot
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import icl
from icl import plot, variants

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
    "settings",
    [
        {"k": [4, 32]},
        {"template": ["minimal", "manual"]},
        {"model": ["small", "big"]},
        {"selection": ["sampled", "nearest"]},
    ],
    ids=str,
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


def test_the_axis_of_k_says_where_fewer_demonstrations_fitted():
    scores = scores_with(k=[4, 32])
    [axes] = plot.by_k(icl.summarise(scores.assign(k_kept=scores["k"].clip(upper=20)))).axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["4", "32\n(20.0 fit)"]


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


@pytest.mark.end_to_end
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


def test_a_users_variant_is_not_taken_for_the_authors_draw():
    scores = icl.Experiment(tasks="six", kinds="classification", variants=["gold", "random"]).run()
    scores = pd.concat([scores, scores.query("variant == 'random'").assign(variant="my-random-authors")])
    paper = plot.paper_scores(3, "GPT-2 Large")
    bars = pd.concat(plot.bars(icl.summarise(scores), paper=paper).rows)
    assert set(bars.query("model == 'GPT-2 Large'")["variant"]) == {"gold", "random"}
    gaps = [icl.compare(scores, "gold", variant) for variant in ("random", "my-random-authors")]
    lines = pd.concat(plot.by_comparison(*gaps, paper=paper).rows)
    assert set(lines.query("model == 'GPT-2 Large'")["comparison"]) == {"gold − random"}


@pytest.mark.parametrize(
    ("tasks", "labels"), [("abc", ["2 tasks", "3 tasks"]), ("ac", ["2 tasks (set 1)", "2 tasks (set 2)"])]
)
def test_averages_over_different_tasks_say_so(tasks, labels):
    scores = pd.concat(
        with_accuracy(right, model=model, task=task, variant=variant)
        for model, own in {"small": "ab", "big": tasks}.items()
        for task in own
        for variant, right in VARIANTS.items()
    )
    summary = icl.summarise(scores).query("task == 'average'")
    one_model = summary.query("(model == 'big') == (variant == 'gold')").assign(model="m")
    gaps = icl.compare(scores, "gold", "random")
    for figure in (plot.bars(summary), plot.bars(one_model), plot.by_k(summary), plot.by_model(gaps)):
        assert all(label in texts(figure).replace("\n", " ") for label in labels)
    assert "set" not in texts(plot.bars(summary.query("model == 'big'")))


def test_a_summary_from_a_csv_or_from_before_selections_is_drawn_whole():
    summary = icl.summarise(scores_with(template=["minimal", "None"]))
    older = pd.concat(
        [summary.query("template == 'None'").drop(columns="selection"), summary.query("template != 'None'")]
    )
    figure = plot.bars(pd.read_csv(io.StringIO(older.to_csv())))
    assert {round(bar.get_height()) for bar in figure.axes[0].patches} == {70, 60, 50, 95, 80}
    assert "sampled" not in texts(figure)


def test_skill_is_drawn_below_zero_and_never_beside_the_papers_scores():
    summary = icl.summarise(with_accuracy(30, task="openbookqa"), metric="skill")
    with pytest.warns(icl.IclWarning, match="no other score"):
        figure = plot.bars(summary, paper=plot.paper_scores(3))
    assert not figure.cites_paper and figure.axes[0].get_ylim()[0] <= -20 and "Skill (points)" in texts(figure)


def test_seaborn_takes_the_books_colours_and_those_of_ones_own_variants():
    assert {*variants.VARIANTS, "correct-0", "correct-37"} <= plot.COLOURS.keys()
    seeds = icl.summarise(scores_with(k=[16]), per_seed=True)
    axes = sns.stripplot(seeds, x="score", y="variant", hue="variant", palette=plot.COLOURS, ax=Figure().subplots())
    assert {to_hex(dots.get_facecolor()[0]) for dots in axes.collections} == {plot.COLOURS[name] for name in VARIANTS}
    for own in (2, 10):
        palette = plot.colours(["gold", *(f"order {n}" for n in range(own))] * 2)
        assert palette["gold"] == plot.COLOURS["gold"] and len(set(palette.values())) == own + 1


@pytest.mark.end_to_end
def test_importing_icl_loads_no_library_that_draws_or_scores():
    assert python("-c", "import sys, icl; print({'matplotlib', 'seaborn', 'torch'} & set(sys.modules))") == "set()\n"


def test_panels_of_one_metric_share_a_scale_that_holds_every_interval():
    gap = icl.compare(icl.Experiment(tasks="ablation", seeds=[100, 13, 21]).run(), "gold", "random")
    limits = {}
    for axes in plot.by_task(gap).axes:
        limits.setdefault(axes.get_title().splitlines()[0].lower(), set()).add(axes.get_xlim())
    for kind, rows in gap.groupby("kind"):
        [(left, right)] = limits[kind]
        assert left < rows["low"].min() and rows["high"].max() < right

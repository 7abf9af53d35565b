"""A chapter's conclusion. The published run has one in written words, and any other gets a sentence made from it.

The words are in book/takeaways/NAME.py, which may define:

    PUBLISHED = "92009349"              # the `design` of the published run's scores
    def published_run(scores, gap):     # its conclusion, with assertions that fail once the scores stop bearing it out
    def any_run(gap):                   # for every other run

Each argument is the notebook's variable of that name, as its last cell before the conclusion leaves it.
"""

import hashlib
import inspect
import runpy
import warnings
from collections.abc import Callable
from typing import Any

import pandas as pd

from icl.analysis.intervals import Estimate
from icl.analysis.pairing import AVERAGE
from icl.analysis.summaries import compare, summarise
from icl.cells import CELL, DEFAULTS, with_defaults
from icl.common.errors import IclError, IclWarning
from icl.common.files import HOME
from icl.common.words import in_words, number
from icl.plot.paper import by_its_own_draw
from icl.store.published import published
from icl_tools.book.pages.html import ANSWER, show, tag

FOLDER = HOME / "book" / "takeaways"
SKILL = "skill, the part of the score that comes from reading the input"


def conclude(name: str, variables: dict[str, Any]) -> None:
    """Show the conclusion of the chapter `name`, if it has one, from its notebook's variables."""
    file = FOLDER / f"{name}.py"
    if not file.exists():
        return
    written = runpy.run_path(str(file))
    is_published = "PUBLISHED" in written and written["PUBLISHED"] == design_for(written["published_run"], variables)
    function = written["published_run" if is_published else "any_run"]
    arguments = {}
    for needed, argument in inspect.signature(function).parameters.items():
        if needed in variables:
            arguments[needed] = variables[needed]
        elif argument.default is argument.empty:
            raise IclError(f"{file} needs the variable {needed!r}. Define it in the notebook, or edit that file.")
    with warnings.catch_warnings():
        if is_published:  # its words may draw on other published scores, whose notes are not about this page
            warnings.simplefilter("ignore", IclWarning)
        function(**arguments)


def design(scores: pd.DataFrame) -> str:
    """A short name for a run's cells and items. It ignores the losses, and how a model was spelt.

    A field that has its default throughout is left out, so that a new field changes no name.
    """
    scores = with_defaults(scores)
    fields = [name for name in CELL if name not in DEFAULTS or (scores[name] != DEFAULTS[name]).any()]
    models = {model: published().name_of(model) for model in scores["model"].unique()}
    scored = scores[[*fields, "item"]].drop_duplicates()
    lines = scored.assign(model=scored["model"].map(models)).to_csv(index=False, header=False).splitlines()
    return hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()[:8]


def design_for(function: Callable[..., None], variables: dict[str, Any]) -> str | None:
    """The design of what a conclusion rests on: `scores`, and any of its arguments such as `other_scores`."""
    names = ["scores", *(name for name in inspect.signature(function).parameters if name.endswith("_scores"))]
    frames = [variables[name] for name in names if variables.get(name) is not None]
    return design(pd.concat(frames)) if frames else None


def _estimates(rows: pd.DataFrame, where: dict[str, object]) -> list[tuple[str, Estimate]]:
    for column, value in where.items():
        rows = rows[rows[column] == value]
    if rows.empty:
        raise LookupError(f"No row has {where}.")
    [value] = {"score", "difference", "share"} & set(rows)
    return [(task, Estimate(*row)) for task, *row in rows[["task", value, "low", "high"]].to_numpy().tolist()]


def averages(rows: pd.DataFrame, **where: object) -> list[Estimate]:
    """The averages over tasks in a summary or a comparison, among the rows that have these values."""
    return [found for _, found in _estimates(rows, where | {"task": AVERAGE})]


def each_task(rows: pd.DataFrame, **where: object) -> dict[str, Estimate]:
    """Each task's estimate, in the one setting that has these values."""
    found = _estimates(rows[rows["task"] != AVERAGE], where)
    if len(dict(found)) < len(found):
        raise LookupError(f"Several settings have {where}.")
    return dict(found)


def average(rows: pd.DataFrame, **where: object) -> Estimate:
    [only] = averages(rows, **where)
    return only


def skill(scores: pd.DataFrame, a: object, b: object, **options: Any) -> pd.DataFrame:
    """A comparison in skill, on the classification tasks. In multi-choice it would be the one in accuracy."""
    return compare(scores[scores["kind"] == "classification"], a, b, metric="skill", **options)


def distances(summary: pd.DataFrame, paper: pd.DataFrame) -> pd.Series:
    """How far each of one model's averages is from the paper's bar."""
    ours = summary[summary["task"] == AVERAGE]
    theirs = by_its_own_draw(paper, ours["variant"])
    both = ours.merge(theirs, on=["method", "kind", "variant"], suffixes=("", "_paper"))
    return (both["score"] - both["score_paper"]).abs()


def points(found: Estimate) -> str:
    return f"{number(found.value)} points (95% interval {number(found.low)} to {number(found.high)})"


def answer(text: str, figure: str = "") -> None:
    """A page shows this below the chapter's question, and then its first figure. `figure` is that figure's point."""
    title = tag("p", figure, class_="icl-point") if figure else ""
    show(tag("p", text, class_="icl-answer"), title, metadata={ANSWER: text})


def answers(by_question: dict[str, str], figure: str = "") -> None:
    """Several questions with their answers, which stay where they are shown."""
    each = [tag("p", tag("strong", question), text, class_="icl-answer") for question, text in by_question.items()]
    show(*each, tag("p", figure, class_="icl-point") if figure else "")


def meaning(*paragraphs: str) -> None:
    show(*(tag("p", paragraph) for paragraph in paragraphs))


def _by(found: list[Estimate]) -> str:
    least, most = (number(extreme(abs(one.value) for one in found)) for extreme in (min, max))
    return f"by {least} points" if least == most else f"by {least} to {most} points"


def in_brief(differences: pd.DataFrame, finding: str = "") -> str:
    """What a result of `compare` or `slope` says of `finding`, a clause that holds where a difference is above zero."""
    found = averages(differences)
    finding = finding or f"{in_words(differences['comparison'].iloc[0])} is above zero"
    above, below = ([one for one in found if one.sign == sign] for sign in (1, -1))
    if not (above or below):
        least, most = (number(extreme(one.value for one in found)) for extreme in (min, max))
        size = f"the difference is {least} points" if least == most else f"the differences are {least} to {most} points"
        if not any(one.decides for one in found):
            return f"This run cannot tell whether {finding}: {size}, and an interval needs three seeds."
        noise = max(one.high - one.value for one in found if one.decides)
        return (
            f"This run cannot tell whether {finding}: {size}, give or take {'up to ' if found[1:] else ''}{noise:.0f}."
        )

    def where(some: list[Estimate]) -> str:
        return f" in {len(some)} of {len(found)} settings" if found[1:] else ""

    if above:
        text = f"In this run, {finding}{where(above)}, {_by(above)}."
        text += f" The reverse holds{where(below)}, {_by(below)}." if below else ""
    else:
        text = f"This run does not find that {finding}. The reverse holds{where(below)}, {_by(below)}."
    if len(above) + len(below) < len(found):
        text += " Elsewhere it cannot tell."
    return text


def below_guessing(scores: pd.DataFrame) -> str:
    """A sentence, if correct labels score less than chance on average in some setting."""
    levels = summarise(scores[scores["variant"] == "gold"]).query("task == @AVERAGE")
    below = (levels["score"] < levels["chance"]).sum()
    where = f" in {below} of {len(levels)} settings" if len(levels) > 1 else ""
    return f"Even correct labels score below guessing{where}, so there is little to lose there." if below else ""


def answer_for_rerun(scores: pd.DataFrame, *sentences: str) -> None:
    answer(" ".join(filter(None, [*sentences, below_guessing(scores)])))

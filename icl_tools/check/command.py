"""`icl check`: size a run to the time at hand, run it, and say whether the labels matter."""

import json
import shlex
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from math import isfinite
from pathlib import Path
from typing import Annotated, Any

import typer

from icl.common.errors import IclError, IclWarning, warn
from icl.experiment import Experiment, Plan
from icl.models.checkpoint import Checkpoint
from icl.models.options import RunOptions
from icl.reading.table import Hints, parse_words
from icl.reading.task import Reading, read
from icl.store.published import published
from icl.templates import TEMPLATES, as_template
from icl_tools.check import budget
from icl_tools.check.report import Report, preview, wrapped
from icl_tools.check.verdict import Recommendation, check_margin
from icl_tools.outputs import Outputs

PAGE, SUMMARY = "report.html", "summary.csv"
Columns = list[str] | None


@contextmanager
def _keeping_notes(notes: list[str]) -> Iterator[None]:
    """Each note is shown as usual, and also kept for the report."""
    show = warnings.showwarning

    def keep(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if category is IclWarning and str(message) not in notes:
            notes.append(str(message))
        show(message, category, *where, **more)

    with warnings.catch_warnings():
        warnings.showwarning = keep
        yield


def _least(task: Reading, model: str, method: str, template: str) -> Experiment:
    wording = as_template(template)
    is_chat = (TEMPLATES[wording] if isinstance(wording, str) else wording).chat
    if is_chat and method == "channel":
        raise IclError("A chat model writes answers, not texts, so chat has no channel method. Leave out --method.")
    methods = [method] if method else ["direct"] if is_chat else ["direct", "channel"]
    return budget.smallest(task, model, methods, wording)


def _checkpoint(least: Experiment, method: str) -> Checkpoint:
    return Checkpoint(published().source_of(str(least.models[0]), method))


def _is_at_hand(least: Experiment, task: Reading) -> bool:
    """A dry run still says what was read where the model cannot be reached."""
    try:
        _ = _checkpoint(least, least.methods[0]).folder
    except IclError as error:
        warn(f"{str(error).splitlines()[0]} So what fits in it is not known. One example, as read: {task.test[0]}")
        return False
    return True


def _download(least: Experiment) -> float:
    """Fetch the weights, and return the seconds that it took, which no budget can hold."""
    start = time.monotonic()
    for method in least.methods:
        _ = _checkpoint(least, method).weights
    return time.monotonic() - start


def _again_with(flag: str, value: object) -> str:
    """The command that the user typed, with another value for one flag."""
    typed = sys.argv[1:]
    before = ["", *typed]
    kept = [word for word, last in zip(typed, before, strict=False) if flag not in (word.partition("=")[0], last)]
    return shlex.join(["icl", *kept, flag, str(value)])


def _with_command(advised: Recommendation, clock: budget.Clock, seeds_done: int) -> Recommendation:
    if advised.more_seeds:
        minutes = clock.minutes_for(advised.more_seeds, seeds_done)
        next_step = f"{advised.next_step} That takes at most {minutes} minutes:"
        return advised._replace(next_step=next_step, command=_again_with("--minutes", minutes))
    return advised._replace(command=_again_with("--model", "NAME")) if advised.needs_larger_model else advised


def _write(report: Report, notes: list[str], folder: Path) -> None:
    from icl_tools.book.pages.html import as_csv  # these import the means to draw, which a dry run does not need
    from icl_tools.check import page

    (folder / PAGE).write_bytes(page.whole(report, notes).encode(errors="replace"))
    (folder / SUMMARY).write_bytes(as_csv(report.as_frame()).encode(errors="replace"))


def check(
    file: Annotated[str, typer.Argument(help="CSV, TSV, JSON, JSON Lines, Parquet, a spreadsheet, or hf:ID[:CONFIG].")],
    text: Annotated[Columns, typer.Option(metavar="COL", help="A column of text. May be repeated.")] = None,
    label: Annotated[str, typer.Option(metavar="COL", help="The column of labels.")] = "",
    options: Annotated[
        Columns, typer.Option(metavar="COL", help="The column of options. Repeat it if each option has its own.")
    ] = None,
    words: Annotated[str, typer.Option(metavar="0=no,1=yes", help="Words for the labels. An empty one skips.")] = "",
    way: Annotated[
        str, typer.Option("--answers", metavar="WAY", help="What answers are: text, letter, key, from-0 or from-1.")
    ] = "",
    no_header: Annotated[bool, typer.Option("--no-header", help="There is no row of names. Number from 1.")] = False,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="Such as cp1252, where the guess is wrong.")] = "",
    evaluation: Annotated[str, typer.Option("--eval", metavar="FILE", help="Test on this file instead.")] = "",
    model: Annotated[str, typer.Option(help="A Hub id or a folder.")] = "openai-community/gpt2",
    template: Annotated[str, typer.Option(metavar="chat|FILE", help="How examples are worded.")] = "minimal",
    method: Annotated[str, typer.Option(metavar="direct|channel", help="Only this way of scoring.")] = "",
    minutes: Annotated[float, typer.Option(min=0, help="The most time to take, apart from any download.")] = 5,
    margin: Annotated[float, typer.Option(help="The cost, in points, below which labels do not matter.")] = 5,
    device: str = "auto",
    dtype: str = "float32",
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="[default: _build/check-NAME]")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what was read and what fits. Score nothing.")] = False,
    in_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Do my labels matter? Runs the paper's test on your own file, and writes a report."""
    clock = budget.Clock(minutes)
    check_margin(margin)
    run_options = RunOptions(device=device, dtype=dtype)
    if not file:
        raise IclError("The file's name is empty. Give the path of a table.")
    if not isfinite(minutes):
        raise IclError(f"--minutes {minutes} will not do. Give a number.")
    if method not in ("", "direct", "channel"):
        raise IclError(f"Unknown method {method!r}. Choose direct or channel, or leave --method out for both.")
    if not dry_run:
        out = out or Path("_build", f"check-{Path(file).stem.replace(':', '-')}")
        inputs = [Path(name).expanduser() for name in (file, evaluation, template) if name]
        outputs = Outputs(out, "check", [PAGE, SUMMARY], inputs)
    hints = Hints(
        text=text or [],
        label=label or None,
        options=options or [],
        words=parse_words(words),
        encoding=encoding or None,
        header=not no_header,
        answers=way or None,
        as_flags=True,
    )
    tell = partial(print, file=sys.stderr if in_json else sys.stdout, flush=True)

    notes: list[str] = []
    with _keeping_notes(notes):
        task = read(file, hints, evaluation or None)
        tell(wrapped(str(task)))
        facts = {name: getattr(task, name) for name in ("rows", "text_columns", "label_column", "labels")}
        experiment = _least(task, model, method, template)
        if not dry_run or _is_at_hand(experiment, task):
            Plan([experiment], run_options, download_weights=False)  # refuses what cannot be run, before any download
            tell(f"\n{preview(experiment).as_text()}\n")
            clock.start += 0 if dry_run else _download(experiment)
            experiment, nearest = budget.fit_to_time(experiment, task, clock, run_options)
        if not dry_run:
            with outputs.writing() as folder:
                experiment, scores, retrieved = budget.run_both(clock.deadline, experiment, nearest, run_options)
                report = Report(task, experiment, scores, margin, retrieved)
                report.recommendations = [_with_command(report.recommendations[0], clock, len(experiment.seeds))]
                tell(f"\n{report.as_text()}")
                _write(report, notes, folder)
            tell(f"\nReport: {outputs.path(PAGE)}")
            facts |= report.as_json() | {"report": str(outputs.path(PAGE))}
    if in_json:
        print(json.dumps(facts))

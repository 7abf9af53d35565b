"""`icl check`: size a run to the time at hand, run it, and say whether the labels matter."""

import json
import sys
import time
from dataclasses import asdict, dataclass, field
from functools import partial
from math import ceil, isfinite
from pathlib import Path
from typing import Annotated, Any

import typer

from icl.common.errors import IclError, warn
from icl.experiment import Experiment, Plan
from icl.models.checkpoint import Checkpoint
from icl.models.options import RunOptions
from icl.reading.hints import Hints, parse_words
from icl.reading.task import Reading, read
from icl.store.published import published
from icl.templates import TEMPLATES, as_template
from icl_tools.check import budget, report
from icl_tools.check.arguments import check_margin
from icl_tools.check.preview import preview
from icl_tools.check.recommendation import recommend
from icl_tools.check.verdict import answers, evidence_of
from icl_tools.estimate import duration
from icl_tools.protect import protect

SECTION = "your_own_data"
WRITTEN = ["report.html", "report.ipynb", "summary.csv", f"{SECTION}-summary.csv", f"figures/{SECTION}-*"]
REPORTING = 25  # seconds, at least
Columns = list[str] | None


@dataclass
class Clock:
    minutes: float
    start: float = field(default_factory=time.monotonic)
    reading: float = 0  # seconds that the file took
    deadline: float = 0  # for scoring, on `time.monotonic`

    def keep_time_for_report(self) -> None:
        """The report starts Python and reads the file again, so on a busy machine it slows down as our start did."""
        starting = time.monotonic() - self.start
        self.deadline = self.start + 60 * self.minutes - max(REPORTING + self.reading, 2.5 * starting)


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


def _sized(least: Experiment, task: Reading, clock: Clock, options: RunOptions) -> Experiment:
    """The largest run that the time allows, with word of what it leaves out."""
    usual, fewest = budget.sizes(least, options)
    clock.keep_time_for_report()
    left = clock.deadline - time.monotonic()
    around = 60 * clock.minutes - left  # starting and reporting
    size = budget.largest_within(usual, fewest, left)
    experiment = size.experiment
    if experiment.methods != least.methods:
        enough = ceil(1.25 * (around + fewest.seconds) / 60)
        warn(f"Channel scoring is left out for want of time. To have it, give --minutes {enough}")
    items = min(int(experiment.n_eval), len(task.test))
    runs = f"{len(experiment.seeds)} seeds (draws of demonstrations) of {items} test items each"
    about = f"about {duration(around + size.seconds)}, or less if scores are stored"
    if budget.is_served(experiment):
        print(f"A server's speed is not known, so seeds of {items} items run until the time is up.", file=sys.stderr)
    elif size.seconds > left:
        warn(
            f"--minutes {clock.minutes:g} cannot be kept. The smallest run, {runs}, takes {about}. Ctrl-C stops it. "
            "A smaller --model, shorter texts or fewer classes would take less."
        )
    else:
        print(f"{runs}: {about}.", file=sys.stderr)
    if len(task.classes) > experiment.ks[0]:
        warn(f"{experiment.ks[0]} demonstrations cannot show all {len(task.classes)} classes, so labels may help less.")
    return experiment


def _write_report(experiment: Experiment, parameters: dict[str, Any], out: Path) -> Path:
    from icl_tools.book.notebooks import Section
    from icl_tools.book.render import save

    size = {name: getattr(experiment, name) for name in ("models", "methods", "seeds", "n_eval")}
    given = {name: value for name, value in parameters.items() if value is not None}
    section = Section(SECTION, given | size | {"k": experiment.ks[0]})
    return save(section.execute(out), out / "report", code=False)


def check(
    file: Annotated[str, typer.Argument(help="CSV, TSV, JSON, JSON Lines, Parquet or a spreadsheet.")],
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
    clock = Clock(minutes)
    check_margin(margin)
    run_options = RunOptions(device=device, dtype=dtype)
    if not file:
        raise IclError("The file's name is empty. Give the path of a table.")
    if not isfinite(minutes):
        raise IclError(f"--minutes {minutes} will not do. Give a number.")
    if method not in ("", "direct", "channel"):
        raise IclError(f"Unknown method {method!r}. Choose direct or channel, or leave --method out for both.")
    out = out or Path("_build", f"check-{Path(file).stem}")
    protect([Path(name).expanduser() for name in (file, evaluation, template) if name], out, WRITTEN)

    hints = Hints(
        text or [], label or None, options or [], parse_words(words), encoding or None, not no_header, way or None
    )
    task = read(file, hints, evaluation or None)
    clock.reading = time.monotonic() - clock.start
    facts = {name: getattr(task, name) for name in ("rows", "text_columns", "label_column", "labels")}
    tell = partial(print, file=sys.stderr if in_json else sys.stdout, flush=True)
    tell(report.wrapped(str(task)))

    experiment = _least(task, model, method, template)
    if not dry_run or _is_at_hand(experiment, task):
        Plan([experiment], run_options, download_weights=False)  # refuses what cannot be run, before any download
        tell(f"\n{report.preview_as_text(preview(experiment))}\n")
        clock.start += 0 if dry_run else _download(experiment)
        experiment = _sized(experiment, task, clock, run_options)
    if not dry_run:
        out.mkdir(parents=True, exist_ok=True)
        experiment, scores = budget.run_until(clock.deadline, experiment, run_options)
        [evidence] = evidence_of(scores, len(task.train), len(task.test), task.is_split)
        advised, results = recommend(evidence, margin), answers(evidence, margin)
        tell(f"\n{report.as_text(advised, results, task)}")
        parameters = asdict(hints) | {"file": file, "evaluation": evaluation, "template": template, "margin": margin}
        page = _write_report(experiment, parameters | {"device": device, "dtype": dtype}, out)
        tell(f"\nReport: {page}")
        facts |= {"recommendation": advised._asdict(), "results": list(map(report.as_json, results))}
        facts |= {"seeds": len(experiment.seeds), "demonstrations": evidence.demonstrations, "report": str(page)}
    if in_json:
        print(json.dumps(facts))

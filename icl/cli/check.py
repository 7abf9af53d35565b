"""`icl check`: size a run to the time at hand, run it, and say whether the labels matter."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from icl.check.budget import OVERHEAD, largest_within
from icl.check.report import as_json, as_text
from icl.check.verdict import Answer, answers
from icl.common.errors import IclError
from icl.experiment import plan
from icl.reading import arguments
from icl.reading.task import Reading
from icl.runs.estimate import cost, duration
from icl.runs.published import published
from icl.runs.sources import Sources
from icl.scoring.options import RunOptions


def _run(
    reading: Reading, columns: dict[str, Any], model: str, minutes: float, margin: float, options: RunOptions, out: Path
) -> tuple[list[Answer], Path]:
    """`columns` are the notebook's parameters that say how to read the file."""
    from icl.cli.notebooks import Section
    from icl.cli.render import save

    task = reading.task
    out.mkdir(parents=True, exist_ok=True)
    experiment = largest_within(task, model, minutes, options)
    left = cost([plan([experiment], options, Sources(published(), download_weights=False))])
    items = min(int(experiment.n_eval), len(task.test))
    print(
        f"{len(experiment.seeds)} seeds of {items} items, with {left.tokens:,} tokens left to score: "
        f"about {duration(left.seconds + OVERHEAD)}.",
        file=sys.stderr,
    )
    results = answers(plan([experiment], options).run(), len(task.train), len(task.test), margin)
    size = {"models": [model], "seeds": experiment.seeds, "n_eval": experiment.n_eval, "k": experiment.ks[0]}
    section = Section(
        "your_own_data", columns | size | {"margin": margin, "device": options.device, "dtype": options.dtype}
    )
    return results, save(section.execute(out), out / "report", code=False)


def check(
    file: Annotated[str, typer.Argument(help="CSV, TSV, JSON, JSON Lines, Parquet or xlsx.")],
    text: Annotated[list[str] | None, typer.Option(metavar="COL", help="A column of text. May be repeated.")] = None,
    label: Annotated[str, typer.Option(metavar="COL", help="The column of labels.")] = "",
    options: Annotated[str, typer.Option(metavar="COL", help="The column of options, for multi-choice.")] = "",
    words: Annotated[str, typer.Option(metavar="0=no,1=yes", help="Words for the labels.")] = "",
    evaluation: Annotated[str, typer.Option("--eval", metavar="FILE", help="Test on this file instead.")] = "",
    model: Annotated[str, typer.Option(help="A Hub id or a folder.")] = "openai-community/gpt2",
    minutes: Annotated[float, typer.Option(min=0, help="About how long to run.")] = 5,
    margin: Annotated[float, typer.Option(help="The cost, in points, below which labels do not matter.")] = 5,
    device: str = "auto",
    dtype: str = "float32",
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="[default: _build/check-NAME]")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what was read, and load no model.")] = False,
    in_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Do my labels matter? Runs the paper's test on your own file, and writes a report."""
    arguments.check_margin(margin)
    run_options = RunOptions(device=device, dtype=dtype)
    if not file:
        raise IclError("The file's name is empty. Give the path of a table.")
    columns: dict[str, Any] = {"file": file, "evaluation": evaluation, "text": text or [], "label": label}
    columns |= {"options": options, "words": arguments.parse_words(words)}
    reading = arguments.read(**columns)
    facts = {name: getattr(reading, name) for name in ("rows", "text_columns", "label_column", "labels")}
    print(reading, file=sys.stderr if in_json else sys.stdout, flush=True)
    if not dry_run:
        folder = out or Path("_build", f"check-{Path(file).stem}")
        results, report = _run(reading, columns, model, minutes, margin, run_options, folder)
        facts |= {"results": [as_json(answer) for answer in results], "report": str(report)}
        if not in_json:
            print(f"\n{as_text(results, reading.task)}\n\nReport: {report}")
    if in_json:
        print(json.dumps(facts))

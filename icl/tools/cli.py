"""The `icl` command."""

import json
import random
import sys
import warnings
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from icl.errors import IclError, IclWarning, SectionError

app = typer.Typer(
    help='Rerun "Rethinking the Role of Demonstrations" (Min et al. 2022).',
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")]
Ray = Annotated[str, typer.Option(metavar="ADDRESS", help="Score on a Ray cluster: its address, or 'local'.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Report cells, tokens and time, and score nothing.")]


def _report_cost(sections: list[Any]) -> None:
    from icl.tools.estimate import cost

    plans = [section.plan() for section in sections]
    print(cost((experiment, options) for experiments, options in plans for experiment in experiments))


def _pairs(words: list[str]) -> dict[str, str]:
    """`-p NAME VALUE`, any number of times."""
    for i in range(0, len(words), 3):
        if words[i] not in ("-p", "--parameter") or len(words) < i + 3:
            raise IclError(
                f"Cannot understand {' '.join(words[i : i + 3])!r}. Write -p NAME VALUE, with a list as a,b,c."
            )
    return dict(zip(words[1::3], words[2::3], strict=True))


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def run(
    context: typer.Context, section: str, out: Out = Path("_build"), dry_run: DryRun = False, ray: Ray = ""
) -> None:
    """Rerun one section. Set its parameters with -p NAME VALUE, and write a list as a,b,c."""
    from icl.tools.notebooks import Section
    from icl.tools.render import save

    chosen = Section(section, _pairs(context.args))
    if dry_run:
        return _report_cost([chosen])
    chosen.check()
    out.mkdir(parents=True, exist_ok=True)
    print(save(chosen.execute(out, ray), out / section))


@app.command()
def book(
    out: Out = Path("_build"),
    params: Annotated[Path | None, typer.Option(metavar="FILE", help="Parameters for the sections, in YAML.")] = None,
    dry_run: DryRun = False,
    ray: Ray = "",
) -> None:
    """Execute every notebook and render DIR/html/index.html."""
    from icl.tools.book import build, read_parameters

    sections = read_parameters(params)
    if dry_run:
        return _report_cost(sections)
    for section in sections:
        section.check()
    print(build(sections, out, ray))


@app.command()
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
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Do my labels matter? Runs the paper's test on your own file, and writes a report."""
    from icl.reading import arguments
    from icl.scoring.options import RunOptions

    arguments.check_margin(margin)
    run_options = RunOptions(device=device, dtype=dtype)
    if not file:
        raise IclError("The file's name is empty. Give the path of a table.")
    columns: dict[str, Any] = {"file": file, "evaluation": evaluation, "text": text or [], "label": label}
    columns |= {"options": options, "words": arguments.parse_words(words)}
    reading = arguments.read(**columns)
    facts = {name: getattr(reading, name) for name in ("rows", "text_columns", "label_column", "labels")}
    print(reading, file=sys.stderr if as_json else sys.stdout, flush=True)
    if not dry_run:
        from icl.tools import check

        folder = out or Path("_build", f"check-{Path(file).stem}")
        results, report = check.check(reading, columns, model, minutes, margin, run_options, folder)
        facts |= {"results": [check.as_json(answer) for answer in results], "report": str(report)}
        if not as_json:
            print(f"\n{check.as_text(results, reading.task)}\n\nReport: {report}")
    if as_json:
        print(json.dumps(facts))


@app.command()
def verify(
    cells: Annotated[int, typer.Option(min=1, help="How many cells to check.")] = 10,
    items: Annotated[int, typer.Option(min=1, help="How many items of each to rescore.")] = 2,
    seed: Annotated[int | None, typer.Option(help="Repeats an earlier sample.")] = None,
) -> None:
    """Rescore a random sample of the published results with the plain engine."""
    from icl.published import published
    from icl.tools.verify import verify

    seed = random.randrange(10**6) if seed is None else seed
    tally: Counter[str] = Counter()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", IclWarning)  # a different copy is reported as a skip
        for outcome in verify(published(), cells, items, seed):
            tally[outcome.status] += 1
            print(f"{outcome.status:9}{outcome.detail}", flush=True)
    if not tally["ok"] + tally["MISMATCH"]:
        raise IclError("Nothing could be verified. Set ICL_DATA to a folder with the datasets, or check the network.")
    print(f"Cells that match: {tally['ok']} of {tally['ok'] + tally['MISMATCH']} (--seed {seed}).")
    if tally["MISMATCH"]:
        raise typer.Exit(1)


@app.command()
def assignment(name: str, out: Out) -> None:
    """Write an assignment's student notebook, solution, autograder and rubric."""
    from icl.tools.assignments import generate

    for path in generate(name, out):
        print(path)


def main() -> None:
    show_other = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if category is IclWarning:
            print(f"Note: {message}", file=sys.stderr)
        else:
            show_other(message, category, *where, **more)

    warnings.showwarning = show
    try:
        app()
    except SystemExit as stop:
        if stop.code == 130:  # typer's answer to Ctrl-C
            print("\nStopped. What was scored is kept: run the command again to go on.", file=sys.stderr)
        raise
    except (IclError, SectionError) as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, IclError) else 1)
    except OSError as error:
        print(
            f"{error.strerror or error}: {error.filename or 'while writing'}. Check the path and the disk.",
            file=sys.stderr,
        )
        sys.exit(2)

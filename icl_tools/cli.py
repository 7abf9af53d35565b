"""The `icl` command."""

import os
import random
import re
import sys
import warnings
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from icl.common.errors import IclError, IclWarning, SectionError, warn
from icl.models.options import RAY
from icl_tools.check.command import check
from icl_tools.course import commands as course
from icl_tools.protect import protect
from icl_tools.startup import QUICK_START

app = typer.Typer(
    help='Rerun "Rethinking the Role of Demonstrations" (Min et al. 2022).',
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")]
Ray = Annotated[str, typer.Option(metavar="ADDRESS", help="Score on a Ray cluster: its address, or 'local'.")]
Params = Annotated[Path | None, typer.Option(metavar="FILE", help="Parameters, in YAML.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Report cells, tokens and time, and score nothing.")]


def _report_cost(sections: list[Any]) -> None:
    from icl_tools.estimate import cost

    print(cost(plan for section in sections if (plan := section.plan())))


def _pairs(words: list[str]) -> dict[str, str]:
    """`-p NAME VALUE`, any number of times."""
    for i in range(0, len(words), 3):
        if words[i] not in ("-p", "--parameter") or len(words) < i + 3:
            raise IclError(
                f"Cannot understand {' '.join(words[i : i + 3])!r}. Write -p NAME VALUE, with a list as a,b,c."
            )
    return dict(zip(words[1::3], words[2::3], strict=True))


def _use_cluster(address: str) -> None:
    if address:
        os.environ[RAY] = address


def _repeat_in_terminal(notebook: Any) -> None:
    """The page's notes, and whatever the cells tagged `terminal` print."""
    from icl_tools.book.pages.html import NOTE

    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            if note := output.get("metadata", {}).get(NOTE):
                warn(note)
            elif "terminal" in cell.metadata.get("tags", []):
                print(output.get("text", ""), end="")


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def run(
    context: typer.Context,
    section: str,
    out: Out = Path("_build"),
    params: Params = None,
    dry_run: DryRun = False,
    ray: Ray = "",
) -> None:
    """Rerun one section. Set its parameters with -p NAME VALUE, and write a list as a,b,c."""
    from icl_tools.book.notebooks import Section
    from icl_tools.book.parameter_files import for_section
    from icl_tools.book.render import save

    _use_cluster(ray)
    chosen = Section(section, for_section(params, section) | _pairs(context.args))
    if dry_run:
        return _report_cost([chosen])
    written = [f"{section}.ipynb", f"{section}.html", f"{section}-summary.csv", "summary.csv", "verdicts.csv"]
    protect([params, *chosen.inputs], out, [*written, f"figures/{section}-*"])
    chosen.check()
    out.mkdir(parents=True, exist_ok=True)
    notebook = chosen.execute(out)
    page = save(notebook, out / section)
    _repeat_in_terminal(notebook)
    print(page)


@app.command()
def book(
    out: Out = Path("_build"),
    params: Params = None,
    dry_run: DryRun = False,
    ray: Ray = "",
    repository: Annotated[str, typer.Option(metavar="URL", help="Link each chapter to this repository.")] = "",
) -> None:
    """Execute every notebook and render DIR/html/index.html."""
    from icl_tools.book.build import build
    from icl_tools.book.parameter_files import PUBLISHED, for_book

    _use_cluster(ray)
    if repository and not re.fullmatch(r"https?://[^\s<>]+", repository):
        raise IclError(f"{repository!r} is not a web address. Give one that starts with https://.")
    sections = for_book(params or PUBLISHED)
    if dry_run:
        return _report_cost(sections)
    protect([params, *(path for section in sections for path in section.inputs)], out, ["source", "html"])
    for section in sections:
        section.check()
    print(build(sections, out, repository, together=params is None))


app.command()(check)


@app.command()
def verify(
    cells: Annotated[int, typer.Option(min=1, help="How many cells to check.")] = 10,
    items: Annotated[int, typer.Option(min=1, help="How many items of each to rescore.")] = 2,
    seed: Annotated[int | None, typer.Option(help="Repeats an earlier sample.")] = None,
    model: Annotated[list[str] | None, typer.Option(help="Only this model's cells. May be repeated.")] = None,
) -> None:
    """Rescore a random sample of the published results with the plain engine."""
    from icl.store.published import published
    from icl_tools.verify import verify

    seed = random.randrange(10**6) if seed is None else seed
    tally: Counter[str] = Counter()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", IclWarning)  # a different copy is reported as a skip
        for outcome in verify(published(), cells, items, seed, model or ()):
            tally[outcome.status] += 1
            print(f"{outcome.status:9}{outcome.detail}", flush=True)
    if not tally["ok"] + tally["MISMATCH"]:
        raise IclError("Nothing could be verified. Set ICL_DATA to a folder with the datasets, or check the network.")
    print(f"Cells that match: {tally['ok']} of {tally['ok'] + tally['MISMATCH']} (--seed {seed}).")
    if tally["MISMATCH"]:
        raise typer.Exit(1)


app.add_typer(course.commands)


def main() -> None:
    exec(QUICK_START, {})
    show_other = warnings.showwarning
    seen: set[str] = set()

    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if category is not IclWarning:
            show_other(message, category, *where, **more)
        elif str(message) not in seen:
            seen.add(str(message))
            print(f"Note: {message}", file=sys.stderr)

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

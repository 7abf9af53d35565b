"""The `icl` command."""

from pathlib import Path
from typing import Annotated

import typer

import icl
from icl.models.options import set_for_every_run
from icl_tools.check.command import check
from icl_tools.course import commands as course
from icl_tools.startup import QUICK_START
from icl_tools.store import store
from icl_tools.terminal import plain_messages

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
Fresh = Annotated[bool, typer.Option("--fresh", help="Score everything again, whatever is stored or published.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Report cells, tokens and time, and score nothing.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"icl {icl.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def run(
    context: typer.Context,
    section: Annotated[str, typer.Argument(help="A section's name, or the path of a notebook of your own.")],
    out: Out = Path("_build"),
    params: Params = None,
    dry_run: DryRun = False,
    fresh: Fresh = False,
    ray: Ray = "",
) -> None:
    """Run one notebook. Set its parameters with -p NAME VALUE, and write a list as a,b,c."""
    from icl_tools.book import run as running
    from icl_tools.book.notebooks import Section
    from icl_tools.book.parameter_files import for_section, from_flags

    set_for_every_run(fresh=fresh, ray=ray)
    chosen = Section(section, for_section(params, section) | from_flags(context.args))
    print(running.dry_run([chosen]) if dry_run else running.run(chosen, out, params))


@app.command()
def book(
    out: Out = Path("_build"),
    params: Params = None,
    dry_run: DryRun = False,
    fresh: Fresh = False,
    ray: Ray = "",
    repository: Annotated[str, typer.Option(metavar="URL", help="Link each chapter to this repository.")] = "",
) -> None:
    """Execute every notebook and render DIR/html/index.html."""
    from icl_tools.book import run as running
    from icl_tools.book.build import build
    from icl_tools.book.parameter_files import PUBLISHED, for_book

    set_for_every_run(fresh=fresh, ray=ray)
    sections = for_book(params or PUBLISHED)
    print(running.dry_run(sections) if dry_run else build(sections, out, repository, params))


app.command()(check)


@app.command()
def verify(
    cells: Annotated[int, typer.Option(min=1, help="How many cells to check.")] = 10,
    items: Annotated[int, typer.Option(min=1, help="How many items of each to rescore.")] = 2,
    seed: Annotated[int | None, typer.Option(help="Repeats an earlier sample.")] = None,
    model: Annotated[list[str] | None, typer.Option(help="Only this model's cells. May be repeated.")] = None,
) -> None:
    """Rescore a random sample of the published results with the plain engine."""
    from icl_tools.verify import report

    if not report(cells, items, seed, model or ()):
        raise typer.Exit(1)


app.command()(store)
app.add_typer(course.commands)


def main() -> None:
    exec(QUICK_START, {})
    with plain_messages():
        app()

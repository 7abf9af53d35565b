"""Parameters as the commands take them: a YAML file after `--params`, and `-p NAME VALUE`."""

from pathlib import Path
from typing import Any

import yaml

from icl.common.errors import IclError, brief, unknown
from icl.common.files import HOME
from icl_tools.book.notebooks import Loader, Section, sections

PUBLISHED = HOME / "book" / "published.yml"


def _load(path: Path | None) -> Any:
    try:
        return (yaml.load(path.read_bytes(), Loader) if path else None) or {}
    except (OSError, yaml.YAMLError) as error:
        raise IclError(f"Cannot read {path} ({brief(error)}). Give a YAML file of parameters.") from error


def _by_section(given: dict[str, dict[str, Any]], notebooks: list[Section]) -> dict[str, dict[str, Any]]:
    """Each notebook's values: those under `all` that it has a parameter for, and then those under its name."""
    types = {notebook.name: notebook.types for notebook in notebooks}
    if strange := [name for name in given if name != "all" and name not in types]:
        raise unknown("section", strange[0], ["all", *types])
    common = given.get("all", {})
    known = {name for own in types.values() for name in own}
    if strange := [name for name in common if name not in known]:
        raise unknown("parameter", strange[0], sorted(known))
    if singular := [name for name in common if f"{name}s" in known]:  # it would leave the paper's sections as they are
        name = singular[0]
        few = ", ".join(section for section, own in types.items() if name in own)
        raise IclError(f"Under 'all', {name!r} would reach only {few}. Write '{name}s', or put it under a section.")
    values = {}
    for name, own in types.items():
        values[name] = {key: value for key, value in common.items() if key in own} | given.get(name, {})
    return values


def for_book(path: Path | None) -> list[Section]:
    given = _load(path)
    if not isinstance(given, dict) or not all(isinstance(part, dict) for part in given.values()):
        raise IclError(f"{path} should hold parameters under 'all' or a section's name, as in 'all: {{n_eval: 64}}'.")
    by_section = _by_section(given, [Section(name) for name in sections()])
    return [Section(name, values) for name, values in by_section.items()]


def for_section(path: Path | None, section: str) -> dict[str, Any]:
    """From a file for the whole book, or one that simply lists the section's parameters."""
    given = _load(path)
    if not isinstance(given, dict):
        raise IclError(f"{path} should hold parameters and their values, as in 'n_eval: 64'.")
    # `templates` is both a section and a parameter, and only a template has a name.
    nested = all(isinstance(part, dict) and "name" not in part for part in given.values())
    notebook = Section(section)
    parameters = notebook.types.keys() - set(sections())
    if given and nested and not given.keys() & parameters:
        return _by_section(given, [*map(Section, sections()), notebook])[notebook.name]
    return given


def from_flags(words: list[str]) -> dict[str, str]:
    """`-p NAME VALUE`, any number of times."""
    for i in range(0, len(words), 3):
        if words[i] not in ("-p", "--parameter") or len(words) < i + 3:
            raise IclError(
                f"Cannot understand {' '.join(words[i : i + 3])!r}. Write -p NAME VALUE, with a list as a,b,c."
            )
    return dict(zip(words[1::3], words[2::3], strict=True))

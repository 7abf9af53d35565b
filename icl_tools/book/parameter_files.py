"""The YAML files that `--params` takes."""

from pathlib import Path
from typing import Any

import yaml

from icl.common.errors import IclError, brief, unknown
from icl.common.files import HOME
from icl_tools.book.notebooks import Section, sections

PUBLISHED = HOME / "book" / "published.yml"


class _Loader(yaml.SafeLoader):
    """A bare yes or no stays text, since it is more often a label than a truth value. A parameter's type decides."""


_Loader.add_constructor("tag:yaml.org,2002:bool", lambda loader, node: node.value)


def _load(path: Path | None) -> Any:
    try:
        return (yaml.load(path.read_bytes(), _Loader) if path else None) or {}
    except (OSError, yaml.YAMLError) as error:
        raise IclError(f"Cannot read {path} ({brief(error)}). Give a YAML file of parameters.") from error


def _by_section(given: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Each section's values: those under `all` that it has a parameter for, and then those under its name."""
    for name in given.keys() - {"all", *sections()}:
        raise unknown("section", name, ["all", *sections()])
    common = given.get("all", {})
    types = {name: Section(name).types for name in sections()}
    known = {name for own in types.values() for name in own}
    for name in common.keys() - known:
        raise unknown("parameter", name, sorted(known))
    for name in (name for name in common if f"{name}s" in known):  # it would leave the paper's sections as they are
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
    return [Section(name, values) for name, values in _by_section(given).items()]


def for_section(path: Path | None, section: str) -> dict[str, Any]:
    """From a file for the whole book, or one that simply lists the section's parameters."""
    given = _load(path)
    if not isinstance(given, dict):
        raise IclError(f"{path} should hold parameters and their values, as in 'n_eval: 64'.")
    # `templates` is both a section and a parameter, and only a template has a name.
    nested = all(isinstance(part, dict) and "name" not in part for part in given.values())
    parameters = Section(section).types.keys() - set(sections())
    if given and nested and not given.keys() & parameters:
        return _by_section(given)[section]
    return given

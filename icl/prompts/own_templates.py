"""What a user may give as a template: a name, a `Template`, a mapping of its fields, or a YAML file that holds them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from icl.common.errors import IclError, unknown
from icl.prompts.templates import TEMPLATES, Template
from icl.reading.text import read_text


def as_template(given: Any) -> Template | str:
    """The name of a template that comes with the package stays a name."""
    if isinstance(given, Template) or (isinstance(given, str) and given in TEMPLATES):
        return given
    if isinstance(given, Mapping):
        return Template(**{str(field): value for field, value in given.items()})
    if not isinstance(given, str | os.PathLike):
        raise IclError(f"{given!r:.80} is not a template. Give a name, an icl.Template, its fields or a YAML file.")
    path = Path(os.path.expanduser(given))
    if os.path.isfile(path):
        return _read(path)
    if path.suffix or len(path.parts) > 1:
        raise IclError(
            f"There is no template file {str(given)!r:.200}. Check the path, which starts from {Path.cwd()}."
        )
    raise unknown("template", given, TEMPLATES)


def _read(path: Path) -> Template:
    """A file's template. With no `name`, it takes the file's."""
    try:
        fields = yaml.load(read_text(path), yaml.BaseLoader)  # every value stays text, even yes and no
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"Line {mark.line + 1} of {path}" if mark else str(path)
        raise IclError(f'{where} is not YAML. Put each text in quotes, as in input: "Review: {{input}}".') from error
    if not isinstance(fields, dict):
        raise IclError(f'{path} holds no template. Give a field a line, such as instruction: "Judge each review."')
    try:
        return Template(**{"name": path.stem} | {field.lower(): value for field, value in fields.items()})
    except IclError as error:
        raise IclError(f"In {path}: {error}") from None

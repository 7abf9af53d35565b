"""A section's notebook: its parameters, and the experiments that it will run."""

import io
import os
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, get_args, get_origin

import nbformat
import yaml
from pydantic import TypeAdapter, ValidationError

from icl.common.errors import IclError, SectionError, brief, unknown
from icl.common.files import HOME
from icl.common.parameters import as_list
from icl.experiment import Experiment, Plan, by_model
from icl.models.checkpoint import Checkpoint
from icl.models.names import source
from icl.models.options import RunOptions
from icl_tools.book import executing
from icl_tools.book.declared import declared

FOLDER = HOME / "notebooks"


def sections() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.ipynb"))


def _tags(cell: nbformat.NotebookNode) -> list[str]:
    return list(cell.metadata.get("tags", []))


def _texts(value: Any) -> Iterator[str]:
    """Every text in a parameter's value, however deep."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)


@dataclass
class Section:
    name: str
    parameters: dict[str, Any] = field(default_factory=dict)  # those that differ from the defaults

    def __post_init__(self) -> None:
        if self.name not in sections():
            raise unknown("section", self.name, sections())
        self.path = FOLDER / f"{self.name}.ipynb"
        self._cells = [cell for cell in nbformat.read(self.path, as_version=4).cells if cell.cell_type == "code"]
        self._defaults, self.types = declared("\n".join(c.source for c in self._cells if "parameters" in _tags(c)))
        self.parameters = {name: self._typed(name, value) for name, value in self.parameters.items()}

    def _typed(self, name: str, value: Any) -> Any:
        if name not in self.types:
            raise unknown(f"parameter of {self.name}", name, self.types or ["(it has none)"])
        wanted = self.types[name]
        shapes = {get_origin(option) or option for option in (wanted, *get_args(wanted))}
        try:
            if value is not None and list in shapes:
                value = as_list(value)
            elif isinstance(value, str) and dict in shapes:
                value = yaml.safe_load(value)
            elif isinstance(value, str) and value.isdecimal() and int in get_args(wanted):
                value = int(value)
            return TypeAdapter(wanted).validate_python(value)
        except (ValidationError, yaml.YAMLError) as error:
            reason = (
                error.errors()[0]["msg"].replace("Input", "it") if isinstance(error, ValidationError) else "not YAML"
            )
            raise IclError(f"{value!r:.80} will not do for {name}: {reason}.") from None

    @property
    def inputs(self) -> list[Path]:
        """The notebook, and whatever its parameters may name on disk."""
        texts = _texts([(self._defaults | self.parameters).get(name) for name in self.types])
        return [self.path, *(Path(os.path.expanduser(text)) for text in texts if text)]

    @cached_property
    def _namespace(self) -> dict[str, Any]:
        """What the cells leave, down to the last one tagged `plan`. A user's values are never put into code."""
        last = max((i for i, cell in enumerate(self._cells) if "plan" in _tags(cell)), default=-1)
        namespace = self._defaults | self.parameters
        with redirect_stdout(io.StringIO()):  # what they show belongs on the page
            for cell in (cell for cell in self._cells[: last + 1] if "parameters" not in _tags(cell)):
                try:
                    exec(cell.source, namespace)
                except IclError:
                    raise
                except Exception as error:  # a reader may have written anything there
                    raise SectionError(f"{self.name} cannot be planned outside a kernel ({brief(error)}).") from error
        return namespace

    def experiments(self) -> tuple[list[Experiment], RunOptions]:
        """Those that the notebook defines, one for each model. Building them checks every name."""
        namespace = self._namespace
        values = [value for entry in namespace.values() for value in (entry if isinstance(entry, list) else [entry])]
        found = [value for value in values if isinstance(value, Experiment)]
        options = RunOptions(**{name: namespace[name] for name in ("device", "dtype") if name in namespace})
        return by_model(found, namespace.get("per_model")) if found else [], options

    def plan(self) -> Plan | None:
        """The work that the section needs, if it runs any experiment. No weights are fetched."""
        experiments, options = self.experiments()
        if not experiments:
            return None
        return Plan(experiments, options, download_weights=False)

    def check(self) -> None:
        """Find a missing dataset or model, or too large a k, before a kernel is started."""
        try:
            self.plan()
        except SectionError:
            return  # the cell may need IPython. If it is simply wrong, the kernel will say how.
        for model in self._namespace.get("live_models", []):  # needed even where every score is published
            _ = Checkpoint(source(model, "direct")).folder

    def execute(self, out: Path) -> nbformat.NotebookNode:
        return executing.execute({self.path: self.parameters}, out / self.name)[0]

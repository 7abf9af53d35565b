"""A section's notebook: its parameters, and the experiments that it will run."""

import io
import warnings
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args, get_origin

import nbformat
import yaml
from pydantic import TypeAdapter, ValidationError

from icl.cli import executing
from icl.common.errors import IclError, IclWarning, unknown
from icl.common.files import HOME
from icl.common.parameters import as_list
from icl.experiment import Experiment, by_model, plan
from icl.runs.plan import Plan
from icl.runs.published import published
from icl.runs.sources import Sources
from icl.scoring.options import RunOptions

FOLDER = HOME / "notebooks"


def sections() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.ipynb"))


@dataclass
class Section:
    name: str
    parameters: dict[str, Any] = field(default_factory=dict)  # those that differ from the defaults

    def __post_init__(self) -> None:
        if self.name not in sections():
            raise unknown("section", self.name, sections())
        self.path = FOLDER / f"{self.name}.ipynb"
        self._notebook = nbformat.read(self.path, as_version=4)
        self._defaults = self._evaluate("parameters", {})
        self.types: dict[str, Any] = self._defaults.get("__annotations__", {})
        self.parameters = {name: self._typed(name, value) for name, value in self.parameters.items()}

    def _evaluate(self, tag: str, namespace: dict[str, Any]) -> dict[str, Any]:
        """Run the notebook's cells that carry `tag`. A user's values are in the namespace, and never in the code."""
        for cell in self._notebook.cells:
            if tag in cell.metadata.get("tags", []):
                exec(cell.source, namespace)
        return namespace

    def _typed(self, name: str, value: Any) -> Any:
        if name not in self.types:
            raise unknown(f"parameter of {self.name}", name, self.types or ["(it has none)"])
        declared = self.types[name]
        shapes = {get_origin(option) or option for option in (declared, *get_args(declared))}
        try:
            if isinstance(value, str) and dict in shapes:
                value = yaml.safe_load(value)
            elif value is not None and list in shapes:
                value = as_list(value)
            elif isinstance(value, str) and value.isdecimal() and int in get_args(declared):
                value = int(value)
            return TypeAdapter(declared).validate_python(value)
        except (ValidationError, yaml.YAMLError) as error:
            reason = (
                error.errors()[0]["msg"].replace("Input", "it") if isinstance(error, ValidationError) else "not YAML"
            )
            raise IclError(f"{value!r:.80} will not do for {name}: {reason}.") from None

    def experiments(self) -> tuple[list[Experiment], RunOptions]:
        """Those that the cells tagged `plan` define, one for each model. Building them checks every name."""
        with redirect_stdout(io.StringIO()):  # what they show belongs on the page
            namespace = self._evaluate("plan", self._defaults | self.parameters)
        values = [value for entry in namespace.values() for value in (entry if isinstance(entry, list) else [entry])]
        found = [value for value in values if isinstance(value, Experiment)]
        options = RunOptions(**{name: namespace[name] for name in ("device", "dtype") if name in namespace})
        return by_model(found, namespace.get("per_model")) if found else [], options

    def plan(self) -> Plan | None:
        """The work that the section needs, if it runs any experiment. No weights are fetched."""
        experiments, options = self.experiments()
        return plan(experiments, options, Sources(published(), download_weights=False)) if experiments else None

    def check(self) -> None:
        """Find a missing dataset or model, or too large a k, before a kernel is started."""
        with warnings.catch_warnings(action="ignore", category=IclWarning):  # the page will have them
            self.plan()

    def execute(self, out: Path, ray: str = "") -> nbformat.NotebookNode:
        return executing.execute({self.path: self.parameters}, ray, out / self.name)[0]

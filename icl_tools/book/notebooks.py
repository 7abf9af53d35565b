"""A notebook, of the book or of a user's own: its parameters, and the experiments that it will run."""

import io
import os
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, get_args, get_origin

import nbformat
import yaml
from pydantic import PydanticUserError, TypeAdapter, ValidationError

from icl.common.errors import IclError, SectionError, brief, unknown
from icl.common.files import HOME
from icl.common.parameters import as_list
from icl.experiment import Experiment, Plan, by_model
from icl.models.options import RunOptions
from icl_tools.book import executing, runner
from icl_tools.book.parameter_cell import declared, with_values
from icl_tools.book.runner import tags

FOLDER = HOME / "notebooks"


class Loader(yaml.SafeLoader):
    """A bare yes or no stays text, since it is more often a label than a truth value. A parameter's type decides."""


Loader.add_constructor("tag:yaml.org,2002:bool", lambda loader, node: node.value)


def sections() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.ipynb"))


def _find(name: str) -> Path:
    """A section's name, or the path of any notebook."""
    if name in sections():
        return FOLDER / f"{name}.ipynb"
    if name.lower().endswith(".ipynb"):
        return Path(name).expanduser()
    if os.path.exists(f"{name}.ipynb"):
        raise IclError(f"Unknown section {name!r}. To run the file of that name, write {name}.ipynb.")
    raise unknown("section", name, sections())


def _read(path: Path) -> nbformat.NotebookNode:
    """Without what an earlier run has added. The values that it was given become the defaults."""
    try:
        notebook: nbformat.NotebookNode = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
        notebook = nbformat.v4.upgrade(notebook)  # the cells that are added have ids, which older notebooks lack
        for cell in notebook.cells:
            if cell.get("cell_type") == "code":
                cell.update(outputs=[], execution_count=None)
        nbformat.validate(notebook, relax_add_props=True)
    except OSError as error:
        raise IclError(f"Cannot read {path} ({error.strerror}). Give a section's name or a notebook's path.") from None
    except Exception as error:  # nbformat raises many kinds, for text that is not a notebook
        raise IclError(f"{path} is not a notebook ({brief(error)}). Save it again from JupyterLab.") from None
    notebook.metadata.pop("papermill", None)
    injected = "\n".join(cell.source for cell in notebook.cells if "injected-parameters" in tags(cell))
    given = {name: parameter.default for name, parameter in declared(injected).items()}
    notebook.cells = [cell for cell in notebook.cells if not {runner.ADDED, "injected-parameters"} & set(tags(cell))]
    for cell in notebook.cells:
        if given and "parameters" in tags(cell):
            cell.source = with_values(cell.source, given)
    return notebook


def _texts(value: Any) -> Iterator[str]:
    """Every text in a parameter's value, however deep."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)


def _guess(value: Any) -> Any:
    """For a parameter of no known type. As under papermill, text that spells a number, a truth value or None is one."""
    if not isinstance(value, str):
        return value
    for kind in (int, float):
        with suppress(ValueError):
            return kind(value)
    return {"true": True, "false": False, "none": None}.get(value.lower(), value)


def _as_type(value: Any, wanted: Any) -> Any:
    """A value from a command line or a YAML file. The result is plain data, which is all that papermill passes on."""
    if wanted is Any:
        return _guess(value)
    if wanted == list[Any]:
        return [_guess(entry) for entry in as_list(value)]
    shapes = {get_origin(option) or option for option in (wanted, *get_args(wanted))}
    if value is not None and shapes & {list, tuple, set}:
        value = as_list(value)
    elif isinstance(value, str) and dict in shapes:
        value = yaml.load(value, Loader)
    elif isinstance(value, str) and value.isdecimal() and int in get_args(wanted):
        value = int(value)
    value = TypeAdapter(wanted).validate_python(value)
    return list(value) if isinstance(value, tuple | set) else value


class Section:
    """A notebook with its parameters. `name` is a section's, or a path that ends in .ipynb."""

    def __init__(self, name: str, parameters: dict[str, Any] | None = None, is_chapter: bool = False) -> None:
        self.path = _find(name)
        self.name = self.path.stem
        self.is_chapter = is_chapter or self.path.parent.resolve() == FOLDER.resolve()
        try:
            self.notebook = _read(self.path)
            self._cells = [cell for cell in self.notebook.cells if cell.cell_type == "code"]
            sources = [cell.source for cell in self._cells if "parameters" in tags(cell)]
            self._declared = declared("\n".join(sources))
        except SyntaxError as error:
            raise IclError(f"The cell of parameters in {self.path} is not Python ({brief(error)}). Mend it.") from None
        if len(sources) > 1:  # papermill would set the values after the first, and the second would undo that
            raise IclError(f"{self.path} has {len(sources)} cells tagged 'parameters'. Merge them into one.")
        self.types = {name: parameter.type for name, parameter in self._declared.items()}
        self.parameters = {name: self._typed(name, value) for name, value in (parameters or {}).items()}

    def _typed(self, name: str, value: Any) -> Any:
        if not self.types:
            raise IclError(f"{self.name} has no parameters. Assign {name} in a cell that is tagged 'parameters'.")
        if name not in self.types:
            raise unknown(f"parameter of {self.name}", name, self.types)
        try:
            return _as_type(value, self.types[name])
        except ValidationError as error:
            reason = error.errors()[0]["msg"].replace("Input", "it")
        except yaml.YAMLError:
            reason = "not YAML"
        except PydanticUserError:
            reason = "its type is not one that text can give"
        if not self._declared[name].is_annotated:
            reason += ". Its type is that of its default, so annotate it in the notebook to allow another"
        raise IclError(f"{value!r:.80} will not do for {name}: {reason}.")

    @property
    def inputs(self) -> list[Path]:
        """The notebook, and whatever its parameters may name on disk."""
        defaults = {name: parameter.default for name, parameter in self._declared.items()}
        return [self.path, *(Path(os.path.expanduser(text)) for text in _texts(defaults | self.parameters) if text)]

    @cached_property
    def _namespace(self) -> dict[str, Any]:
        """What the cells leave, down to the last one tagged `plan`. A user's values are never put into code."""
        last = max((i for i, cell in enumerate(self._cells) if "plan" in tags(cell)), default=-1)
        namespace: dict[str, Any] = {}
        with redirect_stdout(io.StringIO()):  # what they show belongs on the page
            for cell in self._cells[: last + 1]:
                try:
                    exec(cell.source, namespace)
                except IclError:
                    raise
                except Exception as error:  # a reader may have written anything there
                    raise SectionError(f"{self.name} cannot be planned outside a kernel ({brief(error)}).") from error
                if "parameters" in tags(cell):
                    namespace.update(self.parameters)
        return namespace

    def experiments(self) -> tuple[list[Experiment], RunOptions]:
        """Those that the notebook defines, one for each model. Building them checks every name."""
        namespace = self._namespace
        values = [value for entry in namespace.values() for value in (entry if isinstance(entry, list) else [entry])]
        found = [value for value in values if isinstance(value, Experiment)]
        if not found:
            return [], RunOptions()
        options = RunOptions(**{name: namespace[name] for name in ("device", "dtype") if name in self.types})
        return by_model(found, namespace.get("per_model")), options

    def plan(self) -> Plan | None:
        """The work that the section needs, if it runs any experiment. No weights are fetched."""
        experiments, options = self.experiments()
        if not experiments:
            return None
        return Plan(experiments, options, download_weights=False)

    def check(self) -> None:
        """Find a missing dataset or model, or too large a k, before a kernel is started."""
        with suppress(SectionError):  # the cell may need IPython. If it is simply wrong, the kernel will say how.
            self.plan()

    def _has_demonstrations(self) -> bool:
        try:
            experiments, _ = self.experiments()
        except SectionError:
            return True
        return not experiments or any(one.ks != [0] and one.variants != ["none"] for one in experiments)

    def prepared(self, saves_scores: bool = False) -> executing.Run:
        """The notebook with the runner's cells. Only the book's own have a conclusion: a copy may be much changed."""
        chapter = self.name if self.is_chapter else None
        notebook = nbformat.from_dict(self.notebook)
        notebook.cells = runner.with_added_cells(notebook.cells, chapter, self._has_demonstrations(), saves_scores)
        return executing.Run(self.name, notebook, self.parameters)

    def execute(self, out: Path, saves_scores: bool = False) -> nbformat.NotebookNode:
        """Figures and tables are saved in the folder `out`."""
        [executed] = executing.execute([self.prepared(saves_scores)], out / self.name)
        return executed

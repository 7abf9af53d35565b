"""Templates: the words around the examples. A new one is a line in `TEMPLATES`."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from pydantic import ValidationInfo, field_validator

from icl.common.errors import IclError
from icl.common.files import fingerprint
from icl.common.parameters import Parameters
from icl.tasks.task import Example, Task

TEMPLATES: dict[str, "Template"] = {}


class Template(Parameters):
    """Your own wording of a prompt, for `Experiment(templates=...)`. Every argument is a keyword.

    Args:
        name: What the `template` column and the figures call it.
        instruction: Literal text that opens every prompt, also with no demonstrations. It is never cut.
        input: Wraps the input of demonstrations and test items alike, which takes the place of `{input}`.
        output: Wraps each label or option, which takes the place of `{output}`.
        words: New names for classes, as the model sees them. The `label` column keeps the old ones.
        chat: Whether the examples are turns in the model's own chat template, as with `templates="chat"`.

    Example:
        >>> mood = icl.Template(
        ...     name="mood",
        ...     instruction="Judge each review.",
        ...     input="Review: {input}",
        ...     output="Mood: {output}",
        ...     words={"positive": "good", "negative": "bad"},
        ... )
        >>> experiment = icl.Experiment(tasks="bundled-sentiment", templates=["minimal", mood], n_eval=1)
        >>> experiment.prompts()["template"].unique().tolist()
        ['minimal', 'mood']
    """

    name: str
    instruction: str = ""
    input: str = "{input}"
    output: str = "{output}"
    words: dict[str, str] = {}
    chat: bool = False

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)

    @field_validator("name")
    @classmethod
    def _is_new(cls, name: str) -> str:
        if not name.strip() or name in TEMPLATES:
            raise IclError(f"The name {name!r} is taken, or is empty. Choose another for your template.")
        return name

    @field_validator("input", "output", mode="before")
    @classmethod
    def _has_its_place(cls, wrapper: Any, info: ValidationInfo) -> Any:
        place = f"{{{info.field_name}}}"
        if not isinstance(wrapper, str) or wrapper.count(place) != 1:
            raise ValueError(f"it should be text that holds {place} once, in quotes, such as 'Text: {place}'")
        return wrapper

    @field_validator("words", mode="before")
    @classmethod
    def _as_text(cls, words: Any) -> dict[str, str]:
        if words and not isinstance(words, Mapping):
            raise ValueError("it should give each class its word, as in {positive: good, negative: bad}")
        texts = {}
        for label, word in dict(words or {}).items():
            if isinstance(word, bool):
                raise ValueError("YAML reads a bare yes, no, on or off as true or false. Put each word in quotes")
            if not isinstance(word, str | int) or not str(word).strip():
                raise ValueError(f"the class {label!r} needs a word")
            texts[str(label).strip()] = str(word).strip()
        return texts

    @cached_property
    def fingerprint(self) -> str:
        """Of all that the model sees, which the name is not."""
        return fingerprint(self.instruction, self.input, self.output, sorted(self.words.items()), self.chat)

    def __hash__(self) -> int:
        return hash((self.name, self.fingerprint))

    def rename(self, task: Task) -> Task:
        """The task with the template's words for its classes, whatever their letter case."""
        words = {label.casefold(): word for label, word in self.words.items()}
        new = {label: words.get(label.casefold(), label) for label in task.classes}
        classes = tuple(new.values())
        if classes == task.classes:
            return task
        if len(set(classes)) < len(classes):
            raise IclError(f"The template {self.name} gives two classes of {task.name} one word. Give each its own.")
        return task.map(lambda example: Example(example.input, new[example.output], classes))

    def wrap(self, text: str, output: str) -> tuple[str, str]:
        """An input and an output in their wrappers. One that a variant has removed takes its wrapper with it."""
        return text and self.input.replace("{input}", text), output and self.output.replace("{output}", output)


TEMPLATES |= {
    template.name: template
    for template in [
        Template(name="minimal"),
        Template(name="manual"),  # each task has its own, in manual.py
        Template(name="chat", chat=True),
    ]
}

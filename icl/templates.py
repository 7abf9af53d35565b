"""Templates: the words around the examples. A new one is a line in `TEMPLATES`, or for one task in `MANUAL`."""

import os
import string
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationInfo, field_validator

from icl.common.errors import IclError, unknown
from icl.common.files import fingerprint
from icl.common.parameters import Parameters
from icl.tasks import Example, Task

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

    def reword(self, task: Task, method: str) -> Task:
        """The task in its manual template, or with this one's words for its classes, whatever their letter case."""
        if self.name == "manual":
            return task.map(lambda example: MANUAL[task.name](example, method))
        words = {label.casefold(): word for label, word in self.words.items()}
        new = {label: words.get(label.casefold(), label) for label in task.classes}
        classes = tuple(new.values())
        if classes == task.classes:
            return task
        if len(set(classes)) < len(classes):
            raise IclError(f"The template {self.name} gives two classes of {task.name} one word. Give each its own.")
        return task.map(lambda example: Example(example.input, new[example.output], classes))

    def check_words(self, tasks: Iterable[Task]) -> None:
        """The words may serve several tasks, but each must rename a class of one of them."""
        classes = list(dict.fromkeys(label for task in tasks for label in task.classes))
        if not classes:
            raise IclError(f"Multi-choice has no classes to rename. Leave words out of the template {self.name}.")
        for label in self.words:
            if label.casefold() not in map(str.casefold, classes):
                raise IclError(f"In the words of the template {self.name}: {unknown('class', label, classes)}")

    def wrap(self, text: str, output: str) -> tuple[str, str]:
        """An input and an output in their wrappers. One that a variant has removed takes its wrapper with it."""
        return text and self.input.replace("{input}", text), output and self.output.replace("{output}", output)


TEMPLATES |= {
    template.name: template
    for template in [
        Template(name="minimal"),
        Template(name="manual"),  # each task has its own, in MANUAL
        Template(name="chat", chat=True),
    ]
}


def as_template(given: Any) -> Template | str:
    """From a `Template`, a mapping of its fields, or a YAML file of them. A built-in one's name stays a name."""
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
    from icl.reading.text import read_text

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


# The paper's manual templates (its Table 3).

Rewording = Callable[[Example, str], Example]  # the string is the method: direct or channel


def _reword(example: Example, text: str, option: Callable[[str], str]) -> Example:
    return Example(text, option(example.output), tuple(map(option, example.options)))


def _sentence_pair(example: Example, method: str) -> Example:
    first, second = (part.split(":", 1)[1].strip() for part in example.input.split(" [SEP] "))
    first, second = (s if s[-1] in string.punctuation else f"{s}." for s in (first, second))
    lines = [first, f"The question is: {second} True or False?"]
    words = {"equivalent": "True", "entailment": "True", "neutral": "Not sure"}
    text = "\n".join(lines if method == "direct" else lines[::-1])
    return _reword(example, text, lambda label: f"The answer is: {words.get(label, 'False')}")


def _tweet(example: Example, method: str) -> Example:
    words = {"hate": "against", "non-hate": "favor"}
    return _reword(example, f"Tweet: {example.input}", lambda label: f"Sentiment: {words[label]}")


def _sentiment(example: Example, method: str) -> Example:
    return _reword(example, example.input, "The sentiment is: {}".format)


def _topic(example: Example, method: str) -> Example:
    return _reword(example, example.input, "The topic is: {}".format)


def _question(example: Example, method: str) -> Example:
    return _reword(example, f"The question is: {example.input}", "The answer is: {}".format)


def _copa(example: Example, method: str) -> Example:
    def opening(clause: str) -> str:
        role, text = clause.split(": ", 1)
        return text.removesuffix(".") + (" so" if role == "Cause" else " because")

    def ending(clause: str) -> str:
        text = clause.split(": ", 1)[1]
        return text[0].lower() + text[1:]

    for_input, for_option = (opening, ending) if method == "direct" else (ending, opening)
    return _reword(example, for_input(example.input), for_option)


MANUAL: dict[str, Rewording] = {
    **dict.fromkeys(["glue-mrpc", "glue-rte", "sick"], _sentence_pair),
    **dict.fromkeys(["poem_sentiment", "financial_phrasebank", "bundled-sentiment"], _sentiment),
    **dict.fromkeys(["openbookqa", "commonsense_qa", "ai2_arc", "codah", "bundled-questions"], _question),
    "tweet_eval-hate": _tweet,
    "superglue-copa": _copa,
    "bundled-topic": _topic,
}

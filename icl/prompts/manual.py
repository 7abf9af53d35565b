"""The paper's manual templates (its Table 3). A new one is a function and a line in `MANUAL`."""

import string
from collections.abc import Callable

from icl.tasks.task import Example, Task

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


def apply(task: Task, method: str) -> Task:
    reword = MANUAL[task.name]
    return task.map(lambda example: reword(example, method))

"""Step 1: the data. What a task is, the paper's 26 and a few more by name, and the sentences that `ood` uses."""

import csv
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from icl.common.errors import IclError, unknown, warn
from icl.common.files import fingerprint
from icl.common.hub import Row, how_to_renew, read_split

Kind = Literal["classification", "multi-choice"]


@dataclass(frozen=True, slots=True)
class Example:
    """One row of a task. It is frozen: change it with `dataclasses.replace`.

    Args:
        input: The text that the model reads.
        output: Its label, which is one of the options.
        options: The answers on offer. They are compared by text, since some rows repeat one.

    Example:
        >>> from dataclasses import replace
        >>> example = icl.Example("A fine film.", "positive", ("negative", "positive"))
        >>> replace(example, output="negative").output
        'negative'
    """

    input: str
    output: str
    options: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Task:
    """Examples to demonstrate with, and examples to be tested on."""

    name: str
    kind: Kind
    train: tuple[Example, ...] = field(repr=False)
    test: tuple[Example, ...] = field(repr=False)
    loaded_as: str = field(default="", repr=False, kw_only=True)  # its name in the catalogue or among the bundled

    @property
    def is_built_in(self) -> bool:
        """A task that has been renamed is a user's own, and so is a user's table under any name."""
        return self.name == self.loaded_as

    @property
    def classes(self) -> tuple[str, ...]:
        """The label words, which every example shares. A multi-choice task has none."""
        return self.test[0].options if self.kind == "classification" else ()

    @cached_property
    def fingerprint(self) -> str:
        parts = [[(e.input, e.output, e.options) for e in part] for part in (self.train, self.test)]
        return fingerprint(self.kind, parts)

    def map(self, change: Callable[[Example], Example]) -> "Task":
        """The task with every example changed."""
        return replace(self, train=tuple(map(change, self.train)), test=tuple(map(change, self.test)))

    def seed_for(self, seed: int, purpose: str) -> tuple[int, ...]:
        """Starts random numbers of this seed, task and purpose alone. NumPy never changes what `RandomState` draws."""
        return tuple(bytes.fromhex(fingerprint(seed, self.fingerprint, purpose)))

    def item_order(self, seed: int) -> list[int]:
        """All evaluation rows, shuffled so that every beginning of the list is a sample in proportion to the classes.

        One row of each class comes first. After that the j-th row of a class of n rows stands (j + 1/2) / n of the way
        down the list. A run takes the first `n_eval`, so a larger `n_eval` extends a smaller one.
        """
        rng = np.random.RandomState(self.seed_for(seed, "items"))
        strata: dict[str, list[int]] = {}
        for row in rng.permutation(len(self.test)).tolist():
            strata.setdefault(self.test[row].output if self.classes else "", []).append(row)
        place = {row: (j + 0.5) / len(rows) if j else 0 for rows in strata.values() for j, row in enumerate(rows)}
        return sorted(place, key=place.__getitem__)


# The catalogue: where each task's rows are, and how a row becomes an example.


def _example(text: str, options: list[str], answer: str) -> Example:
    def clean(option: str) -> str:
        return option.strip().split("\t")[0].strip()

    text = text.strip().replace("\t", " ").replace("\\n", " ").strip()
    return Example(text, clean(answer), tuple(map(clean, options)))


@dataclass(frozen=True)
class Classes:
    """Formats a classification row. `words` name labels 0, 1, ...; a row with any other label is dropped."""

    text: str
    words: tuple[str, ...]
    column: str = "label"

    def __call__(self, row: Row) -> Example | None:
        text, label = self.text.format_map(row), row[self.column]
        if not 0 <= label < len(self.words):
            return None
        return _example(text, sorted(self.words), self.words[label])


class Tweets(Classes):
    def __call__(self, row: Row) -> Example | None:
        text = row["text"].replace("\n", " ")
        return super().__call__({**row, "text": text}) if text.strip() else None


def _lettered(text: str) -> Callable[[Row], Example]:
    def format_row(row: Row) -> Example:
        options, letters = row["choices"]["text"], row["choices"]["label"]
        return _example(text.format_map(row), options, options[letters.index(row["answerKey"])])

    return format_row


def _codah(row: Row) -> Example:
    options = row["candidate_answers"]
    return _example(row["question_propmt"], options, options[row["correct_answer_idx"]])  # the Hub's spelling


def _copa(row: Row) -> Example:
    given, asked = ("Effect", "Cause") if row["question"] == "cause" else ("Cause", "Effect")
    options = [f"{asked}: {row['choice1']}", f"{asked}: {row['choice2']}"]
    return _example(f"{given}: {row['premise']}", options, options[row["label"]])


def _dream(row: Row) -> Example:
    return _example(f"{row['question']} [SEP] {' '.join(row['dialogue'])} [SEP]", row["choice"], row["answer"])


def _quarel(row: Row) -> Example:
    question, _, rest = row["question"].partition("(A)")
    options = [option.strip().removesuffix(" or").removesuffix(".") for option in rest.split("(B)", 1)]
    return _example(question, options, options[row["answer_index"]])


@dataclass(frozen=True)
class Entry:
    repo: str
    config: str
    format_row: Callable[[Row], Example | None]
    fingerprint: str = ""  # of the examples behind the published results, if there are any
    only_split: str | None = None  # a dataset with one split is cut 80/20
    test_split: str = "validation"
    inverted: bool = False  # its two label words are the authors', and the wrong way round
    unlike_hub: str = ""  # how the copy behind the published results is known to differ from the Hub's

    @property
    def kind(self) -> Kind:
        return "classification" if isinstance(self.format_row, Classes) else "multi-choice"


_PAIR = "sentence 1: {sentence1} [SEP] sentence 2: {sentence2}"
_STANCE = Tweets("{text}", ("none", "against", "favor"))

# fmt: off
PAPER = {
    "financial_phrasebank": Entry(
        "takala/financial_phrasebank", "sentences_allagree",
        Classes("{sentence}", ("negative", "neutral", "positive")), "22290a0ad1b48e33", "train"),
    "poem_sentiment": Entry(
        "google-research-datasets/poem_sentiment", "default",
        Classes("{verse_text}", ("negative", "positive", "no_impact")), "fff38995b46550ab"),
    "medical_questions_pairs": Entry(
        "curaihealth/medical_questions_pairs", "default",
        Classes("question 1: {question_1} [SEP] question 2: {question_2}", ("Similar", "Dissimilar")),
        "0f14b82190745eb9", "train", inverted=True),
    "glue-mrpc": Entry("nyu-mll/glue", "mrpc", Classes(_PAIR, ("not_equivalent", "equivalent")), "1c9488c6ed97b7b2"),
    "glue-wnli": Entry("nyu-mll/glue", "wnli", Classes(_PAIR, ("not_entailment", "entailment")), "8cb229b821cbd4d0"),
    "glue-rte": Entry("nyu-mll/glue", "rte", Classes(_PAIR, ("entailment", "not_entailment")), "e215f5ee30daa27c"),
    "sick": Entry(
        "RobZamp/sick", "default",
        Classes("sentence 1: {sentence_A} [SEP] sentence 2: {sentence_B}", ("entailment", "neutral", "contradiction")),
        "a1b459491ed380bd"),
    "superglue-cb": Entry(
        "aps/super_glue", "cb",
        Classes("premise: {premise} [SEP] hypothesis: {hypothesis}", ("entailment", "contradiction", "neutral")),
        "872a629c175cd9b1"),
    "climate_fever": Entry(
        "tdiggelm/climate_fever", "default",
        Classes("{claim}", ("Supports", "Refutes", "Not enough info", "Disputed"), "claim_label"),
        "72eeaf0a293d7976", "test"),
    "hate_speech18": Entry(
        "odegiber/hate_speech18", "default", Classes("{text}", ("noHate", "hate")), "36b65f39f1ad9b83", "train"),
    "ethos-national_origin": Entry(
        "iamollas/ethos", "multilabel", Classes("{text}", ("false", "true"), "national_origin"),
        "6fffa19057aa00c2", "train"),
    "ethos-race": Entry(
        "iamollas/ethos", "multilabel", Classes("{text}", ("false", "true"), "race"), "31ae44d0ef8cf551", "train"),
    "ethos-religion": Entry(
        "iamollas/ethos", "multilabel", Classes("{text}", ("false", "true"), "religion"), "26de69e940cb9c4f", "train"),
    "tweet_eval-hate": Entry(
        "cardiffnlp/tweet_eval", "hate", Tweets("{text}", ("non-hate", "hate")), "908ef3a6a1572379"),
    "tweet_eval-stance_atheism": Entry("cardiffnlp/tweet_eval", "stance_atheism", _STANCE, "a3eac05a664b5e31"),
    "tweet_eval-stance_feminist": Entry("cardiffnlp/tweet_eval", "stance_feminist", _STANCE, "3d9a0d173577f23a"),
    "quarel": Entry(
        "community-datasets/quarel", "default", _quarel, "bf2e8f1d72cb5de4",
        unlike_hub="lacks 11 of the Hub's training rows"),
    "openbookqa": Entry("allenai/openbookqa", "main", _lettered("{question_stem}"), "0094e14bf74648a9"),
    "qasc": Entry("allenai/qasc", "default", _lettered("{question}"), "b28feca3c11d2c15"),
    "commonsense_qa": Entry("tau/commonsense_qa", "default", _lettered("{question}"), "6024ffa34121c9be"),
    "ai2_arc": Entry("allenai/ai2_arc", "ARC-Challenge", _lettered("{question}"), "31df983a31e2c9aa"),
    "codah": Entry("jaredfern/codah", "fold_0", _codah, "b5a33261bcf4f6cf"),
    "superglue-copa": Entry("aps/super_glue", "copa", _copa, "753f5eb6417fde84"),
    "dream": Entry("dataset-org/dream", "plain_text", _dream, "04a03cbcce10d564"),
    "quartz-with_knowledge": Entry("allenai/quartz", "default", _lettered("{question}{para}"), "0405de842aa497da"),
    "quartz-no_knowledge": Entry("allenai/quartz", "default", _lettered("{question}"), "76e2afad75746905"),
}
CLASSIC = {
    # Its training rows are fragments of sentences.
    "glue-sst2": Entry(
        "nyu-mll/glue", "sst2", Classes("{sentence}", ("negative", "positive")), "389a4f6b4644cd24", "validation"),
    "ag_news": Entry(
        "fancyzhx/ag_news", "default", Classes("{text}", ("world", "sports", "business", "technology")),
        "d89fb5d487a87ee9", "test"),
    "trec": Entry(
        "CogComp/trec", "default",
        Classes("{text}", ("abbreviation", "entity", "description", "person", "location", "number"), "coarse_label"),
        "f62b2c0dcecb16e3", test_split="test"),
    "tweet_eval-emotion": Entry(
        "cardiffnlp/tweet_eval", "emotion", Tweets("{text}", ("anger", "joy", "optimism", "sadness")),
        "77e28ee83ae95bff"),
}
# fmt: on

CATALOGUE = PAPER | CLASSIC | {}  # any further task of the Hub goes in these braces

BUNDLED: dict[str, Kind] = {
    "bundled-sentiment": "classification",
    "bundled-topic": "classification",
    "bundled-questions": "multi-choice",
}
_SIX = ["glue-mrpc", "glue-rte", "tweet_eval-hate", "openbookqa", "commonsense_qa", "superglue-copa"]
GROUPS = {
    "paper": list(PAPER),
    "ablation": [*_SIX[:3], "sick", "poem_sentiment", *_SIX[3:], "ai2_arc"],
    "six": _SIX,
    "classic": list(CLASSIC),
    "bundled": list(BUNDLED),
}
HUB_PREFIX = "hf:"  # of any other dataset of the Hub
_FOLDER = Path(__file__).parent / "bundled"


def is_named(name: str) -> bool:
    return name in CATALOGUE or name in BUNDLED


def expand(name: str) -> list[str]:
    """The tasks of a group, or else the one task, dataset or file. Nothing is read."""
    if name in GROUPS:
        return GROUPS[name]
    if is_named(name) or name.startswith(HUB_PREFIX) or os.path.isfile(os.path.expanduser(name)):
        return [name]
    raise not_found(name)


def not_found(name: str) -> IclError:
    """The error for a name that is neither a task's nor a file's."""
    could_be_id = re.fullmatch(r"\w[\w.-]*/[\w.-]+(:[\w.-]+)?", name)
    hint = f"\nFor a dataset of the Hugging Face Hub, write '{HUB_PREFIX}{name}'." if could_be_id else ""
    if Path(name).suffix or os.sep in name or could_be_id:
        return IclError(f"There is no file {name!r}. Check the path, which starts from {Path.cwd()}.{hint}")
    misspelt = unknown("task", name, [*GROUPS, *CATALOGUE, *BUNDLED])
    return IclError(f"{misspelt}\nFor a dataset of the Hugging Face Hub, write '{HUB_PREFIX}OWNER/NAME'.")


def load(name: str) -> Task:
    """A task of the catalogue comes with the authors' labels."""
    return _load_from_hub(name) if name in CATALOGUE else _load_bundled(name)


def swap_if_inverted(task: Task) -> Task:
    """From the authors' labels to the makers', or back."""
    if not (task.is_built_in and task.name in CATALOGUE and CATALOGUE[task.name].inverted):
        return task
    first, second = task.classes
    other = {first: second, second: first}
    return task.map(lambda example: replace(example, output=other[example.output]))


def _note_difference(task: Task, entry: Entry) -> None:
    if entry.unlike_hub:
        remedy = (
            f"That is expected, since that copy {entry.unlike_hub}. To score every cell on yours, use "
            f"run(fresh=True). To use published scores alone, leave {task.name} out of tasks."
        )
    else:
        remedy = f"If you did not expect that, {how_to_renew(entry.repo)}."
    warn(
        f"Your copy of {task.name} differs from the one behind the published results (fingerprint {task.fingerprint}, "
        f"not {entry.fingerprint}), so its scores are kept apart. {remedy}"
    )


def _load_from_hub(name: str) -> Task:
    entry = CATALOGUE[name]

    def examples(split: str) -> tuple[Example, ...]:
        formatted = read_split(name, entry.repo, entry.config, split, entry.format_row)
        return tuple(example for example in formatted if example)

    if entry.only_split:
        rows = examples(entry.only_split)
        rows = tuple(rows[i] for i in np.random.RandomState(42).permutation(len(rows)))
        cut = int(0.8 * len(rows))
        task = Task(name, entry.kind, rows[:cut], rows[cut:], loaded_as=name)
    else:
        task = Task(name, entry.kind, examples("train"), examples(entry.test_split), loaded_as=name)
    if entry.fingerprint and task.fingerprint != entry.fingerprint:
        _note_difference(task, entry)
    return task


def _load_bundled(name: str) -> Task:
    path = _FOLDER / f"{name.removeprefix('bundled-')}.tsv"
    rows = list(csv.DictReader(path.read_text(encoding="utf-8").splitlines(), delimiter="\t"))
    classes = sorted({row["label"] for row in rows})
    examples = [
        Example(row["text"], row["label"], tuple(row["options"].split("|") if "options" in row else classes))
        for row in rows
    ]
    half = len(examples) // 2
    return Task(name, BUNDLED[name], tuple(examples[:half]), tuple(examples[half:]), loaded_as=name)


# Corpora: sentences that have nothing to do with a task.

NEWS_CORPUS, BUNDLED_CORPUS = "ag_news", "bundled"
_DEBRIS = re.compile(r"\\|#\d+;|quot;|&lt;|&gt;|amp;")
_SENTENCE_END = re.compile(r"(?<=[a-z]{2}[.!?])\s+(?=[A-Z])")  # two small letters, so "U.S. Navy" stays whole


@dataclass(frozen=True, eq=False)
class Corpus:
    name: str
    sentences: tuple[str, ...]

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.sentences)

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.array([len(sentence.split()) for sentence in self.sentences])


def corpus_of(name: str, lines: Iterable[str]) -> Corpus:
    """Lines are split into sentences, and repeats are dropped."""
    sentences = (" ".join(sentence.split()) for line in lines for sentence in _SENTENCE_END.split(line))
    return Corpus(name, tuple(dict.fromkeys(filter(None, sentences))))


def load_corpus(name: str) -> Corpus:
    """AG News, or the bundled corpus."""
    if name == BUNDLED_CORPUS:
        return corpus_of(name, (_FOLDER / "corpus.txt").read_text(encoding="utf-8").splitlines())
    rows = read_split("the corpus ag_news", "fancyzhx/ag_news", "default", "test", lambda row: str(row["text"]))
    return corpus_of(name, (row for row in rows if not _DEBRIS.search(row)))

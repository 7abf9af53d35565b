"""The paper's 26 tasks and four of later work: where each one's rows are, and how a row becomes an example."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from icl.common.errors import warn
from icl.tasks.hub import Row, how_to_renew, read_split
from icl.tasks.task import Example, Kind, Task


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
    "glue-sst2": Entry("nyu-mll/glue", "sst2", Classes("{sentence}", ("negative", "positive")), "389a4f6b4644cd24", "validation"),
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


def swap_if_inverted(task: Task) -> Task:
    """From the authors' labels to the makers', or back."""
    if task.name not in CATALOGUE or not CATALOGUE[task.name].inverted:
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


def load(name: str) -> Task:
    entry = CATALOGUE[name]

    def examples(split: str) -> tuple[Example, ...]:
        formatted = read_split(name, entry.repo, entry.config, split, entry.format_row)
        return tuple(example for example in formatted if example)

    if entry.only_split:
        rows = examples(entry.only_split)
        rows = tuple(rows[i] for i in np.random.RandomState(42).permutation(len(rows)))
        cut = int(0.8 * len(rows))
        task = Task(name, entry.kind, rows[:cut], rows[cut:])
    else:
        task = Task(name, entry.kind, examples("train"), examples(entry.test_split))
    if entry.fingerprint and task.fingerprint != entry.fingerprint:
        _note_difference(task, entry)
    return task

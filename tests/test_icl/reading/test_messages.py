"""Two rules: every column that the model does not see is named, and whatever a message says to type works."""

import json
import re
import shlex
import warnings

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import icl

TEXTS = [f"The ferry at pier {i} was {['full', 'calm'][i % 2]}" for i in range(24)]
MOODS = ["cross", "glad"] * 12
DECKS = ["at the bow", "at the stern", "below deck"]


@pytest.fixture
def check(cli, tmp_path):
    """A dry run on a file with this content. Returns what was read, or None, and all that was said."""

    def run(content, *flags):
        (tmp_path / "data").write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        with warnings.catch_warnings(action="always", category=icl.IclWarning):
            status, out, errors = cli("check", tmp_path / "data", "--dry-run", "--json", "--model", tmp_path, *flags)
        assert status in (0, 2)
        return json.loads(out) if status == 0 else None, errors

    return run


def csv_of(columns, **arguments):
    return pd.DataFrame(columns).to_csv(index=False, **arguments)


def typed(message, line_start, *columns):
    """The flags at the end of one line of a message, with the user's columns in the blanks."""
    [line] = [line for line in message.splitlines() if line.startswith(line_start)]
    blanks = iter(columns)
    return [next(blanks) if word in ("COLUMN", "NUMBER") else word for word in shlex.split(line[line.index("--") :])]


def test_every_unseen_column_is_named_short_nested_or_unnamed(check):
    records = [
        {"id": i, "about": "seats", "meta": {"deck": 1, "crew": {"size": 4}}, "text": text, "label": MOODS[i]}
        for i, text in enumerate(TEXTS)
    ]
    assert "sees 'text', and does not see 'id', 'about', 'meta.deck' and 'meta.crew.size'." in check(records)[1]
    pair = pd.DataFrame({"first": TEXTS, "second": TEXTS[::-1], "label": MOODS})
    assert "does not see the unnamed column 1 and 'second'." in check(pair.to_csv(), "--text", "first")[1]
    assert "does not see" not in check(csv_of(pair), "--text", "first", "--text", "second")[1]
    with pytest.warns(icl.IclWarning, match=r"does not see 'second'.*read_task\(\.\.\., text=\["):
        icl.read_task(pair, text="first")


def annotated(text, label):
    results = [{"type": "choices", "value": {"choices": [label]}}]
    return {"data": {"text": text}, "annotations": [{"result": [], "skipped": True}, {"result": results}]}


PAIRS = list(zip(TEXTS, MOODS, strict=True))
OPEN = {  # each with the line to follow, and the columns that its user would choose
    "no header": (csv_of({1: range(24), 2: MOODS, 3: TEXTS, 4: [0, 1, 2] * 8}, header=False), "If the first", "3", "2"),
    "a word, then the text": ("".join(f"{mood} {text}\n" for text, mood in PAIRS), "If the first", "2", "1"),
    "unusual names": (csv_of({"how they felt": MOODS, "v2": TEXTS}), "If they hold", "v2", "how they felt"),
    "two texts": (
        csv_of({"one try": TEXTS, "another": TEXTS[::-1], "label": MOODS}),
        "If they hold",
        "one try",
        "label",
    ),
    "a list under the label's name": (
        [{"text": text, "labels": ["sea", "travel"], "verdict": mood} for text, mood in PAIRS],
        *("If they hold", "text", "verdict"),
    ),
    "an annotation tool's export": (
        [annotated(*pair) for pair in PAIRS],
        *("If they hold", "data.text", "annotations.result.value.choices"),
    ),
}


@pytest.mark.parametrize("form", OPEN)
def test_an_open_choice_lists_the_columns_and_advises_none(check, form):
    content, *choice = OPEN[form]
    read, message = check(content)
    assert read is None and re.search(r"^  '.+': '(cross|glad)', '(cross|glad)'$", message, re.MULTILINE)
    assert set(re.findall(r"--(?:text|label|options) (\S+)", message)) <= {"COLUMN", "NUMBER"}
    assert check(content, *typed(message, *choice))[0]["labels"] == {"cross": 12, "glad": 12}


QUESTIONS = [f"Where is cabin {i}?" for i in range(24)]
RIGHT, WRONG = DECKS * 8, (DECKS[1:] + DECKS[:1]) * 8
QUIZZES = {
    "a category beside the answers": {"Top answer": RIGHT, "Top wrong answer": WRONG, "Category": ["a", "b"] * 12},
    "a topic beside lettered options": {"solution": ["A", "B"] * 12, "A": RIGHT, "B": WRONG, "topic": MOODS},
    "options with unrelated names": {"answer": ["A", "B"] * 12, "red": RIGHT, "green": WRONG},
    "answers with an unusual name": {"Lösung": ["A", "B"] * 12, "A": RIGHT, "B": WRONG},
}


@pytest.mark.parametrize("form", QUIZZES)
def test_a_quiz_is_not_read_as_classes_and_the_message_shows_how_to_ask_for_it(check, form):
    content, names = csv_of({"question": QUESTIONS, **QUIZZES[form]}), list(QUIZZES[form])
    read, message = check(content)
    assert read is None
    options = names[:2] if "category" in form else names[1:3]
    read, message = check(content, *typed(message, "For a quiz", names[0], *options))
    assert read["text_columns"] == ["question"] and "24 multi-choice rows" in message


NOT_TABLES = {
    "blocks of lines": "".join(f"Q: {question}\nA. here\nB. there\nKEY: A\n\n" for question in QUESTIONS),
    "splits of pairs": {"train": PAIRS[:16], "test": PAIRS[16:]},
    "texts under their labels": {"cross": TEXTS[::2], "glad": TEXTS[1::2]},
    "lists of questions": [{"article": t, "asked": QUESTIONS[:2], "keys": ["A", "B"]} for t in TEXTS],
    "splits of one size": {"train": PAIRS, "test": PAIRS},
    "questions under a passage": [
        [[text], [{"question": "Which pier?", "choice": DECKS, "answer": deck} for deck in DECKS[: 1 + i % 2]]]
        for i, text in enumerate(TEXTS)
    ],
}


@pytest.mark.parametrize("form", NOT_TABLES)
def test_what_no_flag_can_mend_gets_one_honest_message(check, form):
    read, message = check(NOT_TABLES[form])
    assert read is None and "one row for each example and a column of labels is needed" in message
    assert not re.search(r"--\w|multi-label", message)


def test_a_table_without_its_labels_is_told_what_is_needed(check):
    read, message = check([{"goal": text, "way1": DECKS[0], "way2": text[::-1]} for text in TEXTS])
    assert read is None and "a column of labels is needed" in message and "'way1': 'at the bow'" in message


@pytest.mark.parametrize("joint", [",", "; ", "|", " "])
def test_joined_labels_are_called_multi_label_data(check, joint):
    content = csv_of({"text": [*TEXTS, "one", "two"], "label": [*MOODS, *[f"cross{joint}glad"] * 2]})
    flags = typed(check(content)[1], "Note: This seems to be multi-label data")
    assert check(content, *flags)[0]["labels"] == {"cross": 12, "glad": 12}


LABELS = [
    "0",
    "1",
    "-1",
    "0,1",
    "1;0",
    "1,5",
    "<=5",
    ">5",
    "=",
    "'",
    "$ 5",
    "{}1",
    "none",
    "N/A",
    "?",
    "NULL",
    "#N/A",
    "ok",
]


@pytest.mark.end_to_end
@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    labels=st.lists(st.sampled_from(LABELS), min_size=2, max_size=5, unique=True),
    names=st.lists(
        st.sampled_from(["text", "label", "topic", "it's", "-x", "a b", "$(y)", "é,z"]),
        min_size=3,
        max_size=3,
        unique=True,
    ),
    form=st.sampled_from(["csv", "tsv", "json", "no header"]),
    rows=st.sampled_from([24, 60]),
)
def test_whatever_a_message_says_to_type_works(check, labels, names, form, rows):
    """Each piece of advice is typed, and so is each that it leads to."""
    labels = labels if len(set(labels) - {"NULL", "#N/A"}) > 1 else [*labels, "8", "9"]
    usable = [label for label in labels if label not in ("NULL", "#N/A")]
    column = [usable[i % len(usable)] for i in range(rows)] + labels
    texts = [f"crossing number {i}" for i in range(len(column))]
    frame = pd.DataFrame(dict(zip(names, [texts, column, range(len(column))], strict=True)))
    content = frame.to_json(orient="records") if form == "json" else None
    content = content or csv_of(frame, sep="\t" if form == "tsv" else ",", header=form != "no header")

    flags, (read, message) = [], check(content)
    if read is None:
        choice = ("If the first", "1", "2") if form == "no header" else ("If they hold", *names[:2])
        flags = typed(message, *choice)
        read, message = check(content, *flags)
    assert read, message
    for advice in re.findall(r"--words .*", message):
        read, further = check(content, *flags, *shlex.split(advice))
        assert read, (advice, further)
        for more in re.findall(r"--words .*", further):
            assert check(content, *flags, *shlex.split(more))[0], (advice, more)
    if "not words" in message:
        read, _ = check(content, *flags, *typed(message, "Note: The labels are not words"))
        assert all(label.startswith("WORD") for label in read["labels"])


def test_advice_in_python_can_be_typed_too():
    frame = pd.DataFrame({"text": TEXTS, "label": ["<=5", "5,5"] * 12})
    with pytest.warns(icl.IclWarning) as notes:
        icl.read_task(frame)
    call = re.search(r"read_task\(.*", str(notes[0].message))[0].replace("...", "frame")
    assert eval(call, {"read_task": icl.read_task, "frame": frame}).classes == ("WORD1", "WORD2")

"""Multi-choice files, in the shapes that benchmarks and spreadsheets give them."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import icl

pytestmark = pytest.mark.filterwarnings("ignore::icl.IclWarning")
LETTERS = "ABCDE"
FRUIT = ["a ripe pear", "some plums", "one fig", "two limes"]
QUIZ = [(f"What is in crate {i}?", FRUIT[i % 3 :] + FRUIT[: i % 3], i % 4) for i in range(24)]

SHAPES = {
    "list": lambda texts: {"options": texts},
    "list with another name": lambda texts: {"possible_answers": texts},
    "mapping": lambda texts: {"choices": dict(zip(LETTERS, texts, strict=False))},
    "parallel lists": lambda texts: {"choices": {"label": list(LETTERS[: len(texts)]), "text": texts}},
    "objects": lambda texts: {"choices": [{"key": k, "text": t} for k, t in zip(LETTERS, texts, strict=False)]},
    "objects with no keys": lambda texts: {"options": [{"value": text} for text in texts]},
    "objects as in a form": lambda texts: {"options": [{"value": LETTERS[i], "label": t} for i, t in enumerate(texts)]},
    "nested": lambda texts: {"item": {"choices": texts}},
    "columns A": lambda texts: dict(zip(LETTERS, texts, strict=False)),
    "columns Option (A)": lambda texts: {f"Option ({k})": t for k, t in zip(LETTERS, texts, strict=False)},
    "columns opa": lambda texts: {f"op{k}": t for k, t in zip(LETTERS.lower(), texts, strict=False)},
    "columns ending0": lambda texts: {f"ending{i}": text for i, text in enumerate(texts)},
    "columns 1_svar": lambda texts: {f"{i}_svar": text for i, text in enumerate(texts, 1)},
}
ANSWERS = {
    "text": lambda texts, right: texts[right],
    "letter": lambda texts, right: LETTERS[right],
    "(letter)": lambda texts, right: f"({LETTERS[right].lower()})",
    "from 0": lambda texts, right: right,
    "from 1": lambda texts, right: right + 1,
}


def records_of(quiz, shape="list", answer="letter"):
    return [{"question": q, **SHAPES[shape](texts), "answer": ANSWERS[answer](texts, i)} for q, texts, i in quiz]


def as_lines(records):
    return "\n".join(map(json.dumps, records))


def as_csv(records, printed=json.dumps, **dialect):
    writer = csv.DictWriter(file := io.StringIO(), list(max(records, key=len)), **dialect)
    writer.writeheader()
    for record in records:
        writer.writerow({name: printed(v) if isinstance(v, list | dict) else v for name, v in record.items()})
    return file.getvalue()


def read(folder, content, **arguments):
    (folder / "quiz").write_bytes(content.encode())
    return found(icl.read_task(folder / "quiz", **arguments))


def found(task):
    assert task.kind == "multi-choice"
    return sorted((e.input, list(e.options), e.options.index(e.output)) for e in task.train + task.test)


words = st.text("ab é,;\t|\"'\n\\[]{}:", max_size=8)


@settings(max_examples=150)
@given(
    pieces=st.lists(words, min_size=7, max_size=7),
    size=st.integers(2, 5),
    is_ragged=st.booleans(),
    shape=st.sampled_from(list(SHAPES)),
    answer=st.sampled_from(list(ANSWERS)),
    form=st.sampled_from(["lines", "array", json.dumps, repr]),
    delimiter=st.sampled_from(",;\t|"),
    uses_every_place=st.booleans(),
)
def test_random_quizzes_read_the_same_in_every_shape(
    tmp_path_factory, pieces, size, is_ragged, shape, answer, form, delimiter, uses_every_place
):
    quiz = []
    for i in range(21):
        own_size = size - (is_ragged and size > 2 and i % 7 == 6)
        texts = [f"{pieces[(i + j) % 7]} text {j} {pieces[j]}" for j in range(own_size)]
        right = i % own_size if uses_every_place else 0 if size == 2 else i % (size - 2) + (i % 7 != 6)
        quiz.append((f"{pieces[i % 7]} question {i}", texts, right))
    records = records_of(quiz, shape, answer)
    if form in ("lines", "array"):
        content = as_lines(records) if form == "lines" else json.dumps(records, indent=1)
    else:
        content = as_csv(records, form, delimiter=delimiter)
    expected = sorted((" ".join(q.split()), [" ".join(t.split()) for t in texts], i) for q, texts, i in quiz)

    folder = tmp_path_factory.mktemp("quiz")
    fits_both = all(0 < r["answer"] < len(q[1]) for r, q in zip(records, quiz, strict=True) if "from" in answer)
    if "from" in answer and fits_both:
        with pytest.raises(icl.IclError, match=r"answers='from-0'.* or .*answers='from-1'"):
            read(folder, content)
        assert read(folder, content, answers=answer.replace(" ", "-")) == expected
    else:
        assert read(folder, content) == expected


def test_a_key_is_looked_up_among_its_own_rows(tmp_path):
    records = []
    for i, (question, texts, right) in enumerate(QUIZ):
        keys = ["ABCD", "1234", "DCBA", "FGHJ"][i // 6]
        choices = [{"label": key, "text": text} for key, text in zip(keys, texts, strict=True)]
        records.append({"id": i, "question": {"stem": question, "choices": choices}, "answerKey": keys[right]})
    assert read(tmp_path, as_lines(records)) == sorted(QUIZ)


def test_arrays_that_pandas_printed_keep_their_texts(tmp_path):
    odd = ["she said 'up' 'down'", 'a "b" "c"', "it's 1 2", "array(['x'])"]
    quiz = [(question, odd, right) for question, _, right in QUIZ]
    frame = pd.DataFrame(records_of(quiz))
    frame["options"] = [{"text": np.array(odd, object), "label": np.array(list("ABCD"))}] * 24
    assert found(icl.read_task(frame)) == read(tmp_path, frame.to_csv()) == sorted(quiz)
    for printed in (np.array(odd), odd, tuple(odd)):
        assert read(tmp_path, frame.assign(options=[printed] * 24).to_csv()) == sorted(quiz)


@pytest.mark.parametrize(
    "flagged",
    [
        lambda texts, right: [{"text": text, "isCorrect": i == right} for i, text in enumerate(texts)],
        lambda texts, right: {text: int(i == right) for i, text in enumerate(texts)},
        lambda texts, right: {"choices": texts, "labels": [int(i == right) for i in range(4)]},
    ],
)
def test_options_that_flag_the_right_one_need_no_answers(tmp_path, flagged):
    records = [{"question": question, "options": flagged(texts, right)} for question, texts, right in QUIZ]
    assert read(tmp_path, as_lines(records)) == sorted(QUIZ)


def test_a_right_answer_beside_its_distractors_is_not_always_first(tmp_path):
    expected = sorted((question, sorted(texts), sorted(texts).index(texts[i])) for question, texts, i in QUIZ)
    for wrong in (lambda rest: {"incorrect_answers": rest}, lambda rest: {f"distractor{i}": rest[i] for i in range(3)}):
        records = [{"question": q, "correct_answer": t[i], **wrong(t[:i] + t[i + 1 :])} for q, t, i in QUIZ]
        assert read(tmp_path, as_lines(records)) == expected


def test_an_answer_wins_over_a_category_and_may_repeat_its_text(tmp_path):
    records = records_of(QUIZ, "columns A")
    for record in records:
        record |= {"category": "fruit", "answer": f"{record['answer']}. {record[record['answer']]}"}
    assert read(tmp_path, as_csv(records)) == sorted(QUIZ)


@pytest.mark.parametrize("names", [["I", "II", "III", "IV"], ["north", "east", "south", "west"]])
def test_answers_may_be_the_names_of_the_options_columns(tmp_path, names):
    records = [{"prompt": q, **dict(zip(names, texts, strict=True)), "label": names[i]} for q, texts, i in QUIZ]
    assert read(tmp_path, as_csv(records)) == sorted(QUIZ)


def test_numbers_that_could_be_texts_or_places_are_asked_about(tmp_path):
    quiz = [(question, ["3", "1", "2"], right % 3) for question, _, right in QUIZ]
    content = as_lines(records_of(quiz, answer="from 1"))
    with pytest.raises(icl.IclError, match=r"answers='text'.* or .*answers='from-1'"):
        read(tmp_path, content)
    assert read(tmp_path, content, answers="from-1") == sorted(quiz)


@pytest.mark.parametrize(
    "extra",
    [
        lambda i: {"annotator1": "yes", "annotator2": ["yes", "no"][i % 2], "annotator3": "yes"},
        lambda i: {"A": i / 7, "B": i / 9, "C": i / 11},
        lambda i: {"answer": f"First this;\nthen {i}"},
        lambda i: {"no": i / 30, "yes": 1 - i / 30, "0": i % 2, "1": 1 - i % 2},
        lambda i: {"tokens": ["one", "two", str(i)]},
        lambda i: {"note1": f"seen on {i}", "note2": f"filed on {i}"},
    ],
)
@pytest.mark.parametrize("classes", [("no", "yes"), ("0", "1")])
def test_numbered_columns_and_lists_do_not_make_a_quiz_of_classes(extra, classes):
    frame = pd.DataFrame({"text": f"a text {i}", "label": classes[i % 2], **extra(i)} for i in range(24))
    assert icl.read_task(frame).classes == classes


def test_pairs_of_texts_are_not_options():
    for first, second in [("sentence1", "sentence2"), ("text_a", "text_b"), ("question1", "question2")]:
        frame = pd.DataFrame({first: f"one {i}", second: f"other {i}", "label": "AB"[i % 2]} for i in range(24))
        assert icl.read_task(frame).classes == ("A", "B")


@pytest.mark.parametrize("options", [[["x", "y", "z"], ["w"]], [{"text": {"en": "x"}}, {"text": {"en": "y"}}]])
def test_no_container_becomes_an_option(tmp_path, options):
    records = [{"question": question, "options": options, "answer": "A"} for question, _, _ in QUIZ]
    for content in (as_lines(records), as_csv(records, repr)):
        with pytest.raises(icl.IclError, match="needs 2 to 100"):
            read(tmp_path, content, options="options")

import csv
import io
import json
import re
import time

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import icl
from icl.reading import text as text_module

pytestmark = pytest.mark.filterwarnings("ignore::icl.IclWarning")
ROWS = [[f'Café №{i}, "so-so"; fine'.replace("№", "no "), ["bad", "good"][i % 2]] for i in range(24)]
HEAD = ["text", "label"]


def as_csv(rows=(HEAD, *ROWS), **dialect):
    csv.writer(file := io.StringIO(), **{"lineterminator": "\n"} | dialect).writerows(rows)
    return file.getvalue()


def as_xlsx(*sheets):
    workbook = openpyxl.Workbook()
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
    workbook.save(file := io.BytesIO())
    return file.getvalue()


def saved(folder, content, name="data.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def pairs(task):
    return sorted([e.input, e.output] for e in task.train + task.test)


FRAME, RECORDS = pd.DataFrame(ROWS, columns=HEAD), [dict(zip(HEAD, row, strict=True)) for row in ROWS]
FORMS = {
    **{f"separator {d!r}": as_csv(delimiter=d) for d in ",;\t|"},
    **{name: as_csv().encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")},
    **{f"line ends {end!r}": as_csv(lineterminator=end) for end in ("\r\n", "\r", "\r\r\n")},
    **{f"json {orient}": FRAME.to_json(orient=orient) for orient in ("records", "columns", "index", "split", "table")},
    "all quoted": as_csv(quoting=csv.QUOTE_ALL),
    "backslashes": as_csv(doublequote=False, escapechar="\\"),
    "unquoted tsv": "".join(f"{a}\t{b}\n" for a, b in [HEAD, *ROWS]),
    "sep line": "sep=;\n" + as_csv(delimiter=";"),
    "title": "Reviews, by label\nExported today\n\n" + as_csv(delimiter=";"),
    "padded title": as_csv([["Category", ""], ["", ""], HEAD, *ROWS]),
    "empty rows": as_csv([[], HEAD, *ROWS[:5], ["", ""], [], [" "], *ROWS[5:], ["", ""]]),
    "index column": FRAME.to_csv(),
    "other columns": as_csv(
        [["ID", "Label", "When", "Text", ""], *([i, b, "2 May", a, ""] for i, (a, b) in enumerate(ROWS))]
    ),
    "unusual text column": as_csv(
        [["id", "what they said", "label"], *([f"T-{i}", *row] for i, row in enumerate(ROWS))]
    ),
    "line breaks in cells": as_csv([HEAD, *([a.replace(" ", "\r\n", 1), b] for a, b in ROWS)]),
    "untidy header": as_csv([[" TEXT ", "Label "], *ROWS]),
    "untidy labels": as_csv([HEAD, *([a, [b.upper(), f" {b} ", b.title()][i % 3]] for i, (a, b) in enumerate(ROWS))]),
    "labels with a full stop or wide letters": as_csv().replace("good\n", "good.\n", 1).replace("bad", "\uff42ad", 1),
    "control characters": as_csv().replace("fine", "\x1b[1mfine\x1b[0m\0", 2),
    "decomposed accents": as_csv().replace("é", "e\u0301"),
    "repeated header and footer": as_csv([HEAD, *ROWS[:9], HEAD, *ROWS[9:], ["Total: 24"]]),
    "another order, with repeats": as_csv([HEAD, *ROWS[::-1], *ROWS[:3]]),
    "json lines": "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "json wrapped": json.dumps({"version": 1, "data": RECORDS}, indent=2).encode("utf-8-sig"),
    "json lists": json.dumps(FRAME.to_dict("list")),
    "json keys in mixed case": json.dumps([{"Text": a, "LABEL ": b} for a, b in ROWS[:5]] + RECORDS[5:]),
    "parquet": FRAME.to_parquet(),
    "xlsx": as_xlsx(
        [["Notes"], ["about this file"]], [["A title"], [], [None, *HEAD], *([None, *row] for row in ROWS)]
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_gives_the_clean_result(form, tmp_path):
    task = icl.read_task(saved(tmp_path, FORMS[form]))
    assert pairs(task) == sorted(ROWS)
    assert task.fingerprint == icl.read_task(FRAME).fingerprint


cell = st.text("abé ñ€,;\t|\"'\n\\=", max_size=12)


@given(
    texts=st.lists(cell, min_size=20, max_size=30),
    labels=st.lists(
        st.sampled_from(["None", "NA", "01", "1", "null", "a, b", "n/a ok", '"q"']), min_size=2, max_size=4, unique=True
    ),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    above=st.sampled_from([[], [["A title"], []]]),
    order=st.permutations([0, 1, 2]),
)
def test_random_tables_in_random_dialects(
    tmp_path_factory, texts, labels, delimiter, quoting, end, encoding, above, order
):
    rows = [[f"{text} #{i}", labels[i % len(labels)], i] for i, text in enumerate(texts)]
    table = [[row[i] for i in order] for row in [[*HEAD, ""], *rows]]
    if order[-1] == 2:
        table[0][-1] = "id"
    content = as_csv(above + table, delimiter=delimiter, quoting=quoting, lineterminator=end).encode(encoding)
    task = icl.read_task(saved(tmp_path_factory.mktemp("t"), content))
    assert pairs(task) == sorted([" ".join(text.split()), label] for text, label, _ in rows)
    assert not {e.input for e in task.train} & {e.input for e in task.test}


def test_quotes_at_the_ends_of_unquoted_tsv_cells_swallow_no_rows(tmp_path):
    rows = [[f"text {i}", "ab"[i % 2]] for i in range(24)]
    rows[3][0], rows[9][0] = '"an opening', 'a closing"'
    assert pairs(icl.read_task(saved(tmp_path, "".join(f"{a}\t{b}\n" for a, b in [HEAD, *rows])))) == sorted(rows)


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Это очень хороший фильм, мы смотрели эту картину"),
        ("cp1253", "Αυτή είναι μια πολύ καλή ταινία και την είδαμε χθες"),
        ("cp932", "これはとても良い映画で、私たちは昨日それを見ました"),
        ("cp949", "이것은 아주 좋은 영화이고 우리는 어제 그것을 보았습니다"),
        ("gbk", "这是一部非常好的电影。我们昨天在家里看了这部电影"),
    ],
)
def test_a_legacy_encoding_of_another_script_is_detected(tmp_path, encoding, text):
    rows = [[f"{text} {i}", [text[:2], text[-2:]][i % 2]] for i in range(24)]
    with pytest.warns(icl.IclWarning, match="not UTF-8"):
        assert pairs(icl.read_task(saved(tmp_path, as_csv([HEAD, *rows]).encode(encoding)))) == sorted(rows)


@pytest.mark.parametrize("rare", ["it’s", "😀", "naïve", "\x1b[1mé"])
def test_utf8_with_one_rare_character_is_never_taken_for_another_encoding(tmp_path, recwarn, rare):
    rows = [[f"plain text {i}", "ab"[i % 2]] for i in range(24)] + [[rare, "a"]]
    assert [rare.removeprefix("\x1b[1m"), "a"] in pairs(icl.read_task(saved(tmp_path, as_csv([HEAD, *rows]))))
    assert not recwarn


def test_utf16_with_no_mark_is_not_misread_as_utf8(tmp_path):
    rows = [[f"хороший фильм {i}", "ab"[i % 2]] for i in range(24)]
    file = saved(tmp_path, as_csv([HEAD, *rows]).encode("utf-16-le"))
    with pytest.raises(icl.IclError, match=r"encoding is not clear.*encoding='NAME'"):
        icl.read_task(file)
    assert pairs(icl.read_task(file, encoding="utf-16-le")) == sorted(rows)


def test_several_text_columns_and_named_columns(tmp_path):
    file = saved(
        tmp_path, as_csv([["Hypothesis", "Premise", "verdict"], *([f"h{i}", f"p{i}", i % 2] for i in range(20))])
    )
    assert ["premise: p1 [SEP] hypothesis: h1", "1"] in pairs(icl.read_task(file, label="VERDICT"))
    assert ["h1", "yes"] in pairs(icl.read_task(file, text="hypothesis", label="verdict", words={0: "no", 1: "yes"}))


def test_numbers_are_the_same_labels_in_every_format(tmp_path):
    rows = [[f"text {i}", i % 2] for i in range(20)]
    floats = pd.DataFrame([*rows, ["unlabelled", None]], columns=HEAD)
    for source in (floats, saved(tmp_path, floats.to_csv()), saved(tmp_path, as_xlsx([HEAD, *rows]), "x")):
        assert icl.read_task(source).classes == ("0", "1")


def test_a_dataset_brings_its_class_names_and_works_in_an_experiment(model, tmp_path):
    import datasets

    dataset = datasets.Dataset.from_pandas(FRAME).class_encode_column("label").shuffle(0)
    dataset.to_parquet(tmp_path / "d.parquet")
    tasks = [dataset, FRAME, tmp_path / "d.parquet"]
    losses = [
        icl.Experiment(models=model, tasks=[task], ks=2, seeds=1, n_eval=2).run()["nll"].tolist() for task in tasks
    ]
    assert losses[0] == losses[1] == losses[2]
    assert len(icl.Experiment(tasks=dataset).tasks) == len(icl.Experiment(tasks=FRAME).tasks) == 1


@pytest.mark.parametrize(
    "options",
    ["x|y, too|z", '["x", "y, too", "z"]', "['x', 'y, too', 'z']", "['x' 'y, too' 'z']", ["x", "y, too", "z"]],
)
@pytest.mark.parametrize("answers", [["X", "y, too", "z"], "ABC", "012", "123"])
def test_multi_choice(options, answers):
    frame = pd.DataFrame(
        {"question": [f"q{i}" for i in range(21)], "choices": [options] * 21, "answer": list(answers) * 7}
    )
    task = icl.read_task(frame)
    assert task.kind == "multi-choice" and icl.Example("q1", "y, too", ("x", "y, too", "z")) in task.train + task.test


def test_what_is_merged_or_dropped_is_counted_aloud(tmp_path):
    extra = [ROWS[0], ROWS[0], [ROWS[1][0], "bad"], ["no label", ""], ["one more", "GOOD"]]
    with pytest.warns(icl.IclWarning) as notes:
        reading = icl.read_task(saved(tmp_path, as_csv([HEAD, *ROWS, *extra])))
    assert [str(note.message) for note in notes] == [
        "Rows skipped for want of a text or a label: 1. The first is data.csv, line 29.",
        "Label spellings merged: 1, namely 'GOOD' (1) into 'good'.",
        "Duplicate rows dropped: 2.",
        "Texts dropped because their duplicates have different labels: 1.",
    ]
    assert (reading.rows, reading.labels) == (28, {"bad": 15, "good": 13})
    assert pairs(reading) == sorted([ROWS[0], *ROWS[2:], ["one more", "good"]])


def test_no_test_item_is_among_the_demonstrations_of_a_second_file():
    with pytest.warns(icl.IclWarning, match="overlap the evaluation file: 4"):
        task = icl.read_task(FRAME[:16], evaluation=FRAME[12:])
    assert [[e.input, e.output] for e in task.train + task.test] == ROWS and len(task.test) == 12


def questions(options, answer):
    return as_csv([["question", "options", "answer"], *([f"q{i}", options, answer] for i in range(20))])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("\n , \n", "empty"),
        ("text,label\n", "Too few rows"),
        (as_csv([HEAD, *ROWS[:5]]), "Too few rows.*5"),
        (as_csv([["text", "mood"], *ROWS]), "usual name for labels.*'mood': 'bad', 'good'.*label='COLUMN'"),
        (as_csv(ROWS), "usual name for labels.*header=False"),
        (as_csv([["text", "topic", "sentiment"], *([*row, "x"] for row in ROWS)]), "'sentiment' and 'topic'"),
        (as_csv([["a", "b", "label"], *([row[0], *row] for row in ROWS)]), "'a' and 'b'.*text='COLUMN'"),
        (as_csv([["text", "text", "label"], *([row[0], *row] for row in ROWS)]), "2 columns named"),
        (as_csv([HEAD, *([a, "same"] for a, _ in ROWS)]), "'label'.*only one class"),
        (as_csv([HEAD, *([i, i % 300] for i in range(900))]), "'label'.*300 classes"),
        (as_csv() + "one, two,good\n", "line 26: 3 cells"),
        (as_csv() + '"never closed,good\nmore,bad\n', "line 26: a quotation mark"),
        (as_csv() + "x" * 100_001 + ",good\n", "line 26.*100,000"),
        (json.dumps([*RECORDS, {"text": "x" * 100_001, "label": "good"}]), "record 25.*100,000"),
        (json.dumps([*RECORDS, {"text": "x", "label": ["a", "b"]}]), "record 25.*several values"),
        ('{"text": "a", "label": "b"}\n{"text": oops}\n', "line 2: not valid JSON"),
        ('// a comment\n{"text": "a", "label": "b"}\n', "line 1: not valid JSON"),
        (as_csv([HEAD, *(["", b] for _, b in ROWS)]), "No row .* 'text' and 'label'"),
        ("[" * 100_000, "not a table"),
        ("Just some prose\nin a file\n", "too few columns"),
        (bytes(range(256)) * 9, "not a table"),
        (b"%PDF-1.4 text,label", "not a table"),
        (FRAME.to_parquet()[:200], "damaged"),
        (as_xlsx([HEAD])[:300], "damaged"),
        (questions("a|b|c", "z"), "line 2: the answer 'z'"),
        (questions("only", "only"), "line 2: 'options' needs 2"),
        (questions("a|b|c", "1"), "from 0 or from 1"),
    ],
    ids=lambda value: "" if len(value) > 45 or isinstance(value, bytes) else None,
)
def test_an_unusable_file_gets_its_cause_and_place(tmp_path, content, message):
    with pytest.raises(icl.IclError, match=f"(?s){message}") as caught:
        icl.read_task(saved(tmp_path, content))
    assert not re.search(r"--\w", str(caught.value))  # in Python, no flag is named


def test_oversized_files_are_refused_quickly(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(text_module.MAX_BYTES + 1)
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = "text"
    workbook.active["XFD5000"] = "a stray cell"
    workbook.save(tmp_path / "wide.xlsx")
    start = time.monotonic()
    for name in ("big.csv", "wide.xlsx"):
        with pytest.raises(icl.IclError, match="over the limit"):
            icl.read_task(tmp_path / name)
    assert time.monotonic() - start < 2


def test_a_large_file_is_sampled_and_keeps_its_rare_class():
    task = icl.read_task(
        pd.DataFrame({"text": [f"t {i}" for i in range(30_000)], "label": ["rare"] * 2 + ["usual"] * 29_998})
    )
    assert (len(task.train), len(task.test)) == (5000, 5001)
    assert {e.output for e in task.train} == {e.output for e in task.test} == {"rare", "usual"}

"""Exports and spreadsheets that are easily misread."""

import bz2
import csv
import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import icl
from icl import tasks
from icl.reading import table

pytestmark = pytest.mark.filterwarnings("ignore::icl.IclWarning")
ROWS = [(f"The bus number {i} was {['late', 'on time'][i % 2]}", ["cross", "glad"][i % 2]) for i in range(24)]
CLEAN = "text,label\n" + "".join(f"{text},{label}\n" for text, label in ROWS)


def each(line, header=""):
    return header + "".join(line.format(text, label, i % 2) + "\n" for i, (text, label) in enumerate(ROWS))


def records(make):
    return json.dumps([make(text, label) for text, label in ROWS])


def workbook(change):
    book = openpyxl.Workbook()
    for row in [("text", "label"), *ROWS]:
        book.active.append(row)
    change(book)
    book.save(file := io.BytesIO())
    return file.getvalue()


def hide_another_first(book):
    old = book.create_sheet("old", 0)
    for row in [("text", "label"), *((f"old {i}", "ab"[i % 2]) for i in range(40))]:
        old.append(row)
    old.sheet_state, book.active = "hidden", 1


def format_far_cell(book):
    book.active["XFD900000"].font = openpyxl.styles.Font(bold=True)


@pytest.fixture
def save(tmp_path):
    def write(content):
        (tmp_path / "data").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "data"

    return write


def pairs(task):
    return sorted((e.input, e.output) for e in task.train + task.test)


FORMS = {
    "a label in a list": records(lambda text, label: {"text": text, "labels": [label]}),
    "a label that annotators agree on": records(lambda text, label: {"text": text, "label": [label, label]}),
    "a label in a printed list": each("{},['{}']", "text,label\n"),
    "a label in a record": records(lambda text, label: {"text": text, "label": {"id": 1, "name": label}}),
    "nested fields": records(lambda text, label: {"input": {"text": text}, "meta": {"label": label}}),
    "printed records": each("\"{{'text': '{}', 'n': 1}}\",{}", "data,label\n"),
    "a text as tokens": records(lambda text, label: {"tokens": text.split(), "text": text.split(), "label": label}),
    "records under their ids": json.dumps({f"id-{i}": {"text": t, "label": y} for i, (t, y) in enumerate(ROWS)}),
    "a person's title": each("{2}r,{0},{1}", "Title,remark,label\n").replace("0r,", "Dr,").replace("1r,", "Mr,"),
    "a title beside a text": each("{2}r,{0},{1}", "title,text,label\n").replace("0r,", "Dr,").replace("1r,", "Mr,"),
    "a long title": each("{2} of the whole North Region,{0},{1}", "title,remark,label\n"),
    "a model's guess beside the label": records(
        lambda text, label: {"text": text, "prediction": {"label": "glad"}, "annotation": {"label": label}}
    ),
    "a tab after a quote": each('"{}"\t,{}', "text,label\n"),
    "spaces around quotes": each(' "{}"  ; "{}" ', "text;label\n"),
    "some rows end in commas": CLEAN.replace("glad\n", "glad,,\n", 3),
    "all rows end in a comma": each("{},{},", "text,label\n"),
    "marks of no value": CLEAN + "a b,#N/A\nc d,NULL\ne f,NaN\ng h,\\N\ni j,#REF!\n",
    "fastText": each("__label__{1} {0}"),
    "gzip": gzip.compress(CLEAN.encode()),
    **{f"bzip2 at level {level}": bz2.compress(CLEAN.encode(), level) for level in (1, 5, 9)},
    "single quotes around every cell": each("'{}','{}'", "'text','label'\n"),
    "single quotes below a plain header": each("{2},'{0}','{1}'", "id,text,label\n"),
    "a survey's rows of headings": each(
        "2 May,{},{}",
        'When,text,label\nStart,Your trip,How did you feel?\n{"Id":"a"},{"Id":"b"},{"Id":"c"}\n'.replace('"', "'"),
    ),
    "a heading of one word": each("10{2},{0},{1}", "Respondent,text,label\n,Open answer,Response\n"),
    "a heading that is a question": each("{},{}", "text,label\nYour trip,How did it make you feel?\n"),
    "xz": lzma.compress(CLEAN.encode()),
    "a hidden sheet": workbook(hide_another_first),
    "a far cell with a format": workbook(format_far_cell),
}


@pytest.mark.parametrize("form", FORMS)
def test_it_reads_as_the_clean_file(save, form):
    assert pairs(icl.read_task(save(FORMS[form]))) == sorted(ROWS)


@pytest.mark.parametrize("line", ["{2} {0}, they say", "{2}\xa0{0}", "{0} {2}"])
@pytest.mark.parametrize("without_comma", [0, 9])
def test_a_number_at_either_end_of_a_line_is_its_label(save, line, without_comma):
    content = each(line).replace(", they say", "", without_comma)
    task = icl.read_task(save(content), words="0=cross,1=glad")
    assert [(text.removesuffix(", they say"), label) for text, label in pairs(task)] == sorted(ROWS)


def zipped():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("data.csv", CLEAN)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (each("{},{},", "text,label,notes\n").replace("7 was", "7, alas, was"), "lines 9, 19: 5 cells"),
        (each("{1},{0},", "label,text,notes\n").replace("7 was", "7, was"), "lines 9, 19: 4 cells"),
        (each("{},{}", "text,label,notes\n").replace("7 was", "7, was"), "lines 9, 19: a cell too many"),
        (each("{},{},,", "text,label,,\n").replace("7 was on time,glad,", "7, was,glad"), "lines 9, 19: a cell too"),
        (CLEAN + "both,\"['cross', 'glad']\"\n", "line 26.*multi-label"),
        (each("__label__{1} {0}") + "__label__a __label__b both\n", "line 25.*multi-label"),
        (zipped(), "Unpack it"),
        (gzip.compress(CLEAN.encode())[:-30], "damaged"),
    ],
    ids=range(8),
)
def test_what_would_be_misread_is_refused(save, content, message):
    with pytest.raises(icl.IclError, match=message):
        icl.read_task(save(content))


def test_cells_that_spill_into_unnamed_columns_are_counted(save):
    content = each("{1},{0},,", "v1,v2,,\n").replace("7 was on time,,", "7 was on time, for once,")
    with pytest.warns(icl.IclWarning, match=r"spill.*: 2 \(data, lines 9, 19\)"):
        assert pairs(icl.read_task(save(content), label="v1", text="v2")) == sorted(ROWS)


def test_doubtful_labels_are_named_and_can_be_kept_or_skipped(save):
    file = save(CLEAN + "a b,None\nc d,NA\ne f,NULL\ng h,NULL\n")
    with pytest.warns(icl.IclWarning) as notes:
        assert icl.read_task(file).classes == ("NA", "None", "cross", "glad")
    skipped = str(notes[0].message)
    assert "unlabelled: 2, namely 'NULL' (2)" in skipped and notes[-1].message.args[0].endswith("words='NA=,None=')")
    assert icl.read_task(file, words="None=,NA=,NULL=void").classes == ("cross", "glad", "void")


def test_single_quotes_around_some_cells(save):
    texts = ["'late; again'", "'it''s fine; really'", '"Express"-bus: late', "the driver's cat"]
    task = icl.read_task(save(each("{1};{0}", "label;text\n") + "".join(f"glad;{text}\n" for text in texts)))
    assert {text for text, _ in set(pairs(task)) - set(ROWS)} == {"late; again", "it's fine; really", *texts[2:]}


def test_a_quotation_and_a_rare_first_class_stay_as_they_are(save):
    task = icl.read_task(save(each("{}\t{}", "text\tlabel\n'All aboard'\tvery glad\n")))
    assert pairs(task) == sorted([("'All aboard'", "very glad"), *ROWS])


def test_a_guessed_encoding_is_announced_and_can_be_overruled(save, recwarn):
    file = save(CLEAN.replace("bus", "bus ½ ñ").encode("cp850"))
    with pytest.warns(icl.IclWarning, match="not UTF-8.*encoding='NAME'"):
        icl.read_task(file)
    assert "bus ½ ñ" in icl.read_task(file, encoding="cp850").test[0].input and not recwarn
    for encoding, message in [("utf-8", "line 2: not valid utf-8"), ("klingon", "Unknown encoding"), ("hex", "Unk")]:
        with pytest.raises(icl.IclError, match=message):
            icl.read_task(file, encoding=encoding)


def test_the_first_accent_may_come_late(save):
    content = CLEAN + "".join(f"plain filling number {i},glad\n" for i in range(9000)) + "naïve,cross\n"
    assert ("naïve", "cross") in pairs(icl.read_task(save(content)))


@settings(max_examples=100)
@given(
    lines=st.lists(st.lists(st.text('ab ,;\t|"', max_size=6), min_size=1, max_size=4), min_size=3, max_size=3),
    every=st.sampled_from([1, 2, 30]),
    delimiter=st.sampled_from(",;\t|"),
    end=st.sampled_from(["\n", "\r\n"]),
    label_first=st.booleans(),
)
def test_quoted_cells_of_several_lines(tmp_path_factory, lines, every, delimiter, end, label_first):
    rows = [(f"{t} {end.join(lines[i % 3])}" if i % every == 0 else t, y) for i, (t, y) in enumerate(ROWS)]
    file = tmp_path_factory.mktemp("lines") / "data"
    with file.open("w", newline="") as stream:
        writer = csv.writer(stream, delimiter=delimiter, lineterminator=end)
        writer.writerows(row[::-1] if label_first else row for row in [("text", "label"), *rows])
    assert pairs(icl.read_task(file)) == sorted((" ".join(text.split()), label) for text, label in rows)


@pytest.mark.parametrize("end", ["\n", "\r", "\r\r\n", "\n\n\n"])
def test_a_limit_refuses_and_never_cuts(save, monkeypatch, end):
    monkeypatch.setattr(table, "MAX_ROWS", 24)
    assert pairs(icl.read_task(save(CLEAN.replace("\n", end)))) == sorted(ROWS)
    with pytest.raises(icl.IclError, match="over the limit"):
        icl.read_task(save((CLEAN + "one more,glad\n").replace("\n", end)))


@pytest.mark.end_to_end
@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_too_many_cells_are_refused_before_they_fill_the_memory(save):
    file = save("text,label" + ",other" * 998 + "\n" + ("ab," * 999 + "ab\n") * 40_010)
    capped = "import resource; resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9,) * 2)"
    code = f"{capped}; import icl; icl.read_task({str(file)!r})"
    errors = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    file.unlink()
    assert "over the limit of 2,000,000 rows or 40,000,000 cells" in errors


def test_a_dataset_dict_brings_its_own_split():
    import datasets

    def split(rows):
        return datasets.Dataset.from_pandas(pd.DataFrame(rows, columns=["text", "label"]))

    splits = {"train": split(ROWS[:14]), "test": split([("hidden", "")]), "validation": split(ROWS[14:])}
    task = icl.read_task(datasets.DatasetDict(splits))
    assert [[(e.input, e.output) for e in part] for part in (task.train, task.test)] == [ROWS[:14], ROWS[14:]]
    assert pairs(icl.read_task(datasets.DatasetDict(all=split(ROWS)))) == sorted(ROWS)
    with pytest.raises(icl.IclError, match="which of the splits one, two"):
        icl.read_task(datasets.DatasetDict(one=split(ROWS), two=split(ROWS)))


def test_a_name_fills_the_task_column_and_changes_no_score(save, model, scored):
    def run(**arguments):
        return icl.Experiment(
            models=model, tasks=icl.read_task(save(CLEAN), **arguments), ks=2, seeds=1, n_eval=2
        ).run()

    unnamed, requests = run(), len(scored)
    named = run(name="buses")
    assert set(named["task"]) == {"buses"} and named["nll"].equals(unnamed["nll"]) and len(scored) == requests
    for taken in ("glue-rte", "average", " "):
        with pytest.raises(icl.IclError, match="Choose another"):
            icl.read_task(save(CLEAN), name=taken)


def test_words_rename_the_classes_of_a_named_task():
    plain = icl.read_task("bundled-sentiment")
    worded = icl.read_task("bundled-sentiment", words={"Positive": "good"})
    assert worded.classes == ("negative", "good") and worded.name != plain.name
    assert [e.output for e in worded.test] == [e.output.replace("positive", "good") for e in plain.test]
    mistakes = [({"postive": "x"}, "Did you mean"), ({"positive": "negative"}, "one name"), ({"positive": ""}, "empty")]
    for words, message in mistakes:
        with pytest.raises(icl.IclError, match=message):
            icl.read_task("bundled-sentiment", words=words)
    with pytest.raises(icl.IclError, match="multi-choice"):
        icl.read_task("bundled-questions", words={"a": "b"})
    with pytest.raises(icl.IclError, match="its own columns"):
        icl.read_task("bundled-sentiment", label="mood")


def test_the_medical_pairs_come_corrected_and_give_the_same_cells_as_their_name(data, model):
    name = "medical_questions_pairs"
    task, authors = icl.read_task(name), tasks.load(name)
    assert all(ours.output != theirs.output for ours, theirs in zip(task.test, authors.test, strict=True))
    answers = {}
    for protocol in ("revised", "authors"):
        experiment = icl.Experiment(models=model, tasks=name, ks=2, seeds=1, n_eval=4, protocol=protocol)
        prompts = experiment.replace(tasks=task).prompts()
        pd.testing.assert_frame_equal(prompts, experiment.prompts())
        answers[protocol] = prompts[prompts["is_gold"]].set_index("item")["option"].head(4)
    assert all(task.classes[option] == task.test[item].output for item, option in answers["revised"].items())
    assert (answers["revised"] != answers["authors"]).all()

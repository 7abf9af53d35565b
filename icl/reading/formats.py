"""Any supported file, frame or dataset as a `Table`. A file's content decides its format, not its name."""

import io
import json
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from icl.common.errors import IclError, brief, warn
from icl.reading.delimited import read_delimited
from icl.reading.table import Table, below_header, check_size, find_header, key
from icl.reading.text import MAX_BYTES, decode, read_bytes

MAX_UNPACKED = 4 * MAX_BYTES
_REMEDY = "Give a table as CSV, TSV, JSON, JSON Lines, Parquet or xlsx."


def read_table(source: Any, wanted: Sequence[str] = ()) -> Table:
    """`wanted` are column names that the user has given, which help to find the header."""
    if isinstance(source, pd.DataFrame):
        check_size("The frame", *source.shape)
        rows = source.astype(object).where(source.notna(), None).to_numpy().tolist()
        return Table("The frame", list(map(str, source.columns)), rows, range(1, len(rows) + 1))
    if hasattr(source, "features") and hasattr(source, "num_rows"):  # a datasets.Dataset
        check_size("The dataset", source.num_rows, len(source.features))
        return _from_arrow("The dataset", source.with_format("arrow")[:], source.features.to_dict())
    if not isinstance(source, str | Path):
        raise IclError(f"A {type(source).__name__} is not a task. Give a name, a path, a DataFrame or a Dataset.")

    path = Path(source).expanduser()
    raw = read_bytes(path)
    try:
        if raw.startswith(b"PAR1"):
            return _parquet(path.name, raw)
        if raw.startswith(b"PK\x03\x04"):
            return _workbook(path.name, raw, wanted)
    except (pa.ArrowException, OSError, zipfile.BadZipFile, CalamineError) as error:
        raise IclError(f"{path.name} is damaged, or is not a table ({brief(error)}). {_REMEDY}") from error
    if raw.startswith((b"%PDF", b"\x89PNG", b"\xff\xd8\xff", b"\x1f\x8b", b"\xd0\xcf\x11\xe0")):
        raise IclError(f"{path.name} is not a table that can be read. {_REMEDY}")
    text = decode(raw, path)
    del raw
    if re.match(r'\s*((```|//|#).*\s*)?(\{\s*"|\[\s*[\[{\]])', text[:1000]):  # a comment above is JSON's error
        return _json(path.name, text, wanted)
    return read_delimited(path.name, text, wanted)


def _from_arrow(name: str, table: pa.Table, features: dict[str, Any]) -> Table:
    rows = list(zip(*(column.to_pylist() for column in table.columns), strict=True))
    class_names = {c: f["names"] for c, f in features.items() if isinstance(f, dict) and f.get("_type") == "ClassLabel"}
    return Table(name, table.column_names, rows, range(1, len(rows) + 1), class_names=class_names)


def _check_unpacked(name: str, size: int) -> None:
    if size > MAX_UNPACKED:
        raise IclError(f"{name} unpacks to over the limit of {MAX_UNPACKED // 10**6:,} MB. Use a sample of it.")


def _parquet(name: str, raw: bytes) -> Table:
    file = pq.ParquetFile(io.BytesIO(raw))
    check_size(name, file.metadata.num_rows, file.metadata.num_columns)
    batches, size = [], 0
    for batch in file.iter_batches(1024):  # repeated texts take almost no room in the file, so count as they unpack
        batches.append(batch)
        _check_unpacked(name, size := size + batch.nbytes)
    hub = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    return _from_arrow(name, pa.Table.from_batches(batches, file.schema_arrow), hub.get("info", {}).get("features", {}))


def _workbook(name: str, raw: bytes, wanted: Sequence[str]) -> Table:
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        _check_unpacked(name, sum(member.file_size for member in archive.infolist()))
        for member in (m for m in archive.namelist() if m.startswith("xl/worksheets/") and m.endswith(".xml")):
            with archive.open(member) as xml:  # one stray cell far away makes a sheet of billions
                if corner := re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', xml.read(4096)):
                    columns = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(corner[1])))
                    check_size(name, int(corner[2]), columns)
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    sheets = {
        title: workbook.get_sheet_by_name(title).to_python(skip_empty_area=False) for title in workbook.sheet_names
    }
    title = max(sheets, key=lambda title: (find_header(sheets[title], wanted)[1], bool(sheets[title])))
    if sum(map(bool, sheets.values())) > 1:
        warn(f"{name} has several sheets, and only {title!r} was read.")
    return below_header(name, sheets[title], range(1, len(sheets[title]) + 1), "row", wanted)


def _json(name: str, text: str, wanted: Sequence[str]) -> Table:
    """One value, or one after another as in JSON Lines."""
    decoder, space = json.JSONDecoder(strict=False), re.compile(r"[\s,]*")
    values, lines, line, at, counted = [], [], 1, 0, 0
    try:
        while (gap := space.match(text, at)) and (start := gap.end()) < len(text):
            line, counted = line + text.count("\n", counted, start), start
            value, at = decoder.raw_decode(text, start)
            values.append(value)
            lines.append(line)
    except json.JSONDecodeError as error:
        raise IclError(f"{name}, line {error.lineno}: not valid JSON ({error.msg}). Mend that line.") from error
    except (RecursionError, ValueError) as error:
        raise IclError(f"{name}, line {line}: this JSON is not a table ({brief(error)}). {_REMEDY}") from error

    unit = "line"
    if len(values) == 1:
        values, unit = _records(name, values[0]), "record"
        lines = list(range(1, len(values) + 1))
    if all(isinstance(value, list) for value in values):
        check_size(name, len(values), max(map(len, values), default=0))
        return below_header(name, values, lines, unit, wanted)
    columns: dict[str, str] = {}  # records may spell a key in several ways
    spellings: dict[str, str] = {}
    for value, line in zip(values, lines, strict=True):
        if not isinstance(value, dict):
            raise IclError(f"{name}, {unit} {line}: not an object. Give one object for each example.")
        for field in value:
            if field not in spellings:
                spellings[field] = columns.setdefault(key(field), field)
    check_size(name, len(values), len(columns))
    if len(spellings) > len(columns):
        values = [{spellings[field]: cell for field, cell in value.items()} for value in values]
    header = list(columns.values())
    return Table(name, [column.strip() for column in header], [tuple(map(v.get, header)) for v in values], lines, unit)


def _records(name: str, value: Any) -> list[Any]:
    """The examples in one JSON value: a list, a list inside a wrapper, or any of the layouts that pandas writes."""
    if isinstance(value, list):
        return value
    if {"columns", "data"} <= value.keys() and isinstance(value["data"], list):
        return [value["columns"], *value["data"]]
    lists = [part for part in value.values() if isinstance(part, list) and part and isinstance(part[0], dict)]
    if len(lists) == 1:
        return lists[0]
    if lists:
        raise IclError(f"{name} holds several lists of examples. Save each to a file of its own.")
    if all(isinstance(part, dict) for part in value.values()) and all(map(str.isdecimal, value)):
        return list(value.values())
    parts = [dict(enumerate(part)) if isinstance(part, list) else part for part in value.values()]
    if all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        return [{column: part[row] for column, part in zip(value, parts, strict=True)} for row in parts[0]]
    return [value]

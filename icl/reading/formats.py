"""Any supported file, frame or dataset as a `Table`. A file's content decides its format, not its name."""

import io
import json
import re
import zipfile
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from icl.common.errors import IclError, brief, warn
from icl.reading import table as tables
from icl.reading.conversations import is_conversation
from icl.reading.delimited import read_delimited
from icl.reading.table import FORMATS, MAX_CELLS, MAX_ROWS, Hints, Table, TooLarge, below_header, check_size, key
from icl.reading.text import decode, read_bytes

MAX_UNPACKED = 10**9  # bytes, of Parquet and xlsx
_CORNER = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_CELL_WITH_VALUE = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*>\s*<[vif]')


def read_table(source: Any, hints: Hints) -> Table:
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
        if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return _workbook(path.name, raw, hints)
    except (pa.ArrowException, OSError, zipfile.BadZipFile, CalamineError) as error:
        raise IclError(f"{path.name} is damaged, or is not a table ({brief(error)}). {FORMATS}") from error
    if raw.startswith((b"7z\xbc\xaf", b"Rar!\x1a")) or raw[257:263] in (b"ustar\0", b"ustar "):
        raise IclError(f"{path.name} is an archive. Unpack it, and give the table that is inside.")
    if raw.startswith((b"%PDF", b"\x89PNG", b"\xff\xd8\xff")):
        raise IclError(f"{path.name} is not a table that can be read. {FORMATS}")
    text = decode(raw, path, hints.encoding, f"name its encoding: {hints.spell(encoding='NAME')}")
    del raw
    if re.match(r'\s*((```|//|#).*\s*)?(\{\s*"|\[\s*[\[{\]])', text[:1000]):  # a comment above is JSON's error
        return _json(path.name, text, hints)
    return read_delimited(path.name, text, hints)


def _from_arrow(name: str, table: pa.Table, features: dict[str, Any]) -> Table:
    rows = list(zip(*(column.to_pylist() for column in table.columns), strict=True))
    class_names = {c: f["names"] for c, f in features.items() if isinstance(f, dict) and f.get("_type") == "ClassLabel"}
    return Table(name, table.column_names, rows, range(1, len(rows) + 1), class_names=class_names)


def _parquet(name: str, raw: bytes) -> Table:
    file = pq.ParquetFile(io.BytesIO(raw))
    check_size(name, file.metadata.num_rows, file.metadata.num_columns)
    batches, size = [], 0
    for batch in file.iter_batches(1024):  # repeated texts take almost no room in the file, so count as they unpack
        batches.append(batch)
        _check_unpacked(name, size := size + batch.nbytes)
    hub = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    return _from_arrow(name, pa.Table.from_batches(batches, file.schema_arrow), hub.get("info", {}).get("features", {}))


def _check_unpacked(name: str, size: int) -> None:
    if size > MAX_UNPACKED:
        raise IclError(f"{name} unpacks to over the limit of {MAX_UNPACKED // 10**6:,} MB. Use a sample of it.")


def _json(name: str, text: str, hints: Hints) -> Table:
    """One value, or one after another as in JSON Lines."""
    # No prose has so many commas, and the values might not fit in memory.
    if text.count(",") + min(text.count("}"), MAX_ROWS) > MAX_CELLS:
        raise TooLarge(name)
    decoder, space = json.JSONDecoder(strict=False), re.compile(r"[\s,]*")
    values: list[Any] = []
    lines, line, at, counted = [], 1, 0, 0
    try:
        while (gap := space.match(text, at)) and (start := gap.end()) < len(text) and len(values) <= MAX_ROWS:
            line, counted = line + text.count("\n", counted, start), start
            value, at = decoder.raw_decode(text, start)
            values.append(value)
            lines.append(line)
    except json.JSONDecodeError as error:
        raise IclError(f"{name}, line {error.lineno}: not valid JSON ({error.msg}). Mend that line.") from error
    except (RecursionError, ValueError) as error:
        raise IclError(f"{name}, line {line}: this JSON is not a table ({brief(error)}). {FORMATS}") from error

    unit = "line"
    if len(values) == 1:
        values, unit = _records(name, values[0]), "record"
        check_size(name, len(values), 1)
        lines = list(range(1, len(values) + 1))
    if values and all(isinstance(value, list) and is_conversation(value) for value in values):
        values = [{"messages": value} for value in values]
    if all(isinstance(value, list) for value in values):
        check_size(name, len(values), max(map(len, values), default=0))
        return below_header(name, values, lines, unit, hints)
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
    if all(isinstance(part, dict) for part in value.values()):
        fields = max(map(len, value.values()), default=0)
        if all(map(str.isdecimal, value)) or len(value) > fields:  # each record under its id
            return list(value.values())
    parts = [dict(enumerate(part)) if isinstance(part, list) else part for part in value.values()]
    if all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        return [{column: part[row] for column, part in zip(value, parts, strict=True)} for row in parts[0]]
    return [value]


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**i for i, letter in enumerate(reversed(letters)))


def _check_sheet(name: str, xml: IO[bytes]) -> None:
    """One stray value far away makes a sheet of billions, which calamine would lay out in memory.

    A sheet's stated corner also counts cells that have only a format. Where it is far, the cells themselves are found.
    """
    chunk = xml.read(4096)
    if corner := _CORNER.search(chunk):
        rows, columns = int(corner[2]), _column_number(corner[1])
        if rows <= MAX_ROWS and rows * columns <= MAX_CELLS:
            return
    rows = columns = 0
    while chunk:
        if cells := _CELL_WITH_VALUE.findall(chunk):
            rows = int(cells[-1][1])
            columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
            check_size(name, rows, columns)
        more = xml.read(1 << 20)
        chunk = more and chunk[-200:] + more


def _check_archive(name: str, raw: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        if not {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
            raise IclError(f"{name} is an archive. Unpack it, and give the table that is inside.")
        _check_unpacked(name, sum(member.file_size for member in archive.infolist()))
        for member in archive.namelist():
            if member.startswith("xl/worksheets/") and member.endswith(".xml"):
                with archive.open(member) as xml:
                    _check_sheet(name, xml)


def _workbook(name: str, raw: bytes, hints: Hints) -> Table:
    if raw.startswith(b"PK"):
        _check_archive(name, raw)
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    visible = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    sheets = {title: workbook.get_sheet_by_name(title).to_python(skip_empty_area=False) for title in visible}
    sheets = {title: rows for title, rows in sheets.items() if rows}
    if not sheets:
        raise IclError(f"Each sheet of {name} is empty or hidden. Unhide the one that holds the table.")
    title = max(sheets, key=lambda title: (tables.find_header(sheets[title], hints)[1], len(sheets[title]) > 20))
    if len(sheets) > 1:
        warn(f"{name} has several sheets, and only {title!r} was read. To read another, hide the rest.")
    return below_header(name, sheets[title], range(1, len(sheets[title]) + 1), "row", hints)

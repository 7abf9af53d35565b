"""A spreadsheet as a table: the visible sheet that looks most like one."""

import io
import re
import zipfile
from typing import IO

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from icl.common.errors import IclError, warn
from icl.reading.hints import Hints
from icl.reading.table import MAX_CELLS, MAX_ROWS, Table, below_header, check_size, check_unpacked, find_header

_CORNER = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_CELL_WITH_VALUE = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*>\s*<[vif]')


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
        check_unpacked(name, sum(member.file_size for member in archive.infolist()))
        for member in archive.namelist():
            if member.startswith("xl/worksheets/") and member.endswith(".xml"):
                with archive.open(member) as xml:
                    _check_sheet(name, xml)


def read_workbook(name: str, raw: bytes, hints: Hints) -> Table:
    if raw.startswith(b"PK"):
        _check_archive(name, raw)
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    visible = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    sheets = {title: workbook.get_sheet_by_name(title).to_python(skip_empty_area=False) for title in visible}
    sheets = {title: rows for title, rows in sheets.items() if rows}
    if not sheets:
        raise IclError(f"Each sheet of {name} is empty or hidden. Unhide the one that holds the table.")
    title = max(sheets, key=lambda title: (find_header(sheets[title], hints)[1], len(sheets[title]) > 20))
    if len(sheets) > 1:
        warn(f"{name} has several sheets, and only {title!r} was read. To read another, hide the rest.")
    return below_header(name, sheets[title], range(1, len(sheets[title]) + 1), "row", hints)

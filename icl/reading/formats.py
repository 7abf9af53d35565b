"""Any supported file, frame or dataset as a `Table`. A file's content decides its format, not its name."""

import io
import json
import re
import zipfile
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError

from icl.common.errors import IclError, brief
from icl.reading.delimited import read_delimited
from icl.reading.hints import Hints
from icl.reading.records import read_json
from icl.reading.table import FORMATS, Table, check_size, check_unpacked
from icl.reading.text import decode, read_bytes
from icl.reading.workbook import read_workbook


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
            return read_workbook(path.name, raw, hints)
    except (pa.ArrowException, OSError, zipfile.BadZipFile, CalamineError) as error:
        raise IclError(f"{path.name} is damaged, or is not a table ({brief(error)}). {FORMATS}") from error
    if raw.startswith((b"7z\xbc\xaf", b"\x28\xb5\x2f\xfd", b"Rar!\x1a")) or raw[257:263] in (b"ustar\0", b"ustar "):
        raise IclError(f"{path.name} is an archive. Unpack it, and give the table that is inside.")
    if raw.startswith((b"%PDF", b"\x89PNG", b"\xff\xd8\xff")):
        raise IclError(f"{path.name} is not a table that can be read. {FORMATS}")
    text = decode(raw, path, hints.encoding)
    del raw
    if re.match(r'\s*((```|//|#).*\s*)?(\{\s*"|\[\s*[\[{\]])', text[:1000]):  # a comment above is JSON's error
        return read_json(path.name, text, hints)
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
        check_unpacked(name, size := size + batch.nbytes)
    hub = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    return _from_arrow(name, pa.Table.from_batches(batches, file.schema_arrow), hub.get("info", {}).get("features", {}))

"""A user's file as bytes, unpacked if need be, and as text."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import chardet

from icl.common.errors import IclError, brief, warn

MAX_BYTES = 250_000_000
_PACKERS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


def read_bytes(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise IclError(f"{path} is not a file. Give the path of one.")
        if (size := path.stat().st_size) > MAX_BYTES:
            raise IclError(
                f"{path} has {size // 10**6:,} MB, over the limit of {MAX_BYTES // 10**6} MB. Use a sample of it."
            )
        return _unpacked(path.read_bytes(), path)
    except OSError as error:
        raise IclError(f"Cannot read {path} ({error.strerror}). Check the path and its permissions.") from error


def _unpacked(raw: bytes, path: Path) -> bytes:
    for mark, unpack in _PACKERS.items():
        if raw.startswith(mark):
            try:
                raw = unpack(io.BytesIO(raw)).read(MAX_BYTES + 1)
            except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
                raise IclError(f"{path} is damaged, and cannot be unpacked ({brief(error)}). Copy it again.") from error
    if len(raw) > MAX_BYTES:
        raise IclError(f"{path} unpacks to over the limit of {MAX_BYTES // 10**6} MB. Use a sample of it.")
    return raw


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)


def decode(raw: bytes, path: Path, encoding: str | None = None) -> str:
    """Without an `encoding`, one is guessed. A guess that is not Unicode is announced, with a piece of the result."""
    era = chardet.EncodingEra.MODERN_WEB
    used = encoding or chardet.detect(raw, encoding_era=era, max_bytes=len(raw) + 1, prefer_superset=True)["encoding"]
    if used is None:
        raise IclError(f"{path} is not a table or a text. Save it as UTF-8 text, or name its encoding with --encoding.")
    try:
        text = raw.decode(used)
    except LookupError:
        raise IclError(f"Unknown encoding {used!r}. Give a name such as utf-8, cp1252, cp1251 or gbk.") from None
    except UnicodeError as error:
        line = raw.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise IclError(f"{path}, line {line}: not valid {used} text. Mend it, or give another --encoding.") from error
    if not (encoding or used.lower().startswith("utf")) and (letter := re.search(r"[^\0-\x7f]", text)):
        piece = text[max(0, letter.start() - 12) : letter.start() + 20]
        warn(
            f"{path.name} is not UTF-8, and was read as {used}, which gives {piece!r}. If that looks wrong, name the "
            "encoding, as in --encoding cp1252."
        )
    return text.lstrip("\ufeff").replace("\0", "")


def lines_of(text: str) -> Iterator[str]:
    r"""Each line with its end, which may be \r\r\n. Unlike `io.StringIO`, this makes no copy of the text."""
    return (line[0] for line in re.finditer(r"[^\r\n]+(?:\r{0,2}\n|\r)?|\r{0,2}\n|\r", text))

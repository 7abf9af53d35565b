"""A user's file as bytes, unpacked if need be, and as text."""

import io
import re
from pathlib import Path

from bs4 import UnicodeDammit
from xopen import xopen

from icl.common.errors import IclError, brief, warn

MAX_BYTES = 250_000_000
# A Windows text with few accents can pass for one of these, which hardly anything writes.
_UNLIKELY = ["iso8859-15", "cp437", *(f"cp{number}" for number in range(850, 866))]


def read_bytes(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise IclError(f"{path} is not a file. Give the path of one.")
        if path.stat().st_size > MAX_BYTES:
            raise IclError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB. Use a sample of it.")
        packed = io.BytesIO(path.read_bytes())  # which has no name, so xopen goes by the content
    except OSError as error:
        raise IclError(f"Cannot read {path} ({error.strerror}). Check the path and its permissions.") from error
    try:
        raw: bytes = xopen(packed, "rb", threads=0).read(MAX_BYTES + 1)
    except Exception as error:  # each kind of packing has its own types
        raise IclError(f"{path} is damaged, and cannot be unpacked ({brief(error)}). Copy it again.") from error
    if len(raw) > MAX_BYTES:
        raise IclError(f"{path} unpacks to over the limit of {MAX_BYTES // 10**6} MB. Use a sample of it.")
    return raw


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)


def decode(raw: bytes, path: Path, encoding: str | None = None, remedy: str = "save it as UTF-8") -> str:
    """Without an `encoding`, what is not Unicode is guessed, and a note shows a piece of the result."""
    try:
        text = raw.decode(encoding or "utf-8") if encoding or not raw else _guessed(raw, path, remedy)
    except LookupError:
        raise IclError(f"Unknown encoding {encoding!r}. Give a name such as utf-8, cp1252, cp1251 or gbk.") from None
    except UnicodeError as error:
        line = raw.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise IclError(f"{path}, line {line}: not valid {encoding} text. Mend it, or {remedy}") from error
    return text.lstrip("\ufeff").replace("\0", "")


def _guessed(raw: bytes, path: Path, remedy: str) -> str:
    found = UnicodeDammit(raw, user_encodings=["utf-8"], exclude_encodings=_UNLIKELY)
    text, used = found.unicode_markup or "", found.original_encoding or ""
    is_binary = text.count("\0", 0, 1000) > 3 and re.search(r"[\x01-\x08\x0e-\x1f]", text)
    if is_binary or (text and found.contains_replacement_characters):
        raise IclError(f"{path} is not a table or a text, or its encoding is not clear. If it is a text, {remedy}")
    if not used.startswith("utf") and (letter := re.search(r"[^\0-\x7f]", text)):
        piece = text[max(0, letter.start() - 12) : letter.start() + 20]
        warn(f"{path.name} is not UTF-8, and was read as {used}, which gives {piece!r}. If that is wrong, {remedy}")
    return text

"""A user's file as text, whatever its encoding."""

import codecs
import re
from contextlib import suppress
from pathlib import Path

import charset_normalizer

from icl.common.errors import IclError, warn

MAX_BYTES = 250_000_000
_MARKS = {  # UTF-32's little-endian mark begins with UTF-16's, so it is tried first
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
# What spreadsheets save is tried first. Left to itself, the detector may take Windows' Cyrillic for KOI8, and Japanese
# for the rare syllables that cp949 adds to Korean.
_LIKELY = [*(f"cp{n}" for n in range(1250, 1259)), "cp932", "gb18030", "euc_kr", "cp950"]


def read_bytes(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise IclError(f"{path} is not a file. Give the path of one.")
        if (size := path.stat().st_size) > MAX_BYTES:
            raise IclError(
                f"{path} has {size // 10**6:,} MB, over the limit of {MAX_BYTES // 10**6} MB. Use a sample of it."
            )
        return path.read_bytes()
    except OSError as error:
        raise IclError(f"Cannot read {path} ({error.strerror}). Check the path and its permissions.") from error


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)


def decode(raw: bytes, path: Path) -> str:
    encoding = next((name for mark, name in _MARKS.items() if raw.startswith(mark)), None) or _guess(raw, path)
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise IclError(f"{path}, line {line}: not valid {encoding} text. Save the file as UTF-8.") from error
    if text.count("\0") > len(text) / 20:
        raise _not_text(path)
    return text.lstrip("\ufeff").replace("\0", "")


def _not_text(path: Path) -> IclError:
    return IclError(f"{path} is not a table or a text. Save it as UTF-8 text.")


def _guess(raw: bytes, path: Path) -> str:
    head = raw[:4096]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if abs(even - odd) > len(head) / 20:  # UTF-16 with no mark has zeros in every other byte
        return "utf-16-le" if odd > even else "utf-16-be"
    if len(re.findall(rb"[\x00-\x08\x0e-\x1a]", head)) > len(head) / 20:
        raise _not_text(path)
    with suppress(UnicodeDecodeError):
        raw.decode("utf-8")
        return "utf-8"
    sample = raw[:1_000_000]
    loose = sample.decode("utf-8", "replace")
    if len(re.findall("[^\0-\x7f\ufffd]", loose)) > loose.count("\ufffd"):
        return "utf-8"  # with a few bad bytes, which the error will locate
    # Detectors need more evidence than scattered accents, so those are read as Western European.
    encoding = "cp1252"
    if sum(map(len, re.findall(rb"[\x80-\xff]{3,}", sample))) > len(re.findall(rb"[\x80-\xff]", sample)) / 4:
        lines = sample.rpartition(b"\n")[0] or sample
        likely = charset_normalizer.from_bytes(lines, cp_isolation=_LIKELY, threshold=0.1)
        best = (likely or charset_normalizer.from_bytes(lines)).best()
        encoding = best.encoding if best else encoding
    warn(f"{path.name} is not UTF-8, and was read as {encoding}. If its letters look wrong, save it as UTF-8.")
    return encoding

"""How the commands speak: notes and mistakes as plain lines, in whatever encoding the terminal has."""

import codecs
import io
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from icl.common.errors import IclError, IclWarning, SectionError

_LOOK_ALIKES = str.maketrans({"−": "-", "–": "-", "×": "x", "“": '"', "”": '"', "’": "'", "±": "+/-", "…": "..."})
_LOOK_ALIKES |= str.maketrans(dict.fromkeys("█▉▊▋▌▍▎▏", "#"))  # a progress bar's blocks


def _nearest_ascii(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(_LOOK_ALIKES)
    return text.encode("ascii", "backslashreplace").decode(), error.end


def _allow_any_character() -> None:
    """One that the encoding lacks is printed as a look-alike or an escape. A pipe on Windows has only cp1252."""
    codecs.register_error("nearest-ascii", _nearest_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="nearest-ascii")


def show_each_note_once(show_note: Callable[[str], None], show_other: Callable[..., None]) -> None:
    """From here on, each of the package's warnings goes to `show_note` once, and any other to `show_other`."""
    seen: set[str] = set()

    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if category is not IclWarning:
            show_other(message, category, *where, **more)
        elif str(message) not in seen:
            seen.add(str(message))
            show_note(str(message))

    warnings.showwarning = show


@contextmanager
def plain_messages() -> Iterator[None]:
    """The exit status is 2 for a mistake that the user can mend, and 1 for a notebook that has failed."""
    _allow_any_character()
    show_each_note_once(lambda note: print(f"Note: {note}", file=sys.stderr), warnings.showwarning)
    try:
        yield
    except SystemExit as stop:
        if stop.code == 130:  # typer's answer to Ctrl-C
            print("\nStopped. What was scored is kept: run the command again to go on.", file=sys.stderr)
        raise
    except (IclError, SectionError) as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, IclError) else 1)
    except OSError as error:
        where = error.filename or "while writing"
        print(f"{error.strerror or error}: {where}. Check the path and the disk.", file=sys.stderr)
        sys.exit(2)

"""How the package speaks to its user."""

import difflib
import warnings
from collections.abc import Iterable


class IclError(ValueError):
    """A `ValueError` for a problem that the user can fix. The message names the cause and the remedy."""


class SectionError(RuntimeError):
    """A notebook or the book has failed for a reason that is not the user's."""


class IclWarning(UserWarning):
    """Something that the user should know about a run that goes on."""


def warn(message: str) -> None:
    warnings.warn(message, IclWarning, stacklevel=2)


def unknown(what: str, name: object, known: Iterable[str]) -> IclError:
    """The error for a misspelt name, with the nearest right one."""
    by_lower = {option.lower(): option for option in known}
    typed = str(name).lower()
    nearest = [option for option in by_lower if option.endswith(f"/{typed}")]  # a Hub id without its owner
    nearest += difflib.get_close_matches(typed, by_lower, n=1) or [o for o in by_lower if typed and typed in o]
    remedy = f"Did you mean {by_lower[nearest[0]]!r}?" if nearest else f"Choose from: {', '.join(by_lower.values())}."
    return IclError(f"Unknown {what} {name!r}. {remedy}")


def brief(error: BaseException) -> str:
    """A library's error, short enough to quote in one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:160].rstrip(". ") if lines else type(error).__name__

"""Scores that were filtered, joined or saved as CSV are brought back to one form, or refused if they would mislead."""

import numpy as np
import pandas as pd

from icl.cells import CELL, DEFAULTS, SCORES
from icl.common.errors import IclError, unknown
from icl.protocols import PROTOCOLS

ROUNDING = 1e-4  # nats for each token: how far two runs of one cell may differ
_WHOLE = ["k", "seed", "item", "option", "target_tokens", "k_kept"]
_TEXT = [name for name in SCORES if name not in (*_WHOLE, "nll", "is_gold")]
_KNOWN = {"kind": ["classification", "multi-choice"], "protocol": list(PROTOCOLS)}
_TRUTH = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}
_REMEDY = "Pass what Experiment.run() returned."


def tidy(scores: pd.DataFrame) -> pd.DataFrame:
    """Each option of each item once and in order, with a number `id` for each item of each cell."""
    options = _typed(scores)
    options["id"] = options.groupby([*CELL, "item"], sort=False).ngroup()
    options = _without_repeats(options.sort_values(["id", "option", "nll"], ignore_index=True))
    _check_options(options)
    return options


def as_text(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """With these columns as text. Read from a CSV, "7" has become a number, and "" or "None" a missing value."""
    texts = {}
    for name in columns:
        if name not in rows:
            texts[name] = DEFAULTS[name]  # the frame is older than this field
        elif rows[name].dtype != "str" or rows[name].hasnans:
            texts[name] = rows[name].astype(str).mask(rows[name].isna(), DEFAULTS.get(name, ""))
    return rows.assign(**texts)


def _typed(scores: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(scores, pd.DataFrame) or scores.empty:
        raise IclError(f"These scores are empty, or are not a frame. {_REMEDY}")
    if missing := [name for name in SCORES if name not in scores and name not in DEFAULTS]:
        raise IclError(f"These scores have no column {missing[0]!r}. {_REMEDY}")
    options = dict(as_text(scores.reset_index(drop=True), _TEXT)[SCORES].items())
    if options["is_gold"].dtype != bool:
        options["is_gold"] = options["is_gold"].astype(str).str.lower().map(_TRUTH)
    for name, dtype in {"nll": float, "is_gold": bool, **dict.fromkeys(_WHOLE, int)}.items():
        numbers = pd.to_numeric(options[name], errors="coerce").to_numpy(float, na_value=np.nan)
        if not np.isfinite(numbers).all():
            raise IclError(f"The column {name!r} of these scores holds a value that is not a number. {_REMEDY}")
        options[name] = numbers.astype(dtype)
    for name, known in _KNOWN.items():
        if strange := set(options[name].unique()) - set(known):
            raise unknown(f"{name} in these scores", min(strange), known)
    return pd.DataFrame(options)


def _place(row: pd.Series) -> str:
    cell = ", ".join(f"{name}={row[name]}" for name in CELL if row[name] != "")
    return f"Item {row['item']} of the cell ({cell})"


def _without_repeats(options: pd.DataFrame) -> pd.DataFrame:
    """Runs that overlap may be joined, as long as they agree. The lowest loss is kept, so their order is no matter."""
    is_repeat = options.duplicated(["id", "option"])
    if not is_repeat.any():
        return options
    facts = ["is_gold", "target_tokens", "k_kept"]
    first = options.groupby(["id", "option"])[["nll", *facts]].transform("first")
    differs = options["nll"] - first["nll"] > ROUNDING * options["target_tokens"]
    differs |= (options[facts] != first[facts]).any(axis=1)
    if differs.any():
        raise IclError(
            f"{_place(options[differs].iloc[0])} is in these scores twice, with different values. Keep one of the "
            "runs, or name them apart before joining them, as in scores.assign(model='second')."
        )
    return options[~is_repeat].reset_index(drop=True)


def _check_options(options: pd.DataFrame) -> None:
    """An item that has lost a wrong option looks easier than it was, and one that has lost the right one has none."""
    by_item = options.groupby("id")
    present = by_item["option"].transform("size")
    # All items of a classification task have the same options. A multi-choice item has its own, in every cell.
    item = options["item"].where(options["kind"] == "multi-choice", -1)
    expected = options.groupby([options["task"], item])["option"].transform("max") + 1
    has_lost = (present < expected.clip(lower=2)) | ~by_item["is_gold"].transform("any")
    if has_lost.any():
        raise IclError(
            f"{_place(options[has_lost].iloc[0])} has lost options, so the model's choice cannot be told. Filter "
            "scores by cell or by item only. To select by label or by answer, filter icl.predictions(scores)."
        )

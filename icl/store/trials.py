"""Which stored scores come from the weights that a server has now. Its files cannot be seen, so a trial tells."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import pandas as pd

from icl.common.errors import warn
from icl.common.files import fingerprint, replacing
from icl.models.server import NoAnswer, ServedCheckpoint, agree
from icl.prompts import Prompts
from icl.store.keys import keys_of
from icl.store.scores import Store

SPOT_CHECKS = 8  # scores of each batch that was stored without a trial


class Trial:
    """Sends the trial, and names the weights after the stored trial that agrees with it. Any other weights are new.

    A server that does not answer is taken to have its last weights, so that their scores still open.
    """

    def __init__(self, checkpoint: ServedCheckpoint, store: Store) -> None:
        self._checkpoint, self._store = checkpoint, store
        self._folder = store.root / "trials" / checkpoint.fingerprint
        self._silence: NoAnswer | None = None
        stored = self._stored()
        try:
            checkpoint.server_window = checkpoint.client.window()
            losses = checkpoint.trial
        except NoAnswer as error:
            self._silence = error
            self._weights = next(iter(stored), "")
            checkpoint.server_window = stored[self._weights]["window"] if stored else None
            return
        same = (name for name, trial in stored.items() if agree(trial["losses"], losses))
        self._weights = next(same, fingerprint(losses))
        if self._weights in stored:
            losses = stored[self._weights]["losses"]  # the first trial stays the measure, so small steps cannot add up
        elif stored:
            warn(f"The server of {checkpoint.source.repo} has other weights than before. They get scores of their own.")
        with suppress(OSError), replacing(self._folder / f"{self._weights}.json") as file:  # scoring checks the store
            file.write(json.dumps({"losses": losses, "window": checkpoint.server_window}).encode())

    def _stored(self) -> dict[str, Any]:
        """The trials of this address, the last one used first."""
        trials = {}
        for path in sorted(self._folder.glob("*.json"), key=lambda path: -path.stat().st_mtime_ns):
            with suppress(OSError, ValueError, LookupError, TypeError):
                trial = json.loads(path.read_bytes())
                trials[path.stem] = {"losses": trial["losses"], "window": trial["window"]}
        return trials

    def check_answered(self, is_needed: bool) -> None:
        if self._silence and is_needed:
            raise self._silence
        if self._silence:
            name = self._checkpoint.source.repo
            warn(f"The server of {name} does not answer, so these are the scores that were last stored for it.")

    def keys_of(self, prompts: Prompts, items: list[int], sources: Iterable[str]) -> dict[str, list[int]]:
        """The cell's keys for these weights. Scores that a release stored without a trial move in if they agree."""
        sources, narrowed = list(sources), self._checkpoint.lost_window
        keys = keys_of(prompts, items, [*sources, self._weights], narrowed)
        key, *_ = keys
        may_be_older = prompts.cell.selection == "sampled" and not (self._silence and self._weights)
        if may_be_older and not self._store.has(key) and (older := self._older(prompts, items, sources)):
            self._store.keep(key, pd.concat(older).assign(dtype=prompts.cell.dtype))
        return keys

    def _older(self, prompts: Prompts, items: list[int], sources: list[str]) -> list[pd.DataFrame]:
        """Up to release 7edd11b, a key had no trial, and had whichever dtype the run asked for."""
        for dtype in ("float32", "bfloat16", "float16"):
            [key] = keys_of(prompts, items, sources, self._checkpoint.lost_window, dtype)
            batches = self._store.find(key, prompts.cell._replace(dtype=dtype), prompts.task.is_built_in)
            if agreeing := [scores for scores in batches if self._silence or self._agrees(scores, prompts)]:
                return agreeing
        return []

    def _agrees(self, scores: pd.DataFrame, prompts: Prompts) -> bool:
        """The first and the last scores are each checked, since the server may have restarted within the batch."""
        half = SPOT_CHECKS // 2
        for rows in (scores.head(half), scores.tail(half)):
            now = []
            for item, option in zip(rows["item"], rows["option"], strict=True):
                context, target = prompts.build([item])[1][option]
                now.append(sum(self._checkpoint.client.losses(context + target, len(context))) / len(target))
            if not agree(now, (rows["nll"] / rows["target_tokens"]).tolist()):
                return False
        return True

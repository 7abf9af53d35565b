"""All that a prompt needs to know of a model: its tokenizer and its window."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property, lru_cache
from itertools import cycle
from typing import Any, Self
from unittest import mock

from icl.common.errors import IclError, brief
from icl.common.files import fingerprint
from icl.scoring import Ids, common_length

_BREAK = "\ufdd0"  # a code point that Unicode keeps out of text
_MARKS = ["Q1zqx", "A1zqx", "Q2zqx", "A2zqx"]  # stand for turns, to find where a chat template puts them


class _FixedDate(datetime):
    """For a chat template that writes the date, so that tomorrow's prompts are the same."""

    @classmethod
    def now(cls, tz: Any = None) -> Self:
        return cls(2025, 1, 1)


class Tokenizer:
    def __init__(self, backend: Any, window: int | None, newline_is_eos: bool = False) -> None:
        self.backend = backend  # the tokenizer of transformers
        self.window = window
        self._newline_is_eos = newline_is_eos
        self._anchor = self._bare("a")
        dressed = tuple(backend("a")["input_ids"])
        self.begin: Ids = dressed[: dressed.index(self._anchor[0])]
        self.encode = lru_cache(maxsize=2**16)(self._encode)
        self._answered = lru_cache(maxsize=2**16)(self._answer_in_turn)

    def with_window(self, window: int) -> "Tokenizer":
        return Tokenizer(self.backend, window, self._newline_is_eos)

    def _bare(self, text: str) -> Ids:
        """No special token is added, and text that looks like one stays text."""
        if not self.backend.is_fast:
            return tuple(self.backend.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False))
        # Asked directly, it takes half the time. transformers sets these three for itself before each call of its own.
        fast = self.backend.backend_tokenizer
        fast.no_truncation()
        fast.no_padding()
        fast.encode_special_tokens = True
        return tuple(fast.encode_batch_fast([text], add_special_tokens=False)[0].ids)

    def _encode(self, text: str) -> Ids:
        if self._newline_is_eos and "\n" in text:
            line, _, rest = text.partition("\n")
            return (*self._encode(line), self.backend.eos_token_id, *self._encode(rest))
        if text[:1].isspace():
            # SentencePiece puts a space of its own before a text, which would double our separator. After a word it
            # does not. Byte-level tokenizers such as GPT-2's give the same ids either way.
            anchored = self._bare("a" + text)
            if anchored[: len(self._anchor)] == self._anchor:
                return anchored[len(self._anchor) :]
        return self._bare(text)

    def decode(self, ids: Sequence[int]) -> str:
        return str(self.backend.decode(ids, clean_up_tokenization_spaces=False))

    # Chat. The turns are the user's and the assistant's, one after the other.

    def _render(self, turns: Sequence[str], as_parts: Sequence[str], asks: bool = False) -> str:
        messages = [
            {"role": role, "content": [{"type": "text", "text": turn}] if role in as_parts else turn}
            for role, turn in zip(cycle(["user", "assistant"]), turns)
        ]
        try:
            with mock.patch(
                "transformers.utils.chat_template_utils.datetime", _FixedDate
            ):  # it has no argument for this
                return str(self.backend.apply_chat_template(messages, add_generation_prompt=asks, tokenize=False))
        except Exception as error:  # a template is a program, and may raise anything
            raise IclError(
                f"The model's chat template fails on user and assistant turns ({brief(error)}).\n"
                "Mend it, or use templates='minimal'."
            ) from error

    @cached_property
    def _as_parts(self) -> list[str]:
        """The roles whose text the template wants in a list of parts, as that of a model with images may."""
        for roles in ([], ["user"], ["assistant"], ["user", "assistant"]):
            with suppress(IclError):
                if re.search(".*".join(_MARKS), self._render(_MARKS, roles), re.DOTALL):
                    return roles
        self._render(_MARKS, [])  # its own complaint says more, if it has one
        raise IclError(
            "The model's chat template leaves the text of some turns out of the prompt.\n"
            "Mend it, or use templates='minimal'."
        )

    @cached_property
    def _special(self) -> re.Pattern[str]:
        """Matches the first character of any special token."""
        tokens = [token.content for token in self.backend.added_tokens_decoder.values() if token.special]
        return re.compile(f"(?={'|'.join(map(re.escape, tokens)) or _BREAK}).")

    def render(self, turns: Sequence[str], asks: bool = False) -> str:
        """With the generation prompt if it `asks`. What looks like a special token inside a turn gets a break."""
        return self._render([self._special.sub(rf"\g<0>{_BREAK}", turn) for turn in turns], self._as_parts, asks)

    def rendered_ids(self, text: str) -> Ids:
        """The two sides of a break are tokenised apart, so that they stay text."""
        parts = self.backend(text.split(_BREAK), add_special_tokens=False, verbose=False).input_ids
        return tuple(token for part in parts for token in part)

    def _around_answer(self, turns: Sequence[str]) -> tuple[str, str]:
        """The text before and after a finished answer. A generation prompt may stop short of it, or open a thought."""
        before, mark, after = self.render([*turns, _MARKS[-1]]).rpartition(_MARKS[-1])
        if not mark:
            raise IclError("The model's chat template leaves out the answer.\nMend it, or use templates='minimal'.")
        return before, after

    def _answer_in_turn(self, answer: str, is_first: bool) -> Ids:
        """A short conversation, up to the last token of this answer."""
        turns = ["a"] if is_first else ["a", "b", "c"]
        _, closing = self._around_answer(turns)
        return self.rendered_ids(self.render([*turns, answer]).removesuffix(closing))

    def conversation(self, turns: Sequence[str], answers: Sequence[str] = ()) -> tuple[Ids, list[Ids]]:
        """The ids of the turns, and those that each of `answers` has when it follows them as a finished turn.

        An answer may share a token with what is before it, such as a space. So it begins where it first differs from
        other answers. That is found in a short conversation, which spares tokenising the long one for each answer.
        """
        plain, *others = (self._answered(answer, len(turns) == 1) for answer in ["a", "b", *answers])
        start = min(common_length(plain[:-1], other) for other in others)
        opening, _ = self._around_answer(turns)
        context = self.rendered_ids(opening + "a")[: start - len(plain)]
        return context, [other[start:] for other in others[1:]]

    @property
    def chat_fingerprint(self) -> str:
        """Of the chat template, and of one rendering, which shows the date that it is given."""
        return fingerprint(self.backend.chat_template, self.render(["a", "b", "c"], asks=True))

"""All that a prompt needs to know of a model: its tokenizer and its window."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import cycle
from typing import Any

from icl.common.errors import IclError, brief
from icl.common.files import fingerprint
from icl.scoring import Ids

_BREAK = "\ufdd0"  # a code point that Unicode keeps out of text


class Tokenizer:
    def __init__(self, backend: Any, window: int | None, newline_is_eos: bool = False) -> None:
        self.backend = backend  # the tokenizer of transformers
        self.window = window
        self._newline_is_eos = newline_is_eos
        self._anchor = self._bare("a")
        dressed = tuple(backend("a")["input_ids"])
        self.begin: Ids = dressed[: dressed.index(self._anchor[0])]
        self.encode = lru_cache(maxsize=2**16)(self._encode)

    def with_window(self, window: int) -> "Tokenizer":
        return Tokenizer(self.backend, window, self._newline_is_eos)

    def _bare(self, text: str) -> Ids:
        """No special token is added, and text that looks like one stays text."""
        return tuple(self.backend(text, add_special_tokens=False, split_special_tokens=True, verbose=False).input_ids)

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

    def _render(self, turns: Sequence[str]) -> str:
        messages = [{"role": role, "content": turn} for role, turn in zip(cycle(["user", "assistant"]), turns)]
        try:
            return str(self.backend.apply_chat_template(messages, add_generation_prompt=True, tokenize=False))
        except Exception as error:  # a template is a program, and may raise anything
            raise IclError(
                f"The model's chat template fails on user and assistant turns ({brief(error)}).\n"
                "Mend it, or use templates='minimal'."
            ) from error

    @cached_property
    def _special(self) -> re.Pattern[str]:
        """Matches the first character of any special token."""
        tokens = [token.content for token in self.backend.added_tokens_decoder.values() if token.special]
        return re.compile(f"(?={'|'.join(map(re.escape, tokens)) or _BREAK}).")

    def conversation(self, turns: Sequence[str]) -> Ids:
        """User and assistant turns as the tokenizer's chat template renders them, with its generation prompt.

        What looks like a special token inside a turn is tokenised in two parts, so that it stays text.
        """
        text = self._render([self._special.sub(rf"\g<0>{_BREAK}", turn) for turn in turns])
        parts = self.backend(text.split(_BREAK), add_special_tokens=False, verbose=False).input_ids
        return tuple(token for part in parts for token in part)

    @cached_property
    def _answers_after_space(self) -> bool:
        return self._render(["a"])[-1:].isspace()

    def answer(self, text: str) -> Ids:
        """The ids of an assistant's words. After a line break, SentencePiece must not put its own space first."""
        newline, on_new_line = self.encode("\n"), self.encode("\n" + text)
        if self._answers_after_space and on_new_line[: len(newline)] == newline:
            return on_new_line[len(newline) :]
        return self.encode(text)

    @property
    def chat_fingerprint(self) -> str:
        """Of the chat template, and of one rendering, since some templates write today's date."""
        return fingerprint(self.backend.chat_template, self._render(["a", "b", "c"]))

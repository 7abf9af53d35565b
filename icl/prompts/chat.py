"""Examples as the turns of a chat: each input is the user's turn, and each label the assistant's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from icl.common.errors import IclError
from icl.prompts.fields import shorten
from icl.prompts.layout import SEPARATORS, Ids, Layout, Prompt, Request, common_length
from icl.prompts.templates import Template
from icl.prompts.vocabulary import Vocabulary
from icl.tasks.task import Example


@dataclass(frozen=True)
class ChatLayout(Layout):
    """Each conversation is rendered whole, so that its ids are the tokenizer's own, whatever its template does.

    `window` is what is left beside `frame`, the tokens that a conversation takes before it has any text.
    """

    conversation: Callable[[Sequence[str]], Ids] = field(kw_only=True)
    frame: int = 0

    @property
    def _cuts_fields(self) -> bool:
        return True

    def ids(self, demos: Sequence[Example], text: str) -> Ids:
        """The demonstrations, then `text` as the last user turn, then the generation prompt."""
        turns = [turn for demo in demos for turn in self.template.wrap(demo.input, demo.output)]
        turns.append(self.template.wrap(text, "")[0])
        if self.template.instruction:  # not every chat template has a system turn
            turns[0] = f"{self.template.instruction}\n\n{turns[0]}"
        return self.conversation(turns)

    def _targets(self, example: Example) -> list[Ids]:
        return [self.encode(self.template.wrap("", option)[1]) for option in example.options]

    def size(self, example: Example, first: bool = False) -> int:
        return len(self.ids([], example.input)) - self.frame + max(map(len, self._targets(example)))

    def _as_turns(self, demo: Example) -> int:
        """The tokens that a demonstration adds to a conversation."""
        return len(self.ids([demo], "")) - self.frame

    def _shown(self, demo: Example) -> Example:
        if not (demo.input and demo.output):
            raise IclError("A variant has left an input or a label empty, which a chat's turns cannot be. Fill both.")
        return shorten(replace(demo, options=(demo.output,)), self._as_turns, self.share)

    def length(self, demo: Example, first: bool, any_option: bool = False) -> int:
        if any_option:
            longest = max(demo.options, key=lambda option: len(self.encode(option)))
            return min(self._as_turns(replace(demo, output=longest)), self.share)
        return self._as_turns(self._shown(demo))

    def prompt(self, demos: Sequence[Example], item: Example) -> Prompt:
        demos, opening = _opening(self, tuple(demos))
        shown = shorten(item, self.size, self.limit)
        ids, targets = self.ids(demos, shown.input), self._targets(shown)
        if len(ids) + max(map(len, targets)) > self.frame + self.window:
            if not demos:
                raise IclError("A test item cannot be cut to fit the model's window. Choose a model with a larger one.")
            return self.prompt(demos[:-1], item)  # some templates render a whole longer than the sum of its turns
        shared = common_length(opening, ids[:-1])
        pairs = [Request(ids[shared:], target) for target in targets]
        return Prompt(ids[:shared], pairs, len(demos), cut=shown != item)

    def request(self, prefix: Ids, pair: Request) -> Request:
        return Request(prefix + pair.context, pair.target)


@lru_cache(maxsize=8)
def _opening(layout: ChatLayout, demos: tuple[Example, ...]) -> tuple[list[Example], Ids]:
    """The demonstrations as they are shown, and their conversation with an empty last turn."""
    shown = [layout._shown(demo) for demo in demos]
    return shown, layout.ids(shown, "")


def chat_layout(vocabulary: Vocabulary, window: int, template: Template, keeps_long: bool) -> ChatLayout:
    # Only a page that shows a turn a line reads these separators. The model sees those of its chat template.
    settings = vocabulary.answer, (), window, "direct", SEPARATORS["single-newline"], template, keeps_long
    layout = ChatLayout(*settings, conversation=vocabulary.conversation)
    frame = len(layout.ids([], ""))
    return replace(layout, window=window - frame, frame=frame)

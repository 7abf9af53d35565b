"""Examples as the turns of a chat: each input is the user's turn, and each label the assistant's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from icl.cells import Cell
from icl.common.errors import IclError
from icl.models.tokenizer import Tokenizer
from icl.prompts import Layout, Prompt, shorten
from icl.scoring import Ids, Request, common_length
from icl.tasks import Example, Task
from icl.templates import Template


@dataclass(frozen=True)
class ChatLayout(Layout):
    """Each conversation is rendered whole, so that its ids are the tokenizer's own, whatever its template does.

    `window` is what is left beside `frame`, the tokens that a conversation takes before it has any text.
    """

    conversation: Callable[[Sequence[str], Sequence[str]], tuple[Ids, list[Ids]]] = field(kw_only=True)
    frame: int = 0

    @classmethod
    def of(cls, cell: Cell, task: Task, tokenizer: Tokenizer, template: Template) -> "ChatLayout":
        # Only a page that shows a turn a line reads these separators. The model sees those of its chat template.
        plain = Layout.of(cell._replace(separators="single-newline"), task, tokenizer, template)
        layout = cls(
            encode=tokenizer.encode,
            begin=(),
            window=plain.window + len(plain.begin),
            method="direct",
            separators=plain.separators,
            template=template,
            keeps_long=plain.keeps_long,
            conversation=tokenizer.conversation,
        )
        frame = len(layout.ids([], ""))
        return replace(layout, window=layout.window - frame, frame=frame)

    @property
    def _cuts_fields(self) -> bool:
        return True

    def turns(self, demos: Sequence[Example], text: str) -> list[str]:
        """The demonstrations, and then `text` as the last user turn."""
        turns = [turn for demo in demos for turn in self.template.wrap(demo.input, demo.output)]
        turns.append(self.template.wrap(text, "")[0])
        if self.template.instruction:  # not every chat template has a system turn
            turns[0] = f"{self.template.instruction}\n\n{turns[0]}"
        return turns

    def answers(self, example: Example) -> list[str]:
        return [self.template.wrap("", option)[1] for option in example.options]

    def ids(self, demos: Sequence[Example], text: str) -> Ids:
        """The conversation, up to where an answer stands."""
        return self.conversation(self.turns(demos, text), [])[0]

    def _asked(self, demos: Sequence[Example], item: Example) -> tuple[Ids, list[Ids]]:
        """The context, and the target for each option."""
        return self.conversation(self.turns(demos, item.input), self.answers(item))

    def full_length(self, example: Example, first: bool = False) -> int:
        context, targets = self._asked([], example)
        return len(context) - self.frame + max(map(len, targets))

    def _as_turns(self, demo: Example) -> int:
        """The tokens that a demonstration adds to a conversation."""
        return len(self.ids([demo], "")) - self.frame

    def _shown(self, demo: Example) -> Example:
        if not (demo.input and demo.output):
            raise IclError("A variant has left an input or a label empty, which a chat's turns cannot be. Fill both.")
        return shorten(replace(demo, options=(demo.output,)), self._as_turns, self.demo_limit)

    def demo_length(self, demo: Example, first: bool, any_option: bool = False) -> int:
        if any_option:
            _, targets = self.conversation(["a"], demo.options)
            longest, _ = max(zip(demo.options, targets, strict=True), key=lambda pair: len(pair[1]))
            return min(self._as_turns(replace(demo, output=longest)), self.demo_limit)
        return self._as_turns(self._shown(demo))

    def prompt(self, demos: Sequence[Example], item: Example) -> Prompt:
        demos, opening = _opening(self, tuple(demos))
        shown = shorten(item, self.full_length, self.item_limit)
        ids, targets = self._asked(demos, shown)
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

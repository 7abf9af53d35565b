"""Conversations, as they are saved for fine-tuning. The user's turn is the text, and the last answer the label."""

from dataclasses import replace
from typing import Any

from icl.reading.columns import clean, opened
from icl.reading.table import Hints, Table, key

_SPEAKERS = {"user": "user", "human": "user", "system": "system", "developer": "system"}
_SPEAKERS |= dict.fromkeys(["assistant", "gpt", "model", "bot", "chatbot", "ai"], "assistant")


def _said(content: Any) -> str:
    """The text of a turn, which may come in parts."""
    if isinstance(content, dict):
        return " ".join(_said(content.get(name)) for name in ("content", "value", "text", "parts", "message"))
    return " ".join(map(_said, content)) if isinstance(content, list) else clean(content)


def _record(cell: Any) -> dict[str, str]:
    """What the `user` last asked, what the `assistant` replied, the `system` prompt, and what was said `earlier`."""
    record: dict[str, str] = {}
    turns = opened(cell)
    for turn in (turn for turn in turns if isinstance(turn, dict)) if isinstance(turns, list) else []:
        speaker = _SPEAKERS.get(key(turn.get("role") or turn.get("from") or turn.get("speaker")), "earlier")
        if speaker != "system" and "assistant" in record:
            exchange = record.pop("earlier", ""), record.pop("user", ""), record.pop("assistant")
            record["earlier"] = " ".join(exchange)
        record[speaker] = f"{record.get(speaker, '')} {_said(turn)}".strip()
    return record


def is_conversation(cell: Any) -> bool:
    return {"user", "assistant"} <= _record(cell).keys()


def with_conversations(table: Table, hints: Hints) -> Table:
    """Each conversation as a record, unless the user has named a field of its turns, such as `messages.content`."""
    named = {key(name.rpartition(".")[2]) for name in [*hints.text, hints.label or ""]}
    for place in range(len(table.header)):
        top = [row[place] for row in table.rows[:20] if place < len(row)]
        exchanges = [opened(cell) for cell in top if is_conversation(cell)]
        if 2 * len(exchanges) > len(top) and not named & set(map(key, exchanges[0][0])):
            records = [_record(row[place]) if place < len(row) else {} for row in table.rows]
            blank = {name: "" for record in records for name in record}  # so that a rare field is a column too
            rows = [
                [*row[:place], blank | own, *row[place + 1 :]] for row, own in zip(table.rows, records, strict=True)
            ]
            table = replace(table, rows=rows, conversation=table.header[place])
    return table

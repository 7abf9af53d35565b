"""Conversations, as they are saved for fine-tuning. The user's turn is the text, and the last answer the label."""

from dataclasses import replace
from typing import Any

from icl.reading.columns import Column, clean, opened
from icl.reading.table import Hints, Table, key

_SPEAKERS = {"user": "user", "human": "user", "system": "system", "developer": "system"}
_SPEAKERS |= dict.fromkeys(["assistant", "gpt", "model", "bot", "chatbot", "ai"], "assistant")


def _said(content: Any) -> str:
    """The text of a turn, which may come in parts."""
    if isinstance(content, dict):
        return " ".join(_said(content.get(name)) for name in ("content", "value", "text", "parts", "message"))
    return " ".join(map(_said, content)) if isinstance(content, list) else clean(content)


def _turns(cell: Any) -> list[dict[str, Any]]:
    parts = opened(cell)
    return [part for part in parts if isinstance(part, dict)] if isinstance(parts, list) else []


def _record(cell: Any) -> dict[str, str]:
    """What the `user` last asked, what the `assistant` replied, the `system` prompt, and what was said `earlier`."""
    record: dict[str, str] = {}
    for turn in _turns(cell):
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
    named = {key(name.partition(".")[2] or name) for name in [*hints.text, hints.label or ""]}
    for place, name in enumerate(table.header):
        column = Column(place, (name,), sample=[])
        top = [column.cell(row) for row in table.rows[:20]]
        conversations = list(filter(is_conversation, top))
        if 2 * len(conversations) > len(top) and not named & set(map(key, _turns(conversations[0])[0])):
            records = [_record(column.cell(row)) for row in table.rows]
            blank = {field: "" for record in records for field in record}  # so that a rare field is a column too
            rows = [
                [blank | record if at == place else cell for at, cell in enumerate(row)]
                for row, record in zip(table.rows, records, strict=True)
            ]
            table = replace(table, rows=rows, conversation=name)
    return table

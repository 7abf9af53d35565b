"""Conversations, in the forms that fine-tuning services and libraries save."""

import json

import pandas as pd
import pytest

import icl

pytestmark = pytest.mark.filterwarnings("ignore::icl.IclWarning")
ROWS = [(f"Tram {i} was {['late', 'on time'][i % 2]}", ["cross", "glad"][i % 2]) for i in range(24)]


def turns(*said, roles=("user", "assistant"), role="role", content="content"):
    return [{role: roles[i % 2], content: text} for i, text in enumerate(said)]


FORMS = {
    "messages": lambda t, y: {"messages": [{"role": "system", "content": "Name the mood."}, *turns(t, y)]},
    "conversations": lambda t, y: {
        "id": 7,
        "conversations": turns(t, y, roles=("human", "gpt"), role="from", content="value"),
    },
    "content in parts": lambda t, y: {"messages": turns([{"type": "text", "text": t}], [{"type": "text", "text": y}])},
    "parts": lambda t, y: {"contents": turns([{"text": t}], [{"text": y}], roles=("user", "model"), content="parts")},
    "earlier turns": lambda t, y: {"messages": turns("A worked example", "glad", t, y)},
    "an answer in JSON": lambda t, y: {"messages": turns(t, json.dumps({"mood": y}))},
    "a topic beside it": lambda t, y: {"topic": t[-4:], "messages": turns(t, y)},
    "a label beside it": lambda t, y: {"label": y, "messages": turns(t, "Noted")},
    "bare turns": turns,
}


def read(folder, records, **arguments):
    (folder / "chat.jsonl").write_text("\n".join(map(json.dumps, records)))
    return pairs(icl.read_task(folder / "chat.jsonl", **arguments))


def pairs(task):
    return sorted((e.input, e.output) for e in task.train + task.test)


@pytest.mark.parametrize("form", FORMS)
def test_the_users_turn_is_the_text_and_the_last_answer_the_label(tmp_path, form):
    assert read(tmp_path, [FORMS[form](*row) for row in ROWS]) == sorted(ROWS)


def test_conversations_in_a_frame_a_csv_or_parquet(tmp_path):
    frame = pd.DataFrame([FORMS["messages"](*row) for row in ROWS])
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    for source in (frame, tmp_path / "a.csv", tmp_path / "a.parquet", pd.read_parquet(tmp_path / "a.parquet")):
        assert pairs(icl.read_task(source, evaluation=frame[:4])) == sorted(ROWS)


def test_the_other_turns_are_named_and_can_be_shown(tmp_path):
    records = [FORMS["messages"](*row) for row in ROWS[1:]] + [FORMS["earlier turns"](*ROWS[0])]
    with pytest.warns(icl.IclWarning) as notes:
        assert read(tmp_path, [*records, {"messages": turns("One", "glad", "Never answered")}]) == sorted(ROWS)
    said = " ".join(str(note.message) for note in notes)
    assert "does not see 'messages.system' and 'messages.earlier'" in said and "a label: 1." in said
    shown = read(tmp_path, records, text=["messages.system", "messages.user"])
    assert ("system: Name the mood. [SEP] user: Tram 1 was on time", "glad") in shown


def test_an_answer_may_be_a_sentence_but_must_be_one_of_a_few(tmp_path):
    rows = [(text, f"The rider seems to be {mood}") for text, mood in ROWS]
    assert read(tmp_path, [{"messages": turns(*row)} for row in rows]) == sorted(rows)
    with pytest.raises(icl.IclError, match="has 24 classes in 24 rows"):
        read(tmp_path, [{"messages": turns(text, f"So {text}")} for text, _ in ROWS])


def test_a_whole_conversation_can_be_the_text(tmp_path):
    records = [FORMS["a label beside it"](*row) for row in ROWS]
    assert read(tmp_path, records, text="messages.content") == sorted((f"{t} Noted", y) for t, y in ROWS)

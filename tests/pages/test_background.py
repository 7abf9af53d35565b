from types import SimpleNamespace

from icl.pages import background


def test_a_model_with_no_line_break_is_left_out_of_the_probes(monkeypatch):
    shown = []
    monkeypatch.setattr(background, "_load", lambda model, device: (None, SimpleNamespace(encode=str.split)))
    monkeypatch.setattr(background, "show", lambda *parts: shown.extend(parts))
    background.shots(["openai-community/openai-gpt"], few=5, seed=0)
    assert "GPT-1 is left out" in shown[0]

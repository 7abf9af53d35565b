import icl
from icl.pages import tables

MODELS = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M"]


def test_a_comparison_between_models_gives_their_short_names(monkeypatch):
    shown = []
    monkeypatch.setattr(tables, "show", lambda *parts: shown.extend(parts))
    scores = icl.Experiment(models=MODELS, tasks="glue-rte", methods="direct", seeds=[100, 13, 21]).run()
    tables.comparisons(icl.compare(scores, "gold", "random", between=("model", *MODELS)))
    assert "(gold − random) in GPT-2 124M, less that in SmolLM2-135M<" in shown[0]

"""A model that the user holds in memory."""

from collections.abc import Sequence
from typing import Any

from icl.common.errors import IclError
from icl.models.names import separators_for
from icl.models.tokenizer import Tokenizer
from icl.scoring import PlainScorer, Request


class Model:
    """A model in memory, for `Experiment(models=...)`: one just fine-tuned, edited, or with hooks.

    Each run scores it as it then stands, with the plain engine, on its own device and in its own dtype. Its scores are
    never stored, since nothing can fingerprint a hook. Its mode, weights and hooks are as before afterwards.

    Args:
        model: A causal language model of transformers, or of peft.
        tokenizer: Its tokenizer.
        name: What the `model` column and the figures call it.

    Example:
        >>> from transformers import AutoModelForCausalLM, AutoTokenizer
        >>> network = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
        >>> mine = icl.Model(network, AutoTokenizer.from_pretrained("distilbert/distilgpt2"), name="mine")
        >>> experiment = icl.Experiment(models=mine, tasks="bundled-topic", variants="none", seeds=1, n_eval=1)
        >>> experiment.run()["model"].unique().tolist()
        ['mine']
    """

    def __init__(self, model: Any, tokenizer: Any, name: str = "in-memory") -> None:
        if not (hasattr(model, "config") and hasattr(model, "modules") and hasattr(tokenizer, "get_vocab")):
            raise IclError("icl.Model takes a loaded model and then its tokenizer. Give a name or a folder to models.")
        if not isinstance(name, str) or not name.strip():
            raise IclError(f"{name!r} will not do for name. Give the model's name as text.")
        self.model, self._backend, self.name = model, tokenizer, name

    def __repr__(self) -> str:
        return f"icl.Model(name={self.name!r})"

    def as_it_stands(self) -> "Snapshot":
        return Snapshot(self.model, self._backend, self.name)


class Snapshot:
    """What one run needs of a `Model`. It is made anew for each, since the tokenizer or the dtype may have changed."""

    def __init__(self, model: Any, backend: Any, name: str) -> None:
        from icl.models import architecture

        self.model, self.name = model, name
        architecture.check_causal(model.config, name)
        if model.get_output_embeddings() is None:
            raise IclError(f"{name} has no output layer, so it does not predict text. Use AutoModelForCausalLM.")
        self.tokenizer = Tokenizer(backend, architecture.window_of(model.config))
        architecture.check_embeddings(model, self.tokenizer, name)
        self.separators = separators_for(model.config.model_type)
        self._is_checked = False

    @property
    def chat_tokenizer(self) -> Tokenizer:
        if not self.tokenizer.backend.chat_template:
            raise IclError(f"{self.name} has no chat template. Give its tokenizer one, or use templates='minimal'.")
        return self.tokenizer

    def precision(self, asked: str) -> str:
        own = str(self.model.dtype).removeprefix("torch.")
        if asked not in (own, "float32"):  # which is what a run asks for unless it is told otherwise
            raise IclError(f"{self.name} is scored in its own dtype, {own}. Leave out dtype, or convert the model.")
        return own

    def score(self, requests: Sequence[Request]) -> list[float]:
        """Dropout is off meanwhile."""
        from icl.models import architecture

        modes = {module: module.training for module in self.model.modules()}
        self.model.eval()
        try:
            if not self._is_checked and architecture.sees_ahead(self.model):
                raise architecture.masked(self.name)
            self._is_checked = True
            return PlainScorer(self.model).score(requests)
        finally:
            for module, mode in modes.items():
                module.training = mode

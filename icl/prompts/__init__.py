"""From a task to token ids: draw demonstrations, fit them to the window, vary, word and tokenise them."""

from icl.prompts.layout import Layout

__all__ = ["Layout"]

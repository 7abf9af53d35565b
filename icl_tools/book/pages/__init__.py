"""Typesetting for the notebooks: captions, tables and prompts."""

from icl.common.words import short_names
from icl_tools.book.pages import tables
from icl_tools.book.pages.live import completions, load, one_prompt, prompts, rows_of, token_tree
from icl_tools.book.pages.neighbours import shown_labels
from icl_tools.book.pages.page import figure, losses, source, source_in, table, variant_source
from icl_tools.book.pages.tables import aspects, kept
from icl_tools.book.pages.verdicts import verdict_overview, verdict_table

__all__ = [
    "aspects",
    "completions",
    "figure",
    "kept",
    "load",
    "losses",
    "one_prompt",
    "prompts",
    "rows_of",
    "short_names",
    "shown_labels",
    "source",
    "source_in",
    "table",
    "tables",
    "token_tree",
    "variant_source",
    "verdict_overview",
    "verdict_table",
]

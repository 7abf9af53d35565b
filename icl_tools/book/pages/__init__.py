"""Typesetting for the notebooks: captions, tables, prompts, and sentences that follow the scores."""

from icl_tools.book.pages import tables, takeaways
from icl_tools.book.pages.html import export, export_summary
from icl_tools.book.pages.live import prompts
from icl_tools.book.pages.page import begin, example_model, figure, notes, numbers, record_run, source, variant_source
from icl_tools.book.pages.tables import aspects, kept
from icl_tools.book.pages.verdicts import verdict_overview, verdict_table, verdicts_as_text

__all__ = [
    "aspects",
    "begin",
    "example_model",
    "export",
    "export_summary",
    "figure",
    "kept",
    "notes",
    "numbers",
    "prompts",
    "record_run",
    "source",
    "tables",
    "takeaways",
    "variant_source",
    "verdict_overview",
    "verdict_table",
    "verdicts_as_text",
]

"""Typesetting for the notebooks: captions, tables, prompts, and sentences that follow the scores."""

from icl.pages import findings, tables, takeaways
from icl.pages.findings import answer
from icl.pages.html import export, export_summary
from icl.pages.live import prompts
from icl.pages.page import begin, example_model, figure, notes, numbers, record_run, source, variant_source
from icl.pages.released import (
    bars,
    by_task,
    claims,
    classification_among,
    correct_variants,
    differences,
    dose,
    k_curves,
    on_classes,
    run,
    say,
    say_gain_kept,
    say_more_demonstrations,
    say_slope,
    scores,
)
from icl.pages.tables import aspects, kept
from icl.pages.verdicts import verdict_overview, verdict_table, verdicts_as_text

__all__ = [
    "answer",
    "aspects",
    "bars",
    "begin",
    "by_task",
    "claims",
    "classification_among",
    "correct_variants",
    "differences",
    "dose",
    "example_model",
    "export",
    "export_summary",
    "figure",
    "findings",
    "k_curves",
    "kept",
    "notes",
    "numbers",
    "on_classes",
    "prompts",
    "record_run",
    "run",
    "say",
    "say_gain_kept",
    "say_more_demonstrations",
    "say_slope",
    "scores",
    "source",
    "tables",
    "takeaways",
    "variant_source",
    "verdict_overview",
    "verdict_table",
    "verdicts_as_text",
]

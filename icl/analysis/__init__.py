"""From scores to predictions, metrics, intervals and verdicts. Nothing here knows of models or plots."""

"""From cells to scores: what is published, what is stored, and what is missing."""

"""Scores that are kept: the key of a cell, the store of the user, and the published results."""

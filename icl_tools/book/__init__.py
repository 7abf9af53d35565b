"""Executing the notebooks, typesetting what they show, and rendering the book."""

"""Tidy frames to Matplotlib figures."""

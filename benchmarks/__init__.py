"""Timing the tree engine against its peers: `python -m benchmarks`."""

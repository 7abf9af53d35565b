"""What the commands, and the interpreters that they start, run first. It saves each a few seconds of importing."""

# Importing makes many objects and little garbage, so collecting is wasted on it. And jsonschema, which nbformat uses,
# builds an optional parser for a format that no notebook has.
QUICK_START = "import gc, sys; gc.set_threshold(100_000); sys.modules.setdefault('rfc3987_syntax', None)"

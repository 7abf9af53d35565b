"""The interpreters that tests start get the quick start that `icl.cli.startup` explains."""

import gc
import sys

gc.set_threshold(100_000)
sys.modules["rfc3987_syntax"] = None

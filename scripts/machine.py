"""The hardware and software behind a measurement."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

LIBRARIES = ["torch", "transformers", "tokenizers", "numpy", "pandas", "pyarrow", "english-words"]


def describe_machine() -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.is_file() else None
    processor = named[1] if named else platform.processor()
    return {
        "hardware": f"{processor}, {os.cpu_count()} cores, {platform.system()} {platform.machine()}",
        "versions": {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES},
    }

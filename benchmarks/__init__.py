"""Benchmarks, run from the checkout as `python -m benchmarks.NAME`. See docs/benchmarks.md."""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))  # for its servers and processes
os.environ.setdefault("DRAGOMAN_REGISTRY", "no-registry")  # each benchmark names its own models

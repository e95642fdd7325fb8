"""The benchmarks are run seldom, so nothing else notices when a name that they use has moved."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_benchmark_can_be_imported():
    names = {path.stem for path in ROOT.glob("benchmarks/[a-z]*.py")}
    assert "neural" in names
    code = "; ".join(f"import benchmarks.{name}" for name in sorted(names))
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

"""Benchmarks. Run `python -m benchmarks` from the project's root; docs/speed.md has the method."""

import sys
from pathlib import Path

# The real host, kernels and browsers are driven by the tests' own helpers.
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

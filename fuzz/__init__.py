"""Fuzzing for the parsers that Treadle has of its own. `targets.py` lists them."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # The seeds come from its harness.

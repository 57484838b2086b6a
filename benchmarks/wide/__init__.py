"""Treadle alone, on large inputs and through every interface. It borrows the tests' harness."""

import sys

from benchmarks.common import CHECKOUT

sys.path.append(str(CHECKOUT / "tests"))

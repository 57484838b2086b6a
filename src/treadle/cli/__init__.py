"""The `treadle` command: parse the arguments, then import the one thing that is needed."""

import gc
import os
import sys
from contextlib import suppress


def main() -> None:
    # Start-up only allocates what it keeps, so collecting during it is wasted time.
    gc.set_threshold(100_000)
    from treadle.cli.launch import launch

    code = launch(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    os._exit(code)  # All is stored and closed. Tearing the interpreter down would only take time.

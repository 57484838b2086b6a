"""The process's first and last moments."""

import gc
import os
import sys
from contextlib import suppress

import treadle


def main() -> None:
    # Start-up only allocates what it keeps, so collecting during it is wasted time.
    gc.set_threshold(100_000)
    _distrust_project_modules()
    from treadle.cli.launch import launch

    code = launch(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    os._exit(code)  # All is stored and closed. Tearing the interpreter down would only take time.


def _distrust_project_modules() -> None:
    """A confined command can write in the project, so nothing there may pass for our imports.

    `python -m` and a `PYTHONPATH` such as `.` or `src` would both let it.
    """
    with suppress(OSError):  # The working folder may be gone.
        project = os.path.join(os.getcwd(), "")
        named = {project, *os.environ.get("PYTHONPATH", "").split(os.pathsep)}
        needed = {os.path.dirname(os.__file__), os.path.dirname(treadle.__path__[0])}
        for folder in set(map(os.path.abspath, named)).intersection(sys.path) - needed:
            if os.path.join(folder, "").startswith(project):
                sys.path[:] = [entry for entry in sys.path if entry != folder]

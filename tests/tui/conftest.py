import shutil
from contextlib import ExitStack

import pytest

from harness.terminal import Terminal


@pytest.fixture
def terminal(project):
    """Makes terminals in the project's folder, and closes them after the test."""
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Terminal(project, **options))


@pytest.fixture
def ui(terminal, treadle):
    """Starts the UI against the scripted server, and waits for its status line."""

    def start(*arguments, mode="dangerous-auto", before="", **options):
        started = terminal(**options)
        started.start(*treadle.model_flags, "-a", mode, *arguments, before=before)
        started.see("test-model")
        started.idle()
        return started

    return start

"""A session and its isolated copy."""

import os
from typing import TypeVar

from msgspec.structs import replace

from treadle.core.errors import UsageError
from treadle.core.messages import ToolResult, UserMessage
from treadle.subagents import Child
from treadle.undo.isolation.isolation import Isolation

M = TypeVar("M", bound=UserMessage | ToolResult)


def isolation_of(session: Child) -> Isolation:
    if isolation := session.changes.isolation:
        return isolation
    raise UsageError("This session works in the project itself, so there is nothing to apply.")


def seen_in_copy(message: M, session: Child) -> M:
    """The files that it showed count as read in the copy, so that the model may overwrite them."""
    project, copy = (f"{folder}{os.sep}" for folder in (session.workdir.start, session.root))
    seen = {
        copy + path.removeprefix(project) if path.startswith(project) else path: fingerprint
        for path, fingerprint in message.seen.items()
    }
    return replace(message, seen=seen)

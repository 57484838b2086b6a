"""A session and its isolated copy."""

import os
import re
from typing import TypeVar

from msgspec.structs import replace

from treadle.core.errors import Blocked, UsageError
from treadle.core.hooks import BeforeTool
from treadle.core.messages import ToolResult, UserMessage
from treadle.core.workspace import Workdir
from treadle.subagents import Child
from treadle.undo.isolation.isolation import Isolation

M = TypeVar("M", bound=UserMessage | ToolResult)


def isolation_of(session: Child) -> Isolation:
    if isolation := session.changes.isolation:
        return isolation
    raise UsageError("This session works in the project itself, so there is nothing to apply.")


async def diff_of(session: Child) -> str:
    """Its work that is not applied."""
    return await isolation_of(session).diff(session.workspace.hides)


def seen_in_copy(message: M, session: Child) -> M:
    """The files that it showed count as read in the copy, so that the model may overwrite them."""
    project, copy = (f"{folder}{os.sep}" for folder in (session.workdir.start, session.root))
    seen = {
        copy + path.removeprefix(project) if path.startswith(project) else path: fingerprint
        for path, fingerprint in message.seen.items()
    }
    return replace(message, seen=seen)


async def keep_to_copy(workdir: Workdir, call: BeforeTool) -> str | None:
    """A prompt or an earlier turn may spell out the project's path, and a model then uses it.

    What only the project has, such as ignored data, is left to the usual rules.
    """
    project, copy = workdir.start, workdir.root
    for path in call.paths:
        if path.is_relative_to(project) and not path.is_relative_to(copy):
            twin = copy / path.relative_to(project)
            is_lent = os.path.realpath(twin) == str(path)
            if not is_lent and (os.path.lexists(twin) or not os.path.lexists(path)):
                raise Blocked(f"That is the user's own. Use your copy: {twin}")
    command = str(call.arguments.get("command", "")).replace(str(copy), "")
    if re.search(rf"{re.escape(str(project))}(?![\w.-])", command):
        return f"[{project} is the user's own, without your changes. Your copy is {copy}.]"
    return None

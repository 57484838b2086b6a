"""The commands about what runs did to files."""

import asyncio

from treadle.commands.base import Outcome, Send, Show
from treadle.core.errors import UsageError
from treadle.host.git import repository_root
from treadle.host.git_diff import status_of
from treadle.session import Session

INIT = """\
Study this project, then write an AGENTS.md at its root for coding agents that are new to it; \
if there is one, improve it. Keep it under 40 lines, since it is sent with every request. \
Give the exact commands to build, test (all, and one test) and lint, then the layout and \
conventions that the files do not make obvious. Include only what you have confirmed, and no \
general advice."""


async def undo(session: Session, argument: str) -> Outcome:
    _refuse(argument, "/undo")
    return str(await session.changes.undo(confirm=session.attended))


async def redo(session: Session, argument: str) -> Outcome:
    _refuse(argument, "/redo")
    return str(await session.changes.redo())


async def diff(session: Session, argument: str) -> Outcome:
    """Where no run has changed a file, what is not committed is shown instead."""
    if argument.lower() not in ("", "session"):
        text = await session.diff(argument)
        return Show(text, "diff") if text else f"Nothing differs from {argument}."
    if text := await runs_diff(session, whole_session=bool(argument)):
        return Show(text, "diff")
    if repository_root(session.root):
        if text := await session.diff():
            return Show(f"No run's changes to show. These are not committed:\n{text}", "diff")
        if text := await asyncio.to_thread(status_of, session.root):
            return f"No file in this folder differs from HEAD, but git's status has:\n{text}"
    if (session.root / ".gitmodules").exists():
        return "Nothing differs outside the submodules. `git status` shows what changed in them."
    return "No file has changed."


async def runs_diff(session: Session, *, whole_session: bool) -> str:
    """An agent's runs in its copy are not recorded, so it shows what is not applied."""
    from treadle.judging.last_run import REVIEW, last_diff

    facts, isolation = session.conversation.facts, session.changes.isolation
    if not whole_session and any(name.startswith(REVIEW) for name in facts):
        worker = session.changes.recording.worker
        await session.changes.recording.catch_up()
        return await worker.do(lambda: last_diff(worker.store, facts, session.root))
    text = await session.changes.diff(whole_session=whole_session)
    return await isolation.diff(session.workspace.hides) if isolation and not text else text


async def init(session: Session, argument: str) -> Outcome:
    return Send(f"{INIT}\n\n{argument}".rstrip())


def _refuse(argument: str, command: str) -> None:
    if argument:
        raise UsageError(f"{command} takes no argument.")

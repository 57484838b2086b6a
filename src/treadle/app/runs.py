"""A run from the outside: its start, its interruption and how it ended."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from treadle.agent.loop import Run
from treadle.core.errors import LimitReached, TreadleError, UsageError
from treadle.core.events import Result, Status
from treadle.core.hooks import RunEnd, RunStart
from treadle.core.messages import UserMessage
from treadle.core.secrets import redact
from treadle.core.text import well_formed

if TYPE_CHECKING:
    from treadle.app.session import Session


class Runs:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._task: asyncio.Task[None] | None = None
        self._answer = ""

    @property
    def busy(self) -> bool:
        return self._task is not None

    def require_idle(self) -> None:
        if self.busy:
            raise UsageError("A run is under way. Let it finish, or interrupt it first.")

    async def run(self, message: UserMessage | None) -> Result:
        if message and not self.busy:
            self._session.inbox.steering.append(message)
        return await self.perform(self._converse)

    async def perform(self, work: Callable[[], Awaitable[None]]) -> Result:
        """Do `work` as a run: alone, interruptible, undone as one, and ending in a `Result`."""
        if self.busy:
            raise UsageError("A run is under way. Steer it, or interrupt it first.")
        session = self._session
        session.safety.denied.clear()
        self._answer, spent = "", session.models.ledger.mark()
        self._task = task = asyncio.create_task(self._start(work))
        try:
            status, error = await _outcome(task)
            status = "denied" if status == "done" and session.safety.denied else status
            await session.hooks.fire(RunEnd(status, self._answer))
        finally:
            self._task = None
        usage, cost = session.models.ledger.since(spent)
        denied = tuple(session.safety.denied)
        session.emit(result := Result(status, self._answer, session.id, usage, cost, denied, error))
        if (caller := asyncio.current_task()) and caller.cancelling():
            raise asyncio.CancelledError
        return result

    def interrupt(self) -> None:
        if self._task:
            self._task.cancel()

    async def _start(self, work: Callable[[], Awaitable[None]]) -> None:
        for news in await self._session.hooks.fire(RunStart()):
            self._session.tell(news)
        await work()

    async def _converse(self) -> None:
        session = self._session
        await session.models.connect()
        await session.prompts.ensure_prefix()
        run = Run(
            session.conversation,
            session.models,
            session.tools.dispatcher(),
            session.inbox,
            session.hooks,
            session.emit,
            session.settings.max_steps,
        )
        try:
            await self._until_accepted(run)
        finally:
            self._answer = run.answer

    async def _until_accepted(self, run: Run) -> None:
        session = self._session
        if session.parent or not (session.settings.check or session.settings.output_schema):
            return await run.until_idle()
        from treadle.app.acceptance import until_accepted

        return await until_accepted(session, run)


async def _outcome(task: asyncio.Task[None]) -> tuple[Status, str | None]:
    try:
        await task
    except asyncio.CancelledError:
        return "interrupted", None
    except Exception as error:
        return failure(error)
    return "done", None


def failure(error: Exception) -> tuple[Status, str]:
    """The status that an error stands for, and its message, free of keys."""
    text = str(error)
    if not isinstance(error, TreadleError):
        import traceback

        text = "Treadle hit a bug:\n" + "".join(traceback.format_exception(error))
    statuses: dict[type, Status] = {UsageError: "misconfigured", LimitReached: "limit"}
    status = next((status for kind, status in statuses.items() if isinstance(error, kind)), None)
    return status or "failed", well_formed(redact(text))

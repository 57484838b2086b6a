"""One job at a time, and what becomes of the lines that are sent meanwhile.

Nothing that the user sent is lost: it reaches the model, waits its turn, or returns to the editor.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import TYPE_CHECKING

from treadle.app.runs import failure
from treadle.tui import jobs

if TYPE_CHECKING:
    from treadle.tui.app import Ui

Job = Callable[[], Awaitable[bool]]
"""True if it went well, so that what is waiting may follow."""


class Worker:
    def __init__(self, ui: Ui) -> None:
        self.backlog: list[str] = []
        self.since = time.monotonic()
        self._ui = ui
        self._open = False
        self._job: asyncio.Task[bool] | None = None
        self._errands: set[asyncio.Task[None]] = set()
        self._woken = False

    @property
    def busy(self) -> bool:
        return self._job is not None or not self._open

    def start(self, job: Job) -> None:
        async def work() -> bool:
            return await job()

        self._open, self.since = True, time.monotonic()
        self._job = asyncio.create_task(work())
        self._job.add_done_callback(self._ended)

    def send(self, line: str, *, queued: bool = False) -> None:
        if not self.busy:
            self.start(partial(jobs.perform, self._ui, line))
        elif self._open and not jobs.needs_idle(line):
            self.errand(jobs.perform(self._ui, line))
        elif self._ui.session.runs.busy and jobs.is_prompt(line):
            self.errand(self._interject(line, queued))
        else:
            self.backlog.append(line)

    def wake(self) -> None:
        self._woken = True
        if not self.busy:
            self._next()

    def errand(self, work: Coroutine[None, None, object]) -> None:
        """Do something beside the job."""

        async def reporting() -> None:
            try:
                await work
            except Exception as error:
                self._ui.transcript.notice(failure(error)[1], "error")
            self._ui.changed()

        self._errands.add(task := asyncio.create_task(reporting()))
        task.add_done_callback(self._errands.discard)

    def interrupt(self) -> None:
        if self._ui.session.runs.busy:
            self._ui.session.interrupt()  # Unlike cancelling, this lets the run end in order.
        elif self._job:
            self._job.cancel()

    async def stop(self) -> None:
        self._open = False
        self.interrupt()
        for errand in self._errands:
            errand.cancel()
        await asyncio.gather(*self._errands, *filter(None, [self._job]), return_exceptions=True)

    async def _interject(self, line: str, queued: bool) -> None:
        session = self._ui.session
        message = await session.prompts.compose(line)
        if session.runs.busy:
            (session.follow_up if queued else session.steer)(message)
        else:
            self.send(line)

    def _ended(self, job: asyncio.Task[bool]) -> None:
        ui, self._job, went_well = self._ui, None, False
        if job.cancelled():
            ui.transcript.notice("Interrupted.", "warning")
        elif isinstance(error := job.exception(), Exception):
            ui.transcript.notice(failure(error)[1], "error")
        else:
            went_well = job.result()
        self.backlog[:0] = [jobs.as_prompt(each.text) for each in ui.session.inbox.take_back()]
        if went_well and self._open:
            self._next()
        else:
            ui.hand_back(self.backlog)
            self.backlog, self._woken = [], False
        ui.changed()

    def _next(self) -> None:
        if self.backlog:
            self.send(self.backlog.pop(0))
        elif self._woken and self._ui.session.inbox.notes:
            self._woken = False
            self.start(partial(jobs.converse, self._ui, None))

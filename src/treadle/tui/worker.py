"""One job at a time, and what becomes of the lines that are sent meanwhile.

Nothing that the user sent is lost: it reaches the model, waits its turn, or returns to the editor.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial

from treadle.runs import failure
from treadle.session import Session
from treadle.tui.input.editor import Editor
from treadle.tui.jobs import Jobs, as_prompt, is_prompt, needs_idle
from treadle.tui.transcript import Transcript

Job = Callable[[], Awaitable[bool]]
"""True if it went well, so that what is waiting may follow."""


class Worker:
    def __init__(
        self,
        session: Session,
        jobs: Jobs,
        transcript: Transcript,
        editor: Editor,
        changed: Callable[[], None],
    ) -> None:
        self.backlog: list[str] = []
        self.since = time.monotonic()
        self._session = session
        self._jobs = jobs
        self._transcript = transcript
        self._editor = editor
        self._changed = changed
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
            self.start(partial(self._jobs.perform, line))
        elif self._open and not needs_idle(line):
            self.errand(self._jobs.perform(line))
        elif self._session.runs.busy and is_prompt(line):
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
                self._transcript.notice(failure(error)[1], "error")
            self._changed()

        self._errands.add(task := asyncio.create_task(reporting()))
        task.add_done_callback(self._errands.discard)

    def interrupt(self) -> None:
        if self._session.runs.busy:
            self._session.interrupt()  # Unlike cancelling, this lets the run end in order.
        elif self._job:
            self._job.cancel()

    async def stop(self) -> None:
        self._open = False
        self.interrupt()
        for errand in self._errands:
            errand.cancel()
        await asyncio.gather(*self._errands, *filter(None, [self._job]), return_exceptions=True)

    async def _interject(self, line: str, queued: bool) -> None:
        session = self._session
        message = await session.composer.compose(line)
        if session.runs.busy:
            (session.follow_up if queued else session.steer)(message)
        else:
            self.send(line)

    def _ended(self, job: asyncio.Task[bool]) -> None:
        self._job, went_well = None, False
        if job.cancelled():
            self._transcript.notice("Interrupted.", "warning")
        elif isinstance(error := job.exception(), Exception):
            self._transcript.notice(failure(error)[1], "error")
        else:
            went_well = job.result()
        undelivered = self._session.inbox.take_back()
        self._session.composer.take_back(undelivered)
        self.backlog[:0] = [as_prompt(each.text) for each in undelivered]
        if went_well and self._open:
            self._next()
        else:
            self._editor.hand_back(self.backlog)
            self.backlog, self._woken = [], False
        self._changed()

    def _next(self) -> None:
        if self.backlog:
            self.send(self.backlog.pop(0))
        elif self._woken and self._session.inbox.notes:
            self._woken = False
            self.start(partial(self._jobs.converse, None))

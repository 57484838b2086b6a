"""Recording a session's runs, and those of its sub-agents, so that they can be undone."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from threading import Event

from msgspec import Struct

from treadle.agent.inbox import RunState
from treadle.core.entries import Fact
from treadle.core.errors import TreadleError
from treadle.core.events import FileChange, FilesChanged, Notice
from treadle.core.shell import Shell
from treadle.core.tools import Effects
from treadle.core.workspace import Workspace
from treadle.tools.shell.jobs import Jobs
from treadle.undo.log import Log, Step
from treadle.undo.marks import MARK, UNWATCHED
from treadle.undo.observer import Observer
from treadle.undo.report import listing, some_of
from treadle.undo.slots import BEAT_SECONDS
from treadle.undo.snapshot import Scope
from treadle.undo.tracker import Tracker
from treadle.undo.versions import split_offered
from treadle.undo.worker import Worker

FOLDER = "undo"
MB = 1 << 20
_PATIENCE_SECONDS = 2
_SETTLE_SECONDS = 0.02


class RecordedCall(Struct, frozen=True):
    shell: Shell
    """The one for the call to use."""
    notes: list[str] = []
    """For the model, about writes that were refused."""


class Recording:
    def __init__(self, workspace: Workspace, state: RunState) -> None:
        self.worker = Worker(workspace.home / FOLDER)
        self.applying = asyncio.Lock()
        """Sub-agents finish at once, and each must merge with what the last one applied."""
        self._workspace, self._root, self._state = workspace, workspace.root, state
        self._loop = asyncio.get_running_loop()
        self._stop = Event()
        self._latest: Step | None = None
        self._open: set[Step] = set()
        self._jobs: set[Jobs] = set()
        self._at_any_size: set[str] = set()
        self._prepared = False
        self._last_write = 0.0
        self._is_active = asyncio.Event()
        self._settling: asyncio.Task[None] | None = None

    @cached_property
    def tracker(self) -> Tracker:
        """For the worker's thread."""
        limits = self._workspace.settings.undo
        cap = limits.max_total_mb * MB
        scope = Scope(self._root, self._workspace.home, limits.max_file_mb * MB, cap / 2)
        return Tracker(self.worker.store, scope, cap, self._stop)

    @property
    def has_begun(self) -> bool:
        """Whether the current run has made a call that may write."""
        return self._latest is not None

    def prepare(self) -> None:
        """Start on the first snapshot. If that fails, the first command will say why."""
        self.worker.do(lambda: self.tracker.prepare()).cancel()

    @asynccontextmanager
    async def call(
        self,
        caller: Workspace,
        quarantine: Callable[[], Awaitable[None]],
        effects: Effects,
        shell: Shell,
    ) -> AsyncIterator[RecordedCall]:
        settings = self._workspace.settings
        if not settings.undo.enabled:
            yield RecordedCall(shell)
            return
        can_observe = settings.undo.observe and shell.reports_writes
        is_command = effects.command is not None
        # Unobserved, what changes while only a job runs is the user's.
        sweeps = effects.opaque or (is_command and not can_observe and not effects.background)
        # A hook may follow, and its time limit is not meant for a first snapshot.
        if (sweeps or (settings.hooks and not can_observe)) and not self._prepared:
            await self._await_snapshot()
        self._jobs.add(caller.resource(Jobs))
        async with self.step([str(path) for path in effects.writes], sweeps=sweeps) as step:
            assert step
            observer = self._observer(None if effects.background else step)
            observed = shell.observed(observer) if is_command and can_observe else shell
            if is_command or sweeps:
                self._note_writable_roots(step)
            try:
                yield RecordedCall(observed, observer.notes)
            finally:
                if is_command or sweeps:  # What it sets aside is recorded under its new name.
                    await quarantine()
            if observer.failure:
                raise observer.failure

    @asynccontextmanager
    async def step(self, writes: Sequence[str], *, sweeps: bool) -> AsyncIterator[Step | None]:
        if not self._workspace.settings.undo.enabled:
            yield None
            return
        step, has_jobs = self._next_step(), self._has_jobs()
        self._open.add(step)
        try:
            await self.worker.do(
                lambda: self.tracker.begin(step, writes, sweeps=sweeps, has_jobs=has_jobs)
            )
            # Only now: a mark whose run is not in the store would read as pruned.
            self._workspace.conversation.add(Fact(MARK + step.run, step.number))
            self._settling = self._settling or asyncio.create_task(self._settle())
            self._is_active.set()
            yield step
        finally:
            self._open.discard(step)
            await self._finish(step)
            if not self._state.busy and not self._open:
                await self.end_run(announce=False)

    async def start_run_for_jobs(self) -> None:
        """After an undo. What they write from now on must not join a run that was taken back."""
        if self._has_jobs():
            async with self.step([], sweeps=False):
                pass

    async def catch_up(self) -> None:
        """Record what jobs have written so far."""
        await self._finish(None)

    async def end_run(self, *, announce: bool) -> tuple[FileChange, ...]:
        last, self._latest = self._latest, None
        if last is None:
            return ()

        def changed() -> tuple[FileChange, ...]:
            work, _ = split_offered(Log(self.worker.store).work(last.run, 1, last.number))
            return listing(self._root, work)

        with suppress(TreadleError):  # The record is finished later, as after a crash.
            await self.catch_up()
            if announce and (files := await self.worker.do(changed)):
                self._workspace.emit(FilesChanged(files))
                return files
        return ()

    async def close(self) -> None:
        if self._settling:
            self._settling.cancel()
        self._stop.set()
        self._jobs.clear()
        with suppress(TreadleError):
            await self.catch_up()
        await self.worker.do(lambda: self.tracker.close() if "tracker" in vars(self) else None)
        await self.worker.close()

    def _next_step(self) -> Step:
        if last := self._latest:
            self._latest = Step(last.run, last.number + 1)
        else:
            self._latest = Step(os.urandom(8).hex(), 1)
        return self._latest

    def _has_jobs(self) -> bool:
        return any(not job.watcher.done() for jobs in self._jobs for job in jobs.by_id.values())

    async def _finish(self, step: Step | None) -> None:
        has_jobs = self._has_jobs()

        def finish() -> None:
            if "tracker" in vars(self):
                self.tracker.finish(step, has_jobs=has_jobs)

        await self.worker.do(finish)

    def _observer(self, step: Step | None) -> Observer:
        parts = (self._workspace, self.worker, self.tracker)
        return Observer(*parts, step, self._loop, self._note_write, self._at_any_size, [])

    def _note_write(self) -> None:
        """On the sandbox's thread."""
        self._last_write = time.monotonic()
        if not self._is_active.is_set():
            with suppress(RuntimeError):  # The session has closed.
                self._loop.call_soon_threadsafe(self._is_active.set)

    async def _settle(self) -> None:
        """Look for changes that are over: soon after a write, and less often as time passes."""
        while await self._is_active.wait():
            self._is_active.clear()
            await asyncio.sleep(_SETTLE_SECONDS)
            if self.tracker.is_waiting:
                with suppress(TreadleError):  # The call's end will say so.
                    await self.worker.do(self.tracker.settle)
                pause = min(time.monotonic() - self._last_write, BEAT_SECONDS)
                with suppress(TimeoutError):
                    async with asyncio.timeout(pause):
                        await self._is_active.wait()
                self._is_active.set()

    def _note_writable_roots(self, step: Step) -> None:
        conversation = self._workspace.conversation
        has_roots = self._workspace.settings.permissions.writable_roots
        if has_roots and UNWATCHED + step.run not in conversation.facts:
            conversation.add(Fact(UNWATCHED + step.run, True))

    async def _await_snapshot(self) -> None:
        waiting = Notice("Waiting for undo's first snapshot of this project.")
        timer = self._loop.call_later(_PATIENCE_SECONDS, self._workspace.emit, waiting)
        try:
            paths = await self.worker.do(lambda: self.tracker.prepare())
        finally:
            timer.cancel()
        self._prepared = True
        if names := some_of(self._root, paths):
            text = f"Too large for undo to cover, if a command overwrites them: {names}."
            self._workspace.emit(Notice(text, "warning"))

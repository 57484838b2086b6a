"""What a session's runs changed in the workspace.

This is only the front: nothing of undo is imported until a call may write.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from treadle.core.entries import Entry
from treadle.core.hooks import BeforeStep, ConversationChanged
from treadle.core.tools import Call, Effects, Output

if TYPE_CHECKING:
    from treadle.app.changes.isolation import Isolation
    from treadle.app.changes.recording import Recording
    from treadle.app.changes.undoing import Undoing
    from treadle.app.session import Session
    from treadle.undo.report import Report

ISOLATED = "isolated"
_LARGE_INDEX = 200_000  # Bytes of git's index: about 2,000 files.
_REQUEST_SECONDS = 0.05  # For the first request to leave before the scan competes with it.


class Changes:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._recording: Recording | None = None
        self._isolation: Isolation | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._stop_looking = session.hooks.on(BeforeStep, self._look_ahead)
        session.hooks.on(ConversationChanged, self._follow)

    async def open(self) -> None:
        session = self._session
        if session.parent:
            session.root = session.parent.root
        asked = session.overrides.get("isolate") if session.parent else session.settings.isolate
        if asked or ISOLATED in session.conversation.facts:
            from treadle.app.changes.isolation import Isolation

            self._isolation = await Isolation.open(session)

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        recording, self._recording = self._recording, None
        isolation, self._isolation = self._isolation, None
        if recording:
            await recording.close()
        if isolation:
            await isolation.close()

    async def record(
        self, call: Call, effects: Effects, run: Callable[[], Awaitable[Output]]
    ) -> Output:
        session = self._session
        commands = effects.command is not None and call.access != "read-only"
        sweeps = commands or effects.opaque
        if not sweeps and not effects.writes:
            return await run()
        writes = [str(path) for path in effects.writes]
        if self._isolation and writes:
            await self._isolation.note_written(writes)
        if self._works_apart:
            return await run()
        async with self.recording.step(session, writes, sweeps=sweeps):
            return await run()

    def recorded(self) -> AbstractAsyncContextManager[None]:
        """Around a shell hook. What it writes is part of a run that has begun to change files."""
        recording = (self._session.parent or self._session).changes._recording
        if recording and recording.has_begun and not self._works_apart:
            return recording.step(self._session, (), sweeps=True)
        return nullcontext()

    def relocated(self, env: dict[str, str]) -> dict[str, str]:
        """A command's environment, with its search paths leading into the isolated copy."""
        if parent := self._session.parent:
            env = parent.changes.relocated(env)
        return self._isolation.relocated(env) if self._isolation else env

    async def undo(self, *, confirm: bool = False) -> Report:
        """Take back the last run that changed files. `confirm` lists them and asks first."""
        return await self._undoing.undo(confirm=confirm)

    async def redo(self) -> Report:
        """Take back the last undo."""
        return await self._undoing.redo()

    async def diff(self, *, whole_session: bool = False) -> str:
        """What undo would take back: once, or in all."""
        return await self._undoing.diff(whole_session=whole_session)

    async def move(
        self, old_path: Sequence[Entry], new_path: Sequence[Entry], elsewhere: Sequence[Entry] = ()
    ) -> Report:
        """Take the files from one point of the tree to another. `elsewhere` is the rest of it."""
        return await self._undoing.move(old_path, new_path, elsewhere)

    async def apply(self) -> Report:
        """Merge an isolated session's work into the project."""
        from treadle.app.changes.isolation import apply

        return await apply(self._session, self._isolation)

    @property
    def recording(self) -> Recording:
        """A sub-agent shares its parent's."""
        if parent := self._session.parent:
            return parent.changes.recording
        if self._recording is None:
            from treadle.app.changes.recording import Recording

            self._recording = Recording(self._session)
        return self._recording

    @property
    def _works_apart(self) -> bool:
        """An isolated sub-agent's changes join its parent's run only when they are applied."""
        return bool(self._session.parent and self._isolation)

    @cached_property
    def _undoing(self) -> Undoing:
        from treadle.app.changes.undoing import Undoing

        return Undoing(self._session)

    async def _follow(self, hook: ConversationChanged) -> None:
        """A resumed conversation works where it did before."""
        session, current = self._session, self._isolation and self._isolation.name
        name = session.conversation.facts.get(ISOLATED)
        stays = not name and (session.settings.isolate or session.conversation.prefix is None)
        if name != current and not stays:
            await self.close()
            session.root = session.project
            await self.open()

    async def _look_ahead(self, hook: BeforeStep) -> None:
        """In a large repository, take the first snapshot while the model replies."""
        session = self._session
        if session.parent or session.safety.mode == "plan" or not session.settings.undo.enabled:
            return
        self._stop_looking()
        with suppress(OSError):
            if (session.project / ".git" / "index").stat().st_size > _LARGE_INDEX:
                loop = asyncio.get_running_loop()
                self._timer = loop.call_later(_REQUEST_SECONDS, lambda: self.recording.prepare())

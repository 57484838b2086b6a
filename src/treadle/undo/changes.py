"""What a session's runs changed in the workspace.

This is only the front: nothing else of undo is imported until a call may write.
"""

from __future__ import annotations

import asyncio
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from treadle.agent.inbox import RunState
from treadle.config.config import Config
from treadle.core.entries import Entry, Fact
from treadle.core.errors import UsageError
from treadle.core.events import FileChange
from treadle.core.shell import Shell
from treadle.core.tools import Effects, Output, Perform
from treadle.core.workspace import Workdir, Workspace
from treadle.undo.marks import ISOLATED

if TYPE_CHECKING:
    from treadle.agent.conversation import Conversation
    from treadle.undo.isolation.isolation import Isolation
    from treadle.undo.recording import Recording
    from treadle.undo.report import Report
    from treadle.undo.undoing import Confirm, Undoing

_LARGE_INDEX = 200_000  # Bytes of git's index: about 2,000 files.
_REQUEST_SECONDS = 0.05  # For the first request to leave before the scan competes with it.


class Changes:
    def __init__(
        self,
        config: Config,
        workdir: Workdir,
        conversation: Conversation,
        workspace: Workspace,
        state: RunState,
        quarantine: Callable[[], Awaitable[None]],
        parent: Changes | None = None,
    ) -> None:
        """A sub-agent's changes are recorded as part of its `parent`'s run."""
        self._config = config
        self._workdir = workdir
        self._conversation = conversation
        self._workspace = workspace
        self._state = state
        self._quarantine = quarantine
        self._top: Changes = parent._top if parent else self
        self._recording: Recording | None = None
        self.isolation: Isolation | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._looked_ahead = parent is not None

    async def open(self) -> None:
        name = self._conversation.facts.get(ISOLATED)
        if self._config.settings.isolate or name:
            from treadle.undo.isolation.isolation import Isolation

            self.isolation = await Isolation.open(self._config, self._workdir, name)

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        recording, self._recording = self._recording, None
        isolation, self.isolation = self.isolation, None
        if recording:
            await recording.close()
        if isolation:
            await isolation.close(self._conversation.journal.id, self._workspace.emit)

    async def record(self, effects: Effects, run: Perform, shell: Shell) -> Output:
        commands = effects.command is not None and shell.access != "read-only"
        if not (commands or effects.opaque or effects.writes):
            return await run(shell)
        writes = [str(path) for path in effects.writes]
        if self.isolation and writes:
            await self.isolation.note_written(writes)
        if self._works_apart:
            return await run(shell)
        recording, effects = self.recording, effects if commands else replace(effects, command=None)
        async with recording.call(self._workspace, self._quarantine, effects, shell) as call:
            output = await run(call.shell)
        return replace(output, text="\n".join([output.text, *call.notes])) if call.notes else output

    @asynccontextmanager
    async def recorded(self, shell: Shell) -> AsyncIterator[Shell]:
        """Around a shell hook. What it writes is part of a run that has begun to change files."""
        recording = self._top._recording
        if recording and recording.has_begun and not self._works_apart:
            hook = Effects(command="")
            async with recording.call(self._workspace, self._quarantine, hook, shell) as call:
                yield call.shell
        else:
            yield shell

    async def undo(
        self, *, confirm: Confirm = False, everything: bool = False, skip: bool = False
    ) -> Report:
        """Take back the last run that changed files. `confirm` lists them and asks first.

        `everything` includes what jobs wrote to ignored files. `skip` gives up on the files that
        the last undo had to leave, and goes on to the run before.
        """
        return await self._undoing().undo(confirm=confirm, everything=everything, skip=skip)

    async def redo(self, *, skip: bool = False) -> Report:
        """Take back the last undo."""
        return await self._undoing().redo(skip=skip)

    async def diff(self, *, whole_session: bool = False) -> str:
        """What undo would take back: once, or in all."""
        return await self._undoing().diff(whole_session=whole_session)

    async def move(
        self,
        old_path: Sequence[Entry],
        new_path: Sequence[Entry],
        elsewhere: Sequence[Entry] = (),
        *,
        confirm: bool = False,
    ) -> Report:
        """Take the files from one point of the tree to another. `elsewhere` is the rest of it.

        `confirm` asks first, if some file may be the user's own work.
        """
        return await self._undoing().move(old_path, new_path, elsewhere, confirm=confirm)

    async def apply(self, *, commits: bool = True) -> Report:
        """Merge an isolated session's work into the project. Without `commits`, only its files."""
        if self.isolation is None:
            raise UsageError(
                "This session works in the project itself, so there is nothing to apply."
            )
        self._state.require_idle()
        async with self.recording.applying:
            facts = self._conversation.facts
            return await self.isolation.apply(self._step, facts, commits=commits)

    @property
    def recording(self) -> Recording:
        top = self._top
        if top._recording is None:
            from treadle.undo.recording import Recording

            top._recording = Recording(top._workspace, top._state)
        return top._recording

    async def before_run(self) -> str | None:
        """Ties the conversation to its isolated copy. Returns a note, if that is a move."""
        if not self.isolation or self._conversation.facts.get(ISOLATED) == self.isolation.name:
            return None
        self._conversation.add(Fact(ISOLATED, self.isolation.name))
        note = f"You now work in {self._workdir.root}, a copy of the project."
        return note if self._conversation.prefix else None

    async def before_request(self, *, may_write: bool) -> None:
        if may_write and not self._looked_ahead and self._config.settings.undo.enabled:
            self._looked_ahead = True
            self._look_ahead()

    async def after_run(self) -> tuple[FileChange, ...]:
        """Announces what the run changed, and returns it."""
        return await self._recording.end_run(announce=True) if self._recording else ()

    async def follow_conversation(self) -> None:
        """A resumed conversation works where it did before."""
        current = self.isolation and self.isolation.name
        name = self._conversation.facts.get(ISOLATED)
        stays = not name and (self._config.settings.isolate or self._conversation.prefix is None)
        if name != current and not stays:
            await self.close()
            self._workdir.leave()
            await self.open()

    @property
    def _works_apart(self) -> bool:
        """An isolated sub-agent's changes join its parent's run only when they are applied."""
        return self._top is not self and self.isolation is not None

    @asynccontextmanager
    async def _step(self, writes: Sequence[str]) -> AsyncIterator[None]:
        async with self.recording.step(writes, sweeps=False):
            yield

    def _undoing(self) -> Undoing:
        from treadle.undo.undoing import Undoing

        return Undoing(self._workspace, self._state, self.recording)

    def _look_ahead(self) -> None:
        """If a large repository will need a snapshot, take it while the model replies."""
        if sys.platform == "linux" and self._config.settings.undo.observe:
            return
        with suppress(OSError):
            if (self._config.project / ".git" / "index").stat().st_size > _LARGE_INDEX:
                loop = asyncio.get_running_loop()
                self._timer = loop.call_later(_REQUEST_SECONDS, lambda: self.recording.prepare())

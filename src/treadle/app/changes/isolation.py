"""A session that works in its own copy of the project."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from treadle.app.changes import ISOLATED
from treadle.app.changes.recording import MB
from treadle.app.changes.undoing import marks_on
from treadle.core.entries import Fact
from treadle.core.errors import UsageError
from treadle.core.events import Notice
from treadle.core.hooks import RunStart
from treadle.core.text import one_line
from treadle.undo.borrowing import Relocation
from treadle.undo.report import Report, label
from treadle.undo.worker import Worker
from treadle.undo.worktree import FOLDER, UNAPPLIED, Worktree

if TYPE_CHECKING:
    from treadle.app.session import Session

_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV")


class Isolation:
    def __init__(self, session: Session, name: str, worker: Worker, worktree: Worktree) -> None:
        self.name = name
        self._session, self._worker, self._worktree = session, worker, worktree
        self._unhook = session.hooks.on(RunStart, self._claim_conversation)

    @classmethod
    async def open(cls, session: Session) -> Isolation:
        """A conversation whose copy was cleaned up gets a new one in the same place."""
        name = str(session.conversation.facts.get(ISOLATED) or os.urandom(5).hex())
        if not re.fullmatch("[0-9a-f]+", name):
            raise UsageError(f"This session names an isolated copy that cannot exist: {name!r}.")
        worker, settings = Worker(session.home / FOLDER / name), session.settings
        project = session.root if session.parent else session.project

        def prepare() -> Worktree:
            worktree = Worktree(worker.store, session.home)
            worktree.open(project, settings.isolate_links, settings.undo.max_total_mb * MB)
            return worktree

        try:
            worktree = await worker.do(prepare)
        except BaseException:
            await worker.close()
            raise
        session.root = worktree.root
        return cls(session, name, worker, worktree)

    async def close(self) -> None:
        self._unhook()
        try:
            if held := await self._worker.do(self._worktree.close):
                way = f" See `treadle apply {self._session.id}`." if held == UNAPPLIED else ""
                self._session.emit(Notice(f"Kept {self._worktree.root}: it holds {held}.{way}"))
        finally:
            await self._worker.close()

    def relocated(self, env: dict[str, str]) -> dict[str, str]:
        move = Relocation(self._worktree.top, self._worktree.copy)
        return env | {name: move.search_path(env[name]) for name in _SEARCH_PATHS if name in env}

    async def note_written(self, paths: list[str]) -> None:
        await self._worker.do(lambda: self._worktree.note_written(paths))

    async def apply(self) -> Report:
        session, worktree = self._session, self._worktree
        paths = [change.path for change in await self._worker.do(worktree.pending)]
        ignored = [label(worktree.root, path) for path in await self._worker.do(worktree.leftovers)]
        advice = [f"Ignored, so not applied: {one_line(', '.join(ignored), 400)}"] * bool(ignored)
        if not paths:
            undone = any(mark < 0 for mark in marks_on(session.history.entries()).values())
            advice += ["If you undid an apply, it is redo that brings it back."] * undone
            return Report("Nothing to apply.", advice=tuple(advice))
        recording = session.changes.recording
        async with recording.applying, recording.step(session, paths, sweeps=False):
            plan = await self._worker.do(worktree.apply)
        if plan.left or ignored:
            advice.append(f"What was not applied is kept in {worktree.root}.")
        title = f"Applied the changes to {worktree.project}."
        return Report.of(title, plan, worktree.project, advice)

    async def _claim_conversation(self, hook: RunStart) -> str | None:
        conversation = self._session.conversation
        if conversation.facts.get(ISOLATED) == self.name:
            return None
        conversation.add(Fact(ISOLATED, self.name))
        news = f"You now work in {self._session.root}, a copy of the project."
        return news if conversation.prefix else None


async def apply(session: Session, isolation: Isolation | None) -> Report:
    if isolation is None:
        raise UsageError("This session works in the project itself, so there is nothing to apply.")
    session.runs.require_idle()
    return await isolation.apply()

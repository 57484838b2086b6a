"""A session that works in its own copy of the project."""

import asyncio
import os
import re
import sqlite3
import stat
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from treadle.config.config import Config
from treadle.core.errors import Halted, UsageError
from treadle.core.events import Emit, FileChange, Notice
from treadle.core.secrets import redact
from treadle.core.text import one_line
from treadle.core.workspace import Workdir
from treadle.host.diffs import unified
from treadle.host.files import decode, is_binary
from treadle.host.git import GitFailed
from treadle.undo.isolation.aside import DAYS
from treadle.undo.isolation.base import ABSENT, FOLDER, Version
from treadle.undo.isolation.carrying import Applied, in_stages
from treadle.undo.isolation.conflicts import Choice, Side
from treadle.undo.isolation.link_dependencies import Relocation
from treadle.undo.isolation.private_copy import UNAPPLIED, PrivateCopy, close_abandoned
from treadle.undo.isolation.work import Change, Work
from treadle.undo.marks import marks_in
from treadle.undo.report import Report, label

COPIES = "worktrees"
Recorded = Callable[[list[str]], AbstractAsyncContextManager[None]]
"""Goes around writes to these paths, so that undo covers them."""
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV")
_PACKAGES = "Installed only in the copy, so install them in the project too"
_IGNORED = "Ignored, so not applied"
_DIFF_LIMIT = 2 << 20
T = TypeVar("T")


class Isolation:
    def __init__(self, name: str, copy: PrivateCopy) -> None:
        self.name = name
        self._copy = copy
        self._has_named_packages = False
        self._thread = ThreadPoolExecutor(1, "isolation")

    @classmethod
    async def open(cls, config: Config, workdir: Workdir, stored_name: object) -> "Isolation":
        """A conversation whose copy was cleaned up gets a new one in the same place."""
        name = str(stored_name or os.urandom(5).hex())
        if not re.fullmatch("[0-9a-f]+", name):
            raise UsageError(f"This session names an isolated copy that cannot exist: {name!r}.")
        folder = Path(os.path.realpath(config.home / COPIES / name))
        copy = PrivateCopy(folder, config.home, config.settings.isolate_links)
        isolation, max_size = cls(name, copy), config.settings.undo.max_total_mb * 2**20
        try:
            await isolation._do(lambda: copy.open(workdir.start, max_size))
        except asyncio.CancelledError:
            with suppress(Halted):
                await isolation._do(copy.close)
            raise
        workdir.enter(copy.root, isolation._relocated)
        return isolation

    @property
    def project(self) -> Path:
        """Where its work applies."""
        return self._copy.project

    async def close(self, session_id: str, emit: Emit) -> None:
        try:
            closed = await self._do(self._copy.close)
            if closed.packages and not self._has_named_packages:
                emit(Notice(_named(_PACKAGES, closed.packages)))
            if held := closed.held:
                way = "See" if held == UNAPPLIED else "To remove it, add --discard to"
                text = f"Kept {self._copy.root}: it holds {held}."
                emit(Notice(f"{text} {way} `treadle apply {session_id}`."))
        finally:
            self._thread.shutdown(wait=False)

    async def set_disposable(self, disposable: bool) -> None:
        """A disposable copy goes when its session closes, whatever it holds."""
        await self._do(lambda: self._copy.set_disposable(disposable))

    async def note_written(self, paths: list[str]) -> None:
        await self._do(lambda: self._copy.note_written(paths))

    async def changed(self) -> tuple[FileChange, ...]:
        """The files that are not applied yet."""
        return self._listing((await self._do(self._copy.work)).changes)

    async def diff(self, hides: Callable[[Path], bool]) -> str:
        """The work that is not applied yet."""
        copy = self._copy

        def make() -> str:
            shown = (each for each in copy.versions() if not hides(copy.copy / each[0]))
            return "".join(_diff(self._label(name), old, new) for name, old, new in shown)

        return redact(await self._do(make))

    async def missing_packages(self, work: Work | None = None) -> str:
        """What to tell the user, if the copy has installed some that the project lacks."""
        copy, self._has_named_packages = self._copy, True
        return _named(_PACKAGES, await self._do(lambda: copy.own_packages(work or copy.work())))

    async def conflicts(self) -> list[str]:
        """The files that `apply` would leave alone."""
        return list(map(self._label, await self._do(self._copy.conflicts)))

    async def resolve(
        self, choice: Choice, *, even_if_edited: bool, by_agent: bool = False
    ) -> list[str]:
        """Settle the conflicts in the copy, for the next `apply`. Returns the files.

        `even_if_edited` includes those that a later edit on one side would settle. Markers that
        are there `by_agent` keep their file from being applied.
        """
        work = partial(self._copy.resolve, choice, by_agent=by_agent, even_if_edited=even_if_edited)
        return list(map(self._label, await self._do(work)))

    async def set_ignored_aside(self) -> str:
        """So that they do not keep the whole copy. Returns what to tell the user."""
        if not (names := (await self._do(self._copy.work)).ignored):
            return ""
        folder = await self._do(lambda: self._copy.set_aside(names))
        return f"{_named(_IGNORED, map(self._label, names))}\nKept for {DAYS} days in {folder}"

    async def apply(self, recorded: Recorded, facts: Mapping[str, Any], *, commits: bool) -> Report:
        """Without `commits` it leaves the user's branch alone, and puts them on a new one."""
        copy, applied = self._copy, Applied()
        work = await self._do(copy.work_to_apply)
        async with AsyncExitStack() as steps:
            for changes in await self._do(lambda: in_stages(copy.top, work.changes)):
                paths = [str(copy.top / change.name) for change in changes]
                await steps.enter_async_context(recorded(paths))
                await self._do(partial(copy.apply, changes, applied))
        advice = [_beaten(self._label(n), side, kept) for (n, side), kept in applied.beaten.items()]
        if not applied.left:
            try:
                advice += await self._do(lambda: copy.bring_commits(as_commits=commits))
            except GitFailed as error:  # The files have arrived, which the report must still say.
                applied.left[".git"] = one_line(f"its commits cannot be fetched. {error}", 300)
        title = f"Applied the changes to {copy.project}."
        if not (work.changes or advice):
            title = "Nothing to apply."
            if any(mark < 0 for mark in marks_in(facts).values()):
                advice.append("If you undid an apply, it is redo that brings it back.")
        ignored = _named(_IGNORED, map(self._label, work.ignored))
        advice += filter(None, [ignored, await self.missing_packages(work)])
        if applied.left or work.ignored:
            advice.append(f"What was not applied is kept in {copy.root}.")
        merged = frozenset(map(self._label, applied.merged))
        left = {self._label(name): why for name, why in sorted(applied.left.items())}
        return Report(title, self._listing(applied.changes), merged, left, tuple(advice))

    def _listing(self, changes: Iterable[Change]) -> tuple[FileChange, ...]:
        """A folder is listed only if nothing inside it is."""
        changes = sorted(changes, key=lambda change: change.name)
        parents, files = {os.path.dirname(change.name) for change in changes}, []
        for change in changes:
            is_folder = {change.before, change.after} <= {ABSENT.kind, FOLDER.kind}
            if not (is_folder and change.name in parents):
                name = self._label(change.name) + ("/" if is_folder else "")
                if change.before and change.after:
                    files.append(FileChange(name, "modified"))
                else:
                    files.append(FileChange(name, "created" if change.after else "deleted"))
        return tuple(files)

    def _label(self, name: str) -> str:
        return label(self._copy.project, str(self._copy.top / name))

    def _relocated(self, env: dict[str, str]) -> dict[str, str]:
        move = Relocation(self._copy.top, self._copy.copy)
        return env | {name: move.search_path(env[name]) for name in _SEARCH_PATHS if name in env}

    async def _do(self, work: Callable[[], T]) -> T:
        """In order, and never left half-way: a cancelled caller waits for it."""
        future = asyncio.wrap_future(self._thread.submit(work))
        try:
            return await asyncio.shield(future)
        except asyncio.CancelledError:
            await asyncio.gather(future, return_exceptions=True)
            raise
        except (sqlite3.Error, OSError) as error:
            raise Halted(f"Cannot use the isolated copy {self.name}: {error}.") from None


def discard(home: Path, project: Path, links: list[str], name: str) -> None:
    """Remove a copy now, or when its last session closes. Its `name` may not be known."""
    copies = Path(os.path.realpath(home / COPIES))
    if name:
        with suppress(FileNotFoundError):
            PrivateCopy(copies / name, home, links).set_disposable(True)
    close_abandoned(copies, project, home, links)


def remove_disposable(home: Path) -> None:
    """Those that are not in use."""
    close_abandoned(Path(os.path.realpath(home / COPIES)), None, home, [])


def _named(heading: str, names: Iterable[str]) -> str:
    listing = ", ".join(sorted(names))
    return listing and f"{heading}: {one_line(listing, 400)}"


def _beaten(name: str, loser: Side, kept: Path | None) -> str:
    winner = "copy" if loser == "project" else "project"
    news = f"In {name} the {winner}'s side won, since it was edited after the conflict."
    return f"{news} The {loser}'s version is kept for {DAYS} days: {kept}" if kept else news


def _diff(name: str, old: Version, new: Version) -> str:
    heading = ""
    if old.is_file and new.is_file and old.mode != new.mode:
        modes = f"{stat.S_IMODE(old.mode):o} to {stat.S_IMODE(new.mode):o}"
        heading = f"{name} changed mode from {modes}\n"
    if not any(is_binary(each.data) or len(each.data) > _DIFF_LIMIT for each in (old, new)):
        with suppress(UnicodeError):
            return heading + unified(name, _text(old), _text(new))
    return f"{heading}Files a/{name} and b/{name} differ\n"


def _text(version: Version) -> str | None:
    if version in (ABSENT, FOLDER):
        return None
    return decode(version.data) if version.is_file else f"link to {os.fsdecode(version.data)}\n"

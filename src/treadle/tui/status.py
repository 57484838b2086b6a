"""The status line. It takes a second row rather than leave anything out."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from treadle.core.text import count, one_line
from treadle.host.git import repository_root
from treadle.host.system import shell_argv
from treadle.session import Session
from treadle.tui.lines import GLUE, Line, clean, clip, wrap
from treadle.tui.render.blocks import gradient

BAR_CELLS = 8
COMMAND_SECONDS = 5
_OUTPUT_KEPT = 4000
_MODES = {
    "plan": "type",
    "suggest": "muted",
    "auto-edit": "success",
    "full-auto": "warning",
    "dangerous-auto": "bold error",
}


class Status:
    """It is worked out once for each change, and not at all before the session is open."""

    def __init__(self, redraw: Callable[[], None]) -> None:
        self._redraw = redraw
        self._own_text = ""
        self._command: asyncio.Task[None] | None = None
        self._session: Session | None = None
        self._rows: list[Line] = []
        self._room = 0

    def watch(self, session: Session) -> None:
        self._session = session
        self.run_command()

    @property
    def running_jobs(self) -> list[int]:
        if not (self._session and self._session.conversation.messages):  # Spares the import.
            return []
        from treadle.tools.shell.jobs import Jobs

        return [job.id for job in self._session.workspace.resource(Jobs).running]

    def run_command(self) -> None:
        """At the start and after each run."""
        session, is_running = self._session, self._command and not self._command.done()
        if session and session.settings.status_command and not is_running:
            self._command = asyncio.create_task(self._run(session, session.settings.status_command))

    async def stop(self) -> None:
        if self._command:
            self._command.cancel()
            await asyncio.wait([self._command])

    async def _run(self, session: Session, command: str) -> None:
        """Read-only, since it runs unasked in a project that the model can change."""
        output = bytearray()

        def keep(data: bytes) -> None:
            output.extend(data[: _OUTPUT_KEPT - len(output)])

        process = await session.safety.guard.shell("read-only").spawn(shell_argv(command), keep)
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(process.drained(), COMMAND_SECONDS)
        finally:
            await process.stop()
        line = output.decode(errors="replace").strip().partition("\n")[0]
        self._own_text = one_line(clean(line), 80)
        self.changed()
        self._redraw()

    def changed(self) -> None:
        self._room = 0

    def rows(self, room: int) -> list[Line]:
        if self._session and room != self._room:
            items = _setup(self._session)
            if jobs := self.running_jobs:
                items.append([("type", count(len(jobs), "job"))])
            if working := self._session.state.agents_working:
                items.append([("type", f"{count(working, 'agent')} working")])
            if waiting := self._session.state.agents_waiting:
                items.append([("warning", f"{count(waiting, 'agent')} waiting")])
            if self._own_text:
                items.append([("muted", self._own_text)])
            self._rows, self._room = _rows(items, _use(self._session), room), room
        return self._rows


def _setup(session: Session) -> list[Line]:
    model, mode, sandbox = session.model, session.safety.mode, session.safety.sandbox_name
    items: list[Line] = [
        [("accent", model.id or "no model"), ("muted", f" {model.thinking or ''}".rstrip())],
        [(_MODES[mode], mode)],
        [("warning" if sandbox.startswith("no ") else "muted", sandbox)],
        [("muted", _folder(session.project)), ("keyword", f" {_branch(session.root)}".rstrip())],
    ]
    if session.root != session.project:
        items.append([("type", "isolated")])
    return items


def _use(session: Session) -> list[Line]:
    usage, cost = session.models.ledger.total()
    items = [_context(session.compaction.used / session.model.window)]
    if usage.cache_read:
        items.append([("muted", f"{usage.cache_read / usage.prompt:.0%} cached")])
    if cost:
        items.append([("muted", f"${cost:.2f}" if cost >= 0.1 else f"${cost:.3f}")])
    return items


def _rows(setup: list[Line], use: list[Line], room: int) -> list[Line]:
    """No item is split between rows, and the figures of use stay together."""
    items = [*setup, _joined(use)]
    glued = [[(style, text.replace(" ", GLUE)) for style, text in item] for item in items]
    return [clip([("", "  "), *row], room) for row in wrap(_joined(glued), room - 2)[:2]]


def _joined(items: list[Line]) -> Line:
    return [span for item in items for span in (("", "  "), *item)][1:]


def _context(share: float) -> Line:
    filled = min(BAR_CELLS, math.ceil(round(share, 2) * BAR_CELLS))
    bar = [*gradient("━" * filled, BAR_CELLS), ("faint", "─" * (BAR_CELLS - filled))]
    return [*bar, ("warning" if share > 0.8 else "muted", f" {share:.0%}")]


def _folder(path: Path) -> str:
    if path.is_relative_to(home := Path.home()):
        path = "~" / path.relative_to(home)
    return one_line(str(path) if len(str(path)) <= 28 else f"…/{path.name}", 28)


def _branch(folder: Path) -> str:
    """Read from `.git` itself, since starting git would cost more than a frame."""
    if root := repository_root(folder):
        with suppress(OSError, ValueError):
            git = root / ".git"
            if git.is_file():
                git = root / git.read_text().removeprefix("gitdir:").strip()
            head = (git / "HEAD").read_text().strip() if (git / "HEAD").is_file() else ""
            named = head.startswith("ref: ")
            return one_line(head.removeprefix("ref: refs/heads/"), 28) if named else head[:7]
    return ""

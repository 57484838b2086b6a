"""Showing the user a project's configuration, and recording their trust in it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from treadle.app.safety.approvals import NO
from treadle.config.trust import config_files, fingerprint, set_trust
from treadle.core.errors import UsageError
from treadle.core.questions import Option, Question
from treadle.core.text import printable
from treadle.host.files import read_document

if TYPE_CHECKING:
    from treadle.app.session import Session

_QUESTION = (
    "Trust this project's configuration? It can run code as you, and change what is allowed."
)


async def offer(session: Session) -> None:
    home, project = session.home, session.project
    try:
        shown = fingerprint(home, project)
        detail = printable(_describe(project, list(config_files(home, project))))
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}.") from None
    options = [Option("once", "Yes, until it changes"), NO]
    answer = await session.ask(Question("approval", _QUESTION, options, ["no"], detail))
    if answer and answer.value == "once":
        set_trust(home, project, shown)
        try:
            await apply(session)
        except UsageError:  # A config that does not load must not stop every later start.
            set_trust(home, project, None)
            session.reload_settings()
            raise


async def apply(session: Session) -> None:
    """Bring the session in line with a change of trust."""
    before = session.settings.approval_mode
    await session.extensions.reload()
    if session.settings.approval_mode != before:
        session.safety.set_mode(session.settings.approval_mode)


def _describe(project: Path, paths: list[Path]) -> str:
    """Settings are shown whole. The rest is named, code first."""
    settings = (project / ".treadle/config.toml", project / ".mcp.json")
    whole = [
        f"# {p.relative_to(project)}\n{read_document(p).strip()}\n" for p in settings if p in paths
    ]
    rest = sorted((p for p in paths if p not in settings), key=lambda path: path.suffix != ".py")
    return "\n".join([*whole, *(f"# {path.relative_to(project)}" for path in rest)]).strip()

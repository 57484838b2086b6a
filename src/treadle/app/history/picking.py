"""Letting the user choose a stored session."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from treadle.core.errors import UsageError
from treadle.core.questions import Option, Question
from treadle.core.text import count

if TYPE_CHECKING:
    from treadle.app.session import Session

_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60))
_RECENT_SECONDS = 14 * 86_400


async def pick_session(session: Session) -> str:
    """Empty if the user backs out."""
    options = [
        Option(saved.id, saved.label, f"{when(saved.updated)} · {count(saved.turns, 'turn')}")
        for saved in session.history.sessions()
        if saved.id != session.id
    ]
    if not options:
        raise UsageError(f"There is no earlier session in {session.project}.")
    answer = await session.ask(Question("choice", "Resume which session?", options))
    return answer.value if answer else ""


def when(moment: float) -> str:
    age = time.time() - moment
    if age >= _RECENT_SECONDS:
        return time.strftime("%Y-%m-%d", time.localtime(moment))
    ages = (f"{count(int(age // size), unit)} ago" for unit, size in _UNITS if age >= size)
    return next(ages, "just now")

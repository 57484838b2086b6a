"""Moving to another point of a session, with the conversation, the files or both."""

from __future__ import annotations

from typing import TYPE_CHECKING

from treadle.store.tree import Point, points

if TYPE_CHECKING:
    from treadle.app.session import Session


class Tree:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._history = session.history

    def points(self) -> list[Point]:
        return points(self._history.branch)

"""Moving to another point of a session, with the conversation, the files or both."""

from __future__ import annotations

from typing import TYPE_CHECKING

from treadle.core.errors import UsageError
from treadle.core.messages import Note, UserMessage
from treadle.core.text import count
from treadle.history.store.tree import Outline, Point
from treadle.undo.marks import left_behind, marks_on

if TYPE_CHECKING:
    from treadle.history.history import History
    from treadle.undo.changes import Changes
    from treadle.undo.report import Report

FILES_STAYED = Note(
    "The user moved the conversation to this point but not the files, which may differ from what"
    " you saw above."
)


class Tree:
    def __init__(self, history: History, changes: Changes) -> None:
        self._history = history
        self._changes = changes

    def points(self) -> list[Point]:
        return list(Outline(self._history.branch).points())

    def turns(self) -> list[Point]:
        """The points before each of the user's prompts on the current path."""
        return [p for p in self.points() if p.depth == 0 and isinstance(p.message, UserMessage)]

    async def move(
        self, point: Point, *, conversation: bool = True, files: bool = True, confirm: bool = False
    ) -> Report | None:
        """The files go first: if they cannot, nothing moves. Returns what was done to them.

        `confirm` asks first, if some file may be the user's own work.
        """
        history = self._history
        history.settle()
        branch, here = history.branch, history.entries()
        there, report = list(branch.path(point.head).values()), None
        if files:  # They may hold runs of any branch, if the conversation once moved without them.
            elsewhere = Outline(branch).abandoned()
            report = await self._changes.move(here, there, elsewhere, confirm=confirm)
        if not conversation:
            if report and report.note:
                history.conversation.add(Note(report.note))
            return report
        branch.move(point.head)
        if report.left if report else marks_on(here) != marks_on(there):
            branch.append(FILES_STAYED)
        if not files:
            branch.extend(left_behind(here, there))
        await history.switch(branch)
        return report

    async def fork(self, turn: int) -> Point:
        """Go on in a new session from just before one of the user's turns. The files stay."""
        history = self._history
        history.settle()
        turns = self.turns()
        if not 1 <= turn <= len(turns):
            raise UsageError(
                f"There is no turn {turn}: this session has {count(len(turns), 'turn')}."
            )
        branch = history.branch.fork(turns[turn - 1].head)
        if marks_on(history.entries()) != marks_on(branch.entries()):
            branch.extend([FILES_STAYED, *left_behind(history.entries(), branch.entries())])
        await history.switch(branch)
        return turns[turn - 1]

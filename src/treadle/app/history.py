"""Which stored conversation a session is on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from treadle.agent.conversation import Conversation
from treadle.core.errors import UsageError
from treadle.store.branch import Branch
from treadle.store.database import Database

if TYPE_CHECKING:
    from treadle.app.session import Session


class History:
    def __init__(self, session: Session, resume: str | None) -> None:
        self._session = session
        self._resume = resume
        self._database = Database(session.home)
        self.conversation = Conversation(Branch(self._database, session.project), session.emit)

    async def open(self) -> None:
        if not self._resume:
            return
        branch = Branch.latest(self._database, self._session.project)
        if branch is None:
            raise UsageError(f"There is no session to continue in {self._session.project}.")
        self.conversation = Conversation(branch, self._session.emit, branch.entries())

    async def close(self) -> None:
        self._database.close()

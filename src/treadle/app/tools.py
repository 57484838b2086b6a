"""The tools of a session, and which of them travel as schemas."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from treadle.agent.dispatch import Dispatcher
from treadle.agent.toolbox import Toolbox
from treadle.core.entries import ToolSchema
from treadle.core.messages import Json, ToolCall, ToolResult
from treadle.tools import TRAVELLING, BuiltIns

if TYPE_CHECKING:
    from treadle.app.session import Session


class Tools:
    def __init__(self, session: Session) -> None:
        self.toolbox = Toolbox([BuiltIns()])
        self._session = session

    async def schemas(self) -> tuple[ToolSchema, ...]:
        session = self._session
        return await self.toolbox.schemas(
            session.settings.tools or session.model.tools or TRAVELLING
        )

    def dispatcher(self, *, by_user: bool = False) -> Dispatcher:
        session = self._session
        return Dispatcher(
            self.toolbox, session.safety, session.changes, session.hooks, session, by_user
        )

    async def call(self, name: str, arguments: Json) -> ToolResult:
        """Run a call that the user wrote. It needs no approval, and does not enter history."""
        call = ToolCall(f"user-{os.urandom(4).hex()}", name, arguments)
        (result,) = await self.dispatcher(by_user=True).run([call], self._session.emit)
        return result

"""What a session's runs changed in the workspace."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from treadle.core.tools import Call, Effects, Output

if TYPE_CHECKING:
    from treadle.app.session import Session


class Changes:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def open(self) -> None:
        pass

    async def close(self) -> None:
        pass

    async def record(
        self, call: Call, effects: Effects, run: Callable[[], Awaitable[Output]]
    ) -> Output:
        return await run()

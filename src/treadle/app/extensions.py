"""What the user has added to a session."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from treadle.app.session import Session


class Extensions:
    def __init__(self, session: Session, tools: Sequence[Callable[..., object]]) -> None:
        self._session = session

    async def open(self) -> None:
        pass

    async def close(self) -> None:
        pass

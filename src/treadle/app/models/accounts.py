"""A session's ledger, stored with its conversation so that a resumed one goes on counting."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec

from treadle.core.entries import Fact
from treadle.core.events import Notice
from treadle.providers.ledger import Ledger, Spending

if TYPE_CHECKING:
    from treadle.app.session import Session

FACT = "spent"


class Accounts:
    def __init__(self, session: Session) -> None:
        parent = session.parent.models.ledger if session.parent else None
        self.ledger: Ledger = Ledger(parent, self._record)
        self._session = session
        self._session_id = ""
        self._warned = parent is not None

    def restore(self) -> None:
        """Going back within a session gives no money back."""
        session = self._session
        if session.id != self._session_id:
            self._session_id, stored = session.id, session.conversation.facts.get(FACT, {})
            try:
                self.ledger.models = msgspec.convert(stored, dict[str, Spending])
            except msgspec.ValidationError:
                self.ledger.models = {}

    def _record(self, spending: Spending) -> None:
        session = self._session
        session.conversation.add(Fact(FACT, msgspec.to_builtins(self.ledger.models)))
        if not spending.all_priced and session.settings.max_cost is not None and not self._warned:
            self._warned = True
            text = (
                "This model's price is unknown, so max_cost cannot count it. "
                "Give `price = [INPUT, OUTPUT]` in its provider's configuration."
            )
            session.emit(Notice(text, "warning"))

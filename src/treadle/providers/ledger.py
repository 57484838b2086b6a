"""What a session has spent. Every attempt that the server counted is charged here, once.

A sub-agent's ledger passes each charge up, and lives under the same cap.
"""

from collections.abc import Callable, Iterable

from msgspec import Struct

from treadle.core.errors import LimitReached
from treadle.core.messages import Usage
from treadle.core.settings import Amount

Total = tuple[Usage, float | None]
"""Tokens and US dollars. One unknown price makes the cost unknown."""


class Spending(Struct, frozen=True):
    usage: Usage = Usage()
    dollars: Amount = 0
    """For the requests whose price is known."""
    all_priced: bool = True

    def __add__(self, other: "Spending") -> "Spending":
        priced = self.all_priced and other.all_priced
        return Spending(self.usage + other.usage, self.dollars + other.dollars, priced)


class Ledger:
    def __init__(self, parent: "Ledger | None", on_charge: Callable[[Spending], None]) -> None:
        self.models: dict[str, Spending] = {}
        """By "provider/model", earlier runs of a resumed session included."""
        self.cap: float | None = None
        self._parent = parent
        self._on_charge = on_charge
        self._charges: list[Spending] = []

    def charge(self, model: str, usage: Usage, cost: float | None) -> None:
        spending = Spending(usage, cost or 0, cost is not None)
        self._charges.append(spending)
        self.models[model] = self.models.get(model, Spending()) + spending
        if self._parent:
            self._parent.charge(model, usage, cost)
        self._on_charge(spending)

    def check(self) -> None:
        """Raises if no more may be spent."""
        if self._parent:
            self._parent.check()
        spent = sum(spending.dollars for spending in self.models.values())
        if self.cap is not None and spent >= self.cap:
            raise LimitReached(
                f"Stopped at the limit of ${self.cap:g}: this session has cost ${spent:.4f}. "
                "Raise max_cost (--max-cost) to go on."
            )

    def total(self) -> Total:
        return _sum(self.models.values())

    def by_model(self) -> dict[str, Total]:
        return {model: _sum([spending]) for model, spending in self.models.items()}

    def mark(self) -> int:
        return len(self._charges)

    def since(self, mark: int) -> Total:
        return _sum(self._charges[mark:])


def _sum(spendings: Iterable[Spending]) -> Total:
    total = sum(spendings, Spending())
    return total.usage, total.dollars if total.all_priced else None

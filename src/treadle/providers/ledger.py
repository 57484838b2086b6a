"""What a session has spent, request by request."""

from treadle.core.messages import Reply, Usage


class Ledger:
    def __init__(self) -> None:
        self._charges: list[tuple[Usage, float | None]] = []

    def charge(self, reply: Reply) -> None:
        self._charges.append((reply.usage, reply.cost))

    def mark(self) -> int:
        return len(self._charges)

    def since(self, mark: int) -> tuple[Usage, float | None]:
        """Tokens and dollars. One unknown price makes the cost unknown."""
        charges = self._charges[mark:]
        costs = [cost for _, cost in charges if cost is not None]
        usage = sum((usage for usage, _ in charges), Usage())
        return usage, sum(costs) if len(costs) == len(charges) else None

"""The verdict on a call, from its declared effects. Nothing here asks, runs or remembers.

- Each effect gets a verdict, and the strictest wins: deny, then ask, then allow.
- `deny` rules and secrets hold in every mode. No mode but `dangerous-auto` skips an `ask` rule.
- Hosts are judged apart, as they are reached, because a redirect can lead to another.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from treadle.core.settings import Mode
from treadle.core.shell import Access
from treadle.core.tools import Effects
from treadle.core.workspace import shown
from treadle.policy.places import Places
from treadle.policy.rules import Rules

Confines = Literal["everything", "read-only", "nothing"]
"""Which commands the sandbox can hold to all of its guarantees."""
_STRICTNESS = ("allow", "ask", "deny")


class Verdict(Struct, frozen=True):
    action: Literal["allow", "ask", "deny"]
    reason: str = ""
    access: Access = "read-only"
    rules: tuple[str, ...] = ()
    """The `allow` rules that would spare this question next time."""

    @classmethod
    def denied_by(cls, rule: str) -> "Verdict":
        return cls("deny", f"The user's rule {rule} forbids this. Do not work around it.")

    @classmethod
    def asked_by(cls, rule: str, access: Access = "read-only") -> "Verdict":
        return cls("ask", f"Your rule {rule} asks first.", access)


class Policy(Struct, frozen=True):
    mode: Mode
    allow: Rules
    ask: Rules
    deny: Rules
    places: Places
    confines: Confines = "everything"

    def judge(self, tool: str, effects: Effects, *, writes: bool = False) -> Verdict:
        """`writes` says that the command has shown itself to write, whatever it looks like."""
        verdicts = list(self._verdicts(tool, effects))
        changes = effects.writes or effects.opaque
        access: Access = "workspace" if changes else "read-only"
        if (
            effects.command is not None
            and self.mode == "dangerous-auto"
            and not self.deny.judge_commands
        ):
            access = "unconfined"
        elif effects.command is not None:
            from treadle.policy.shell import judge_command

            verdicts.append(judge_command(self, tool, effects.command, writes=writes))
            access = verdicts[-1].access
        worst = max(verdicts, key=lambda v: _STRICTNESS.index(v.action), default=Verdict("allow"))
        if worst.action == "ask" and self.mode == "dangerous-auto":
            worst = Verdict("allow")
        return replace(worst, access=access)

    def _verdicts(self, tool: str, effects: Effects) -> Iterator[Verdict]:
        if rule := self.deny.for_tool(tool):
            yield Verdict.denied_by(rule)
        if rule := self.ask.for_tool(tool):
            yield Verdict.asked_by(rule)
        yield from map(self._read, effects.reads)
        # The writes that need most explaining come first.
        writes = [self._write(tool, path) for path in effects.writes]
        yield from sorted(writes, key=lambda verdict: not verdict.reason)
        if effects.opaque and not self.allow.for_tool(tool):
            yield Verdict("ask", "It runs outside the sandbox.", rules=(tool,))

    def _read(self, path: Path) -> Verdict:
        if self.places.hides(path):
            name = shown(self.places.root, path)
            return Verdict("deny", f"{name} is secret, and hidden from you.")
        rule = self.ask.for_path("read", path)
        return Verdict.asked_by(rule) if rule else Verdict("allow")

    def _write(self, tool: str, path: Path) -> Verdict:
        places, name = self.places, shown(self.places.root, path)
        if self.mode == "plan":
            return Verdict("deny", "Plan mode allows no changes. Finish with a plan.")
        if rule := self.deny.for_path("edit", path):
            return Verdict.denied_by(rule)
        if places.hides(path):
            return Verdict("deny", f"{name} is secret, so only the user can change it.")
        if rule := self.ask.for_path("edit", path):
            return Verdict.asked_by(rule)
        if self.mode == "dangerous-auto":
            return Verdict("allow")
        if places.protects(path):
            return Verdict("ask", f"{name} can make code run outside the sandbox.")
        if self.allow.for_path("edit", path):
            return Verdict("allow")
        if not places.is_writable(path, temporary=self.mode == "full-auto"):
            return Verdict("ask", f"{name} is outside the project.")
        return Verdict(
            "ask" if self.mode == "suggest" and not self.allow.for_tool(tool) else "allow"
        )

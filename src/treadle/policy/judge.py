"""The modes. With no sandbox yet, only `dangerous-auto` runs a command without asking."""

from pathlib import Path
from typing import Literal

from treadle.core.settings import Mode
from treadle.core.tools import Effects

Verdict = Literal["allow", "ask", "deny"]
_RUN_LATER = {".git", ".treadle", ".envrc"}


def judge(effects: Effects, mode: Mode, root: Path) -> Verdict:
    if mode == "dangerous-auto":
        return "allow"
    if effects.writes and mode == "plan":
        return "deny"
    if effects.command is not None or effects.hosts or effects.opaque:
        return "ask"
    plain = all(
        path.is_relative_to(root) and _RUN_LATER.isdisjoint(path.relative_to(root).parts)
        for path in effects.writes
    )
    return "ask" if effects.writes and (mode == "suggest" or not plain) else "allow"

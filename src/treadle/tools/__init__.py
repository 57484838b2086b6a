"""The built-in tools. To add one, subclass `core.tools.Tool` in a new file and add a row here."""

from functools import cache

from treadle.core.lazy import load
from treadle.core.tools import ToolSpec

TRAVELLING = ("read", "edit", "write", "bash")
"""The tools whose schemas go with every request, unless the settings or the model say otherwise."""

TOOLS = {
    "read": "read:Read",
    "edit": "edit:Edit",
    "write": "write:Write",
    "bash": "bash:Bash",
}


class BuiltIns:
    def names(self) -> list[str]:
        return list(TOOLS)

    async def find(self, name: str) -> ToolSpec | None:
        return _spec(name) if name in TOOLS else None

    async def search(self, word: str) -> list[ToolSpec]:
        return [_spec(name) for name in TOOLS if word.lower() in name]


@cache
def _spec(name: str) -> ToolSpec:
    return ToolSpec.of(name, load(TOOLS[name], __name__))

"""The built-in tools. To add one, subclass `core.tools.Tool` in a new file and add a row here."""

import os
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
    "grep": "search:Grep",
    "glob": "search:Glob",
    "ls": "search:Ls",
    "multiedit": "multiedit:MultiEdit",
    "apply_patch": "apply_patch:ApplyPatch",
    "extract": "extract:Extract",
    "view_symbol": "index:ViewSymbol",
    "file_index": "index:FileIndex",
    "lsp": "lsp:Lsp",
    "webfetch": "webfetch:WebFetch",
    "websearch": "websearch:WebSearch",
    "todowrite": "todos:TodoWrite",
    "todoread": "todos:TodoRead",
    "question": "question:AskUser",
    "jobs": "jobs:JobControl",
    "powershell": "powershell:PowerShell",
}


class BuiltIns:
    def names(self) -> list[str]:
        return [name for name in TOOLS if name != "powershell" or find_powershell()]

    async def find(self, name: str) -> ToolSpec | None:
        return _spec(name) if name in TOOLS else None

    async def search(self, word: str) -> list[ToolSpec]:
        word = word.lower()
        named = [_spec(name) for name in self.names() if word in name]
        specs = () if named else map(_spec, self.names())
        return named or [spec for spec in specs if word in spec.schema.description.lower()]


def find_powershell() -> str | None:
    """Its program, where it is installed. Importing `shutil` would cost every start-up."""
    names = ("pwsh.exe", "powershell.exe") if os.name == "nt" else ("pwsh",)
    paths = (os.path.join(folder, name) for name in names for folder in os.get_exec_path())
    return next((path for path in paths if os.access(path, os.X_OK)), None)


@cache
def _spec(name: str) -> ToolSpec:
    return ToolSpec.of(name, load(TOOLS[name], __name__))

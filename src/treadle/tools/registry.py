"""The one registry of a session's tools: built in, given by a program, an extension or a server."""

import os
from collections.abc import Callable
from functools import cache, partial

from treadle.agent.toolbox import USE, signature
from treadle.core.errors import UsageError
from treadle.core.lazy import load
from treadle.core.tools import ToolSource, ToolSpec

ALWAYS_SENT = ("read", "edit", "write", "bash")
"""The tools whose schemas go with every request, unless the settings or the model say otherwise."""
SKILL = "skill"

TOOLS = {
    "read": "files.read:Read",
    "edit": "files.edit:Edit",
    "write": "files.write:Write",
    "bash": "shell.bash:Bash",
    "grep": "search.tools:Grep",
    "glob": "search.tools:Glob",
    "ls": "search.tools:Ls",
    "multiedit": "files.edit:Edit",
    "apply_patch": "files.apply_patch:ApplyPatch",
    "extract": "files.extract:Extract",
    "view_symbol": "symbols.tools:ViewSymbol",
    "file_index": "symbols.tools:FileIndex",
    "lsp": "lsp.tool:Lsp",
    "webfetch": "web.webfetch:WebFetch",
    "websearch": "web.websearch:WebSearch",
    "todowrite": "todos:TodoWrite",
    "todoread": "todos:TodoRead",
    "question": "question:AskUser",
    "jobs": "shell.job_control:JobControl",
    "powershell": "shell.powershell:PowerShell",
}
ARGUMENTS = {
    "read": "paths",
    "edit": "path,old_text,new_text",
    "write": "path,content",
    "bash": "command",
    "grep": "pattern",
    "glob": "pattern",
    "apply_patch": "patch",
    "extract": "path,start,end,to",
    "lsp": "action:references|diagnostics,path,name",
    "webfetch": "url",
    "websearch": "query",
    "todowrite": "todos:[{text,status}]",
    "question": "question",
    "jobs": "action:read|wait|stop,id",
    "powershell": "command",
    "set_tools": "tools",
    SKILL: "name",
}
"""Enough for a first call to be right. They are written out, so that no tool is imported."""
_UNNAMED = ("multiedit", "view_symbol")  # edit and read do all that these do.


class Registry:
    """A tool's code is imported when its spec is first made."""

    def __init__(self) -> None:
        self.always_sent: list[str] = []
        """The tools that the program gave, whose schemas go with every request."""
        self.servers: ToolSource | None = None
        self._signatures: dict[str, Callable[[], str]] = {}
        self._makers: dict[str, Callable[[], ToolSpec]] = {
            name: partial(_built_in, name) for name in TOOLS
        }

    def add(
        self, name: str, make: Callable[[], ToolSpec], signature: Callable[[], str] | None = None
    ) -> None:
        self._makers[name] = make
        if signature:
            self._signatures[name] = signature

    def add_users(self, spec: ToolSpec) -> None:
        name = spec.schema.name
        if name.lower() in (USE, SKILL, *map(str.lower, self._makers)):
            raise UsageError(f"There is already a tool named {name}.")
        self.add(name, lambda: spec, partial(signature, spec.schema, optional=False))

    def remove(self, name: str) -> None:
        del self._makers[name]

    def signature(self, name: str) -> str:
        if name in self._signatures:
            return self._signatures[name]()
        if self.servers and name not in self._makers:
            return self.servers.signature(name)
        if name in ARGUMENTS:
            return f"{name}({ARGUMENTS[name]})"
        return "" if name in _UNNAMED else name

    def names(self) -> list[str]:
        return [*self._own_names(), *(self.servers.names() if self.servers else ())]

    async def find(self, name: str) -> ToolSpec | None:
        if make := self._makers.get(name):
            return make()
        return await self.servers.find(name) if self.servers else None

    async def search(self, word: str) -> list[ToolSpec]:
        """By name, or failing that by description."""
        wanted, names = word.lower(), self._own_names()
        found = [self._makers[name]() for name in names if wanted in name.lower()]
        if not found:
            specs = (self._makers[name]() for name in names)
            found = [spec for spec in specs if wanted in spec.schema.description.lower()]
        return [*found, *(await self.servers.search(word) if self.servers else ())]

    def _own_names(self) -> list[str]:
        return [name for name in self._makers if name != "powershell" or find_powershell()]


def find_powershell() -> str | None:
    """Its program, where it is installed. Importing `shutil` would cost every start-up."""
    names = ("pwsh.exe", "powershell.exe") if os.name == "nt" else ("pwsh",)
    paths = (os.path.join(folder, name) for name in names for folder in os.get_exec_path())
    return next((path for path in paths if os.access(path, os.X_OK)), None)


@cache
def _built_in(name: str) -> ToolSpec:
    return ToolSpec.of(name, load(TOOLS[name], "treadle.tools"))

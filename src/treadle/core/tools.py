"""What a tool is: one struct of typed arguments that declares its effects, then runs."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Protocol

import msgspec
from msgspec import Struct

from treadle.core.entries import ToolSchema
from treadle.core.messages import Image, Json
from treadle.core.shell import Access, Shell
from treadle.core.workspace import Workspace, resolve, shown

OUTPUT_LIMIT = 50_000


def output_limit(workspace: Workspace) -> int:
    """The most characters that a result may have: about an eighth of a small window."""
    return min(OUTPUT_LIMIT, max(2000, workspace.model.window // 2))


class Effects(Struct, frozen=True):
    """Everything that a call may do. The policy judges this, and nothing else."""

    reads: Sequence[Path] = ()
    writes: Sequence[Path] = ()
    command: str | None = None
    hosts: Sequence[str] = ()
    opaque: bool = False
    """Someone else's code runs, and cannot be confined: an MCP tool, say."""
    unsandboxed: bool = False
    """The command is to run outside the sandbox."""
    background: bool = False
    """The command is a job from its start."""


class Output(Struct, frozen=True):
    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()
    diff: str = ""
    seen: dict[str, str] = {}
    after_hooks: "Callable[[Output], Awaitable[Output]] | None" = None
    """Brings the result up to date with what hooks have done to the files since."""


class Call(Struct):
    """One call in progress."""

    id: str
    name: str
    workspace: Workspace
    granted: Access | None = None
    """The user wrote this call, so it needs no approval to reach this far."""
    progress: str = ""
    """What to report if the call is interrupted."""
    previewed: dict[Path, bytes | None] = {}
    """The files as they were when the user was shown the diff."""
    later: Callable[[], Awaitable[list[tuple["Tool", "Call"]]]] | None = None
    """Gives the valid calls that follow it in its reply."""

    @property
    def by_user(self) -> bool:
        return bool(self.granted)

    @property
    def output_limit(self) -> int:
        return output_limit(self.workspace)

    def resolve(self, name: str) -> Path:
        return resolve(self.workspace.root, name)

    def shown(self, path: Path) -> str:
        return shown(self.workspace.root, path)


class Item(Struct, frozen=True):
    """One part of a call that takes a list, as if it were a call of its own."""

    arguments: Json
    paths: tuple[Path, ...]


class Tool(Struct, forbid_unknown_fields=True):
    """Subclass this. The fields are the arguments, and the docstring is the model's manual."""

    parallel: ClassVar[bool] = False
    """Whether it may run beside its neighbours in a reply. True for reads."""
    flat_form: ClassVar["type[Tool] | None"] = None
    """For a tool that takes a list: the same for one item, with flat arguments."""

    def title(self) -> str:
        """The call in a few words, for people. By default, its first argument."""
        return next((str(value) for value in msgspec.structs.astuple(self) if value), "")

    def effects(self, call: Call) -> Effects:
        """Declare, without doing or revealing anything."""
        return Effects()

    def items(self, call: Call) -> list[Item]:
        """For users' hooks, which then need to know only one form of the arguments."""
        return []

    async def preview(self, call: Call) -> str:
        """The diff to show when asking for approval."""
        return ""

    async def run(self, call: Call) -> Output:
        raise NotImplementedError

    async def run_in(self, shell: Shell, call: Call) -> Output:
        """A tool that starts a program overrides this, since only here does it get a shell."""
        return await self.run(call)


class ToolSpec(Struct, frozen=True):
    schema: ToolSchema
    parse: Callable[[Json], Tool]
    """Raises `msgspec.ValidationError` with the name of the field that is wrong."""
    parallel: bool = False
    flat: type[Tool] | None = None
    """The form for one item, which takes a call that lacks the list."""

    @classmethod
    def of(cls, name: str, tool: type[Tool]) -> "ToolSpec":
        description = " ".join((tool.__doc__ or "").split())
        schema = ToolSchema(name, description, _parameters(tool))
        return cls(schema, partial(msgspec.convert, type=tool), tool.parallel, tool.flat_form)


class ToolSource(Protocol):
    """A family of tools that `use` can reach: the built-in ones, an MCP server's, a user's."""

    def names(self) -> Sequence[str]:
        """The words that advertise it in the prompt. Never waits for anything."""

    def signature(self, name: str) -> str:
        """How `use` names a tool, like `grep(pattern)`. Empty if another tool does all it does."""

    async def find(self, name: str) -> ToolSpec | None: ...

    async def search(self, word: str) -> Sequence[ToolSpec]: ...


def named_in(signatures: str) -> list[str]:
    """The tools in a row of signatures. A server's are grouped, as in `mcp__git__{log status}`."""
    groups = re.findall(r"([\w-]+)(?:\{(.*?)\})?", re.sub(r"\([^)]*\)", "", signatures))
    return [start + name for start, names in groups for name in names.split() or [""]]


Perform = Callable[[Shell], Awaitable[Output]]
"""Carries out a call that has been allowed, in the shell that it was allowed."""


class Guard(Protocol):
    async def supervise(self, tool: Tool, call: Call, effects: Effects, run: Perform) -> Output:
        """Judge the effects, ask if need be, and `run` in a shell to suit; or raise `Blocked`."""


class Recorder(Protocol):
    async def record(self, effects: Effects, run: Perform, shell: Shell) -> Output:
        """`run` an approved call, noting what it changes so that it can be undone."""


def _parameters(tool: type[Tool]) -> Json:
    schema = msgspec.json.schema(tool)
    parameters = _lean(schema, schema.get("$defs", {}))
    parameters.setdefault("properties", {})
    return parameters


def _lean(schema: Json, definitions: Mapping[str, Json]) -> Json:
    """Inline references, and drop each word that costs tokens and tells a model nothing."""
    if "$ref" in schema:
        target = definitions[schema["$ref"].rpartition("/")[2]]
        return _lean({k: v for k, v in target.items() if k != "description"}, definitions)
    lean: dict[str, Any] = {}
    for key, value in schema.items():
        if key == "anyOf":
            options = [_lean(option, definitions) for option in value if option != {"type": "null"}]
            lean |= options[0] if len(options) == 1 else {key: options}
        elif key == "properties":
            lean[key] = {name: _lean(field, definitions) for name, field in value.items()}
        elif key == "items" and isinstance(value, dict):
            lean[key] = _lean(value, definitions)
        elif key == "prefixItems":  # A tuple's. Most providers know only `items`.
            lean["items"] = {"anyOf": [_lean(item, definitions) for item in value]}
        elif key == "enum":
            lean |= {"type": "string", key: value} if isinstance(value[0], str) else {key: value}
        elif key in ("type", "required", "description") and value:
            lean[key] = value
    return lean

"""Every tool that a session can reach, and `use`, through which most of them are reached.

A tool whose schema is not sent costs only its name and its main arguments. Its manual is sent when
the model asks for it or calls it wrongly, as a tool result, so the request's prefix never changes.
"""

from collections.abc import Callable, Iterable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from treadle.agent.arguments import repair
from treadle.core.entries import ToolSchema
from treadle.core.errors import ToolError
from treadle.core.messages import Json, ToolCall
from treadle.core.text import one_line
from treadle.core.tools import Call, Effects, Output, Tool, ToolSource, ToolSpec, named_in

USE = "use"
# What other agents call the same tools.
_ALIASES = {
    "read_file": "read",
    "write_file": "write",
    "edit_file": "edit",
    "shell": "bash",
    "list_dir": "ls",
    "list_directory": "ls",
}
_CHOICES_NAMED = 8
_FULL_MANUALS = 3  # A search that finds more than this lists them a line each.
_USE_PARAMETERS = {
    "type": "object",
    # Without additionalProperties, a server that constrains decoding allows only `{}`.
    "properties": {
        "tool": {"type": "string"},
        "args": {"type": "object", "additionalProperties": True},
    },
    "required": ["tool"],
}


class Use(Tool):
    tool: str
    args: Json | None = None


class Manual(Tool):
    """What `use` does when it has no call to pass on."""

    topic: str
    text: str

    async def run(self, call: Call) -> Output:
        return Output(self.text)


class Explained(Tool):
    """A call with its defaults, and the manual that was asked for."""

    tool: Tool
    manual: str

    def title(self) -> str:
        return self.tool.title()

    def effects(self, call: Call) -> Effects:
        return self.tool.effects(call)

    async def run(self, call: Call) -> Output:
        output = await self.tool.run(call)
        return replace(output, text=f"{self.manual}\nWith no args:\n{output.text}")


class Resolved(Struct, frozen=True):
    """A call that is known to be valid."""

    name: str
    arguments: Json
    tool: Tool
    parallel: bool


class Toolbox:
    def __init__(self, source: ToolSource, offers: Callable[[str], bool]) -> None:
        self._source = source
        self.offers = offers
        """A tool that this rejects cannot be named, found or run."""
        self._use = ToolSpec.of(USE, Use)

    def names(self) -> list[str]:
        names = dict.fromkeys(self._source.names())
        return list(filter(self.offers, names))

    async def find(self, name: str) -> ToolSpec | None:
        return await self._source.find(name) if self.offers(name) else None

    async def schemas(self, names: Iterable[str]) -> tuple[ToolSchema, ...]:
        """The schemas of `names`, then that of `use`, which names all the other tools."""
        names = list(dict.fromkeys(names))
        sent = [(await self._require(name)).schema for name in names if name != USE]
        others = (self._source.signature(name) for name in self.names() if name not in names)
        listed = " ".join(filter(None, others))
        description = f"Run a tool; omit args for its manual. Tools: {listed}"
        return (*sent, ToolSchema(USE, description, _USE_PARAMETERS))

    async def resolve(self, call: ToolCall) -> Resolved:
        if call.fault:
            raise ToolError(call.fault)
        if call.name != USE:
            return _validate(await self._require(call.name), call.arguments)
        use = _validate(self._use, _nested(call.arguments)).tool
        assert isinstance(use, Use)
        spec = await self._find_loosely(use.tool)
        if use.args or (spec and use.args is not None):
            return _validate(spec or await self._require(use.tool), use.args)
        # Asking for a manual must change nothing. A tool that only looks may as well run too.
        if spec and spec.parallel and not spec.schema.parameters.get("required"):
            run = _validate(spec, {})
            has_options = spec.schema.parameters.get("properties")
            return (
                replace(run, tool=Explained(run.tool, manual(spec.schema))) if has_options else run
            )
        text = manual(spec.schema) if spec else await self._search(use.tool)
        return Resolved(USE, call.arguments, Manual(use.tool, text), parallel=True)

    async def _require(self, name: str) -> ToolSpec:
        if spec := await self._find_loosely(name):
            return spec
        raise self._unknown(name)

    async def _find_loosely(self, name: str) -> ToolSpec | None:
        stem = name.removeprefix("functions.").partition("(")[0].strip()
        bare = stem.lower()
        for spelling in dict.fromkeys(
            [name, bare, bare.replace("_", ""), _ALIASES.get(bare, bare)]
        ):
            if spec := await self.find(spelling):
                return spec
        named = named_in(" ".join(map(self._source.signature, self.names())))
        meant = [each for each in named if each.endswith(f"__{stem}") and each.count("__") > 1]
        return await self.find(meant[0]) if len(meant) == 1 else None  # Without its server's name.

    async def _search(self, word: str) -> str:
        found = [spec.schema for spec in await self._source.search(word)]
        if not (found := [schema for schema in found if self.offers(schema.name)]):
            raise self._unknown(word)
        of_server = [schema for schema in found if f"__{word.lower()}__" in schema.name.lower()]
        if len(found := of_server or found) <= _FULL_MANUALS:
            return "\n\n".join(map(manual, found))
        return "\n".join(f"{schema.name}: {one_line(schema.description)}" for schema in found)

    def _unknown(self, name: str) -> ToolError:
        return ToolError(f"There is no tool named {name!r}. Tools: {', '.join(self.names())}.")


def manual(schema: ToolSchema) -> str:
    parameters = msgspec.json.encode(schema.parameters).decode()
    hint = "" if schema.parameters.get("required") else " (args may be {})"
    return f"{schema.name}: {schema.description}\nargs: {parameters}{hint}"


def signature(schema: ToolSchema, *, optional: bool = True) -> str:
    """Like `find(query, kind?:file|folder, tags?:[])`. The schema may be a stranger's."""
    required, arguments = schema.parameters.get("required", ()), []
    for name, field in schema.parameters.get("properties", {}).items():
        if name in required:
            arguments.append(f"{name}{_shape(field)}")
        elif optional:
            arguments.append(f"{name}?{_shape(field)}")
    return f"{schema.name}({', '.join(arguments)})"


def _shape(field: object) -> str:
    match field:
        case {"enum": list(choices)} if len(choices) <= _CHOICES_NAMED:
            return ":" + "|".join(map(str, choices))
        case {"type": "array"}:
            return ":[]"
    return ""


def _nested(arguments: Json) -> Json:
    """Models often put a tool's arguments beside its name, where they can mean nothing else."""
    if "tool" not in arguments or len(arguments) == 1 or arguments.keys() & {"args", "arguments"}:
        return arguments
    rest = dict(arguments)
    return {"tool": rest.pop("tool"), "args": rest}


def _validate(spec: ToolSpec, arguments: Json) -> Resolved:
    parameters = spec.schema.parameters
    repaired = repair(arguments, parameters)
    if spec.flat and not repaired.keys() >= set(parameters["required"]):
        return _validate(ToolSpec.of(spec.schema.name, spec.flat), arguments)
    try:
        return Resolved(spec.schema.name, repaired, spec.parse(repaired), spec.parallel)
    except msgspec.ValidationError as error:
        raise ToolError(f"Invalid arguments: {error}.\n{manual(spec.schema)}") from None

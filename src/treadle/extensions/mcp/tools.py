"""A server's tools as Treadle's. A call's effects cannot be known, so every call is opaque."""

import asyncio
import re
from collections.abc import Collection, Iterable
from functools import partial

import msgspec

from treadle.agent.toolbox import signature
from treadle.core.entries import ToolSchema
from treadle.core.errors import ToolError
from treadle.core.events import Notice, ToolOutput
from treadle.core.messages import Json
from treadle.core.text import clip, did_you_mean, one_line
from treadle.core.tools import Call, Effects, Output, Tool, ToolSpec
from treadle.extensions.mcp import results
from treadle.extensions.mcp.catalog import Catalog, RemoteTool
from treadle.extensions.mcp.names import PREFIX, server_name, tool_name
from treadle.extensions.mcp.server import Server

SEARCH_SECONDS = 10
"""How long a search of all servers waits for one that has never been listed."""
PROMPT_ROOM = 800
"""The characters that all servers' tools may take in the prompt: about 200 tokens."""
_RESOURCES = RemoteTool(
    "read_resource",
    {"type": "object", "properties": {"uri": {"type": "string"}}},
    "Read one of this server's resources. With no uri, list them.",
)
_TYPES: dict[str, type | tuple[type, ...]] = {
    "string": str,
    "integer": int,
    "number": (int, float),
    "boolean": bool,
    "array": list,
    "object": dict,
}


class RemoteCall(Tool):
    server: Server
    tool: str
    arguments: Json

    def title(self) -> str:
        return msgspec.json.encode(self.arguments).decode() if self.arguments else ""

    def effects(self, call: Call) -> Effects:
        return Effects(opaque=True)

    async def preview(self, call: Call) -> str:
        return msgspec.json.format(msgspec.json.encode(self.arguments)).decode()

    async def run(self, call: Call) -> Output:
        def show(progress: str) -> None:
            call.workspace.emit(ToolOutput(call.id, f"{one_line(progress)}\n"))

        result = await self.server.request(lambda to: to.call(self.tool, self.arguments, show))
        return await asyncio.to_thread(results.of_call, result, self.server.host, call.output_limit)


class ReadResource(RemoteCall):
    async def run(self, call: Call) -> Output:
        if uri := self.arguments.get("uri"):
            blocks = (await self.server.request(lambda to: to.read(uri)))["contents"]
        else:
            blocks = await self.server.request(lambda to: to.resources())
        host = self.server.host
        return await asyncio.to_thread(results.of_blocks, blocks, host, call.output_limit)


class Overview(Tool):
    """What a server's own name does: it lists the tools, with just enough to call most of them."""

    server: Server

    def title(self) -> str:
        return ""

    async def run(self, call: Call) -> Output:
        catalog = await self.server.catalog()
        schemas = [spec.schema for spec in specs(self.server, catalog).values()]
        instructions = clip(catalog.instructions.strip(), min(2000, call.output_limit // 4))
        for width in (160, 60, 0):
            text = "\n".join([instructions, *(_line(schema, width) for schema in schemas)]).strip()
            if len(text) <= call.output_limit:
                break
        return Output(text or "It has no tools.")


def specs(server: Server, catalog: Catalog) -> dict[str, ToolSpec]:
    offered = [(RemoteCall, tool) for tool in catalog.tools]
    offered += [(ReadResource, _RESOURCES)] if catalog.has_resources else []
    found: dict[str, ToolSpec] = {}
    for kind, tool in offered:
        name = tool_name(server.name, tool.name)
        if kind is ReadResource and name in found:
            name = tool_name(server.name, "resources/read")
        schema = ToolSchema(name, tool.description, tool.input_schema)
        found.setdefault(name, ToolSpec(schema, partial(_parse, kind, server, tool)))
    return found


def signatures(servers: Iterable[Server]) -> dict[str, str]:
    """Like `mcp__git__{log(repo) status}`, or failing that with names alone. The shortest first."""
    forms = {server_name(each.name): _forms(each, each.known) for each in servers if each.known}
    found, room = {}, PROMPT_ROOM
    for name in sorted(forms, key=lambda name: len(forms[name][0])):
        if form := next((form for form in forms[name] if len(form) <= room), ""):
            found[name], room = form, room - len(form)
    return found


def _forms(server: Server, catalog: Catalog) -> list[str]:
    prefix = f"{server_name(server.name)}__"
    schemas = [spec.schema for spec in specs(server, catalog).values()]
    forms = map(_plain_signature, schemas), (schema.name for schema in schemas)
    listed = (" ".join(each.removeprefix(prefix) for each in form) for form in forms)
    return [f"{prefix}{{{tools}}}" if tools else "" for tools in listed]


def _plain_signature(schema: ToolSchema) -> str:
    """A stranger wrote the arguments, so only what looks like code gets into the prompt."""
    full = signature(schema, optional=False).replace(", ", ",")
    forms = full, re.sub(r":[^,)]*", "", full)
    plain = (form for form in forms if re.fullmatch(r"[\w-]+\([\w.:|,/\[\]-]+\)", form))
    return next(plain, schema.name)


async def find(servers: Collection[Server], name: str) -> ToolSpec | None:
    """A server is started here only if what is known of it lacks the name."""
    for server in servers:
        prefix = server_name(server.name)
        if name == prefix:
            manual = f"List the tools of the MCP server {server.name}."
            schema = ToolSchema(name, manual, {"type": "object", "properties": {}})
            return ToolSpec(schema, partial(_overview, server), parallel=True)
        if name.startswith(f"{prefix}__"):
            return await _find_in(server, name, name.removeprefix(f"{prefix}__"))
    return None


async def search(servers: Collection[Server], word: str) -> list[ToolSpec]:
    """All of the server that `word` names, or else the tools of any server that mention it."""
    word = word.lower().removeprefix(PREFIX)
    for server in servers:
        if word == server.name.lower():
            return list(specs(server, await server.catalog()).values())
    lists = await asyncio.gather(*map(_available, servers))
    return [spec for found in lists for spec in found if _mentions(spec.schema, word)]


async def _find_in(server: Server, name: str, original: str) -> ToolSpec:
    def look(catalog: Catalog) -> ToolSpec | None:
        known = specs(server, catalog)
        return known.get(name) or known.get(tool_name(server.name, original))

    if spec := look(server.known or Catalog()) or look(catalog := await server.catalog(live=True)):
        return spec
    hint = did_you_mean(name, specs(server, catalog))
    raise ToolError(
        f"There is no tool named {name!r}.{hint} {server_name(server.name)} lists them."
    )


async def _available(server: Server) -> list[ToolSpec]:
    """A server that is slow or broken is left out, so that it holds up no other."""
    if server.failure:
        return []
    try:
        return list(specs(server, await server.catalog(patience=SEARCH_SECONDS)).values())
    except ToolError as error:
        server.host.workspace.emit(Notice(str(error), "warning"))
        return []


def _mentions(schema: ToolSchema, words: str) -> bool:
    text = f"{schema.name.removeprefix(PREFIX)} {schema.description}".lower()
    return all(word in text for word in words.split())


def _overview(server: Server, arguments: Json) -> Tool:
    return Overview(server)


def _parse(kind: type[RemoteCall], server: Server, tool: RemoteTool, arguments: Json) -> Tool:
    """Only plain mistakes are caught here. A full check would run a stranger's patterns."""
    for name in tool.input_schema.get("required", ()):
        if name not in arguments:
            raise msgspec.ValidationError(f"Object missing required field `{name}`")
    for name, value in arguments.items():
        expected = str(tool.input_schema["properties"].get(name, {}).get("type"))
        if value is not None and not isinstance(value, _TYPES.get(expected, object)):
            raise msgspec.ValidationError(f"Expected `{expected}` - at `$.{name}`")
    return kind(server, tool.name, arguments)


def _line(schema: ToolSchema, width: int) -> str:
    if not width:
        return schema.name
    return f"{signature(schema)}: {one_line(schema.description, width)}"

"""How each server is, for `/mcp`, `treadle mcp list` and `treadle doctor`."""

import asyncio
from collections.abc import Collection

import msgspec

from treadle.core.errors import ToolError
from treadle.core.findings import Finding
from treadle.core.text import count
from treadle.extensions.mcp.catalog import Catalog
from treadle.extensions.mcp.names import server_name
from treadle.extensions.mcp.server import Server
from treadle.extensions.mcp.tools import signatures

_BYTES_A_TOKEN = 4


async def check(servers: Collection[Server]) -> list[Finding]:
    """Starts them all, side by side."""
    catalogs = await asyncio.gather(*map(_catalog, servers))
    in_prompt = signatures(servers)
    return [_finding(*pair, in_prompt) for pair in zip(servers, catalogs, strict=True)]


async def _catalog(server: Server) -> Catalog | ToolError:
    try:
        return await server.catalog(live=True)
    except ToolError as error:
        return error


def _finding(server: Server, catalog: Catalog | ToolError, in_prompt: dict[str, str]) -> Finding:
    subject, name = f"MCP server {server.name}", server_name(server.name)
    if isinstance(catalog, ToolError):
        return Finding(subject, "failed", str(catalog).removeprefix(f"{subject}: "))
    offers = [count(len(catalog.tools), "tool"), count(len(catalog.prompts), "prompt")]
    offers += ["resources"] if catalog.has_resources else []
    offers += [f"protocol {server.connection.revision}"] if server.connection else []
    always = count(len(in_prompt.get(name, name)) // _BYTES_A_TOKEN + 1, "token")
    schemas = len(msgspec.json.encode(catalog.tools)) // _BYTES_A_TOKEN
    cost = f"About {always} in each request; its schemas, about {schemas:,}, load on demand."
    return Finding(subject, "ok", f"{', '.join(offers)}. {cost}")

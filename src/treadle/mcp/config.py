"""Servers as they are declared: a project's `.mcp.json`, and `${VARIABLES}` in any declaration."""

import os
import re
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from treadle.core.errors import UsageError
from treadle.core.messages import Json
from treadle.core.settings import McpSettings
from treadle.core.text import well_formed
from treadle.host.files import read_document

_SHARED_KEYS = ("command", "args", "env", "url", "headers")  # Other agents add keys of their own.


class _File(Struct):
    servers: dict[str, Json] = msgspec.field(name="mcpServers")


def read_shared(path: Path, broken: Callable[[str, str], None]) -> dict[str, McpSettings]:
    """The servers of an `.mcp.json`. `broken` is told of each that cannot be used."""
    try:
        entries = msgspec.json.decode(well_formed(read_document(path)), type=_File).servers
    except (UsageError, msgspec.DecodeError, RecursionError) as error:
        broken(str(path), str(error))
        return {}
    servers = {}
    for name, entry in entries.items():
        known = {key: entry[key] for key in _SHARED_KEYS if key in entry}
        known["enabled"] = entry.get("enabled", not entry.get("disabled"))
        try:
            if entry.get("type") == "sse":
                raise UsageError("The deprecated HTTP+SSE transport is not supported.")
            servers[name] = msgspec.convert(known, McpSettings)
        except (UsageError, msgspec.ValidationError) as error:
            broken(f"{name} in {path}", str(error))
    return servers


def resolved(settings: McpSettings) -> McpSettings:
    """Checked, and with `${NAME}` and `${NAME:-default}` taken from the environment."""
    if bool(settings.command) == bool(settings.url):
        raise UsageError("it needs either a command or a url")
    return replace(
        settings,
        command=settings.command and os.path.expanduser(_expand(settings.command)),
        args=[_expand(argument) for argument in settings.args],
        env={name: _expand(value) for name, value in settings.env.items()},
        url=settings.url and _expand(settings.url),
        headers={name: _expand(value) for name, value in settings.headers.items()},
    )


def _expand(text: str) -> str:
    def value(found: re.Match[str]) -> str:
        name, default = found.groups()
        if default is None and name not in os.environ:
            raise UsageError(f"the variable {name} is not set")
        return os.environ.get(name) or default or ""

    return re.sub(r"\$\{([A-Za-z_]\w*)(?::-([^}]{0,2000}))?\}", value, text)

"""Servers as they are declared: a project's `.mcp.json`, and `${VARIABLES}` in any declaration."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from treadle.core.errors import UsageError
from treadle.core.settings import McpSettings
from treadle.core.text import well_formed
from treadle.core.values import strict_json
from treadle.host.files import read_document


class _File(Struct):
    servers: dict[str, object] = msgspec.field(name="mcpServers")


class _App(Struct, rename="camel"):
    """An OAuth client that was registered beforehand."""

    client_id: str | None = None
    callback_port: int | None = None


class _Entry(Struct):
    """Other agents add keys of their own, and take a number wherever text belongs."""

    type: str | None = None
    command: str | None = None
    args: list[str | int | float] | None = None
    env: dict[str, str | int | float | bool] | None = None
    url: str | None = None
    headers: dict[str, str] | None = None
    enabled: bool = True
    disabled: bool = False
    cwd: str | None = None
    oauth: _App | bool | None = None

    def settings(self) -> McpSettings:
        if self.type == "sse":
            raise UsageError("The deprecated HTTP+SSE transport is not supported.")
        if self.cwd not in (None, "", ".", "${workspaceFolder}"):
            raise UsageError("`cwd` is not supported: a server starts in the project's folder.")
        app = self.oauth if isinstance(self.oauth, _App) else _App()
        return McpSettings(
            command=self.command,
            args=[_text(argument) for argument in self.args or ()],
            env={name: _text(value) for name, value in (self.env or {}).items()},
            url=self.url,
            headers=self.headers or {},
            enabled=self.enabled and not self.disabled,
            client_id=app.client_id,
            callback_port=app.callback_port,
        )


def read_shared(path: Path, broken: Callable[[str, str], None]) -> dict[str, McpSettings]:
    """The servers of an `.mcp.json`. `broken` is told of each that cannot be used."""
    try:
        text = strict_json(well_formed(read_document(path)))
        entries = msgspec.convert(json.loads(text), _File).servers
    except (UsageError, ValueError, RecursionError) as error:
        broken(str(path), str(error))
        return {}
    servers = {}
    for name, entry in entries.items():
        try:
            servers[name] = msgspec.convert(entry, _Entry).settings()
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


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _expand(text: str) -> str:
    def value(found: re.Match[str]) -> str:
        name, default = found.groups()
        if default is None and name not in os.environ:
            raise UsageError(f"the variable {name} is not set")
        return os.environ.get(name) or default or ""

    return re.sub(r"\$\{([A-Za-z_]\w*)(?::-([^}]{0,2000}))?\}", value, text)

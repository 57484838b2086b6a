"""A session's servers, as the toolbox sees them.

The prompt has one word for each server, and its tools too if an earlier listing is at hand and
short. So no server can delay a request. One that has never worked is tried in the background, so
that its failure is named: once any server is needed, or soon after the start if a person is there.
"""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from treadle.core.settings import McpSettings
from treadle.core.tools import ToolSpec
from treadle.extensions.mcp.host import Host
from treadle.extensions.mcp.names import CACHE, PREFIX, server_name

if TYPE_CHECKING:
    from treadle.extensions.mcp.server import Server

TRIAL_DELAY_SECONDS = 1


class Servers:
    def __init__(self, declared: Mapping[str, McpSettings], host: Host, *, attended: bool) -> None:
        self.declared = {name: settings for name, settings in declared.items() if settings.enabled}
        self._host = host
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(TRIAL_DELAY_SECONDS, self._try_new) if attended else None

    @cached_property
    def by_name(self) -> dict[str, Server]:
        from treadle.extensions.mcp.server import Server

        return {name: Server(name, each, self._host) for name, each in self.declared.items()}

    def names(self) -> list[str]:
        return [server_name(name) for name in self.declared]

    def signature(self, name: str) -> str:
        return self._signatures.get(name, name)

    @cached_property
    def _signatures(self) -> dict[str, str]:
        if not (self._host.workspace.home / CACHE).is_dir():
            return {}
        from treadle.extensions.mcp import tools

        return tools.signatures(self.by_name.values())

    async def find(self, name: str) -> ToolSpec | None:
        if not name.startswith(PREFIX):
            return None
        from treadle.extensions.mcp import tools

        self._try_new()
        return await tools.find(self.by_name.values(), name)

    async def search(self, word: str) -> list[ToolSpec]:
        from treadle.extensions.mcp import tools

        return await tools.search(self.by_name.values(), word)

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        if "by_name" in vars(self):
            await asyncio.gather(*(server.close() for server in self.by_name.values()))

    def _try_new(self) -> None:
        for server in self.by_name.values():
            server.try_if_new()

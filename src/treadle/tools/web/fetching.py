"""Requests for the web tools.

- Each hop's host is admitted first, and the connection goes to the very address that was judged.
- Time and size are bounded, also after decompression.
"""

import asyncio
from collections.abc import Mapping
from urllib.parse import urljoin

from msgspec import Struct

from treadle.core.errors import ToolError
from treadle.core.workspace import Workspace
from treadle.http.client import Client
from treadle.http.route import Route, parse_url

SECONDS = 30
SIZE_LIMIT = 5 << 20
MAX_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
_ACCEPT = "text/markdown, text/html;q=0.9, text/plain;q=0.8, */*;q=0.5"


class Download(Struct, frozen=True):
    url: str
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def is_cut(self) -> bool:
        return len(self.body) >= SIZE_LIMIT


class Web:
    def __init__(self, workspace: Workspace) -> None:
        self.page: tuple[str, str] = "", ""
        """The address and text of the latest page, so that reading on fetches nothing."""
        self._workspace = workspace
        self._client = Client()

    async def close(self) -> None:
        await self._client.close()

    async def get(self, url: str) -> Download:
        for _ in range(MAX_REDIRECTS + 1):
            download = await self.request("GET", url, {"Accept": _ACCEPT})
            if download.status not in _REDIRECTS or "location" not in download.headers:
                return download
            url = urljoin(url, download.headers["location"])
        raise ToolError(f"Gave up after {MAX_REDIRECTS} redirects.")

    async def request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes = b""
    ) -> Download:
        """Follows no redirect, so `headers` may hold a key."""
        route = Route.to(parse_url(url))
        address = await self._workspace.admit(route.host, route.port)
        try:
            async with (
                asyncio.timeout(SECONDS),
                self._client.request(method, url, headers, body, address=address) as response,
            ):
                data = await response.read(SIZE_LIMIT)
        except TimeoutError:
            raise ToolError(f"{route.host} did not finish answering in {SECONDS} s.") from None
        return Download(url, response.status, response.headers, data)


def host_of(url: str) -> str:
    return Route.to(parse_url(url)).host

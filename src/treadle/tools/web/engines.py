"""The services behind `websearch`. Each is a request to make, and a way to read the answer."""

import html
import re
from collections.abc import Callable
from urllib.parse import urlencode

import msgspec
from msgspec import Struct

from treadle.core.errors import ToolError
from treadle.core.messages import Json
from treadle.core.text import one_line, printable
from treadle.wire.framing import ServerSentEvents

RESULTS = 8
_SNIPPET = 400
_EXCERPT = 1200


class Query(Struct, frozen=True):
    url: str
    headers: dict[str, str] = {}
    body: Json | None = None
    """With none, the request is a GET."""


class Engine(Struct, frozen=True):
    url: str | None
    key_variable: str | None
    needs_key: bool
    query: Callable[[str, str, str], Query]
    """From the endpoint, the words and the key."""
    read: Callable[[bytes], list[str]]


class _Hit(Struct):
    url: str
    title: str | None = None
    content: str | None = None
    description: str | None = None

    def __str__(self) -> str:
        snippet = self.content or self.description or ""
        snippet = html.unescape(re.sub(r"</?(strong|b|em)>", "", snippet))
        lines = (
            one_line(html.unescape(self.title or ""), 200),
            self.url,
            one_line(snippet, _SNIPPET),
        )
        return "\n".join(filter(None, lines))


class _Hits(Struct):
    results: list[_Hit] = []
    web: "_Hits | None" = None
    """Brave puts them a level down."""


class _Piece(Struct):
    text: str = ""


class _Outcome(Struct, rename="camel"):
    content: list[_Piece] = []
    is_error: bool = False
    message: str = ""


class _Answer(Struct):
    result: _Outcome | None = None
    error: _Outcome | None = None


def _exa(url: str, words: str, key: str) -> Query:
    """One MCP call, which needs no handshake."""
    params = {"name": "web_search_exa", "arguments": {"query": words, "numResults": RESULTS}}
    headers = {"Accept": "application/json, text/event-stream"} | (
        {"x-api-key": key} if key else {}
    )
    return Query(
        url, headers, {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    )


def _brave(url: str, words: str, key: str) -> Query:
    return Query(_with(url, q=words, count=RESULTS), {"X-Subscription-Token": key})


def _tavily(url: str, words: str, key: str) -> Query:
    return Query(url, {"Authorization": f"Bearer {key}"}, {"query": words, "max_results": RESULTS})


def _searxng(url: str, words: str, key: str) -> Query:
    endpoint = url if "?" in url else url.rstrip("/").removesuffix("/search") + "/search"
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return Query(_with(endpoint, q=words, format="json"), headers)


def _with(url: str, **parameters: object) -> str:
    return f"{url}{'&' if '?' in url else '?'}{urlencode(parameters)}"


def _read_hits(body: bytes) -> list[str]:
    hits = msgspec.json.decode(body, type=_Hits)
    return [str(hit) for hit in (hits.web or hits).results[:RESULTS]]


def _read_exa(body: bytes) -> list[str]:
    frames = [body] if body.lstrip().startswith(b"{") else ServerSentEvents().feed(body + b"\n\n")
    answers = (msgspec.json.decode(frame, type=_Answer) for frame in frames)
    answer = next((each for each in answers if each.result or each.error), _Answer())
    outcome = answer.result or answer.error or _Outcome(message="it gave no answer")
    text = printable("\n".join(piece.text for piece in outcome.content))
    if outcome.is_error or not answer.result:
        raise ToolError(f"The search failed: {one_line(text or outcome.message, 300)}")
    # Each result comes with pages of its text, and `webfetch` can get the rest.
    results = filter(None, map(str.strip, re.split(r"(?m)^(?=Title: )", text)))
    return [result[:_EXCERPT] + "…" * (len(result) > _EXCERPT) for result in results]


ENGINES = {
    "exa": Engine("https://mcp.exa.ai/mcp", "EXA_API_KEY", False, _exa, _read_exa),
    "brave": Engine(
        "https://api.search.brave.com/res/v1/web/search", "BRAVE_API_KEY", True, _brave, _read_hits
    ),
    "tavily": Engine("https://api.tavily.com/search", "TAVILY_API_KEY", True, _tavily, _read_hits),
    "searxng": Engine(None, None, False, _searxng, _read_hits),
}

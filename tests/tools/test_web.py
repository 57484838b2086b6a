"""webfetch and websearch, against servers on loopback."""

import gzip
import re
from urllib.parse import parse_qs, urlsplit

import pytest

from harness.server import Http, ModelServer, call, event, respond
from treadle.core.questions import Answer

KEY = "search-key-0123456789abcdef"
PAGE = """<!doctype html><title>Guide</title><style>p {}</style><nav><a href="/">Home</a></nav>
<main><h2>Set up<a href="#s">¶</a></h2><script>track()</script><p hidden>Unseen</p>
<p>Call <code>do_it</code>, caf\xe9, see <a href="../api#x" title="t">the API</a>.
<img src="data:image/png;base64,AAAA" alt="a chart"></p><pre>a\n  b</pre></main><footer>Legal"""
HIT = {"title": "A &amp; B", "url": "https://example.invalid/a"}


pytestmark = pytest.mark.unsandboxed  # Each site is a host that would have to be allowed.


@pytest.fixture
def site():
    with ModelServer() as site:
        yield site


def page(body, kind="text/plain", status=200, **headers):
    return Http([body], status, {"Content-Type": kind} | headers)


async def test_a_page_comes_as_markdown_without_its_furniture(use, site):
    site.routes["/old"] = page(b"", status=301, Location="/docs/guide/")
    site.routes["/docs/guide/"] = page(PAGE.encode("latin-1"), "text/html; charset=ISO-8859-1")
    assert await use("webfetch", url=f"{site.origin}/old") == (
        f"[Redirected to {site.origin}/docs/guide/]\n# Guide\n\n## Set up\n\n"
        f"Call `do_it`, café, see [the API]({site.origin}/docs/api).\n[Image: a chart]\n\n"
        "```\na\n  b\n```"
    )


async def test_a_long_page_is_fetched_once_and_read_in_parts(use, site):
    text = "\n".join(f"Line {n}" for n in range(6000))
    site.routes["/"] = page(text.encode())
    parts, offset = [], 0
    while more := re.search(
        r"\n\[.* offset=(\d+)\]$", part := await use("webfetch", url=site.origin, offset=offset)
    ):
        parts.append(part[: more.start()])
        offset = int(more[1])
    assert len(parts) == 2 and "".join([*parts, part]) == text
    assert len(site.side_requests) == 1


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (page(b"<h1>Gone</h1>", "text/html", 404), "HTTP 404 from "),
        (page(b"\x7fELF\0\0", "application/octet-stream"), "binary data"),
        (page(b"", status=302, Location="/"), "Gave up after 10 redirects."),
        (page(b"", status=302, Location="file:///etc/hosts"), "is not an http:// or https://"),
        (page(b"<div>" * 3000 + b"Deep", "text/html"), "Deep"),
        (page(b"<script>app()</script>", "text/html"), "may need scripts"),
        (page(b"x" * (6 << 20)), "[5,222,916 more characters, in lines 1-2: offset=20000]"),
        (page(gzip.compress(b"x" * (30 << 20)), **{"Content-Encoding": "gzip"}), "[5,222,916 more"),
    ],
)
async def test_odd_responses(use, site, response, expected):
    site.routes["/"] = response
    assert expected in await use("webfetch", url=site.origin)


async def test_a_redirect_to_another_host_is_judged_too(treadle, server, site):
    asked = []

    async def ask(question):
        asked.append(question)
        return Answer("once" if len(asked) == 1 else "no")

    with ModelServer() as other:
        site.routes["/"] = page(b"", status=302, Location=f"http://localhost:{other.server_port}/")
        server.play(call("webfetch", url=site.origin), "Done.")
        async with treadle.session(approval_mode="suggest", ask=ask) as session:
            await session.run("Go.")
    assert (len(asked), len(site.side_requests), other.side_requests) == (2, 1, [])
    assert "localhost" in asked[1].text


def search(treadle, site, backend, response, **env):
    treadle.configure(f'[websearch]\nbackend = "{backend}"\nurl = "{site.origin}/search"')
    site.routes["/search"] = response
    return treadle.tools(call("websearch", query="a&b é"), env=env)[-1]


@pytest.mark.parametrize("streamed", [False, True])
def test_exa_needs_no_key(treadle, site, streamed):
    text = f"Title: One\nURL: u1\n{'long ' * 2000}\n\nTitle: Two\nURL: u2"
    answer = {"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": text}]}}
    found = search(treadle, site, "exa", Http([event(answer)]) if streamed else respond(answer))
    assert found.startswith("Title: One") and found.endswith("…\n\nTitle: Two\nURL: u2")
    assert site.side_requests[0].json["params"]["arguments"]["query"] == "a&b é"


def test_brave_tavily_and_searxng(treadle, site):
    expected = "A & B\nhttps://example.invalid/a\nSome text"
    brave = respond({"web": {"results": [HIT | {"description": "Some <strong>text</strong>"}]}})
    others = respond({"results": [HIT | {"content": "Some\ntext"}]})
    assert search(treadle, site, "brave", brave, BRAVE_API_KEY=KEY) == expected
    assert search(treadle, site, "tavily", others, TAVILY_API_KEY=KEY) == expected
    assert search(treadle, site, "searxng", others) == expected
    first, second, third = site.side_requests
    assert first.headers["x-subscription-token"] == KEY
    assert (second.headers["authorization"], second.json["query"]) == (f"Bearer {KEY}", "a&b é")
    assert parse_qs(urlsplit(third.path).query) == {"q": ["a&b é"], "format": ["json"]}


def test_a_failed_search_names_its_cause_and_never_the_key(treadle, site):
    """Keep keys out of logs, errors and exports, and its own files private (K2)."""
    refusal = respond({"error": f"Bad key {KEY}"}, 401)
    assert "set BRAVE_API_KEY" in search(treadle, site, "brave", refusal)
    refused = search(treadle, site, "brave", refusal, BRAVE_API_KEY=KEY)
    assert "HTTP 401" in refused and KEY not in refused
    assert "Slow down" in search(treadle, site, "exa", respond({"error": {"message": "Slow down"}}))
    assert "not that of searxng" in search(treadle, site, "searxng", page(b"<html>"))


@pytest.mark.parametrize("target", ["/search?q=why?", "/search?", "/search?q=a??&b=?"])
async def test_an_address_is_sent_as_given(use, site, target):
    site.routes[target] = site.routes["/search"] = page(b"Found.")
    await use("webfetch", url=site.origin + target)
    assert site.side_requests[0].path == target

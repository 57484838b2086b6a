"""The HTTP client: TLS, proxies, and servers that frame their bodies in each legal way."""

import asyncio
import ssl
from contextlib import asynccontextmanager

import pytest
import trustme

from harness.server import ModelServer, stream
from treadle.core.errors import UsageError
from treadle.http.client import Client, NetworkError


@pytest.fixture
def secure(tmp_path):
    """A TLS server, and the variable that makes its authority trusted."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "model.invalid").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    slow = stream({"content": "Sec"}, 0.4, {"content": "ur"}, 0.01, {"content": "e."})
    slow.hang_up = True  # While the client pauses to gather a trickle.
    with ModelServer(slow, tls=context) as server:
        yield server, {"SSL_CERT_FILE": str(tmp_path / "ca.pem")}


@asynccontextmanager
async def listening(handle):
    async with await asyncio.start_server(handle, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"


def test_a_private_authority_is_trusted_only_when_named(treadle, secure):
    server, trust = secure
    refused = treadle("--base-url", server.url, "Go.")
    assert refused.code == 1 and "certificate" in refused.err
    assert treadle("--base-url", server.url, "Go.", env=trust).out == "Secure.\n"


async def test_https_goes_through_the_proxy_in_a_tunnel(treadle, secure):
    server, trust = secure
    heads = []

    async def pipe(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def proxy(reader, writer):
        heads.append(await reader.readuntil(b"\r\n\r\n"))
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", server.server_port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(
            pipe(reader, far_writer), pipe(far_reader, writer), return_exceptions=True
        )

    async with listening(proxy) as address:
        env = trust | {"HTTPS_PROXY": f"http://me:p%40ss@{address}"}
        url = "https://model.invalid/v1"
        finished = await asyncio.to_thread(treadle, "--base-url", url, "Go.", env=env)

    assert finished.out == "Secure.\n"
    assert heads[0].startswith(b"CONNECT model.invalid:443 ") and b"Basic bWU6cEBzcw==" in heads[0]
    assert "proxy-authorization" not in server.requests[0].headers


async def test_plain_http_goes_through_the_proxy_unless_exempt(server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.origin)
    monkeypatch.setenv("NO_PROXY", "exempt.invalid")
    client = Client()
    exempt = f"http://exempt.invalid:{server.server_port}/b"
    for url in ("http://model.invalid/a", exempt, f"{server.origin}/c"):
        async with client.request("GET", url, address="127.0.0.1") as response:
            await response.read()
    await client.close()
    assert [request.path for request in server.side_requests] == [
        "http://model.invalid/a",
        "/b",
        "/c",
    ]


async def fetch(raw, headers=None):
    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        for byte in raw:
            writer.write(bytes([byte]))
            await asyncio.sleep(0)
        writer.close()

    client = Client()
    async with listening(answer) as address:
        async with client.request("GET", f"http://{address}", headers) as response:
            body = await response.read()
        await client.close()
    return body


@pytest.mark.parametrize(
    "raw",
    [
        b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nbody",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nb\r\n3\r\nody\r\n0\r\n\r\n",
        b"HTTP/1.0 200 OK\r\n\r\nbody",
        b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nbody",
    ],
)
async def test_each_framing_gives_the_body(raw):
    assert await fetch(raw) == b"body"


@pytest.mark.parametrize(
    "raw", [b"", b"SSH-2.0\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nbo"]
)
async def test_a_broken_response_is_a_network_error(raw):
    with pytest.raises(NetworkError):
        await fetch(raw)


async def test_a_header_value_cannot_add_a_header():
    with pytest.raises(UsageError, match="X-Key"):
        await fetch(b"", {"X-Key": "a\r\nX-Other: b"})

"""One attempt at a reply, over HTTP."""

import asyncio

import msgspec
from msgspec import Struct

from treadle.core.errors import ProviderError
from treadle.core.events import Emit
from treadle.core.messages import Reply
from treadle.core.model import ModelInfo, Request
from treadle.http.client import Client, NetworkError, Response
from treadle.wire import wire_named
from treadle.wire.base import Encoder
from treadle.wire.errors import http_error
from treadle.wire.reading import Reading
from treadle.wire.textcalls import recover

_LINGER_SECONDS = 0.2  # For the body to end after the reply has, so that the connection is kept.


class Endpoint(Struct, frozen=True):
    base_url: str
    headers: dict[str, str]
    proxy: str | None
    first_token_seconds: float
    idle_seconds: float


class RemoteModel:
    def __init__(self, info: ModelInfo, endpoint: Endpoint, client: Client) -> None:
        self.info = info
        self._endpoint = endpoint
        self._client = client
        self._wire = wire_named(info.wire)
        self._encoder = Encoder(self._wire, info)

    async def reply(self, request: Request, emit: Emit) -> Reply:
        reading = Reading(self._wire, self.info)
        try:
            await self._exchange(request, reading, emit)
        except (NetworkError, TimeoutError) as error:
            if not reading.draft.closed:
                raise ProviderError("transient", str(error) or self._silence(reading)) from None
        deltas, reply = reading.finish()
        for delta in deltas:
            emit(delta)
        reply = recover(reply) if request.prefix.tools else reply
        if reply.calls or reply.text.strip() or reply.stop in ("length", "pause"):
            return reply
        if reply.stop == "refusal":
            raise ProviderError("bad_request", "The provider refused to answer.")
        raise ProviderError("transient", "The model's reply was empty.")

    async def _exchange(self, request: Request, reading: Reading, emit: Emit) -> None:
        endpoint, payload = self._endpoint, self._encoder.encode(request)
        url = endpoint.base_url.rstrip("/") + payload.path
        headers = {"Content-Type": "application/json", **payload.headers, **endpoint.headers}
        body = msgspec.json.encode(payload.body)
        async with (
            asyncio.timeout(endpoint.first_token_seconds) as limit,
            self._client.request("POST", url, headers, body, proxy=endpoint.proxy) as response,
        ):
            if response.status != 200:
                raise http_error(response.status, response.headers, await response.read(1 << 20))
            await self._stream(response, reading, emit, limit)

    async def _stream(
        self, response: Response, reading: Reading, emit: Emit, limit: asyncio.Timeout
    ) -> None:
        clock = asyncio.get_running_loop().time
        async for data in response:
            deltas = reading.feed(data)
            for delta in deltas:
                emit(delta)
            if reading.draft.closed:
                limit.reschedule(min(limit.when() or 0, clock() + _LINGER_SECONDS))
            elif deltas:  # Keep-alives are no sign of progress.
                limit.reschedule(clock() + self._endpoint.idle_seconds)

    def _silence(self, reading: Reading) -> str:
        if any(block.announced for block in reading.draft.blocks.values()):
            return f"The reply stalled for {self._endpoint.idle_seconds:g} s (idle_seconds)."
        return f"No reply began in {self._endpoint.first_token_seconds:g} s (first_token_seconds)."

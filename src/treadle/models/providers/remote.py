"""One attempt at a reply, over HTTP, and what it cost."""

import asyncio

import msgspec
from msgspec.structs import replace

from treadle.core.errors import ProviderError
from treadle.core.events import Emit, Retrying
from treadle.core.messages import Reply
from treadle.core.model import ModelInfo, Request
from treadle.core.settings import Settings
from treadle.http.client import NetworkError, Response
from treadle.models.providers.endpoint import Call, Endpoint, unreached
from treadle.models.providers.keys import Key
from treadle.models.providers.ledger import Ledger
from treadle.wire.base import Encoder
from treadle.wire.draft import Draft
from treadle.wire.errors import http_error
from treadle.wire.reading import Reading
from treadle.wire.table import wire_named
from treadle.wire.textcalls import recover
from treadle.wire.thoughts import ALWAYS_THINKS

_LINGER_SECONDS = 0.2  # For the body to end after the reply has, so that the connection is kept.


class RemoteModel:
    def __init__(
        self,
        info: ModelInfo,
        endpoint: Endpoint,
        ledger: Ledger,
        limits: Settings,
        for_sub_agent: bool,
    ) -> None:
        self.info = info
        self._endpoint = endpoint
        self._ledger = ledger
        self._for_sub_agent = for_sub_agent
        self._first_seconds, self._idle_seconds = limits.first_token_seconds, limits.idle_seconds
        self._call_seconds = max(self._idle_seconds, self._first_seconds)
        """Many servers send nothing while the model writes a call, which can take minutes."""
        if info.wire == "ollama":  # It does not even say that a call has begun.
            self._idle_seconds = self._call_seconds
        self._wire = wire_named(info.wire)
        self._encoder = Encoder(self._wire, info)
        self._starts_in_thought = any(word in info.name.lower() for word in ALWAYS_THINKS)
        """A guess at first, then what the latest reply did."""

    async def reply(self, request: Request, emit: Emit, key: Key | None) -> Reply:
        try:
            return await self._charged(request, emit, key)
        except ProviderError as error:
            if not (change := self._encoder.repair(error)):
                raise
        emit(Retrying(change, 0))
        return await self.reply(request, emit, key)  # Each repair can happen only once.

    async def _charged(self, request: Request, emit: Emit, key: Key | None) -> Reply:
        self._ledger.check(self.info)
        draft = Draft(expects_unopened_thought=self._starts_in_thought)
        reading, reply = Reading(self._wire, self.info, draft), None
        try:
            reply = await self._attempt(request, reading, emit, key)
        finally:  # An attempt that fails or is interrupted may have been billed too.
            cost = self._ledger.record(self.info, request, draft.usage, draft.cost, reply)
        if draft.splitter.found_unopened or (reply.text and reply.stop == "end"):
            self._starts_in_thought = draft.splitter.found_unopened
        return replace(reply, cost=cost, withdrew_reasoning=self._encoder.withdrew)

    async def _attempt(
        self, request: Request, reading: Reading, emit: Emit, key: Key | None
    ) -> Reply:
        try:
            await self._exchange(request, reading, emit, key)
        except (NetworkError, TimeoutError) as error:
            if not reading.draft.closed:
                silence = self._silence(reading.draft)
                if isinstance(error, TimeoutError):  # It may be holding back a call unannounced.
                    self._idle_seconds = min(self._idle_seconds * 2, self._call_seconds)
                raise unreached(error, silence) from None
        deltas, reply = reading.finish()
        for delta in deltas:
            emit(delta)
        if request.purpose == "warm":  # It asks for no output.
            return reply
        reply = recover(reply, request.prefix.tools) if request.prefix.tools else reply
        if reply.calls or reply.text.strip() or reply.stop in ("length", "pause"):
            return reply
        if reply.stop == "refusal":
            raise ProviderError("bad_request", "The provider refused to answer.")
        raise ProviderError("transient", "The model's reply was empty.")

    async def _exchange(
        self, request: Request, reading: Reading, emit: Emit, key: Key | None
    ) -> None:
        payload, wire = self._encoder.encode(request), self.info.wire
        path = self._endpoint.provider.paths.get(wire, "") + payload.path
        body = msgspec.json.encode(payload.body)
        call = Call(path, wire, body, payload.headers, request, self._for_sub_agent)
        async with (
            asyncio.timeout(self._first_seconds) as limit,
            self._endpoint.send(call, key) as response,
        ):
            if response.status != 200:
                raise http_error(response.status, response.headers, await response.read(1 << 20))
            await self._stream(response, reading, emit, limit)

    async def _stream(
        self, response: Response, reading: Reading, emit: Emit, limit: asyncio.Timeout
    ) -> None:
        clock = asyncio.get_running_loop().time
        async for data in response:
            blocks = len(reading.draft.blocks)
            deltas = reading.feed(data)
            for delta in deltas:
                emit(delta)
            if reading.draft.closed:
                limit.reschedule(min(limit.when() or 0, clock() + _LINGER_SECONDS))
            elif _has_call(reading.draft):
                if deltas or len(reading.draft.blocks) > blocks:
                    limit.reschedule(clock() + self._call_seconds)
            elif deltas:  # Keep-alives are no sign of progress.
                limit.reschedule(clock() + self._idle_seconds)

    def _silence(self, draft: Draft) -> str:
        if _has_call(draft):
            return f"A tool call stalled for {self._call_seconds:g} s (first_token_seconds)."
        if any(block.announced for block in draft.blocks.values()):
            return f"The reply stalled for {self._idle_seconds:g} s (idle_seconds)."
        return f"No reply began in {self._first_seconds:g} s (first_token_seconds)."


def _has_call(draft: Draft) -> bool:
    return any(block.kind == "call" for block in draft.blocks.values())

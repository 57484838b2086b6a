"""The short exchange that the model really has. It sees no tool schemas, and no stored history."""

from collections.abc import Callable, Sequence
from typing import Literal

from msgspec.structs import replace

from treadle.core.entries import Prefix
from treadle.core.errors import ProviderError
from treadle.core.events import CallDelta, Emit, Event, ReasoningDelta, Retrying, TextDelta, ignore
from treadle.core.messages import Content, Json, Message, Reply, Text, Usage, UserMessage
from treadle.core.model import FREE, Model, Request
from treadle.core.secrets import redact

Kind = Literal["plan", "code", "answer"]
_IsOver = Callable[[str], bool]
_MAX_OUTPUT = 4096
_RETRY_TEMPERATURE = 0.7
_LOOP_SIZE, _LOOPS = 120, 3


class _Enough(Exception):
    """The reply is repeating itself, or has said what was wanted. It would go on for long."""


class Chat:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._request = Request(Prefix(""), (), "")
        self._emit: Emit = ignore
        self._system = ""
        self._messages: list[Message] = []
        self._takes_schemas = True
        self._temperature: float | None = None
        self.images: tuple[Content, ...] = ()
        self.usage = Usage()
        self.cost: float | None = 0
        """With `usage`, what the loop's current step has used."""

    def begin_step(self, request: Request, emit: Emit) -> None:
        self._request, self._emit = request, emit
        self.usage, self.cost = Usage(), 0

    def restart(self, system: str, examples: Sequence[tuple[str, str]] = ()) -> None:
        self._system, self._messages = system, []
        for question, answer in examples:
            reply = Reply((Text(answer),), self._model.info.origin)
            self._messages += [UserMessage(question), reply]

    def vary(self) -> None:
        """From now on, since a server that is set to be exact would repeat what has failed."""
        self._temperature = _RETRY_TEMPERATURE

    def say(self, text: str) -> str:
        """Show Treadle's own words as the answer."""
        if text:
            self._emit(TextDelta(text))
        return text

    async def ask(
        self, kind: Kind, text: str, schema: Json | None = None, until: _IsOver | None = None
    ) -> Reply:
        """A reply that is cut off reports no usage, so `until` cuts off only what is free."""
        until = until if self._model.info.price in (None, FREE) else None
        self._messages.append(UserMessage(redact(text), self.images))
        try:
            reply = await self._send(kind, schema if self._takes_schemas else None, until)
        except ProviderError as error:
            if not (schema and self._takes_schemas and error.kind == "bad_request"):
                raise
            self._takes_schemas = False
            reply = await self._send(kind, None, until)
        self._messages.append(reply)
        self.usage += reply.usage
        self.cost = None if self.cost is None or reply.cost is None else self.cost + reply.cost
        return reply

    async def _send(self, kind: Kind, schema: Json | None, until: _IsOver | None) -> Reply:
        text, known = "", self._messages[-1].text

        def show(event: Event) -> None:
            nonlocal text
            text = "" if isinstance(event, Retrying) else text
            text += event.text if isinstance(event, TextDelta) else ""
            if text.count(tail := text[-_LOOP_SIZE:]) > _LOOPS + known.count(tail) and text:
                raise _Enough
            if until and until(text):
                raise _Enough
            if isinstance(event, TextDelta) and kind == "plan":
                event = ReasoningDelta(event.text)
            elif isinstance(event, TextDelta) and kind == "code":
                event = CallDelta("edit", len(event.text))
            self._emit(event)

        request = replace(
            self._request,
            prefix=Prefix(self._system),
            messages=tuple(self._messages),
            max_output=self._model.info.max_output or _MAX_OUTPUT,
            schema=schema,
            temperature=self._temperature or self._request.temperature,
        )
        try:
            return await self._model.reply(request, show)
        except _Enough:
            return Reply((Text(text),), self._model.info.origin)

"""One run: ask the model, run its calls, and go on until nobody has anything more to say.

- Everything is stored as it happens, so a run may be cancelled at any await. A call that is left
  unanswered is mended on the way out (`wire.history`).
- Features join through hooks. This file imports none of them.
"""

from asyncio import CancelledError
from collections.abc import Iterable

from msgspec import Struct, field

from treadle.agent.conversation import Conversation
from treadle.agent.dispatch import Dispatcher
from treadle.agent.inbox import Inbox
from treadle.agent.repeats import Repeats
from treadle.core.errors import Halted, LimitReached, ProviderError
from treadle.core.events import Emit, Event, Retrying, StepStarted, TextDelta
from treadle.core.hooks import BeforeFinish, BeforeStep, Hooks, PromptSent, RequestRefused
from treadle.core.messages import Note, Reply, Text
from treadle.core.model import Model

MAX_CONTINUATIONS = 8
CONTINUE = "Your reply hit the output limit. Continue exactly where it stopped, without repeating."


class Run(Struct):
    conversation: Conversation
    model: Model
    tools: Dispatcher
    inbox: Inbox
    hooks: Hooks
    emit: Emit
    max_steps: int | None = None
    answer: str = ""
    """The model's latest words, joined across continuations."""
    _steps: int = 0
    _continuations: int = 0
    _repeats: Repeats = field(default_factory=Repeats)

    async def until_idle(self) -> None:
        while True:
            reply = await self._step()
            self.answer = (self.answer if self._continuations else "") + reply.text
            unfinished = reply.stop in ("length", "pause") and not reply.calls
            self._continuations = self._continuations + 1 if unfinished else 0
            if reply.calls:
                await self._run_calls(reply)
            elif self._continuations > MAX_CONTINUATIONS:
                raise LimitReached("Stopped: the reply keeps hitting the output limit.")
            elif unfinished:
                self._note([CONTINUE])
            elif not await self._has_more():
                return

    async def _step(self) -> Reply:
        if self._steps == self.max_steps:
            raise LimitReached(f"Stopped at the limit of {self.max_steps} steps.")
        self._steps += 1
        await self._deliver()
        self._note(await self.hooks.fire(BeforeStep()))
        self.emit(StepStarted(self._steps))
        while True:
            try:
                return await self._stream()
            except ProviderError as error:
                if not (remedy := await self.hooks.first(RequestRefused(error))):
                    raise
                self.emit(Retrying(remedy, 0))

    async def _deliver(self) -> None:
        while self.inbox.notes:
            self.conversation.add(self.inbox.notes.pop(0))
        while self.inbox.steering:
            message = self.inbox.steering.pop(0)
            try:
                notes = await self.hooks.fire(PromptSent(message.text))
                self.conversation.add(message)
            except (CancelledError, Halted):
                self.inbox.steering.insert(0, message)  # Not stored, so it must not be lost.
                raise
            self._note(notes)

    async def _stream(self) -> Reply:
        shown: list[str] = []

        def watch(event: Event) -> None:
            if isinstance(event, TextDelta):
                shown.append(event.text)
            elif isinstance(event, Retrying):
                shown.clear()
            self.emit(event)

        try:
            reply = await self.model.reply(self.conversation.request(), watch)
        except CancelledError:
            if text := "".join(shown):
                self.answer = text
                self.conversation.add(Reply((Text(text),), self.model.info.origin, "interrupted"))
            raise
        self.conversation.add(reply)
        return reply

    async def _run_calls(self, reply: Reply) -> None:
        results = await self.tools.run(reply.calls, self.conversation.add)
        self._note(filter(None, map(self._repeats.judge, reply.calls, results)))

    async def _has_more(self) -> bool:
        if self.inbox.steering or self.inbox.notes:
            return True
        objections = await self.hooks.fire(BeforeFinish(self.answer))
        self._note(objections)
        if not objections and not self.inbox.steering and self.inbox.follow_ups:
            self.inbox.steering.append(self.inbox.follow_ups.pop(0))
        return bool(objections or self.inbox.steering)

    def _note(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.conversation.add(Note(text))

"""One session that an editor hosts."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack

import msgspec

from treadle.acp import asking, state
from treadle.acp.connection import Connection, RequestError
from treadle.acp.content import attached, typed_text
from treadle.acp.outbox import Outbox
from treadle.acp.schema import Block, RequestPermissionResponse, Update
from treadle.acp.showing import aside, fenced, said
from treadle.acp.updates import Updates
from treadle.commands.base import Outcome, Send, Show
from treadle.commands.dispatch import execute, is_anytime, is_command
from treadle.core.errors import UsageError
from treadle.core.events import Event, Result
from treadle.core.messages import Json
from treadle.core.questions import Answer, Question
from treadle.safety.mode import MODES
from treadle.session import Session

_RESPONSE_SECONDS = 0.05  # An editor can place an update only once it knows the session's id.


class Hosted:
    def __init__(
        self, connection: Connection, folder: str, resume: str | None, settings: Json
    ) -> None:
        self.session = Session(folder, emit=self._emit, ask=self._ask, resume=resume, **settings)
        self.id = resume or self.session.id
        """The editor's name for it, which stays even if the conversation goes on in a copy."""
        self._connection = connection
        self._outbox = Outbox(connection)
        self._updates = Updates(self.session)
        self._mode = self.session.safety.mode
        self._exits = AsyncExitStack()
        self._turn: asyncio.Task[Result] | None = None

    async def open(self) -> None:
        await self._exits.enter_async_context(self.session)
        self._exits.callback(asyncio.create_task(self._deliver()).cancel)

    async def close(self) -> None:
        if self._turn:
            self._turn.cancel()
            await asyncio.wait([self._turn])
        await self._exits.aclose()

    async def replay(self) -> None:
        self._outbox.put(self._updates.replayed(self.session.history.transcript()))
        await self._outbox.flush(self.id)

    async def prompt(self, blocks: Sequence[Block]) -> Result:
        if self._turn and not self._turn.done():
            return await self._beside_the_run(blocks)
        self._turn = turn = asyncio.create_task(self._answer(blocks))
        try:
            await asyncio.wait([turn])
        finally:
            turn.cancel()  # The editor may withdraw the request itself.
        self._outbox.put(state.of_everything(self.session))
        await self._outbox.flush(self.id)
        return Result("interrupted") if turn.cancelled() else turn.result()

    def cancel(self) -> None:
        if self._turn:
            self._turn.cancel()

    async def choose(self, option: str, value: str) -> None:
        mode = next((mode for mode in MODES if mode == value), None)
        if option == "model":
            await self.session.models.switch(value)
        elif option == "mode" and mode:
            self.session.safety.set_mode(mode)
        else:
            raise UsageError(f"There is no {option} {value!r}.")
        self._follow_mode()

    async def _answer(self, blocks: Sequence[Block]) -> Result:
        session, text = self.session, typed_text(self.session, blocks)
        session.inbox.take_back()  # The editor still shows a prompt that was never delivered.
        session.composer.held = await attached(blocks)
        if not (text or session.composer.held.parts):
            raise UsageError("The prompt is empty.")
        if is_command(text):
            if text[1:].split()[0].lower() in state.TERMINAL_ONLY:
                raise UsageError(f"{text.split()[0]} works only in Treadle's own terminal UI.")
            outcome = await execute(session, text)
            if isinstance(outcome, Result):
                return outcome
            if not isinstance(outcome, Send):
                self._outbox.put(_shown(outcome))
                return Result("done")
            text = outcome.prompt
        result = await session.run(text)
        if result.status == "limit" and result.error:
            self._outbox.put([aside(result.error)])
        return result

    async def _beside_the_run(self, blocks: Sequence[Block]) -> Result:
        if not is_anytime(text := typed_text(self.session, blocks)):
            raise UsageError("A prompt is under way. Cancel it first.")
        self.session.composer.held = await attached(blocks)
        self._outbox.put(_shown(await execute(self.session, text)))
        await self._outbox.flush(self.id)
        return Result("done")

    async def _deliver(self) -> None:
        await asyncio.sleep(_RESPONSE_SECONDS)
        self._outbox.put(state.of_everything(self.session))
        await self._outbox.deliver(self.id)

    def _emit(self, event: Event) -> None:
        self._follow_mode()
        self._outbox.put(self._updates.of(event))

    def _follow_mode(self) -> None:
        """It also changes in the middle of a run, as when a plan is accepted."""
        if self._mode != self.session.safety.mode:
            self._mode = self.session.safety.mode
            self._outbox.put(state.of_options(self.session))

    async def _ask(self, question: Question) -> Answer | None:
        if not (buttons := asking.buttons(question)):
            return None
        answer = None
        call, before = self._updates.asked(question, asking.detail(question))
        self._outbox.put(before)
        try:
            await self._outbox.flush(self.id)
            params = {"sessionId": self.id, "toolCall": call, "options": buttons}
            response = await self._connection.request("session/request_permission", params)
            answer = asking.answer(question, msgspec.convert(response, RequestPermissionResponse))
        except (RequestError, msgspec.ValidationError):
            pass  # The editor cannot ask. No answer is never consent.
        finally:
            agreed = answer is not None and answer.value != "no"
            self._outbox.put([self._updates.answered(question, call, agreed=agreed)])
        return answer


def _shown(outcome: Outcome) -> Iterator[Update]:
    if isinstance(outcome, Show):
        yield said(outcome.text if outcome.syntax == "markdown" else fenced(outcome.text, "diff"))
    elif isinstance(outcome, str):
        yield said(fenced(outcome))
    elif outcome and not isinstance(outcome, Send | Result):
        yield said(fenced(outcome.text))

"""One session that an editor hosts."""

import asyncio
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, suppress
from typing import cast, get_args

from acp import Client, schema

from treadle.acp.content import Block, compose, typed_text
from treadle.acp.updates import Update, Updates, aside, fenced, said, verbatim
from treadle.app.session import Session
from treadle.commands.base import Outcome, Send, Show
from treadle.commands.dispatch import available, execute, is_command
from treadle.core.errors import UsageError
from treadle.core.events import Event, Result
from treadle.core.messages import Json
from treadle.core.questions import Answer, Option, Question
from treadle.core.settings import Mode

# These need a terminal, or would leave the session that the editor knows by its id.
_NOT_IN_AN_EDITOR = {
    *("quit", "clear", "theme", "hotkeys", "history", "clearhistory", "copy"),
    *("new", "resume", "fork", "clone", "import"),
}
_OPTION_KINDS: dict[str, schema.PermissionOptionKind] = {
    "always": "allow_always",
    "no": "reject_once",
}


class Hosted:
    def __init__(self, client: Client, folder: str, resume: str | None, settings: Json) -> None:
        self._client = client
        self._outbox: asyncio.Queue[Update] = asyncio.Queue()
        self._session = Session(folder, emit=self._emit, ask=self._ask, resume=resume, **settings)
        self._updates = Updates(self._session.root)
        self._exits = AsyncExitStack()
        self._turn: asyncio.Task[Result] | None = None

    async def open(self) -> None:
        await self._exits.enter_async_context(self._session)
        self.id = self._session.id
        self._exits.callback(asyncio.create_task(self._deliver()).cancel)
        # An editor can place an update only once it has the response that names the session.
        self._exits.callback(asyncio.get_running_loop().call_later(0.05, self._announce).cancel)

    async def close(self) -> None:
        if self._turn:
            self._turn.cancel()
            await asyncio.wait([self._turn])
        await self._exits.aclose()

    async def replay(self) -> None:
        for message in self._session.history.transcript():
            self._send(self._updates.replayed(message))
        await self._outbox.join()

    async def prompt(self, blocks: Sequence[Block]) -> Result:
        if self._turn:
            raise UsageError("A prompt is under way. Cancel it first.")
        self._turn = turn = asyncio.create_task(self._answer(blocks))
        try:
            await asyncio.wait([turn])
        finally:
            self._turn = None if turn.done() else turn
        self._session.inbox.take_back()  # The editor still shows a prompt that was not delivered.
        self._announce()
        await self._outbox.join()
        return Result("interrupted") if turn.cancelled() else turn.result()

    def cancel(self) -> None:
        if self._turn:
            self._turn.cancel()

    async def choose(self, option: str, value: str) -> None:
        if option == "model":
            await self._session.models.switch(value)
        elif option == "mode" and value in get_args(Mode):
            self._session.safety.set_mode(cast(Mode, value))
        else:
            raise UsageError(f"There is no {option} {value!r}.")

    def modes(self) -> schema.SessionModeState:
        modes = [schema.SessionMode(id=mode, name=mode) for mode in get_args(Mode)]
        current = self._session.safety.mode
        return schema.SessionModeState(current_mode_id=current, available_modes=modes)

    def options(self) -> Iterator[schema.SessionConfigOptionSelect]:
        session = self._session
        yield _select("mode", session.safety.mode, get_args(Mode))
        if session.model.id:
            model = f"{session.model.provider}/{session.model.id}"
            yield _select("model", model, session.models.choices())

    async def _answer(self, blocks: Sequence[Block]) -> Result:
        session, text = self._session, typed_text(blocks)
        if is_command(text):
            if text[1:].split()[0].lower() in _NOT_IN_AN_EDITOR:
                raise UsageError(f"{text.split()[0]} works only in Treadle's own terminal UI.")
            outcome = await execute(session, text)
            if not isinstance(outcome, Send):
                self._send(_shown(outcome))
                return Result("done")
            text = outcome.prompt
        result = await session.run(await compose(session, text, blocks))
        if result.status == "limit" and result.error:
            self._send([aside(result.error)])
        return result

    def _announce(self) -> None:
        """Whatever a prompt or a command may have changed."""
        session = self._session
        commands = [
            schema.AvailableCommand(
                name=command.name,
                description=command.summary,
                input=schema.AvailableCommandInput(
                    schema.UnstructuredCommandInput(hint=command.hint)
                )
                if command.hint
                else None,
            )
            for command in available(session).values()
            if command.name not in _NOT_IN_AN_EDITOR
        ]
        dollars = session.models.ledger.total()[1]
        cost = None if dollars is None else schema.Cost(amount=dollars, currency="USD")
        used, size = session.history.context_tokens, session.model.window
        self._send(
            [
                schema.AvailableCommandsUpdate(available_commands=commands),
                schema.CurrentModeUpdate(current_mode_id=session.safety.mode),
                schema.ConfigOptionUpdate(config_options=list(self.options())),
                schema.UsageUpdate(used=used, size=size, cost=cost),
            ]
        )

    def _emit(self, event: Event) -> None:
        self._send(self._updates.of(event))

    def _send(self, updates: Iterable[Update]) -> None:
        for update in updates:
            self._outbox.put_nowait(update)

    async def _deliver(self) -> None:
        while True:
            update = await self._outbox.get()
            with suppress(ConnectionError):  # The editor has gone, and the session is closing.
                await self._client.session_update(self.id, update)
            self._outbox.task_done()

    async def _ask(self, question: Question) -> Answer | None:
        """A permission request is the one question that every editor can show."""
        if question.kind == "checklist":
            return Answer(ticked=question.default)
        if not question.options:
            return None
        await self._outbox.join()
        diffs = self._updates.diffs(question.detail) if question.syntax == "diff" else []
        call = schema.ToolCallUpdate(
            tool_call_id=question.call_id or f"question-{os.urandom(4).hex()}",
            title=question.text,
            content=diffs or (verbatim(question.detail) if question.detail else None),
        )
        options = list(map(_permission, question.options))
        outcome = (await self._client.request_permission(self.id, call, options)).outcome
        return Answer(outcome.option_id) if isinstance(outcome, schema.AllowedOutcome) else None


def _permission(option: Option) -> schema.PermissionOption:
    name = f"{option.label} ({option.hint})" if option.hint else option.label
    kind = _OPTION_KINDS.get(option.value, "allow_once")
    return schema.PermissionOption(option_id=option.value, name=name, kind=kind)


def _select(name: str, current: str, values: Sequence[str]) -> schema.SessionConfigOptionSelect:
    listed = values if current in values else [current, *values]
    options = [schema.SessionConfigSelectOption(value=value, name=value) for value in listed]
    return schema.SessionConfigOptionSelect(
        id=name, name=name.title(), category=name, current_value=current, options=options
    )


def _shown(outcome: Outcome) -> Iterator[Update]:
    if isinstance(outcome, Show):
        yield said(outcome.text if outcome.syntax == "markdown" else fenced(outcome.text, "diff"))
    elif isinstance(outcome, str):
        yield said(fenced(outcome))
    elif outcome and not isinstance(outcome, Send):
        yield said(fenced(outcome.text))

"""Running background agents' sessions.

A session is open only while its agent works, or is reviewed or applied. So an agent that is done
costs no memory, and one from before a restart is no different from the others.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from msgspec import Struct, field
from msgspec.structs import replace

from treadle.agent.inbox import RunState
from treadle.agent.masking import masked
from treadle.core.errors import UsageError
from treadle.core.events import (
    AgentChanged,
    ChildEvent,
    Event,
    Notice,
    Result,
    StepStarted,
    ToolStarted,
)
from treadle.core.hooks import Hooks, SessionStart
from treadle.core.messages import Json, Message, Reply, ToolResult, UserMessage
from treadle.core.questions import Answer, Ask, Question
from treadle.core.secrets import redact
from treadle.core.text import clip, count, one_line
from treadle.core.workspace import Workspace
from treadle.history.store import catalogue
from treadle.history.store.branch import Branch
from treadle.history.store.database import Database
from treadle.parallel.copies import isolation_of, seen_in_copy
from treadle.parallel.roster import Agent, Roster
from treadle.runs import failure
from treadle.subagents import Child, NewChild, named

MAX_AT_ONCE = 16
BRIEF = "You work in the background, in a copy of the project. The user reviews your work later."


class Live(Struct):
    """An agent that this process is running."""

    agent: Agent
    task: asyncio.Task[Result] | None = None
    session: Child | None = None
    is_watched: bool = False


class Runner(Struct):
    _new_child: NewChild
    _workspace: Workspace
    _database: Database
    _roster: Roster
    _hooks: Hooks
    _state: RunState
    _ask: Ask
    """It goes straight to the front end, so that no question of the user's run waits."""
    live: dict[str, Live] = {}
    _one_question: asyncio.Lock = field(default_factory=asyncio.Lock)

    def saved(self, agent: Agent) -> catalogue.Saved | None:
        """Its session, if that is stored."""
        return catalogue.by_id(self._database, agent.session_id)

    def messages(self, agent: Agent) -> list[Message]:
        saved = self.saved(agent)
        entries = Branch(self._database, saved).entries() if saved else []
        return [entry for entry in entries if isinstance(entry, Message)]

    def require_room(self) -> None:
        if len(self.live) >= MAX_AT_ONCE:
            raise UsageError(f"{MAX_AT_ONCE} agents are at work, which is the limit.")

    def send(self, agent: Agent, message: UserMessage) -> None:
        """An agent that is not working starts to."""
        if agent.state == "elsewhere":
            raise _in_use(agent)
        if (live := self.live.get(agent.name)) is None:
            self.require_room()
            agent.state, agent.step = "working", "starting"
        agent.unread.append(masked(message))
        self._roster.save(agent)
        if live is None:
            self._launch(agent)
        elif live.session:
            live.session.inbox.steering.append(seen_in_copy(message, live.session))

    async def stop(self, agent: Agent) -> None:
        if agent.state == "elsewhere":
            raise _in_use(agent)
        if (live := self.live.get(agent.name)) and live.task:
            if not live.task.cancelling():  # A second time would cut its closing short.
                live.task.cancel()
            await asyncio.wait([live.task])

    @asynccontextmanager
    async def opened(self, agent: Agent, brief: str = BRIEF) -> AsyncIterator[Child]:
        if not (lease := self._roster.lease(agent)).take():
            raise _in_use(agent)
        is_open = True

        def relay(event: Event) -> None:
            if is_open:  # On closing it says that its copy is kept, which is no news here.
                self._relay(agent, event)

        settings: Json = {"isolate": True, "check": self._workspace.settings.check}
        resume = agent.session_id if self.saved(agent) else None
        ask = partial(self._ask_for, agent)
        try:
            child = self._new_child(relay, settings, brief, name=agent.name, resume=resume, ask=ask)
            child.safety.approvals.reports_denials = False
            async with child as session:
                agent.session_id, agent.copy = session.id, isolation_of(session).name
                self._roster.save(agent)
                try:
                    yield session
                finally:
                    is_open = False
                    await measure(agent, session)
                    self._roster.save(agent)
        finally:
            lease.release()

    def _launch(self, agent: Agent) -> None:
        self.live[agent.name] = live = Live(agent)
        live.task = asyncio.create_task(self._work(live))
        live.task.add_done_callback(partial(self._ended, live))
        self._announce(agent)

    async def _work(self, live: Live) -> Result:
        """A message may come while its session closes, which then opens again."""
        agent = live.agent
        while True:
            texts = [] if self.messages(agent) else await self._hooks.fire(SessionStart())
            async with self.opened(agent, "\n\n".join([BRIEF, *texts])) as session:
                live.session = session
                session.inbox.steering += [seen_in_copy(each, session) for each in agent.unread]
                try:
                    result = await session.run(None)
                finally:
                    live.session = None
                if packages := await isolation_of(session).missing_packages():
                    self._workspace.emit(Notice(f"{agent.name}: {packages}"))
            if result.error or not agent.unread:
                return result

    def _ended(self, live: Live, task: asyncio.Task[Result]) -> None:
        agent = live.agent
        del self.live[agent.name]
        agent.result = result = _result_of(task)
        if result.error:
            agent.state, agent.step = "failed", one_line(result.error)
            self._workspace.emit(Notice(f"{agent.name} failed: {result.error}", "warning"))
        elif result.status == "interrupted":
            agent.state, agent.step = "stopped", ""
        else:
            agent.state = "done"
            agent.step = f"nobody approved {result.denied[0]}" if result.denied else ""
            changed = f"{count(len(agent.files), 'file')} changed"
            heading = f"{agent.name} is done: {changed}. See /agents."
            self._workspace.emit(Notice(f"{heading}\n{clip(result.text, 2000)}".rstrip()))
        self._announce(agent)
        self._roster.save(agent)

    def _relay(self, agent: Agent, event: Event) -> None:
        if isinstance(event, UserMessage):
            del agent.unread[:1]
            self._roster.save(agent)
        elif isinstance(event, StepStarted):
            agent.step = f"step {event.number}"
        elif isinstance(event, ToolStarted):
            number = agent.step.partition(":")[0]
            agent.step = one_line(redact(f"{number}: {event.name} {event.title}"))
        self._workspace.emit(ChildEvent(agent.name, named(agent.name, event), agent.name))
        live = self.live.get(agent.name)
        if live and live.is_watched and (text := described(event)):
            self._workspace.emit(Notice(f"{agent.name}: {text}"))

    async def _ask_for(self, agent: Agent, question: Question) -> Answer | None:
        agent.state = "waiting"
        self._announce(agent)
        try:
            async with self._one_question:
                return await self._ask(replace(question, background=True))
        finally:
            agent.state = "working"
            self._announce(agent)

    def _announce(self, agent: Agent) -> None:
        states = [live.agent.state for live in self.live.values()]
        self._state.agents_working = states.count("working")
        self._state.agents_waiting = states.count("waiting")
        self._workspace.emit(AgentChanged(agent.name, agent.state))


def described(event: Event) -> str:
    """What somebody who watches an agent sees of an event. Empty for most."""
    match event:
        case UserMessage():
            return f"> {one_line(event.text, 200)}"
        case Reply():
            return event.text.strip()
        case ToolResult():
            outcome = f" ✗ {one_line(event.text)}" if event.is_error else ""
            return f"→ {event.name} {one_line(event.title)}{outcome}"
    return ""


def _result_of(task: asyncio.Task[Result]) -> Result:
    try:
        return task.result()
    except asyncio.CancelledError:
        return Result("interrupted")
    except Exception as error:
        status, text = failure(error)
        return Result(status, error=text)


async def measure(agent: Agent, session: Child) -> None:
    agent.cost = session.models.ledger.total()[1]
    if session.changes.isolation:
        agent.files = await session.changes.isolation.changed()


def _in_use(agent: Agent) -> UsageError:
    return UsageError(f"{agent.name} is in use, here or in another Treadle.")

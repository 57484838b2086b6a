"""Agents that work in copies of their own while the user goes on.

An agent's session is open only while it works, or is reviewed or applied. So one that is done costs
no memory, and one from before a restart is no different from the others.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cached_property, partial
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from treadle.agent.inbox import RunState
from treadle.agent.masking import masked
from treadle.composer import Composer
from treadle.core.errors import TreadleError, UsageError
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
from treadle.core.messages import Json, Message, Note, Reply, ToolResult, UserMessage
from treadle.core.questions import Answer, Ask, Question, asking_as
from treadle.core.secrets import redact
from treadle.core.text import clip, count, did_you_mean, one_line
from treadle.core.workspace import Workspace
from treadle.history.history import History
from treadle.history.store import catalogue
from treadle.history.store.branch import Branch
from treadle.models.models import Models
from treadle.parallel.applying import Applying, Resolution
from treadle.parallel.copies import isolation_of, seen_in_copy
from treadle.parallel.roster import Agent, Roster
from treadle.runs import Runs, failure
from treadle.subagents import Child, NewChild, named
from treadle.undo.isolation.isolation import COPIES, discard
from treadle.undo.report import Report

MAX_AT_ONCE = 16
BRIEF = "You work in the background, in a copy of the project. The user reviews your work later."
_NOTE_LIMIT = 3000


class _Live(Struct):
    """An agent that this process is running."""

    agent: Agent
    task: asyncio.Task[Result] | None = None
    session: Child | None = None
    is_watched: bool = False


class Background(Struct, dict=True):
    _new_child: NewChild
    _workspace: Workspace
    _history: History
    _models: Models
    _composer: Composer
    _hooks: Hooks
    _runs: Runs
    _state: RunState
    _ask: Ask
    """It goes straight to the front end, so that no question of the user's run waits."""
    _live: dict[str, _Live] = {}
    _one_question: asyncio.Lock = field(default_factory=asyncio.Lock)

    @cached_property
    def _roster(self) -> Roster:
        return Roster(self._workspace.home, self._history.project)

    async def start(self, prompt: str) -> Agent:
        """Returns at once. The agent knows nothing of this conversation."""
        if not prompt.strip():
            raise UsageError("Say what the agent is to do.")
        await self._models.connect()
        message = await self._composer.compose_aside(prompt)
        self._require_room()
        agent = self._roster.add(prompt)
        self._send(agent, message)
        return agent

    async def listed(self) -> list[Agent]:
        """This project's, those of earlier processes too."""
        agents = []
        for agent in self._roster.read():
            with suppress(TreadleError):  # It is listed as it was last seen.
                await self._refresh(agent := self._current(agent))
            if self._is_deleted(agent):
                self._roster.remove(agent)
            else:
                agents.append(agent)
        return agents

    def find(self, name: str) -> Agent:
        """By its name, the start of that, or its session's id."""
        agents, word = [self._current(each) for each in self._roster.read()], name.lower()
        exact = [agent for agent in agents if word in (agent.name, agent.session_id)]
        found = exact or [agent for agent in agents if word and agent.name.startswith(word)]
        if len(found) == 1:
            return found[0]
        if found:
            raise UsageError(f"{name!r} fits {', '.join(agent.name for agent in found)}.")
        names = [agent.name for agent in agents]
        raise UsageError(f"There is no agent {name!r}.{did_you_mean(name, names)}")

    async def wait(self, name: str) -> Agent:
        agent = self.find(name)
        if (live := self._live.get(agent.name)) and live.task:
            await asyncio.wait([live.task])
        return agent

    def transcript(self, name: str) -> list[Message]:
        database = self._history.database
        saved = catalogue.by_id(database, self.find(name).session_id)
        entries = Branch(database, saved).entries() if saved else []
        return [entry for entry in entries if isinstance(entry, Message)]

    def watch(self, name: str) -> bool:
        """Start or stop announcing its calls and replies. True if they are announced now."""
        if live := self._live.get(self.find(name).name):
            live.is_watched = not live.is_watched
        return bool(live and live.is_watched)

    async def steer(self, name: str, text: str) -> None:
        """One that is not working goes on with this."""
        self.find(name)  # Before any hook runs, though its state may change while one does.
        message = await self._composer.compose_aside(text)
        self._send(self.find(name), message)

    async def stop(self, name: str) -> None:
        """Its work so far is kept."""
        await self._stop(self.find(name))

    async def diff(self, name: str) -> str:
        agent = self.find(name)
        if live := self._live.get(agent.name):
            return await _diff(live.session) if live.session else ""
        if not self._copy_of(agent):
            return ""
        async with self._opened(agent) as session:
            return await _diff(session)

    async def apply(
        self, name: str, conflicts: Resolution | None = None, *, commits: bool = True
    ) -> Report:
        """One step for undo, so it waits for the user's own run to end.

        With "agent", conflicts send it back to work instead.
        """
        agent = self._at_rest(name)
        if self._state.busy:
            self._workspace.emit(Notice(f"{agent.name} will be applied when this run ends."))
        async with self._runs.turn:
            return await self._apply(self._at_rest(agent.name), conflicts, commits=commits)

    async def _apply(self, agent: Agent, conflicts: Resolution | None, *, commits: bool) -> Report:
        if not self._copy_of(agent) and agent.state != "elsewhere":
            self._roster.remove(agent)
            return Report(f"{agent.name} has no changes to apply.")
        async with self._opened(agent) as session:
            applying = Applying(session)
            resolution = conflicts or await applying.choose(
                asking_as(agent.name, self._workspace.ask)
            )
            prompt = await applying.merge_prompt() if resolution == "agent" else None
            if not prompt:
                report = await applying.apply(resolution, commits=commits)
        if prompt:
            self._send(agent, prompt)
            return Report(f"{agent.name} is merging. Apply it again when it is done.")
        if report.files:  # Stored at once, which also lets `treadle undo` find a new session.
            news = f"The user applied the work of a background agent, {agent.name}.\n{report}"
            self._workspace.conversation.add(Note(clip(news, _NOTE_LIMIT)))
        if not session.root.exists():
            self._roster.remove(agent)
        elif not report.left:
            self._roster.save(replace(agent, state="applied"))
        return report

    async def discard(self, name: str) -> None:
        """Its copy goes, with all that is not applied. Its conversation stays."""
        await self._stop(agent := self.find(name))
        workspace, copy = self._workspace, agent.copy if self._copy_of(agent) else ""
        links = workspace.settings.isolate_links
        await asyncio.to_thread(discard, workspace.home, workspace.root, links, copy)
        self._roster.remove(agent)

    async def close(self) -> None:
        if stopped := [live.agent for live in self._live.values()]:
            await asyncio.gather(*map(self._stop, stopped))
            names = ", ".join(agent.name for agent in stopped)
            self._workspace.emit(Notice(f"Stopped {names}. /agents has their work next time."))

    def _at_rest(self, name: str) -> Agent:
        if (agent := self.find(name)).name in self._live:
            raise UsageError(f"{agent.name} is still at work. Let it finish, or stop it first.")
        return agent

    def _current(self, stored: Agent) -> Agent:
        if live := self._live.get(stored.name):
            return live.agent
        if stored.is_active:
            is_free = (lease := self._roster.lease(stored)).take()
            lease.release()
            stored.state, stored.step = "stopped" if is_free else "elsewhere", ""
        return stored

    async def _refresh(self, agent: Agent) -> None:
        if live := self._live.get(agent.name):
            if live.session:
                await _measure(agent, live.session)
        elif not self._copy_of(agent):
            agent.files = ()
        elif agent.state == "stopped" and self._is_stored(agent):
            async with self._opened(agent):  # Its process may have been killed.
                pass

    def _copy_of(self, agent: Agent) -> Path | None:
        folder = self._workspace.home / COPIES / agent.copy
        return folder if agent.copy.isalnum() and folder.exists() else None

    def _is_stored(self, agent: Agent) -> bool:
        return catalogue.by_id(self._history.database, agent.session_id) is not None

    def _is_deleted(self, agent: Agent) -> bool:
        """Whether the user has deleted its session."""
        has_more = agent.is_active or agent.unread or self._copy_of(agent)
        return bool(agent.session_id) and not has_more and not self._is_stored(agent)

    def _require_room(self) -> None:
        if len(self._live) >= MAX_AT_ONCE:
            raise UsageError(f"{MAX_AT_ONCE} agents are at work, which is the limit.")

    def _send(self, agent: Agent, message: UserMessage) -> None:
        if agent.state == "elsewhere":
            raise _in_use(agent)
        if (live := self._live.get(agent.name)) is None:
            self._require_room()
            agent.state, agent.step = "working", "starting"
        agent.unread.append(masked(message))
        self._roster.save(agent)
        if live is None:
            self._launch(agent)
        elif live.session:
            live.session.inbox.steering.append(seen_in_copy(message, live.session))

    def _launch(self, agent: Agent) -> None:
        self._live[agent.name] = live = _Live(agent)
        live.task = asyncio.create_task(self._work(live))
        live.task.add_done_callback(partial(self._ended, live))
        self._announce(agent)

    async def _stop(self, agent: Agent) -> None:
        if agent.state == "elsewhere":
            raise _in_use(agent)
        if (live := self._live.get(agent.name)) and live.task:
            if not live.task.cancelling():  # A second time would cut its closing short.
                live.task.cancel()
            await asyncio.wait([live.task])

    async def _work(self, live: _Live) -> Result:
        """A message may come while its session closes, which then opens again."""
        agent = live.agent
        while True:
            texts = [] if self.transcript(agent.name) else await self._hooks.fire(SessionStart())
            async with self._opened(agent, "\n\n".join([BRIEF, *texts])) as session:
                live.session = session
                session.inbox.steering += [seen_in_copy(each, session) for each in agent.unread]
                try:
                    result = await session.run(None)
                finally:
                    live.session = None
            if result.error or not agent.unread:
                return result

    def _ended(self, live: _Live, task: asyncio.Task[Result]) -> None:
        agent = live.agent
        del self._live[agent.name]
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

    @asynccontextmanager
    async def _opened(self, agent: Agent, brief: str = BRIEF) -> AsyncIterator[Child]:
        if not (lease := self._roster.lease(agent)).take():
            raise _in_use(agent)
        is_open = True

        def relay(event: Event) -> None:
            if is_open:  # On closing it says that its copy is kept, which is no news here.
                self._relay(agent, event)

        settings: Json = {"isolate": True, "check": self._workspace.settings.check}
        resume = agent.session_id if self._is_stored(agent) else None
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
                    await _measure(agent, session)
                    self._roster.save(agent)
        finally:
            lease.release()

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
        live = self._live.get(agent.name)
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
        states = [live.agent.state for live in self._live.values()]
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


async def _measure(agent: Agent, session: Child) -> None:
    agent.cost = session.models.ledger.total()[1]
    if session.changes.isolation:
        agent.files = await session.changes.isolation.changed()


async def _diff(session: Child) -> str:
    return await isolation_of(session).diff(session.workspace.hides)


def _in_use(agent: Agent) -> UsageError:
    return UsageError(f"{agent.name} is in use, here or in another Treadle.")

"""Agents that work in copies of their own while the user goes on.

An agent's session is open only while it works, or is reviewed or applied. So one that is done costs
no memory, and one from before a restart is no different from the others.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from treadle.agent.inbox import RunState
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
from treadle.core.messages import Json, Message, Reply, ToolResult, UserMessage
from treadle.core.questions import Answer, Ask, Question
from treadle.core.secrets import redact
from treadle.core.text import clip, count, did_you_mean, one_line
from treadle.core.workspace import Workspace
from treadle.history.history import History
from treadle.history.store import catalogue
from treadle.history.store.branch import Branch
from treadle.models.models import Models
from treadle.parallel.applying import Applying, Resolution
from treadle.parallel.roster import Agent, Roster
from treadle.prompts import Prompts
from treadle.runs import failure
from treadle.subagents import Child, NewChild, named
from treadle.undo.isolation.isolation import COPIES, discard
from treadle.undo.report import Report

MAX_AT_ONCE = 16
BRIEF = "You work in the background, in a copy of the project. The user reviews your work later."
_NOTE_LIMIT = 3000


class _Live(Struct):
    """An agent that this process is running."""

    agent: Agent
    unsent: list[UserMessage]
    task: asyncio.Task[Result] | None = None
    session: Child | None = None
    is_watched: bool = False


class Background:
    def __init__(
        self,
        new_child: NewChild,
        workspace: Workspace,
        history: History,
        models: Models,
        prompts: Prompts,
        state: RunState,
        ask: Ask,
    ) -> None:
        """`ask` goes straight to the front end, so that no question of the user's run waits."""
        self._new_child = new_child
        self._workspace = workspace
        self._history = history
        self._models = models
        self._prompts = prompts
        self._state = state
        self._ask = ask
        self._roster = Roster(workspace.home, history.project)
        self._live: dict[str, _Live] = {}
        self._one_question = asyncio.Lock()

    async def start(self, prompt: str) -> Agent:
        """Returns at once. The agent knows nothing of this conversation."""
        if not prompt.strip():
            raise UsageError("Say what the agent is to do.")
        await self._models.connect()
        message = await self._prompts.for_agent(prompt)
        self._require_room()
        agent = self._roster.add(prompt)
        self._launch(agent, message)
        return agent

    async def listed(self) -> list[Agent]:
        """This project's, those of earlier processes too."""
        agents = []
        for agent in self._roster.read():
            with suppress(TreadleError):  # It is listed as it was last seen.
                await self._refresh(agent := self._current(agent))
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
        self._send(self.find(name), await self._prompts.for_agent(text))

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
        """One step for undo. With "agent", conflicts send it back to work instead."""
        agent = self.find(name)
        if agent.name in self._live:
            raise UsageError(f"{agent.name} is still at work. Let it finish, or stop it first.")
        self._state.require_idle()
        if not self._copy_of(agent) and agent.state != "elsewhere":
            self._roster.remove(agent)
            return Report(f"{agent.name} has no changes to apply.")
        async with self._opened(agent) as session:
            applying = Applying(session)
            resolution = conflicts or await applying.choose(self._workspace.ask)
            prompt = await applying.merge_prompt() if resolution == "agent" else None
            if not prompt:
                self._state.require_idle()
                report = await applying.apply(resolution, commits=commits)
        if prompt:
            self._send(agent, prompt)
            return Report(f"{agent.name} is merging. Apply it again when it is done.")
        if report.files:
            news = f"The user applied the work of a background agent, {agent.name}.\n{report}"
            self._workspace.add_note(clip(news, _NOTE_LIMIT))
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

    def _require_room(self) -> None:
        if len(self._live) >= MAX_AT_ONCE:
            raise UsageError(f"{MAX_AT_ONCE} agents are at work, which is the limit.")

    def _send(self, agent: Agent, message: UserMessage) -> None:
        if agent.state == "elsewhere":
            raise _in_use(agent)
        if (live := self._live.get(agent.name)) is None:
            self._require_room()
            self._launch(agent, message)
        elif live.session and live.session.runs.busy:
            live.session.inbox.steering.append(message)
        else:
            live.unsent.append(message)

    def _launch(self, agent: Agent, message: UserMessage) -> None:
        agent.state, agent.step = "working", "starting"
        self._roster.save(agent)
        self._live[agent.name] = live = _Live(agent, [message])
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
        while True:
            async with self._opened(live.agent) as session:
                live.session = session
                try:
                    session.inbox.steering += live.unsent
                    live.unsent = []
                    result = await session.run(None)
                finally:
                    live.unsent[:0], live.session = session.inbox.take_back(), None
            if result.error:
                raise TreadleError(result.error)
            if not live.unsent:
                return result

    def _conclude(self, agent: Agent, result: Result) -> None:
        agent.state = "done"
        agent.step = f"nobody approved {result.denied[0]}" if result.denied else ""
        changed = f"{count(len(agent.files), 'file')} changed"
        heading = f"{agent.name} is done: {changed}. See /agents."
        self._workspace.emit(Notice(f"{heading}\n{clip(result.text, 2000)}".rstrip()))

    def _ended(self, live: _Live, task: asyncio.Task[Result]) -> None:
        agent, error = live.agent, None if task.cancelled() else task.exception()
        del self._live[agent.name]
        if isinstance(error, Exception):
            reason = failure(error)[1]
            agent.state, agent.step = "failed", one_line(reason)
            self._workspace.emit(Notice(f"{agent.name} failed: {reason}", "warning"))
        elif task.cancelled():
            agent.state, agent.step = "stopped", ""
        else:
            self._conclude(agent, task.result())
        for message in live.unsent:
            self._workspace.emit(Notice(f"{agent.name} never got: {message.text}", "warning"))
        self._announce(agent)
        self._roster.save(agent)

    @asynccontextmanager
    async def _opened(self, agent: Agent) -> AsyncIterator[Child]:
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
            child = self._new_child(relay, settings, BRIEF, name=agent.name, resume=resume, ask=ask)
            child.safety.approvals.reports_denials = False
            async with child as session:
                agent.session_id, agent.copy = session.id, Applying(session).isolation.name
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
        if isinstance(event, StepStarted):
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


async def _measure(agent: Agent, session: Child) -> None:
    agent.cost = session.models.ledger.total()[1]
    if session.changes.isolation:
        agent.files = await session.changes.isolation.changed()


async def _diff(session: Child) -> str:
    return await Applying(session).isolation.diff(session.workspace.hides)


def _in_use(agent: Agent) -> UsageError:
    return UsageError(f"{agent.name} is in use, here or in another Treadle.")

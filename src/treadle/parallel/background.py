"""What the user can do with agents that work in copies of their own: `Session.agents`."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from treadle.composer import Composer
from treadle.core.errors import TreadleError, UsageError
from treadle.core.events import (
    Notice,
)
from treadle.core.messages import Message, Note
from treadle.core.questions import asking_as
from treadle.core.text import clip, did_you_mean
from treadle.core.workspace import Workspace
from treadle.models.models import Models
from treadle.parallel.applying import CANCELLED, Applying, Resolution
from treadle.parallel.copies import diff_of, isolation_of
from treadle.parallel.roster import Agent, Roster
from treadle.parallel.runner import Runner, measure
from treadle.runs import Runs
from treadle.undo.isolation.isolation import COPIES, discard
from treadle.undo.report import Report

_NOTE_LIMIT = 3000


class Background(Struct):
    _runner: Runner
    _roster: Roster
    _workspace: Workspace
    _models: Models
    _composer: Composer
    _runs: Runs
    _one_action: asyncio.Lock = field(default_factory=asyncio.Lock)
    """So that no agent is steered or discarded while its session is open for something else."""

    async def start(self, prompt: str) -> Agent:
        """Returns at once. The agent knows nothing of this conversation."""
        if not prompt.strip():
            raise UsageError("Say what the agent is to do.")
        await self._models.connect()
        message = await self._composer.compose_aside(prompt)
        await self._runs.tie_to_copy()
        self._runner.require_room()
        self._runner.send(agent := self._roster.add(prompt), message)
        return agent

    async def listed(self) -> list[Agent]:
        """This project's, those of earlier processes too."""
        async with self._one_action:
            agents = self._all()
            for agent in agents:
                with suppress(TreadleError):  # It is listed as it was last seen.
                    await self._refresh(agent)
            for agent in list(filter(self._is_deleted, agents)):
                self._roster.remove(agent)
                agents.remove(agent)
            return agents

    def find(self, name: str) -> Agent:
        """By its name, the start of that, or its session's id."""
        agents, word = self._all(), name.lower()
        exact = [agent for agent in agents if word in (agent.name, agent.session_id)]
        found = exact or [agent for agent in agents if word and agent.name.startswith(word)]
        if len(found) == 1:
            return found[0]
        if found:
            raise UsageError(f"{name!r} fits {', '.join(agent.name for agent in found)}.")
        names = [agent.name for agent in agents]
        raise UsageError(f"There is no agent {name!r}.{did_you_mean(name, names)}")

    def is_at_work(self, name: str) -> bool:
        """In this process. `name` is its whole name."""
        return name in self._runner.live

    async def wait(self, name: str) -> Agent:
        agent = self.find(name)
        if (live := self._runner.live.get(agent.name)) and live.task:
            await asyncio.wait([live.task])
        return agent

    def transcript(self, name: str) -> list[Message]:
        return self._runner.messages(self.find(name))

    def watch(self, name: str) -> bool:
        """Start or stop announcing its calls and replies. True if they are announced now."""
        if live := self._runner.live.get(self.find(name).name):
            live.is_watched = not live.is_watched
        return bool(live and live.is_watched)

    async def steer(self, name: str, text: str) -> None:
        """One that is not working goes on with this."""
        name = self.find(name).name
        message = await self._composer.compose_aside(text)
        async with self._one_action:
            self._runner.send(self.find(name), message)

    async def stop(self, name: str) -> None:
        """Its work so far is kept."""
        await self._runner.stop(self.find(name))

    async def diff(self, name: str) -> str:
        async with self._one_action:
            agent = self.find(name)
            if live := self._runner.live.get(agent.name):
                return await diff_of(live.session) if live.session else ""
            if not self._has_copy(agent):
                return ""
            async with self._runner.opened(agent) as session:
                return await diff_of(session)

    async def apply(
        self, name: str, conflicts: Resolution | None = None, *, commits: bool = True
    ) -> Report:
        """One step for undo, so it waits for the user's own run to end.

        With "agent", conflicts send it back to work instead.
        """
        name = self._at_rest(name).name
        if self._runs.busy:
            self._workspace.emit(Notice(f"{name} will be applied when this run ends."))
        async with self._runs.turn, self._one_action:
            return await self._apply(self._at_rest(name), conflicts, commits=commits)

    async def discard(self, name: str) -> None:
        """Its copy goes, with all that is not applied. Its conversation stays."""
        async with self._one_action:
            await self._runner.stop(agent := self.find(name))
            workspace, copy = self._workspace, agent.copy if self._has_copy(agent) else ""
            links = workspace.settings.isolate_links
            await asyncio.to_thread(discard, workspace.home, workspace.root, links, copy)
            self._roster.remove(agent)

    async def close(self) -> None:
        if stopped := [live.agent for live in self._runner.live.values()]:
            await asyncio.gather(*map(self._runner.stop, stopped))
            names = ", ".join(agent.name for agent in stopped)
            self._workspace.emit(Notice(f"Stopped {names}. /agents has their work next time."))

    async def _apply(self, agent: Agent, conflicts: Resolution | None, *, commits: bool) -> Report:
        if not self._has_copy(agent) and agent.state != "elsewhere":
            self._roster.remove(agent)
            return Report(f"{agent.name} has no changes to apply.")
        conversation, ask = self._workspace.conversation, asking_as(agent.name, self._workspace.ask)
        async with self._runner.opened(agent) as session:
            applying, way_on = Applying(session), self._way_on(agent, isolation_of(session).project)
            if not (resolution := conflicts or await applying.choose(ask)):
                return CANCELLED
            prompt = await applying.merge_prompt() if resolution == "agent" else None
            if not prompt:
                # Before any write, since `treadle undo` finds no session that has no message.
                conversation.add(Note(f"The user applies the background agent, {agent.name}."))
                report = await applying.apply(resolution, commits=commits)
                conversation.add(Note(clip(str(report), _NOTE_LIMIT)))
        if prompt:
            self._runner.send(agent, prompt)
            return Report(f"{agent.name} is merging. Apply it again when it is done.")
        if not self._has_copy(agent):
            self._roster.remove(agent)
        elif not report.left:
            self._roster.save(replace(agent, state="applied"))
        return replace(report, advice=(*report.advice, *way_on))

    def _way_on(self, agent: Agent, target: Path) -> list[str]:
        """An agent that an isolated session started applies to that session's copy."""
        is_copy = target.is_relative_to(os.path.realpath(self._workspace.home / COPIES))
        saved = self._runner.saved(agent)
        if not (is_copy and saved) or target == self._workspace.root:
            return []
        return [f"That is an isolated copy. `treadle apply {saved.parent}` brings it home."]

    def _all(self) -> list[Agent]:
        return list(map(self._current, self._roster.read()))

    def _at_rest(self, name: str) -> Agent:
        if (agent := self.find(name)).name in self._runner.live:
            raise UsageError(f"{agent.name} is still at work. Let it finish, or stop it first.")
        return agent

    def _current(self, stored: Agent) -> Agent:
        if live := self._runner.live.get(stored.name):
            return live.agent
        if stored.is_active:
            is_free = (lease := self._roster.lease(stored)).take()
            lease.release()
            stored.state, stored.step = "stopped" if is_free else "elsewhere", ""
        return stored

    async def _refresh(self, agent: Agent) -> None:
        if live := self._runner.live.get(agent.name):
            if live.session:
                await measure(agent, live.session)
        elif not self._has_copy(agent):
            agent.files = ()
        elif agent.state == "stopped" and self._runner.saved(agent):
            async with self._runner.opened(agent):  # Its process may have been killed.
                pass

    def _has_copy(self, agent: Agent) -> bool:
        return agent.copy.isalnum() and (self._workspace.home / COPIES / agent.copy).exists()

    def _is_deleted(self, agent: Agent) -> bool:
        """Whether the user has deleted its session."""
        has_more = agent.is_active or agent.unread or self._has_copy(agent)
        return bool(agent.session_id) and not has_more and not self._runner.saved(agent)

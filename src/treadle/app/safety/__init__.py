"""What a session's calls may do. The first call imports the modules that do the work."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from treadle.config.trust import project_config
from treadle.core.entries import STANDING, Fact
from treadle.core.events import Notice
from treadle.core.hooks import BeforeFinish, BeforeStep, RunStart
from treadle.core.settings import Mode
from treadle.host.git import repository_root
from treadle.policy.modes import strictest

if TYPE_CHECKING:
    from treadle.app.safety.supervisor import Supervisor
    from treadle.app.session import Session
    from treadle.core.findings import Finding
    from treadle.core.shell import Access, Process, Shell
    from treadle.core.tools import Call, Effects, Output, Tool

UNREVIEWED = "unreviewed"
"""The folder in Treadle's home where `aftermath` keeps its notes."""
_MODE_FACT = f"{STANDING}mode"
_READ_ONLY = "You can read and run read-only commands, but change nothing."
_PLANNING = f"Plan mode is on. {_READ_ONLY} End with a plan for the user to accept."


class Safety:
    def __init__(self, session: Session) -> None:
        self.denied: list[str] = []
        """This run's calls that needed an approval which nobody could give."""
        self.shell: Shell = self
        self._session = session
        follows = session.parent and "approval_mode" not in session.overrides
        self._mode: Mode = "dangerous-auto" if follows else session.settings.approval_mode
        self._told: Mode | None = None
        self._said: set[str] = set()
        self._trust_offered = False
        session.hooks.on(BeforeStep, self._announce_mode)
        if not session.parent:
            session.hooks.on(RunStart, self._mention_untrusted)
            session.hooks.on(BeforeFinish, self._offer_plan)

    async def open(self) -> None:
        permissions = self._session.settings.permissions
        if rules := [*permissions.allow, *permissions.ask, *permissions.deny]:
            from treadle.policy.rules import parse_rule

            for rule in rules:  # A mistake stops the start, not the first call.
                parse_rule(rule)
        if not self._session.parent:
            await self._finish_reviews()
        self._warn_if_untracked()

    async def close(self) -> None:
        if "supervisor" in vars(self):
            await self.supervisor.close()

    @property
    def mode(self) -> Mode:
        """A sub-agent's is never looser than its parent's is now."""
        parent = self._session.parent
        return strictest(self._mode, parent.safety.mode) if parent else self._mode

    @property
    def sandbox_name(self) -> str:
        """For the status line. Never waits for a probe."""
        if self.mode == "dangerous-auto" or self._session.settings.sandbox == "none":
            return "no sandbox"
        return self.supervisor.sandbox_name if "supervisor" in vars(self) else "sandbox"

    @cached_property
    def supervisor(self) -> Supervisor:
        from treadle.app.safety.supervisor import Supervisor

        return Supervisor(self._session)

    def set_mode(self, mode: Mode) -> None:
        self._mode = mode
        self._warn_if_untracked()

    def hides(self, path: Path) -> bool:
        return self.supervisor.grants.places.hides(path)

    async def admit(self, host: str, port: int) -> str | None:
        return await self.supervisor.hosts.admit(host, port)

    async def admit_server(
        self, name: str, argv: Sequence[str], env: dict[str, str]
    ) -> dict[str, str]:
        """Before an MCP server starts: the environment to give it. Raises `Blocked`."""
        return await self.supervisor.server_code.admit(name, argv, env)

    async def supervise(
        self, tool: Tool, call: Call, effects: Effects, run: Callable[[], Awaitable[Output]]
    ) -> Output:
        return await self.supervisor.supervise(tool, call, effects, run)

    async def spawn(
        self,
        argv: Sequence[str],
        access: Access,
        on_output: Callable[[bytes], None],
        *,
        server: bool = False,
    ) -> Process:
        return await self.supervisor.spawn(argv, access, on_output, server=server)

    async def disarm(self) -> None:
        """Set aside now, not when the call ends, any protected file that a command has made."""
        await self.supervisor.disarm()

    async def offer_trust(self) -> bool:
        """Ask, if the project has configuration that is not trusted. True if it is trusted now."""
        session, self._trust_offered = self._session, True
        if session.trusted:
            session.reload_settings()  # Trust lapses here if the files have changed.
        if not session.trusted and project_config(session.home, session.project):
            from treadle.app.safety.trusting import offer

            await offer(session)
        return session.trusted

    async def diagnose(self) -> list[Finding]:
        from treadle.app.safety.diagnosis import diagnose

        return await diagnose(self._session)

    def warn_once(self, text: str) -> None:
        if parent := self._session.parent:
            parent.safety.warn_once(text)
        elif text not in self._said:
            self._said.add(text)
            self._session.emit(Notice(text, "warning"))

    def warn_untracked(self) -> None:
        self.warn_once("Git does not track this folder, and this mode changes it without asking.")

    async def _finish_reviews(self) -> None:
        notes = self._session.home / UNREVIEWED
        for name in os.listdir(notes) if os.path.isdir(notes) else ():
            from treadle.app.safety.aftermath import collect

            for news in await asyncio.to_thread(collect, notes / name):
                self.warn_once(f"After Treadle was killed: {news}")

    def _warn_if_untracked(self) -> None:
        session = self._session
        if "auto" in self.mode and not session.parent and not repository_root(session.project):
            self.warn_untracked()

    async def _mention_untrusted(self, hook: RunStart) -> None:
        session = self._session
        if not (session.trusted or self._trust_offered) and (
            found := project_config(session.home, session.project)
        ):
            names = " and ".join(path.relative_to(session.project).as_posix() for path in found)
            self.warn_once(f"Ignoring {names}: the project is not trusted. Use /trust or --trust.")

    async def _announce_mode(self, hook: BeforeStep) -> str | None:
        """Only plan mode changes what the model should do, so only it is told from the start."""
        session, mode = self._session, self.mode
        told, self._told = self._told, mode
        standing = "" if mode != "plan" else _READ_ONLY if session.parent else _PLANNING
        if session.conversation.facts.get(_MODE_FACT, "") != standing:
            session.conversation.add(Fact(_MODE_FACT, standing))
            return standing or f"Plan mode is over. The mode is now {mode}."
        return None if told in (None, mode) else f"The mode is now {mode}."

    async def _offer_plan(self, hook: BeforeFinish) -> str | None:
        if self.mode != "plan" or not hook.answer.strip():
            return None
        from treadle.app.safety.approvals import offer_plan

        return await offer_plan(self._session)

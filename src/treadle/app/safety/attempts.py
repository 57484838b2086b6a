"""Running a confined command, and what follows when the sandbox stops it.

The model is always told what was blocked. Then `full_auto_error_mode` decides: go on, end the run,
or offer the user the narrowest grant that would help, and after that a run outside.
"""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from treadle.app.safety.approvals import NO, Unanswered, choose, record_denial, summary_of
from treadle.core.errors import Blocked, Halted
from treadle.core.questions import Option, Question
from treadle.core.text import one_line
from treadle.core.tools import Call, Effects, Output, Tool
from treadle.core.workspace import shown
from treadle.sandbox.denials import Denial, find_denial, mentions_denial

if TYPE_CHECKING:
    from treadle.app.session import Session
    from treadle.policy.protection import SetAside

_OUTSIDE = Option("once", "Run it again outside the sandbox")
_OWN_LOOPBACK = "The sandbox has its own loopback. The user can open a port with /forward in PORT."


class Attempts:
    def __init__(
        self,
        session: Session,
        tool: Tool,
        call: Call,
        effects: Effects,
        run: Callable[[], Awaitable[Output]],
    ) -> None:
        self._session, self._tool, self._call, self._effects = session, tool, call, effects
        self._run = run
        self._supervisor = session.safety.supervisor
        self._confinement = self._supervisor.confinement

    async def run(self) -> Output:
        call = self._call
        output = await (self._run() if call.access == "read-only" else self._run_writing())
        if not mentions_denial(output.text) or (call.access == "read-only" and not output.is_error):
            return output
        layout = await self._confinement.layout(call.access)
        mounts = self._confinement.pool.backend.has_own_network
        denial = find_denial(output.text, self._session.root, layout, mounts=mounts)
        if denial is None:
            return output
        news = self._describe(denial)
        if denial.kind == "secret" or not output.is_error or self._session.safety.mode == "plan":
            return _noted(output, news)
        if (
            call.access == "read-only"
            and denial.path
            and not os.access(denial.path.parent, os.W_OK)
        ):
            return output  # It would have failed anywhere.
        if call.access == "read-only":  # It only looked read-only, so judge it again.
            await self._supervisor.permit(self._tool, call, self._effects, writes=True)
            return await self.run()
        return await self._follow(_noted(output, news), news, denial)

    async def _run_writing(self) -> Output:
        network = self._confinement.network
        network.forget()
        try:
            output = await self._run()
        except asyncio.CancelledError:
            network.withdraw_questions()
            raise
        if output.is_error:
            network.withdraw_questions()
            if "onnection refused" in output.text or "ECONNREFUSED" in output.text:
                output = _noted(output, _OWN_LOOPBACK)
        for blocked in await self._confinement.review():
            output = await self._follow_set_aside(output, blocked)
        for host, refusal in list(network.refusals.items()):
            output = _noted(output, f"The sandbox blocked a connection. {refusal}")
            self._stop_if_asked(output, f"The sandbox blocked a connection to {host}.")
            if isinstance(refusal, Unanswered) and self._error_mode == "ask-user":
                record_denial(self._session, f"host({one_line(host)})")
        return output

    async def _follow_set_aside(self, output: Output, blocked: SetAside) -> Output:
        name = one_line(shown(self._session.root, blocked.path), 300)
        news = f"The sandbox blocked a write to {name}: it is protected, so it was set aside."
        failed = replace(_noted(output, news), is_error=True)
        self._stop_if_asked(failed, news)
        if self._error_mode != "ask-user":
            return failed
        self._call.progress = failed.text
        try:
            await self._confinement.offer_back(self._session, blocked)
        except Blocked as refusal:
            return _noted(failed, str(refusal))
        return output

    async def _follow(self, output: Output, news: str, denial: Denial) -> Output:
        session, call = self._session, self._call
        self._stop_if_asked(output, news)
        if self._error_mode != "ask-user":
            return output
        folder = self._narrow_grant(denial.path)
        grant = [Option("grant", f"Allow writing to {folder} and run it again")] if folder else []
        command = self._effects.command or ""
        options, default = [*grant, _OUTSIDE, NO], ["grant" if grant else "no"]
        question = Question("approval", news, options, default, command, "bash", call.id)
        call.progress = output.text
        try:
            choice = await choose(session, question)
        except Blocked as refusal:
            if isinstance(refusal, Unanswered):
                record_denial(session, summary_of(self._tool, call))
            return _noted(output, str(refusal))
        if folder and choice == "grant":
            self._supervisor.grants.folders.append(folder)
            return await self.run()
        call.access = "unconfined"
        async with self._confinement.outside():
            return await self._run()

    @property
    def _error_mode(self) -> str:
        return self._supervisor.grants.line[-1].settings.full_auto_error_mode

    def _stop_if_asked(self, output: Output, news: str) -> None:
        if self._error_mode == "stop":
            self._call.progress = output.text
            raise Halted(f"Stopped. {news}")

    def _describe(self, denial: Denial) -> str:
        name = one_line(shown(self._session.root, denial.path), 300) if denial.path else ""
        match denial.kind:
            case "secret":
                return f"The sandbox hides {name}: it is secret."
            case "network":
                return "The sandbox blocked a direct connection. Only its HTTP proxy leads out."
        return f"The sandbox blocked a write to {name or 'a place outside the project'}."

    def _narrow_grant(self, path: Path | None) -> Path | None:
        """The nearest folder that exists, unless that would give away a home or a protection."""
        places = self._supervisor.grants.places
        if path is None or places.protects(path):
            return None
        folder = next(place for place in (path, *path.parents) if place.is_dir())
        too_wide = places.user.is_relative_to(folder) or places.is_writable(folder, temporary=True)
        return None if too_wide or places.hides(folder) else folder


def _noted(output: Output, news: str) -> Output:
    return replace(output, text=f"{output.text}\n[{news}]".lstrip("\n"))

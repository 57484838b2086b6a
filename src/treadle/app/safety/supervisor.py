"""One call from its verdict to its result: judge, ask, confine, run, and explain a denial."""

from __future__ import annotations

import shlex
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from treadle.app.safety.grants import Grants
from treadle.core.errors import Blocked
from treadle.core.shell import Access, Process
from treadle.core.tools import Call, Effects, Output, Tool
from treadle.host.git import listed, repository_root
from treadle.policy.judge import Verdict

if TYPE_CHECKING:
    from treadle.app.safety.confinement import Confinement
    from treadle.app.safety.hosts import Hosts
    from treadle.app.safety.servers import ServerCode
    from treadle.app.session import Session

Run = Callable[[], Awaitable[Output]]
_TOO_LARGE = "The project has too many folders to find and hide all its secrets."


class Supervisor:
    def __init__(self, session: Session) -> None:
        self.grants = Grants(session)
        self._session = session
        self._confinements: dict[Path, Confinement] = {}
        self._knows_keys = self._knows_tracking = False

    @cached_property
    def hosts(self) -> Hosts:
        from treadle.app.safety.hosts import Hosts

        return Hosts(self._session, "tools")

    @cached_property
    def server_code(self) -> ServerCode:
        from treadle.app.safety.servers import ServerCode

        return ServerCode(self._session)

    @property
    def confinement(self) -> Confinement:
        """A sub-agent that works in its parent's folder works in its parent's sandbox."""
        session = self._session
        if session.parent and session.parent.root == session.root:
            return session.parent.safety.supervisor.confinement
        if session.root not in self._confinements:
            from treadle.app.safety.confinement import Confinement

            self._confinements[session.root] = Confinement(session)
        return self._confinements[session.root]

    @property
    def sandbox_name(self) -> str:
        confinement = self._confinements.get(self._session.root)
        return confinement.name if confinement else "sandbox"

    async def disarm(self) -> None:
        if self._is_sandbox_at_work:
            await self.confinement.disarm()

    async def close(self) -> None:
        for confinement in self._confinements.values():
            await confinement.close()

    async def supervise(self, tool: Tool, call: Call, effects: Effects, run: Run) -> Output:
        from treadle.app.safety import masking

        self._learn_keys()
        with masking.masking_failures(call):
            await self.permit(tool, call, effects)
            if not call.by_user:
                masking.refuse_masks(tool, call, effects)
            if effects.command is not None and call.access != "unconfined":
                from treadle.app.safety.attempts import Attempts

                return masking.masked(await Attempts(self._session, tool, call, effects, run).run())
            if self._is_sandbox_at_work and (effects.writes or effects.command or effects.opaque):
                async with self.confinement.outside():
                    return masking.masked(await run())
            return masking.masked(await run())

    async def permit(
        self, tool: Tool, call: Call, effects: Effects, *, writes: bool = False
    ) -> None:
        """Set `call.access`, asking if need be, or raise `Blocked`."""
        session, is_command = self._session, effects.command is not None
        sandboxed = is_command and session.safety.mode != "dangerous-auto"
        confines = await self.confinement.probe() if sandboxed else "everything"
        if is_command or effects.writes:
            self._check_tracking()
            self._stamp_servers()
        if call.granted:
            call.access = call.granted if sandboxed and confines != "nothing" else "unconfined"
            return
        verdict = self.grants.policy(confines).judge(call.name, effects, writes=writes)
        if verdict.action == "deny":
            raise Blocked(verdict.reason)
        if sandboxed and verdict.action == "allow" and not self.confinement.has_found_all_secrets:
            verdict = Verdict("ask", _TOO_LARGE, verdict.access)
        call.access = verdict.access
        if verdict.action == "ask":
            from treadle.app.safety.approvals import approve

            await approve(session, tool, call, effects, verdict)
            if confines == "nothing":
                call.access = "unconfined"
            elif is_command and session.safety.mode != "plan":
                call.access = "approved"
        for host in effects.hosts:
            await self.hosts.admit_declared(host, call.name)

    async def spawn(
        self,
        argv: Sequence[str],
        access: Access,
        on_output: Callable[[bytes], None],
        *,
        server: bool,
    ) -> Process:
        self._learn_keys()
        self._stamp_servers()
        if self._session.safety.mode == "dangerous-auto":
            access = "unconfined"
        elif access != "unconfined" and await self.confinement.probe() == "nothing":
            access = "unconfined"
            if server:  # The model chose to start it. All else here was approved, or is a hook.
                await self._approve_server(argv)
        return await self.confinement.spawn(argv, access, on_output, server=server)

    @property
    def _is_sandbox_at_work(self) -> bool:
        owners = (each.safety.supervisor for each in self.grants.line)
        found = (owner._confinements.get(self._session.root) for owner in owners)
        return any(confinement and confinement.has_written for confinement in found)

    def _check_tracking(self) -> None:
        """A folder inside a repository may still be untracked, which takes running git to tell."""
        project, safety = self._session.project, self._session.safety
        if "auto" in safety.mode and not self._knows_tracking:
            self._knows_tracking = True
            inside = repository_root(project) not in (None, project)
            if inside and not listed(project, "ls-tree", "HEAD"):
                safety.warn_untracked()

    def _stamp_servers(self) -> None:
        if (top := self.grants.line[-1]).extensions.servers:
            top.safety.supervisor.server_code.before_writing()

    def _learn_keys(self) -> None:
        if not self._knows_keys:
            self._knows_keys = True
            self._session.models.remember_keys()

    async def _approve_server(self, argv: Sequence[str]) -> None:
        from treadle.app.safety.approvals import confirm

        command = shlex.join(argv)
        await confirm(self._session, "Start this server? There is no sandbox.", command, command)

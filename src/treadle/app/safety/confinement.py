"""The sandbox of one working folder: finding one that works, and starting programs in it."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from treadle.app.safety import UNREVIEWED
from treadle.core.errors import Blocked
from treadle.core.events import Notice
from treadle.core.hooks import BeforeFinish, RunEnd
from treadle.core.shell import Access, Process
from treadle.core.text import one_line
from treadle.core.workspace import shown
from treadle.host.files import private_folder
from treadle.policy.judge import Confines
from treadle.sandbox.environment import command_environment
from treadle.sandbox.pool import Pool

if TYPE_CHECKING:
    from treadle.app.safety.aftermath import Vigil
    from treadle.app.safety.network import Network
    from treadle.app.safety.terrain import Terrain
    from treadle.app.session import Session
    from treadle.policy.protection import SetAside
    from treadle.sandbox.layout import Layout

_WEAKNESSES = {
    "nothing": "There is no sandbox, so every command asks, and then runs unconfined.",
    "read-only": "The sandbox is Landlock, which is weaker, so every command that writes asks.",
}


class Confinement:
    def __init__(self, session: Session) -> None:
        self.pool = Pool()
        self._session = session
        self._probed = False
        self._terrain: Terrain | None = None
        self._unreviewed = False  # Whether a confined program may have written since the review.
        self._outside = 0
        self._disarmed: list[SetAside] = []
        self._lock = asyncio.Lock()
        session.hooks.on(BeforeFinish, self._review_before_finish)
        session.hooks.on(RunEnd, self._review_after_run)

    @property
    def name(self) -> str:
        return self.pool.backend.name if self._probed else "sandbox"

    @property
    def has_written(self) -> bool:
        """Whether a confined program that can write was ever started."""
        return "_vigil" in vars(self)

    @property
    def has_found_all_secrets(self) -> bool:
        return self._terrain is None or self._terrain.is_complete

    @cached_property
    def network(self) -> Network:
        from treadle.app.safety.network import Network

        return Network(self._session, self.pool)

    async def probe(self) -> Confines:
        """Find the best back end that works. Only the first call tries them."""
        session = self._session
        wanted = session.safety.supervisor.grants.line[-1].settings.sandbox
        if wanted == "none":
            session.safety.warn_once(_WEAKNESSES["nothing"])
            return "nothing"
        async with self._lock:
            if not self._probed:
                forbidden = private_folder(session.home) / f"probe-{self.pool.scratch.name}"
                layout = await self._layout("read-only")
                await self.pool.choose(wanted, layout, forbidden)
                self._probed = True
        if weakness := _WEAKNESSES.get(confines := self.pool.backend.confines):
            session.safety.warn_once(f"{weakness} Run `treadle doctor` for the reason.")
        return confines

    async def spawn(
        self,
        argv: Sequence[str],
        access: Access,
        on_output: Callable[[bytes], None],
        *,
        server: bool,
    ) -> Process:
        session = self._session
        passed = session.settings.permissions.pass_env
        env = session.changes.relocated(command_environment(session.models.key_variables(), passed))
        async with self._lock:
            layout = None
            if access != "unconfined":
                env |= await self.network.environment() if access != "read-only" else {}
                layout = await self._layout(access)
            if layout and layout.writes and self._terrain:
                env |= self._terrain.environment(self.pool.scratch, env)
                self._vigil.begin(self._terrain.baseline)
                self._unreviewed = True
            launcher = await self.pool.launcher(access, layout)
            return await launcher.run(argv, session.root, env, on_output, server=server)

    async def layout(self, access: Access) -> Layout:
        async with self._lock:
            return await self._layout(access)

    async def disarm(self) -> None:
        """Set aside what commands have left behind that could run outside the sandbox."""
        async with self._lock:
            if self._unreviewed:
                await self._survey()

    async def review(self) -> list[SetAside]:
        """`disarm`, and return all that was set aside since the last review."""
        await self.disarm()
        disarmed, self._disarmed = self._disarmed, []
        return disarmed

    async def offer_back(self, session: Session, blocked: SetAside) -> None:
        """Nothing tells who made a file, and it may be the user's own. Raises `Blocked`."""
        from treadle.app.safety.approvals import confirm

        name = one_line(shown(session.root, blocked.path), 300)
        await confirm(session, f"{blocked.describe(name)} Put it back?", "", f"create({name})")
        async with self.outside():
            with suppress(FileNotFoundError):  # The user may have seen to it already.
                blocked.moved_to.replace(blocked.path)

    @asynccontextmanager
    async def outside(self) -> AsyncIterator[None]:
        """While something that the user allowed is writing, nothing new is a command's doing."""
        await self.disarm()
        self._outside += 1
        try:
            yield
        finally:
            try:
                await self.disarm()
            finally:
                self._outside -= 1

    async def close(self) -> None:
        if "network" in vars(self):
            await self.network.close()
        await self.pool.close()
        await self.disarm()
        if self._terrain:
            self._terrain.close()
        if self.has_written:
            self._vigil.close()

    @cached_property
    def _vigil(self) -> Vigil:
        from treadle.app.safety.aftermath import Vigil

        return Vigil(self._session.home / UNREVIEWED / self.pool.scratch.name, self.pool.lifeline)

    async def _layout(self, access: Access) -> Layout:
        terrain = await self._survey(protect=access != "read-only")
        ports = self.network.ports if access != "read-only" else ()
        return terrain.layout(access, self.pool.scratch, ports)

    async def _survey(self, *, protect: bool = True) -> Terrain:
        from treadle.app.safety.terrain import Terrain

        session = self._session
        places = session.safety.supervisor.grants.places
        if self._terrain is None:
            self._terrain = Terrain(places)
        elif self._terrain.places is not places:
            await self._update(self._terrain, protect=self._unreviewed)
            self._terrain.move_to(places)
        await self._update(self._terrain, protect=protect or self._unreviewed)
        return self._terrain

    async def _update(self, terrain: Terrain, *, protect: bool) -> None:
        session, suspect = self._session, self._unreviewed and not self._outside
        # Asked first, so that a job which ends during the survey leaves the next one wary.
        still_writing = self._unreviewed and await self.pool.is_writing()
        for blocked in await terrain.update(suspect=suspect, protect=protect):
            self._disarmed.append(blocked)
            session.emit(Notice(blocked.describe(shown(session.root, blocked.path)), "warning"))
        if still_writing:
            self._vigil.begin(terrain.baseline)
        elif self._unreviewed:
            self._vigil.end()
        self._unreviewed = still_writing

    async def _review_before_finish(self, hook: BeforeFinish) -> None:
        """For what a job or a hook has made since the last command."""
        session = self._session
        for blocked in await self.review():
            if session.settings.full_auto_error_mode == "ask-user":
                with suppress(Blocked):
                    await self.offer_back(session, blocked)

    async def _review_after_run(self, hook: RunEnd) -> None:
        await self.review()

"""The sandbox of one working folder: finding one that works, and starting programs in it."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from treadle.core.events import Notice
from treadle.core.hooks import RunEnd
from treadle.core.shell import Access, Process
from treadle.core.workspace import shown
from treadle.host.files import private_folder
from treadle.policy.judge import Confines
from treadle.sandbox.environment import command_environment
from treadle.sandbox.pool import Pool

if TYPE_CHECKING:
    from treadle.app.safety.network import Network
    from treadle.app.safety.terrain import Terrain
    from treadle.app.session import Session
    from treadle.sandbox.layout import Layout

_WEAKNESSES = {
    "nothing": "There is no sandbox, so every command asks, and then runs unconfined.",
    "read-only": "The sandbox is Landlock, which is weaker, so every command that writes asks.",
}


class Confinement:
    def __init__(self, session: Session) -> None:
        self.pool = Pool()
        self.has_written = False
        """Whether a confined program that can write was ever started."""
        self._session = session
        self._probed = False
        self._terrain: Terrain | None = None
        self._unreviewed = False  # Whether a confined program may have written since the review.
        self._outside = 0
        self._disarmed: list[str] = []
        self._lock = asyncio.Lock()
        session.hooks.on(RunEnd, self._review_after_run)

    @property
    def name(self) -> str:
        return self.pool.backend.name if self._probed else "sandbox"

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
                env |= self._terrain.git_environment(self.pool.scratch, env)
                self.has_written = self._unreviewed = True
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

    async def review(self) -> list[str]:
        """`disarm`, and name all that was set aside since the last review."""
        await self.disarm()
        disarmed, self._disarmed = self._disarmed, []
        return disarmed

    @asynccontextmanager
    async def outside(self) -> AsyncIterator[None]:
        """While something that the user allowed is writing, nothing new is a command's doing."""
        await self.review()
        self._outside += 1
        try:
            yield
        finally:
            try:
                await self.review()
            finally:
                self._outside -= 1

    async def close(self) -> None:
        if "network" in vars(self):
            await self.network.close()
        await self.pool.close()
        await self.review()
        if self._terrain:
            self._terrain.close()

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
        for path in await terrain.update(suspect=suspect, protect=protect):
            name = shown(session.root, path)
            self._disarmed.append(name)
            news = f"{name} appeared while a command ran, and could run code outside the sandbox."
            session.emit(Notice(f"{news} It was set aside as {path.name}.blocked.", "warning"))
        self._unreviewed = still_writing
        if not terrain.is_complete:
            session.safety.warn_once(terrain.INCOMPLETE)

    async def _review_after_run(self, hook: RunEnd) -> None:
        await self.review()

"""What the user has added to a session. A kind that they have none of costs a stat or two.

A project's own additions are looked for only once it is trusted. A sub-agent borrows its parent's
tools, skills, servers and tool hooks.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from treadle.core.errors import UsageError
from treadle.core.events import Notice
from treadle.core.findings import Finding
from treadle.core.hooks import SessionStart
from treadle.core.messages import Image
from treadle.core.text import printable

if TYPE_CHECKING:
    from treadle.app.session import Session
    from treadle.core.tools import ToolSource, ToolSpec
    from treadle.extensions.api import Api
    from treadle.extensions.moments import Listener
    from treadle.extensions.skills import Skill
    from treadle.extensions.templates import Template
    from treadle.mcp.source import Servers

SHARED_FILE = ".mcp.json"


class Extensions:
    def __init__(self, session: Session, tools: Sequence[Callable[..., object]]) -> None:
        self.skills: dict[str, Skill] = {}
        self.loaded: list[Api] = []
        self.servers: Servers | None = None
        self.problems: list[Finding] = []
        self.travelling: list[str] = []
        """The tools that the program gave, which go with every request."""
        self._session = session
        self._functions = tools
        self._templates: dict[str, Template] | None = None
        self._sources: list[ToolSource] = []
        self._listeners: list[Listener] = []
        self._exits = AsyncExitStack()

    async def open(self) -> None:
        session = self._session
        if session.parent:
            self._borrow(session.parent.extensions)
        else:
            self._find_skills()
            await self._load_code()
            self._declare_servers()
        self._add_tools()
        for source in self._sources:
            session.tools.toolbox.sources.append(source)
            self._exits.callback(session.tools.toolbox.sources.remove, source)
        for listener in self._listeners:
            self._exits.callback(listener.join(session, session.hooks))
        if self.skills:
            self._exits.callback(session.hooks.on(SessionStart, self._advertise_skills))

    async def close(self) -> None:
        await self._exits.aclose()

    async def reload(self) -> None:
        """Read the settings and every addition again. A broken config changes nothing."""
        session = self._session
        if session.runs.busy:
            raise UsageError("A run is under way. Let it end, or interrupt it first.")
        session.reload_settings()
        await self.close()
        self.skills, self.loaded, self.servers, self.problems = {}, [], None, []
        self._templates, self._sources, self._listeners = None, [], []
        if session.defaults.pop("providers", None):
            session.reload_settings()
        await self.open()
        if session.conversation.prefix:
            await session.prompts.renew_prefix()

    async def diagnose(self) -> list[Finding]:
        """Starts every MCP server."""
        from treadle.app.extensions.additions import diagnose

        return await diagnose(self._session)

    @property
    def templates(self) -> dict[str, Template]:
        if self._templates is None:
            from treadle.extensions.templates import discover

            self._templates = discover(self._folders("prompts"), self.skip)
        return self._templates

    def skip(self, what: str, why: str) -> None:
        self.problems.append(Finding(printable(what), "failed", printable(why)))
        self._session.emit(Notice(printable(f"Skipped {what}: {why}"), "warning"))

    def _folders(self, kind: str) -> list[Path]:
        folders = (folder / kind for folder in self._session.config_folders)
        return [folder for folder in folders if os.path.isdir(folder)]

    def _borrow(self, parent: Extensions) -> None:
        self.skills, self._sources = parent.skills, [*parent._sources]
        self._listeners = [listener for listener in parent._listeners if listener.is_about_tools]

    def _find_skills(self) -> None:
        session = self._session
        places = [Path.home() / ".agents", session.home]
        if session.trusted:
            places += [session.project / ".agents", *session.config_folders[1:]]
        if folders := [place / "skills" for place in places if os.path.isdir(place / "skills")]:
            from treadle.extensions.skills import discover

            cache = session.home / "cache" / "skills.json"
            self.skills = discover(dict.fromkeys(folders), cache, self.skip)

    async def _advertise_skills(self, hook: SessionStart) -> str | None:
        from treadle.extensions.skills import advertise

        return advertise(self.skills.values())

    async def _load_code(self) -> None:
        if folders := self._folders("extensions"):
            from treadle.app.extensions.additions import load_extensions

            self.loaded = await load_extensions(self._session, folders)
            self._listeners += [listener for api in self.loaded for listener in api.listeners]
        if self._session.settings.hooks:
            from treadle.extensions import shell

            self._session.models.remember_keys()  # So that none becomes a hook's argument.
            self._listeners += map(shell.listener, self._session.settings.hooks)

    def _declare_servers(self) -> None:
        session = self._session
        declared, shared = session.settings.mcp, session.project / SHARED_FILE
        if session.trusted and os.path.exists(shared):
            from treadle.mcp.config import read_shared

            declared = read_shared(shared, self.skip) | declared
        if declared:
            from treadle.mcp.source import Host, Servers

            self.servers = Servers(declared, Host(session, self._key_variables, _image))
            self._sources.append(self.servers)
            self._exits.push_async_callback(self.servers.close)

    def _key_variables(self) -> set[str]:
        self._session.models.remember_keys()  # A variable of any name may hold one.
        return self._session.models.key_variables()

    def _add_tools(self) -> None:
        specs: dict[str, ToolSpec] = {}
        if self._functions:
            from treadle.app.extensions.additions import given_tools

            specs = given_tools(self._functions)
        self.travelling = list(specs)
        specs = {name: spec for api in self.loaded for name, spec in api.tools.items()} | specs
        skills = {} if self._session.parent else self.skills
        if specs or skills:
            from treadle.extensions.source import AddedTools

            self._sources.insert(0, AddedTools(specs, skills))


def _image(data: bytes) -> Image:
    from treadle.app.attachments import image_from

    return image_from(data)

"""What the user has added to a session. A kind that they have none of costs a stat or two.

A project's own additions are looked for only once it is trusted. A sub-agent borrows its parent's
tools, skills, servers and tool hooks.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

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
    from treadle.mcp.server import Server
    from treadle.mcp.source import Servers

SHARED_FILE = ".mcp.json"


class Extensions:
    def __init__(self, session: Session, tools: Sequence[Callable[..., object]]) -> None:
        self.skills: dict[str, Skill] = {}
        self.loaded: list[Api] = []
        self.problems: list[Finding] = []
        self.travelling: dict[str, ToolSpec] = {}
        """The tools that the program gave, which go with every request."""
        self._session = session
        self._functions = tools
        self._mcp: Servers | None = None
        self._templates: dict[str, Template] | None = None
        self._sources: list[ToolSource] = []
        self._listeners: list[Listener] = []
        self._joined = ExitStack()

    async def open(self) -> None:
        if parent := self._session.parent:
            self._borrow(parent.extensions)
        else:
            self._take_functions()
            self._gather(await self._run_extensions())
        self._join()

    async def close(self) -> None:
        self._joined.close()
        if self._mcp:
            await self._mcp.close()

    async def reload(self) -> None:
        """Read the settings and every addition again.

        The old guards hold until the new ones do, so a failure or an interrupt lifts none.
        """
        session, old_servers = self._session, self._mcp
        session.runs.require_idle()
        session.reload_settings()
        self.problems, self._templates = [], None
        self._gather(await self._run_extensions())
        self._join()
        if old_servers:
            await old_servers.close()
        if session.conversation.prefix:
            await session.prompts.renew_prefix()

    async def diagnose(self) -> list[Finding]:
        """Starts every MCP server."""
        from treadle.app.extensions.additions import diagnose

        return await diagnose(self._session)

    @property
    def servers(self) -> dict[str, Server]:
        return self._mcp.by_name if self._mcp else {}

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

    def _join(self) -> None:
        session, joined = self._session, self._joined
        joined.close()
        for source in self._sources:
            session.tools.toolbox.sources.append(source)
            joined.callback(session.tools.toolbox.sources.remove, source)
        for listener in self._listeners:
            joined.callback(listener.join(session, session.hooks))
        if self.skills:
            joined.callback(session.hooks.on(SessionStart, self._advertise_skills))

    def _borrow(self, parent: Extensions) -> None:
        self.skills, self._sources = parent.skills, parent._sources
        self._listeners = [listener for listener in parent._listeners if listener.is_about_tools]

    def _take_functions(self) -> None:
        if self._functions:
            from treadle.app.extensions.additions import given_tools

            self.travelling = given_tools(self._session, self._functions)

    async def _run_extensions(self) -> list[Api]:
        if not (folders := self._folders("extensions")):
            return []
        from treadle.app.extensions.additions import load_extensions

        return await load_extensions(self._session, folders)

    def _gather(self, loaded: list[Api]) -> None:
        session = self._session
        providers = {name: row for api in loaded for name, row in api.providers.items()}
        if providers != session.defaults.get("providers", {}):
            session.defaults["providers"] = providers  # The user's own keys for them still win.
            session.reload_settings()
        self.loaded, self.skills, self._mcp = loaded, self._find_skills(), self._declare_servers()
        self._listeners = [
            *(each for api in loaded for each in api.listeners),
            *self._shell_hooks(),
        ]
        self._sources = [source for source in (self._added_tools(), self._mcp) if source]

    def _find_skills(self) -> dict[str, Skill]:
        session = self._session
        places = [Path.home() / ".agents", session.home]
        if session.trusted:
            places += [session.project / ".agents", *session.config_folders[1:]]
        if not (folders := [p / "skills" for p in places if os.path.isdir(p / "skills")]):
            return {}
        from treadle.extensions.skills import discover

        return discover(dict.fromkeys(folders), session.home / "cache" / "skills.json", self.skip)

    async def _advertise_skills(self, hook: SessionStart) -> str | None:
        from treadle.extensions.skills import advertise

        return advertise(self.skills.values())

    def _shell_hooks(self) -> list[Listener]:
        if not self._session.settings.hooks:
            return []
        from treadle.extensions import shell

        self._session.models.remember_keys()  # So that none becomes a hook's argument.
        return [shell.listener(hook) for hook in self._session.settings.hooks]

    def _declare_servers(self) -> Servers | None:
        session = self._session
        declared, shared = session.settings.mcp, session.project / SHARED_FILE
        if session.trusted and os.path.exists(shared):
            from treadle.mcp.config import read_shared

            declared = read_shared(shared, self.skip) | declared
        if not declared:
            return None
        from treadle.mcp.source import Host, Servers

        host = Host(session, self._key_variables, _image, session.safety.admit_server)
        return Servers(declared, host, attended=session.attended)

    def _key_variables(self) -> set[str]:
        self._session.models.remember_keys()  # A variable of any name may hold one.
        return self._session.models.key_variables()

    def _added_tools(self) -> ToolSource | None:
        specs = {name: spec for api in self.loaded for name, spec in api.tools.items()}
        if not (specs or self.travelling or self.skills):
            return None
        from treadle.extensions.source import AddedTools

        return AddedTools(specs | self.travelling, self.skills)


def _image(data: bytes) -> Image:
    from treadle.app.attachments import image_from

    return image_from(data)

"""The tools of a session, and which of them travel as schemas."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from treadle.agent.dispatch import Dispatcher
from treadle.agent.toolbox import USE, Toolbox
from treadle.core.entries import Fact, Prefix, ToolSchema
from treadle.core.findings import Finding
from treadle.core.hooks import PromptSent, RequestRefused
from treadle.core.lazy import load
from treadle.core.messages import Json, Reply, ToolCall, ToolResult
from treadle.core.shell import Access
from treadle.core.tools import ToolSpec
from treadle.tools import TRAVELLING, BuiltIns

if TYPE_CHECKING:
    from treadle.app.session import Session

FACT = "tools"
SESSION_TOOLS = {"task": "subagents:task_spec", "set_tools": "set_tools:spec"}
"""The tools that need more of a session than `Workspace` lends. A sub-agent has none of them."""


class Tools:
    def __init__(self, session: Session) -> None:
        self.toolbox = Toolbox([BuiltIns(), *([] if session.parent else [_SessionTools(session)])])
        self._session = session
        session.hooks.on(RequestRefused, self._promote)
        session.hooks.on(PromptSent, self._full_context)

    async def schemas(self) -> tuple[ToolSchema, ...]:
        return await self.toolbox.schemas(await self._chosen())

    async def travelling(self) -> list[str]:
        prefix = self._session.conversation.prefix
        names = [schema.name for schema in prefix.tools] if prefix else await self._chosen()
        return [name for name in names if name != USE]

    async def choose(self, names: Sequence[str]) -> None:
        """Make exactly these travel, for the rest of the conversation. The cache is lost."""
        conversation, schemas = self._session.conversation, await self.toolbox.schemas(names)
        conversation.add(Fact(FACT, [schema.name for schema in schemas if schema.name != USE]))
        if conversation.prefix and conversation.prefix.tools != schemas:
            conversation.add(Prefix(conversation.prefix.system, schemas))

    def dispatcher(self, *, granted: Access | None = None) -> Dispatcher:
        session = self._session
        return Dispatcher(
            self.toolbox, session.safety, session.changes, session.hooks, session, granted
        )

    async def call(self, name: str, arguments: Json, access: Access = "approved") -> ToolResult:
        """Run a call that the user wrote. It needs no approval, and does not enter history."""
        call = ToolCall(f"user-{os.urandom(4).hex()}", name, arguments)
        (result,) = await self.dispatcher(granted=access).run([call], self._session.emit)
        return result

    async def diagnose(self) -> list[Finding]:
        from treadle.tools.language.installed import diagnose

        return diagnose(self._session.root, self._session.settings)

    async def _chosen(self) -> Sequence[str]:
        session = self._session
        stored = session.conversation.facts.get(FACT)
        if isinstance(stored, list):  # A tool may be gone since, with its server or extension.
            return [name for name in map(str, stored) if await self.toolbox.find(name)]
        if names := session.settings.tools:
            return names
        usual = [*(session.model.tools or TRAVELLING), *session.extensions.travelling]
        return [name for name in usual if self.toolbox.offers(name)]

    async def _promote(self, hook: RequestRefused) -> str | None:
        """Some servers refuse a call to a tool with no schema, and name it when they do."""
        message, travelling = str(hook.error), await self.travelling()
        if hook.error.kind != "bad_request" or not re.search("(?i)tool|function", message):
            return None
        replies = (each for each in self._session.conversation.messages if isinstance(each, Reply))
        called = {call.name for reply in replies for call in reply.calls}
        quoted = re.findall(r"""['"`](?:functions\.)?([\w-]+)\\?['"`]""", message)
        for name in [*quoted, *(word for word in re.findall(r"[\w-]+", message) if word in called)]:
            if name not in travelling and await self.toolbox.find(name):
                await self.choose([*travelling, name])
                return (
                    f"The server refused a direct call to {name}. Its schema travels from now on."
                )
        return None

    async def _full_context(self, hook: PromptSent) -> str | None:
        if not self._session.settings.full_context or self._session.parent:
            return None
        from treadle.app.tools.full_context import whole_project

        return await whole_project(self._session, hook.text)


class _SessionTools:
    def __init__(self, session: Session) -> None:
        self._session = session

    def names(self) -> list[str]:
        return list(SESSION_TOOLS)

    async def find(self, name: str) -> ToolSpec | None:
        return self._spec(name) if name in SESSION_TOOLS else None

    async def search(self, word: str) -> list[ToolSpec]:
        return [self._spec(name) for name in SESSION_TOOLS if word.lower() in name]

    def _spec(self, name: str) -> ToolSpec:
        spec: ToolSpec = load(SESSION_TOOLS[name], __package__)(self._session)
        return spec

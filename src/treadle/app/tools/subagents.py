"""`task`: a child session with a fresh context.

Its rights, spending and changes are its parent's: each part of `Session` sees to its own share of
that. It has no `task` itself, so there is only ever one level.
"""

import asyncio
from typing import cast

from msgspec.structs import replace

from treadle.app.session import Session
from treadle.app.tools.agent_types import AgentType, agent_types
from treadle.core.errors import ToolError
from treadle.core.events import ChildEvent, Result
from treadle.core.hooks import SessionStart
from treadle.core.messages import Json, UserMessage
from treadle.core.tools import Call, Output, Tool, ToolSpec
from treadle.core.workspace import Workspace

MAX_AT_ONCE = 6
BRIEF = (
    "You are a sub-agent. Nobody can answer questions, and only your last message is passed on, so"
    " make it a complete and compact report."
)
_PARENTS_OWN = ("question", "todowrite", "todoread")


class Task(Tool):
    """Hand work to a sub-agent, and get back only its report. It sees none of this conversation, so
    prompt must say everything. Several calls in one reply run at once. With isolate it works in its
    own copy of the project, which is merged back when it is done."""

    parallel = True

    prompt: str
    agent: str = "general"
    isolate: bool = False

    async def run(self, call: Call) -> Output:
        if not self.prompt.strip():
            raise ToolError("prompt is empty.")
        parent = cast(Session, call.workspace)
        child = self._child(parent, self._type(parent), call.id)
        async with parent.resource(_Crowd).places, child:
            if self.isolate:
                call.progress = f"Its work so far is in {child.root}, and was not merged."
            # Not a string: the model's `@path` must not attach a file as the user's would.
            result = await child.run(UserMessage(self.prompt))
            finished = result.status in ("done", "denied")
            merged = (
                str(await child.changes.apply()) if self.isolate and finished else call.progress
            )
        if result.status == "interrupted":
            raise asyncio.CancelledError
        lines = [result.text, _trouble(result), merged and f"[{merged}]"]
        return Output("\n".join(filter(None, lines)), is_error=not finished)

    def _type(self, parent: Session) -> AgentType:
        types = agent_types(parent.config_folders)
        kind = types.get(self.agent.lower().removesuffix("-purpose") or "general")
        if kind is None:
            raise ToolError(f"There is no agent {self.agent!r}. Agents: {', '.join(types)}.")
        if kind.fault:
            raise ToolError(kind.fault)
        return kind

    def _child(self, parent: Session, kind: AgentType, call_id: str) -> Session:
        settings: Json = parent.overrides | {"isolate": self.isolate, "tools": []}
        settings.pop("approval_mode", None)  # It follows the parent's, which may have changed.
        settings |= {"approval_mode": "plan"} if kind.read_only else {}
        settings |= {"model": kind.model} if kind.model else {}
        child = Session(
            parent.project,
            parent=parent,
            trust=parent.trusted,
            emit=lambda event: parent.emit(ChildEvent(call_id, event)),
            ask=parent.ask,
            **settings,
        )
        child.tools.toolbox.offers = lambda name: kind.offers(name) and name not in _PARENTS_OWN

        async def brief(hook: SessionStart) -> str:
            return f"{BRIEF}\n{kind.prompt}".strip()

        child.hooks.on(SessionStart, brief)
        return child


class _Crowd:
    def __init__(self, workspace: Workspace) -> None:
        self.places = asyncio.Semaphore(MAX_AT_ONCE)

    async def close(self) -> None:
        """Each sub-agent ends with its call."""


def task_spec(session: Session) -> ToolSpec:
    """The manual names the session's kinds of agent."""
    spec, types = ToolSpec.of("task", Task), agent_types(session.config_folders)
    agents = "; ".join(f"{name} ({kind.description})" for name, kind in types.items())
    description = f"{spec.schema.description} Agents: {agents}."
    return replace(spec, schema=replace(spec.schema, description=description))


def _trouble(result: Result) -> str:
    if result.denied:
        return f"[Nobody was there to approve: {', '.join(result.denied)}]"
    return f"[It did not finish: {result.error}]" if result.error else ""

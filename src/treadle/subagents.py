"""`task`: a child session with a fresh context. It has no `task` itself, so there is one level.

`Session.child` says what it shares with its parent.
"""

import asyncio
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol, Self

from msgspec.structs import replace

from treadle.agent.conversation import Conversation
from treadle.agent.inbox import Inbox
from treadle.config.config import Config
from treadle.core.errors import ToolError
from treadle.core.events import ChildEvent, Emit, Event, Notice, Result
from treadle.core.messages import Json, UserMessage
from treadle.core.questions import Ask
from treadle.core.text import clip
from treadle.core.tools import Call, Output, Tool, ToolSpec
from treadle.core.workspace import Workdir, Workspace
from treadle.extensions.agent_types import AgentType, agent_types
from treadle.models.models import Models
from treadle.safety.safety import Safety
from treadle.undo.changes import Changes

MAX_AT_ONCE = 6
BRIEF = (
    "You are a sub-agent. Nobody can answer questions, and only your last message is passed on, so"
    " make it a complete and compact report."
)


class _Runs(Protocol):
    error: BaseException | None

    @property
    def busy(self) -> bool: ...

    def interrupt(self) -> None: ...


class Child(Protocol):
    """A child session, as far as whoever starts one needs it."""

    attended: bool
    changes: Changes
    config: Config
    conversation: Conversation
    inbox: Inbox
    models: Models
    safety: Safety
    workdir: Workdir

    @property
    def id(self) -> str: ...

    @property
    def root(self) -> Path: ...

    @property
    def runs(self) -> _Runs: ...

    @property
    def workspace(self) -> Workspace: ...

    async def __aenter__(self) -> Self: ...

    async def __aexit__(self, *error: object) -> None: ...

    async def run(self, prompt: UserMessage | None) -> Result: ...


class NewChild(Protocol):
    """`Session.child`."""

    def __call__(
        self,
        emit: Emit,
        settings: Json,
        brief: str = "",
        offers: Callable[[str], bool] = bool,
        *,
        name: str = "",
        resume: str | None = None,
        ask: Ask | None = None,
    ) -> Child: ...


def named(name: str, event: Event) -> Event:
    """Front ends show a child's notices among the session's own."""
    return replace(event, text=f"{name}: {event.text}") if isinstance(event, Notice) else event


class Task(Tool):
    """Hand work to a sub-agent, and get back only its report. It sees none of this conversation, so
    prompt must say everything. Several calls in one reply run at once. With isolate it works in its
    own copy of the project, which is merged back when it is done."""

    parallel = True

    prompt: str
    agent: str = "general"
    isolate: bool = False

    async def delegate(self, call: Call, kind: AgentType, new_child: NewChild) -> Output:
        if not self.prompt.strip():
            raise ToolError("prompt is empty.")
        name = self.agent.lower() or "general"
        settings: Json = {"isolate": self.isolate, "model": kind.model}
        settings["approval_mode"] = "plan" if kind.read_only else None
        child = new_child(
            lambda event: call.workspace.emit(ChildEvent(call.id, event, name)),
            {key: value for key, value in settings.items() if value},
            f"{BRIEF}\n{kind.prompt}".strip(),
            kind.offers,
            name=name,
        )
        async with call.workspace.resource(_Limit).places, child:
            if self.isolate:
                call.progress = f"Its work so far is in {child.root}, and was not merged."
            # Not a string: the model's `@path` must not attach a file as the user's would.
            result = await child.run(UserMessage(self.prompt))
            finished = result.status in ("done", "denied")
            merged = await _merge(child, call) if self.isolate and finished else call.progress
        if result.status == "interrupted":
            raise asyncio.CancelledError
        lines = [result.text, _trouble(result), merged and f"[{merged}]"]
        return Output("\n".join(filter(None, lines)), is_error=not finished)


def task_spec(folders: list[Path], new_child: NewChild) -> ToolSpec:
    """The manual names the kinds of agent that `folders` define."""
    types = agent_types(folders)

    class BoundTask(Task):
        async def run(self, call: Call) -> Output:
            return await self.delegate(call, _named(types, self.agent), new_child)

    spec = ToolSpec.of("task", BoundTask)
    agents = "; ".join(f"{name} ({kind.description})" for name, kind in types.items())
    description = f"{' '.join((Task.__doc__ or '').split())} Agents: {agents}."
    return replace(spec, schema=replace(spec.schema, description=description))


class _Limit:
    def __init__(self, workspace: Workspace) -> None:
        self.places = asyncio.Semaphore(MAX_AT_ONCE)

    async def close(self) -> None:
        """Each sub-agent ends with its call."""


def _named(types: Mapping[str, AgentType], name: str) -> AgentType:
    kind = types.get(name.lower().removesuffix("-purpose") or "general")
    if kind is None:
        raise ToolError(f"There is no agent {name!r}. Agents: {', '.join(types)}.")
    if kind.fault:
        raise ToolError(kind.fault)
    return kind


async def _merge(child: Child, call: Call) -> str:
    """The model cannot read the copy, so it is shown what did not arrive."""
    report = await child.changes.apply()
    if not (report.left and child.changes.isolation):
        return str(report)
    diff = await child.changes.isolation.diff(child.workspace.hides)
    return f"{report}\nMerge these changes yourself:\n{clip(diff, call.output_limit // 2)}"


def _trouble(result: Result) -> str:
    if result.denied:
        return f"[Nobody was there to approve: {', '.join(result.denied)}]"
    return f"[It did not finish: {result.error}]" if result.error else ""

"""A conversation with an agent in one project: what every front end drives, and the SDK.

It only builds the parts, in the order in which they need each other. Each part is given what it
uses, and none knows the session.
"""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from msgspec import Struct

from treadle.agent.conversation import Conversation
from treadle.agent.dispatch import Dispatcher
from treadle.agent.inbox import Inbox, RunState
from treadle.agent.toolbox import Toolbox
from treadle.composer import Composer
from treadle.config.config import Config
from treadle.core.errors import UsageError
from treadle.core.events import Emit, Result, ignore
from treadle.core.hooks import BeforeTool, Hooks, NeedsInput
from treadle.core.messages import Json, UserMessage
from treadle.core.model import ModelInfo
from treadle.core.questions import Answer, Ask, Question, asking_as, nobody
from treadle.core.settings import Settings
from treadle.core.tools import ToolSpec
from treadle.core.workspace import Workdir
from treadle.extensions.agent_types import agent_types
from treadle.extensions.extensions import Extensions
from treadle.extensions.hook_host import HookHost
from treadle.history.compaction import Compaction
from treadle.history.history import History
from treadle.history.store.database import Database
from treadle.instructions import Instructions
from treadle.models.models import Models
from treadle.models.providers.keys import Keyring
from treadle.models.providers.registry import Providers
from treadle.prompts import Prompts
from treadle.runs import Runs, Steps
from treadle.safety.safety import Safety
from treadle.tools.registry import Registry
from treadle.tools.tools import Tools
from treadle.undo.changes import Changes
from treadle.workspace import SessionWorkspace

if TYPE_CHECKING:
    from treadle.history.tree import Tree
    from treadle.judging.judges import Judges
    from treadle.judging.review import Finding
    from treadle.parallel.applying import Resolution
    from treadle.parallel.background import Background
    from treadle.undo.report import Report

_NOT_OPEN = "Open the session first: `async with Session(...) as session`."
_NOT_FOR_SUB_AGENTS = ("task", "set_tools", "question", "todowrite", "todoread")
_SUB_AGENT_SETTINGS: Json = {
    "check": None,
    "escalate": [],
    "attempts": 1,
    "output_schema": None,
    "full_context": False,
    "isolate": False,
}


class _Basis(Struct, frozen=True):
    """What a session is built on. Only `Session.child` fills in the optional fields."""

    config: Config
    workdir: Workdir
    database: Database
    providers: Providers
    registry: Registry
    extensions: Extensions | None = None
    parent_id: str | None = None
    models: Models | None = None
    safety: Safety | None = None
    changes: Changes | None = None
    brief: str = ""
    offers: Callable[[str], bool] = bool


class Session:
    """Use it in `async with`. Any setting can be given by name, as a flag would give it.

    `emit` receives events and `ask` answers questions; by default nobody approves anything.
    `resume` is a session's id, or "latest" for the folder's.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] = ".",
        *,
        emit: Emit = ignore,
        ask: Ask = nobody,
        tools: Sequence[Callable[..., object]] = (),
        resume: str | None = None,
        trust: bool = False,
        **settings: Any,
    ) -> None:
        if not (project := Path(folder).resolve()).is_dir():
            raise UsageError(f"{folder} is not a folder.")
        config, registry = Config(project, settings, trust=trust), Registry()
        providers = Providers(config.home, Keyring(config.home, project, lambda: config.trusted))
        basis = _Basis(config, Workdir(project), Database(config.home), providers, registry)
        self._build(basis, emit, ask, resume, tools)
        registry.add("task", self._task_spec, self._task_signature)
        registry.add("set_tools", self.tools.set_tools_spec)

    def child(
        self,
        emit: Emit,
        settings: Json,
        brief: str = "",
        offers: Callable[[str], bool] = bool,
        *,
        name: str = "",
        resume: str | None = None,
        ask: Ask | None = None,
    ) -> "Session":
        """A sub-agent: a fresh conversation, with `brief` in its prompt and the tools it `offers`.

        This is all that it shares. Its own `settings` lie on top of this session's. Its
        questions bear its `name`, and go to this session unless it has its own `ask`.
        """
        basis = _Basis(
            self.config.child(_SUB_AGENT_SETTINGS | settings),
            self.workdir.child(),
            self.history.database,
            self.models.providers,  # With their keys and connections.
            self.tools.registry,
            self.extensions,  # Skills, servers and the hooks about tools.
            self.id,
            self.models,  # It starts on this model, and its spending counts here.
            self.safety,  # It has these grants and this sandbox, and never a looser mode.
            self.changes,  # What it changes is undone with this session's run.
            brief,
            lambda tool: tool not in _NOT_FOR_SUB_AGENTS and offers(tool),
        )
        child = Session.__new__(Session)
        ask = asking_as(name, ask or self.ask) if self.attended else nobody
        child._build(basis, emit, ask, resume, ())
        return child

    def _build(
        self,
        basis: _Basis,
        emit: Emit,
        ask: Ask,
        resume: str | None,
        functions: Sequence[Callable[..., object]],
    ) -> None:
        self._basis, self._resume = basis, resume
        self._ask, self._asking = ask, asyncio.Lock()
        self._exits: AsyncExitStack | None = None
        self.emit = emit
        self.attended = ask is not nobody
        """Whether a person can be asked."""
        ask = self.ask
        self.config = config = basis.config
        self.workdir = workdir = basis.workdir
        self.hooks = hooks = Hooks()
        self.state = state = RunState()
        self.inbox = inbox = Inbox(state, emit)
        self.conversation = conversation = Conversation(emit)
        self.history = History(
            basis.database,
            config.project,
            conversation,
            inbox,
            state,
            ask,
            emit,
            self._follow_conversation,
            basis.parent_id,
        )
        self.models = models = Models(
            config, conversation, basis.providers, ask, emit, basis.models
        )
        self.compaction = Compaction(config, conversation, models, hooks, emit)
        self.safety = safety = Safety(
            config, workdir, conversation, models.key_variables, ask, emit, basis.safety
        )
        self.workspace = workspace = SessionWorkspace(
            config, workdir, conversation, models, safety, inbox, ask, emit
        )
        self.changes = changes = Changes(
            config,
            workdir,
            conversation,
            workspace,
            state,
            safety.quarantine_new_files,
            basis.changes,
        )
        instructions = Instructions(config, workspace, safety)
        toolbox = Toolbox(basis.registry, basis.offers)
        dispatcher = Dispatcher(toolbox, safety, changes, hooks, workspace, instructions.add_deeper)
        self.tools = Tools(basis.registry, dispatcher, conversation)
        self.extensions: Extensions = basis.extensions or Extensions(
            config, basis.registry, workspace, models, safety, functions, attended=self.attended
        )
        self.composer = Composer(workspace, hooks, models.connect)
        self.prompts = Prompts(
            workspace,
            conversation,
            instructions,
            self.tools,
            self.extensions,
            hooks,
            safety,
            basis.brief,
        )
        steps = Steps(
            workspace, self.history, models, self.compaction, safety, changes, self.tools, hooks
        )
        self.runs = Runs(steps, self.prompts, state, inbox)

    async def __aenter__(self) -> Self:
        is_top = self._basis.parent_id is None  # Only it opens and closes what is shared.
        async with AsyncExitStack() as exits:
            if is_top:
                exits.callback(self._basis.database.close)
                exits.push_async_callback(self._basis.providers.close)
                exits.push_async_callback(self.extensions.close)
            exits.callback(self.history.close)
            await self.history.open(self._resume)
            if is_top:
                await self.extensions.open(self)
            shell, recorded = self.safety.hook_shell, self.changes.recorded
            host = HookHost(self, self.home, self.emit, lambda boxed: recorded(shell(boxed)))
            exits.enter_context(self.extensions.joined(self.hooks, host, tools_only=not is_top))
            exits.callback(self.models.close)
            self.models.open()
            exits.push_async_callback(self.changes.close)
            await self.changes.open()
            if self.changes.isolation and not is_top:
                from treadle.parallel.copies import keep_to_copy

                self.hooks.on(BeforeTool, partial(keep_to_copy, self.workdir))
            exits.push_async_callback(self.safety.close)
            await self.safety.open()
            exits.push_async_callback(self.workspace.close)
            self._exits = exits.pop_all()
        return self

    async def __aexit__(self, *error: object) -> None:
        exits, self._exits = self._exits, None
        if exits:
            await exits.aclose()

    async def run(self, prompt: str | UserMessage | None = None, *, attempts: int = 0) -> Result:
        """Work until idle. With no prompt, go on from where the conversation stands."""
        if self._exits is None:  # Its hooks and guards would not be loaded.
            raise UsageError(_NOT_OPEN)
        message = await self.composer.compose(prompt) if isinstance(prompt, str) else prompt
        if message and (attempts := attempts or self.settings.attempts) > 1:
            from treadle.parallel.attempts import Attempts

            denied = self.safety.approvals.denied
            parts = (self.child, self._judges(), self.workspace, self.models, denied, self.prompts)
            with self.runs.answered_by(lambda model: Attempts(attempts, model, *parts)):
                return await self.run(message, attempts=1)
        if message and self.settings.escalate:
            from treadle.escalation import Escalation

            escalation = Escalation(
                self.workspace, self.runs, self.models, self.prompts, self.history, self.tree
            )
            return await escalation.climb(message)
        return await self.runs.run(message)

    async def goal(self, text: str) -> Result:
        """Work on `text` until a fresh judge finds it met."""
        from treadle.judging.goal import Goal

        message = await self.composer.compose(text)
        with self.runs.judged_by(Goal(message, self._judges(), self.conversation).judge):
            return await self.run(message)

    async def diff(self, base: str = "HEAD") -> str:
        """Git's diff of all that has changed since `base`, with untracked files."""
        from treadle.host.git_diff import diff_against

        self.models.remember_keys()
        return await asyncio.to_thread(diff_against, self.root, base, self.safety.hides)

    async def review(self, base: str = "HEAD", focus: str = "") -> "list[Finding]":
        """Have a fresh, read-only agent look over what has changed since `base`."""
        from treadle.judging.review import review

        await self.models.connect()
        if not (diff := await self.diff(base)):
            raise UsageError(f"Nothing differs from {base}, so there is nothing to review.")
        return await review(self._judges(), diff, focus)

    async def btw(self, question: str) -> str:
        """Answer from the conversation, also during a run, and leave nothing in it."""
        from treadle.side_question import answer

        if not question.strip():
            raise UsageError("Ask something: /btw QUESTION")
        message = await self.composer.compose_aside(question)
        return await answer(message, self.conversation, self.models)

    async def apply(
        self, conflicts: "Resolution | None" = None, *, commits: bool = True
    ) -> "Report":
        """Bring an isolated session's work home. By default the user is asked about conflicts."""
        from treadle.parallel.applying import Applying

        self.state.require_idle()
        applying = Applying(self)
        return await applying.apply(conflicts or await applying.choose(self.ask), commits=commits)

    @cached_property
    def agents(self) -> "Background":
        """Those that work in the background. They are stopped when this session closes."""
        from treadle.parallel.background import Background
        from treadle.parallel.roster import Roster
        from treadle.parallel.runner import Runner

        if self._exits is None:
            raise UsageError(_NOT_OPEN)
        roster, workspace = Roster(self.home, self.project), self.workspace
        parts = (self.history.database, roster, self.hooks, self.state, self._ask_at_once)
        runner = Runner(self.child, workspace, *parts)
        agents = Background(runner, roster, workspace, self.models, self.composer, self.runs)
        self._exits.push_async_callback(agents.close)
        return agents

    def _judges(self) -> "Judges":
        from treadle.judging.judges import Judges

        return Judges(self.child, self.workspace)

    def steer(self, message: str | UserMessage) -> None:
        """Say something before the model's next step."""
        self.inbox.steering.append(UserMessage(message) if isinstance(message, str) else message)

    def follow_up(self, message: str | UserMessage) -> None:
        """Say something once the model has finished what it is doing."""
        self.inbox.follow_ups.append(UserMessage(message) if isinstance(message, str) else message)

    def interrupt(self) -> None:
        """End the run as "interrupted". `inbox.take_back()` has whatever was not delivered."""
        self.runs.interrupt()

    async def ask(self, question: Question) -> Answer | None:
        async with self._asking:
            answer = await self._ask_at_once(question)
            self.history.keep_words(question, answer)
            return answer

    async def _ask_at_once(self, question: Question) -> Answer | None:
        await self.hooks.fire(NeedsInput(question))
        return await self._ask(question)

    async def reload(self) -> None:
        """Read the settings, the instructions and every addition again."""
        self.state.require_idle()
        self.config.reload()
        await self.extensions.reload(self)
        if self.conversation.prefix:
            await self.prompts.renew_prefix()

    async def offer_trust(self) -> bool:
        """Ask, if the project has configuration that is not trusted. True if it is trusted now."""
        trusted = await self.safety.trust.offer(self.reload)
        self.extensions.mention_setups()
        return trusted

    @property
    def tree(self) -> "Tree":
        """This session's earlier points and abandoned branches."""
        from treadle.history.tree import Tree

        return Tree(self.history, self.changes)

    @property
    def id(self) -> str:
        return self.conversation.journal.id

    @property
    def project(self) -> Path:
        """The folder that the user started in."""
        return self.config.project

    @property
    def root(self) -> Path:
        """The folder that tools work in: the project, or its copy in an isolated session."""
        return self.workdir.root

    @property
    def home(self) -> Path:
        return self.config.home

    @property
    def settings(self) -> Settings:
        return self.config.settings

    @property
    def model(self) -> ModelInfo:
        return self.models.info

    async def _follow_conversation(self) -> None:
        self.models.follow_conversation()
        await self.changes.follow_conversation()

    def _task_spec(self) -> ToolSpec:
        from treadle.subagents import task_spec

        return task_spec(self.config.addition_folders, self.child)

    def _task_signature(self) -> str:
        return f"task(prompt,agent:{'|'.join(agent_types(self.config.addition_folders))})"

"""A conversation with an agent in one project: what every front end drives, and the SDK."""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from pathlib import Path
from typing import Any, Self, cast

from treadle.agent.conversation import Conversation
from treadle.agent.inbox import Inbox
from treadle.app.changes import Changes
from treadle.app.extensions import Extensions
from treadle.app.history import History
from treadle.app.models import Models
from treadle.app.prompts import Prompts
from treadle.app.runs import Runs
from treadle.app.safety import Safety
from treadle.app.tools import Tools
from treadle.config.load import home_folder, load_settings
from treadle.config.trust import is_trusted
from treadle.core.errors import UsageError
from treadle.core.events import Emit, Result, Woken, ignore
from treadle.core.hooks import Hooks, NeedsInput
from treadle.core.messages import Json, Note, UserMessage
from treadle.core.model import ModelInfo
from treadle.core.questions import Answer, Ask, Question, nobody
from treadle.core.shell import Shell
from treadle.core.workspace import R, Resource, Workspace

PROJECT_FOLDER = ".treadle"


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
        parent: "Session | None" = None,
        **settings: Any,
    ) -> None:
        self.project = Path(folder).resolve()
        """The folder that the user started in."""
        self.root = self.project
        """The folder that tools work in: the project, or its copy in an isolated session."""
        if not self.project.is_dir():
            raise UsageError(f"{folder} is not a folder.")
        self.home = home_folder()
        self.parent = parent
        """The session whose sub-agent this one is."""
        self.overrides = settings
        self.defaults: Json = parent.defaults if parent else {}
        """Settings below every file, such as the providers that extensions add."""
        self._trusted_by_flag = trust
        self.reload_settings()
        self.emit = emit
        self.attended = ask is not nobody
        """Whether a person can be asked."""
        self.hooks = Hooks()
        self.inbox = Inbox()
        self._ask, self._asking = ask, asyncio.Lock()
        self._resources: dict[object, Resource] = {}
        self._exits = AsyncExitStack()
        self._is_open = False

        self.history = History(self, resume)
        self.models = Models(self)
        self.safety = Safety(self)
        self.changes = Changes(self)
        self.tools = Tools(self)
        self.extensions = Extensions(self, tools)
        self.prompts = Prompts(self)
        self.runs = Runs(self)

    async def __aenter__(self) -> Self:
        try:
            for part in (self.history, self.extensions, self.models, self.changes, self.safety):
                self._exits.push_async_callback(part.close)
                await part.open()
        except BaseException:
            await self._exits.aclose()
            raise
        self._is_open = True
        return self

    async def __aexit__(self, *error: object) -> None:
        self._is_open = False
        await self._exits.aclose()

    async def run(self, prompt: str | UserMessage | None = None) -> Result:
        """Work until idle. With no prompt, go on from where the conversation stands."""
        if not self._is_open:  # Its hooks and guards would not be loaded.
            raise UsageError("Open the session first: `async with Session(...) as session`.")
        message = await self.prompts.compose(prompt) if isinstance(prompt, str) else prompt
        return await self.runs.run(message)

    def steer(self, message: str | UserMessage) -> None:
        """Say something before the model's next step."""
        self.inbox.steering.append(UserMessage(message) if isinstance(message, str) else message)

    def follow_up(self, message: str | UserMessage) -> None:
        """Say something once the model has finished what it is doing."""
        self.inbox.follow_ups.append(UserMessage(message) if isinstance(message, str) else message)

    def interrupt(self) -> None:
        """End the run as "interrupted". `inbox.take_back()` has whatever was not delivered."""
        self.runs.interrupt()

    def reload_settings(self) -> None:
        self.trusted = self._trusted_by_flag or is_trusted(self.home, self.project)
        self.settings = load_settings(self.defaults, self.config_folders, self.overrides)

    @property
    def id(self) -> str:
        return self.conversation.journal.id

    @property
    def config_folders(self) -> list[Path]:
        """Where settings, skills and the like are read from. The later folder wins."""
        project = self.project / PROJECT_FOLDER
        return [self.home, project] if self.trusted and project != self.home else [self.home]

    # The rest is `core.workspace.Workspace`: what tools may use.

    @property
    def conversation(self) -> Conversation:
        return self.history.conversation

    @property
    def model(self) -> ModelInfo:
        return self.models.info

    @property
    def shell(self) -> Shell:
        return self.safety.shell

    def hides(self, path: Path) -> bool:
        return self.safety.hides(path)

    async def admit(self, host: str, port: int) -> str | None:
        return await self.safety.admit(host, port)

    def recorded(self) -> AbstractAsyncContextManager[None]:
        return self.changes.recorded()

    def resource(self, make: Callable[[Workspace], R]) -> R:
        if make not in self._resources:
            self._resources[make] = resource = make(self)
            self._exits.push_async_callback(resource.close)
        return cast(R, self._resources[make])

    async def ask(self, question: Question) -> Answer | None:
        async with self._asking:
            await self.hooks.fire(NeedsInput(question))
            answer = await self._ask(question)
            self.history.keep_words(question, answer)
            return answer

    def tell(self, news: str, *, wake: bool = False) -> None:
        self.inbox.notes.append(Note(news))
        if wake and not self.runs.busy:
            self.emit(Woken())

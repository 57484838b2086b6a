"""The moments at which features and extensions join a run, so that the loop imports none of them.

A handler may return text for the model. To refuse, it raises `Blocked`.
"""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct

from treadle.core.errors import ProviderError
from treadle.core.events import Status
from treadle.core.messages import Json
from treadle.core.questions import Question


class Hook(Struct, frozen=True):
    pass


class SessionStart(Hook, frozen=True):
    """Before a conversation's first prompt. Text joins the system prompt."""


class ConversationChanged(Hook, frozen=True):
    """The session has moved to another conversation or point, whose facts now hold."""


class RunStart(Hook, frozen=True):
    """Before a run's prompt is stored. Text becomes a note."""


class PromptSent(Hook, frozen=True):
    """Before any of the user's messages is stored. Text becomes a note."""

    text: str


class BeforeStep(Hook, frozen=True):
    """Before each request. Text becomes a note."""


class RequestRefused(Hook, frozen=True):
    """A request failed for good. The first text says what was mended, and it goes again."""

    error: ProviderError


class BeforeTool(Hook, frozen=True):
    """Before a valid call is judged. A handler that crashes blocks the call."""

    tool: str
    arguments: Json
    paths: tuple[Path, ...]


class AfterEdit(Hook, frozen=True):
    """A file tool changed `path`. Text joins its result."""

    path: Path


class AfterTool(Hook, frozen=True):
    """A call has run. Text joins its result."""

    tool: str
    arguments: Json
    paths: tuple[Path, ...]
    output: str
    is_error: bool


class BeforeCompact(Hook, frozen=True):
    """Before a summary is written. Text joins its focus."""


class NeedsInput(Hook, frozen=True):
    """A person is about to be asked."""

    question: Question


class BeforeFinish(Hook, frozen=True):
    """The model says that it is done. Text is handed to it, and the run goes on."""

    answer: str


class RunEnd(Hook, frozen=True):
    """A run has ended, in whatever way."""

    status: Status
    answer: str


H = TypeVar("H", bound=Hook)
Handler = Callable[[H], Awaitable[str | None]]


class Hooks:
    def __init__(self) -> None:
        self._handlers: dict[type[Hook], list[Handler[Any]]] = {}

    def on(self, moment: type[H], handler: Handler[H]) -> Callable[[], None]:
        """Add a handler, and return the function that removes it."""
        handlers = self._handlers.setdefault(moment, [])
        handlers.append(handler)
        return lambda: handlers.remove(handler)

    async def fire(self, hook: Hook) -> list[str]:
        """Run the handlers in the order they were added, and collect their text."""
        handlers = tuple(self._handlers.get(type(hook), ()))
        return [text for handler in handlers if (text := await handler(hook))]

    async def first(self, hook: Hook) -> str | None:
        """Run the handlers only until one has something to say."""
        for handler in tuple(self._handlers.get(type(hook), ())):
            if text := await handler(hook):
                return text
        return None

"""Making the user's words into a message, with what they attached."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from treadle.core.errors import UsageError
from treadle.core.hooks import Hooks, PromptSent
from treadle.core.messages import Content, Text, UserMessage
from treadle.core.workspace import Workspace


class Attached(Struct, frozen=True):
    """What came beside a prompt, from the command line or an editor.

    It is data: a log that mentions `@path` does not attach that file.
    """

    files: Sequence[str] = ()
    parts: tuple[Content, ...] = ()

    @staticmethod
    def given(files: Sequence[str], piped: str) -> "Attached":
        return Attached(files, (Text(piped),) if piped else ())


class Composer(Struct):
    _workspace: Workspace
    _hooks: Hooks
    _connect: Callable[[], Awaitable[object]]
    held: Attached = Attached()
    """For the next message, whoever composes it: a command such as /goal makes its own."""
    _last_used: tuple[UserMessage, Attached] | None = None

    async def compose(self, text: str) -> UserMessage:
        """With what is held, and the file of each `@path` in the text."""
        held, self.held = self.held, Attached()
        message = UserMessage(text, held.parts)
        if "@" in text or held.files:
            from treadle.attachments import attach

            try:
                if held.files:  # What an image becomes depends on the model.
                    with suppress(UsageError):  # The run will say what is missing.
                        await self._connect()
                message = await attach(self._workspace, message, held.files)
            except BaseException:
                self.held = Attached(parts=held.parts)  # A bad file would fail every later prompt.
                raise
        if held != Attached():
            self._last_used = message, held
        return message

    async def compose_aside(self, text: str) -> UserMessage:
        """For another agent or a side question, where no run would fire the `prompt` hooks."""
        notes = await self._hooks.fire(PromptSent(text))
        message = await self.compose(text)
        return replace(message, attachments=(*message.attachments, *map(Text, notes)))

    def take_back(self, undelivered: Sequence[UserMessage]) -> None:
        """Hold again what went with one of these, for when the user sends its words again."""
        if self._last_used and self._last_used[0] in undelivered:
            self.held = self._last_used[1]

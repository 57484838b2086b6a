"""What each kind of line does: a prompt, a `/command` or a `!command`. True means it went well."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from treadle.core.events import Result
from treadle.core.messages import Note, UserMessage
from treadle.session import Session
from treadle.tui.device.display import Display
from treadle.tui.input.editor import Editor
from treadle.tui.input.secrecy import public_part
from treadle.tui.lines import clean
from treadle.tui.render import blocks
from treadle.tui.transcript import Transcript

if TYPE_CHECKING:
    from treadle.commands.base import Outcome


class Jobs(Struct):
    _session: Session
    _display: Display
    _transcript: Transcript
    _editor: Editor
    _notify: Callable[[str], None]
    _close: Callable[[], None]

    async def perform(self, line: str) -> bool:
        if is_prompt(line):
            return await self.converse(line)
        public = public_part(line)
        self._transcript.add(
            blocks.prompt(public + "••••" * (public != line), self._transcript.room)
        )
        if line.startswith("!"):
            return await self._shell(line.removeprefix("!").removeprefix("!"), line[:2] != "!!")
        from treadle.commands.dispatch import execute

        return await self._carry_out(await execute(self._session, line))

    async def converse(self, text: str | None) -> bool:
        """With no text, the model goes on from the news that woke it."""
        message = None if text is None else await self._compose(text)
        result = await self._session.run(message)
        if result.status != "interrupted":
            self._notify(result.error or result.text or "Done.")
        return _went_well(result)

    async def _compose(self, text: str) -> UserMessage:
        try:
            return await self._session.composer.compose(text)
        except BaseException:
            self._editor.hand_back([text])
            raise

    async def _shell(self, command: str, tell_model: bool) -> bool:
        """The user's own command: outside the sandbox and undo, with the terminal to itself."""
        from treadle.tui.own_command import run_on_terminal

        session = self._session
        await session.runs.tie_to_copy()
        async with session.safety.guard.sandbox.allow_unsandboxed_writes():
            code, output, unread = await run_on_terminal(
                self._display, command, session.root, session.home
            )
        self._editor.hand_back([unread] if unread else [])
        if code:
            self._transcript.notice(f"Exit code {code}.", "warning")
        if tell_model:
            ending = f"\n[Exit code {code}]" if code else ""
            session.conversation.add(Note(f"The user ran `{command.strip()}`:\n{output}{ending}"))
        return True

    async def _carry_out(self, outcome: Outcome) -> bool:
        from treadle.commands.base import Draft, Screen, Send, Show
        from treadle.tui import outside
        from treadle.tui.render.diff import diff_lines
        from treadle.tui.render.markdown import markdown

        room = self._transcript.room
        match outcome:
            case Send():
                return await self.converse(outcome.prompt)
            case Result():
                return _went_well(outcome)
            case str() if outcome.strip():
                self._transcript.add(blocks.plain_text(outcome, room))
            case Show(syntax="diff"):
                self._transcript.add(list(diff_lines(clean(outcome.text), room)))
            case Show():
                self._transcript.add(markdown(outcome.text, room))
            case Draft():
                self._editor.hand_back([outcome.text])
            case Screen(action="copy"):
                await outside.copy(self._display, self._transcript, outcome.text)
            case Screen(action="clear"):
                self._display.clear()
                self._transcript.add(blocks.banner(room))
            case Screen(action="quit"):
                self._close()
        return True


def is_command(line: str) -> bool:
    if not line.startswith("/"):
        return False
    from treadle.commands import dispatch

    return dispatch.is_command(line)


def is_prompt(line: str) -> bool:
    return not is_command(line) and not line.startswith("!")


def as_prompt(text: str) -> str:
    """Text that is no command, whatever it begins with."""
    text = text.rstrip().lstrip("\n")
    return text if is_prompt(text) else f" {text}"


def needs_idle(line: str) -> bool:
    from treadle.commands.dispatch import is_anytime

    return not is_anytime(line)


def _went_well(result: Result) -> bool:
    return result.status in ("done", "denied")

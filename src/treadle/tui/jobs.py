"""What each kind of line does: a prompt, a `/command` or a `!command`. True means it went well."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from treadle.core.events import Result
from treadle.core.messages import Note, UserMessage
from treadle.tui.input.secrecy import public_part
from treadle.tui.lines import clean
from treadle.tui.render import blocks

if TYPE_CHECKING:
    from treadle.commands.base import Outcome
    from treadle.tui.app import Ui

SHELL_SECONDS = 3600


class Given(Struct, frozen=True):
    """What the command line attached. It goes with the first prompt that is delivered."""

    images: Sequence[str] = ()
    piped: str = ""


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
    from treadle.commands.table import COMMANDS

    command = COMMANDS.get(line[1:].split()[0].lower()) if is_command(line) else None
    return not (command and command.anytime)


async def perform(ui: Ui, line: str) -> bool:
    if is_prompt(line):
        return await converse(ui, line)
    public = public_part(line)
    ui.transcript.add(blocks.prompt(public + "••••" * (public != line), ui.transcript.room))
    if line.startswith("!"):
        return await _shell(ui, line.removeprefix("!").removeprefix("!"), line[:2] != "!!")
    from treadle.commands.dispatch import execute

    return await _carry_out(ui, await execute(ui.session, line))


async def converse(ui: Ui, text: str | None) -> bool:
    """With no text, the model goes on from the news that woke it."""
    message = None if text is None else await _compose(ui, text)
    result = await ui.session.run(message)
    if message and message not in ui.session.inbox.steering:
        ui.given = Given()
    if result.status != "interrupted":
        ui.notify(result.error or result.text or "Done.")
    return _went_well(result)


async def _compose(ui: Ui, text: str) -> UserMessage:
    session, given = ui.session, ui.given
    try:
        if given.images:
            await session.models.connect()  # What an image becomes depends on the model.
        return await session.prompts.compose(text, given.images, given.piped)
    except BaseException:
        ui.given = Given(piped=given.piped)
        ui.hand_back([text])
        raise


async def _shell(ui: Ui, command: str, tell_model: bool) -> bool:
    session, transcript = ui.session, ui.transcript

    async def work() -> None:
        result = await session.tools.call("bash", {"command": command, "timeout": SHELL_SECONDS})
        if tell_model:
            session.conversation.add(Note(f"The user ran `{command.strip()}`:\n{result.text}"))

    transcript.output_folded = False
    try:
        return _went_well(await session.runs.perform(work))
    finally:
        transcript.output_folded = not session.settings.full_stdout


async def _carry_out(ui: Ui, outcome: Outcome) -> bool:
    from treadle.commands.base import Draft, Screen, Send, Show
    from treadle.tui import outside
    from treadle.tui.render.diff import diff_lines
    from treadle.tui.render.markdown import markdown

    room = ui.transcript.room
    match outcome:
        case Send():
            return await converse(ui, outcome.prompt)
        case str() if outcome.strip():
            ui.transcript.add(blocks.plain_text(outcome, room))
        case Show(syntax="diff"):
            ui.transcript.add(list(diff_lines(clean(outcome.text), room)))
        case Show():
            ui.transcript.add(markdown(outcome.text, room))
        case Draft():
            ui.hand_back([outcome.text])
        case Screen(action="copy"):
            await outside.copy(ui, outcome.text)
        case Screen(action="clear"):
            ui.display.clear()
            ui.transcript.add(blocks.banner(room))
        case Screen(action="quit"):
            ui.close()
    return True


def _went_well(result: Result) -> bool:
    return result.status in ("done", "denied")

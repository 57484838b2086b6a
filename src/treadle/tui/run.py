"""The UI from start to end."""

import asyncio
import io
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import partial
from typing import Any

from treadle.composer import Attached
from treadle.config import themes
from treadle.core.errors import UsageError
from treadle.core.events import Notice
from treadle.core.text import did_you_mean
from treadle.host.system import on_termination
from treadle.runs import failure
from treadle.session import Session
from treadle.tui.app import Ui
from treadle.tui.device.keyboard import keyboard
from treadle.tui.jobs import as_prompt, is_prompt
from treadle.tui.render import blocks

BACKGROUND_SECONDS = 0.05
"""Time for the terminal to report its background, before a stored conversation is coloured."""


async def run(
    open_session: Callable[..., Session], prompt: str, piped: str, images: Sequence[str]
) -> int:
    if not prompt:
        prompt, piped = as_prompt(piped), ""
    with keyboard() as keys:
        ui = Ui(open_session, keys)
        ui.session.composer.held = Attached.given(images, piped)
        signalled = asyncio.Event()

        def terminate() -> None:
            signalled.set()
            ui.close()

        on_termination(terminate)
        asyncio.get_running_loop().set_exception_handler(partial(_report, ui))
        ui.transcript.add(blocks.banner(ui.display.columns))
        with redirect_stdout(_Stray(ui)), redirect_stderr(_Stray(ui)):
            await _until_closed(ui, prompt)
    if error := ui.closed.result():
        raise error
    return 130 if signalled.is_set() else 0


async def _until_closed(ui: Ui, prompt: str) -> None:
    """The session closes first, so that what it says on the way is shown."""
    serving = asyncio.create_task(_serve(ui, prompt))
    showing = asyncio.create_task(ui.display.run_async(None, False, handle_sigint=False))
    ends: list[asyncio.Future[Any]] = [serving, showing, ui.closed]
    await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
    ui.close()
    for task in (serving, showing):
        task.cancel()
        await asyncio.wait([task])
    with suppress(asyncio.CancelledError, EOFError, OSError):  # The terminal may have gone.
        showing.result()
    with suppress(asyncio.CancelledError):
        serving.result()


async def _serve(ui: Ui, prompt: str) -> None:
    async with ui.session as session:
        try:
            ui.status.watch(session)
            ui.worker.backlog[:0] = filter(None, [prompt])
            ui.worker.start(partial(_begin, ui))
            await asyncio.Event().wait()
        finally:
            await ui.worker.stop()
            await ui.status.stop()
            if session.conversation.messages:
                ui.transcript.notice(f"To go on: treadle --resume {session.id}")


async def _begin(ui: Ui) -> bool:
    session = ui.session
    if session.conversation.messages:
        await asyncio.sleep(BACKGROUND_SECONDS)
        ui.show_conversation()
    if (theme := session.settings.theme) not in themes.CHOICES:
        nearest = did_you_mean(theme, themes.CHOICES)
        ui.transcript.notice(f"There is no theme {theme!r}.{nearest}", "warning")
    if session.conversation.messages:
        ui.transcript.notice(session.safety.describe_mode())
    await session.offer_trust()
    if not session.model.id:
        try:
            await session.models.connect()
        except UsageError as error:  # The wizard was left, perhaps to type a command.
            ui.transcript.notice(str(error), "warning")
            return not any(map(is_prompt, ui.worker.backlog))
    if ui.display.dumb:
        ui.transcript.add(ui.status.rows(ui.display.columns))
    return True


def _report(ui: Ui, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """An error in a task that nobody awaits."""
    error = context.get("exception")
    ui.emit(Notice(failure(error)[1] if error else context["message"], "error"))


class _Stray(io.StringIO):
    """Catches what an extension or a library prints, which would tear the live region."""

    def __init__(self, ui: Ui) -> None:
        super().__init__()
        self._loop, self._emit = asyncio.get_running_loop(), ui.emit
        self._open = ""

    def write(self, text: str) -> int:
        whole, _, self._open = (self._open + text).rpartition("\n")
        if whole.strip():
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._emit, Notice(whole))
        return len(text)

    def fileno(self) -> int:
        return 2

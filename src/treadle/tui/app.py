"""The UI's parts, joined: events go to the transcript, and questions take the editor's place."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from treadle.core import events
from treadle.core.events import Event
from treadle.core.lazy import load
from treadle.core.questions import Answer, Question
from treadle.tui.bindings import bindings
from treadle.tui.device.display import Display
from treadle.tui.device.region import Frame
from treadle.tui.input.editor import Editor
from treadle.tui.input.secrecy import public_part
from treadle.tui.jobs import Given
from treadle.tui.layout import compose
from treadle.tui.lines import Line
from treadle.tui.render.blocks import divider
from treadle.tui.render.status import Status
from treadle.tui.transcript import Transcript
from treadle.tui.worker import Worker

if TYPE_CHECKING:
    from prompt_toolkit.input import Input

    from treadle.app.session import Session
    from treadle.tui.asking import Asking

HINT_SECONDS = 1.5
TYPING_SECONDS = 1
"""A question waits for this long a pause in typing, so that no word in flight answers it."""
_STREAMED = (events.TextDelta, events.ReasoningDelta, events.CallDelta, events.ToolOutput)


class Ui:
    def __init__(self, open_session: Callable[..., Session], keyboard: Input, given: Given) -> None:
        self.closed: asyncio.Future[Exception | None] = asyncio.get_running_loop().create_future()
        self.given = given
        self.asking: Asking | None = None
        self.hint = ""
        self.display: Display = Display(self, keyboard, bindings(self))
        self.transcript = Transcript(self.display.columns)
        self.status = Status()
        self.worker: Worker = Worker(self)
        self.session: Session = open_session(emit=self.emit, ask=self.ask)
        self.editor: Editor = Editor(self.session, lambda: self.display.refresh(0))
        self._hint_timer: asyncio.TimerHandle | None = None
        self._one_question = asyncio.Lock()
        self._typed_at = 0.0
        self.editor.buffer.on_text_insert += lambda _: self._typed()
        self.show(None)

    # What the session calls.

    def emit(self, event: Event) -> None:
        self.transcript.handle(event)
        if not isinstance(event, _STREAMED):
            self.status.changed()
            if isinstance(event, events.Woken):
                self.worker.wake()
            elif isinstance(event, events.Switched):
                self.transcript.add(divider(f"session {event.session_id}", self.transcript.room))
                self.show_conversation()
        self.display.refresh()

    async def ask(self, question: Question) -> Answer | None:
        from treadle.tui.asking import Asking

        async with self._one_question:
            if self.session.runs.busy:
                self.notify(question.text)
            if self.session.runs.busy or question.kind == "approval":
                await self._pause_in_typing()
            self.show(asking := Asking(question, self.transcript.scrollback))
            try:
                answer = await asking.answer
            finally:
                self.show(None)
            if answer and question.kind == "choice" and self.session.runs.busy:
                chosen = (each.label for each in question.options if each.value == answer.value)
                self.transcript.notice(" ".join([question.text, *chosen]))
            return answer

    # What the display calls.

    def finished(self) -> list[Line]:
        return self.transcript.scrollback.take()

    def frame(self, columns: int, rows: int) -> Frame:
        self.transcript.room = columns
        return compose(self, columns, rows)

    def close(self, error: Exception | None = None) -> None:
        if not self.closed.done():
            self.closed.set_result(error)

    # What keys and jobs call.

    def changed(self) -> None:
        """A setting, the model or the mode may be another now."""
        self.display.set_theme(self.session.settings.theme)
        self.transcript.output_folded = not self.session.settings.full_stdout
        self.status.changed()
        self.display.refresh(0)

    def show(self, asking: Asking | None) -> None:
        """Give the keys to this question, or back to the editor."""
        self.asking = asking
        self.display.region.focus(asking.dialog.buffer if asking else self.editor.buffer)
        self.changed()

    def show_conversation(self) -> None:
        self.transcript.replay(self.session.history.transcript(), self.session.conversation.facts)

    def hand_back(self, texts: Sequence[str]) -> None:
        """Put these before the draft. Among other lines, a key would be sent as a prompt."""
        if texts:
            self.editor.set("\n\n".join(filter(None, map(public_part, [*texts, self.editor.text]))))

    def flash(self, hint: str) -> None:
        if self._hint_timer:
            self._hint_timer.cancel()
        self.hint = hint
        if hint:
            self._hint_timer = asyncio.get_running_loop().call_later(HINT_SECONDS, self.flash, "")
        self.display.refresh(0)

    def confirm(self, hint: str) -> bool:
        """True when a key is pressed again while its hint still shows."""
        again = self.hint == hint
        self.flash("" if again else hint)
        return again

    def notify(self, text: str) -> None:
        if self.session.settings.notify:
            self.worker.errand(load("outside:notify", "treadle.tui")(self, text))

    def _typed(self) -> None:
        self._typed_at, self.hint = time.monotonic(), ""

    async def _pause_in_typing(self) -> None:
        while self.editor.text and (left := self._typed_at + TYPING_SECONDS - time.monotonic()) > 0:
            await asyncio.sleep(left)

"""One question at a time takes the editor's place."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from treadle.agent.inbox import RunState
from treadle.core.questions import Answer, Question
from treadle.tui.device.display import Display
from treadle.tui.input.editor import Editor
from treadle.tui.transcript import Transcript

if TYPE_CHECKING:
    from treadle.tui.asking import Asking

TYPING_SECONDS = 1
"""A question waits for this long a pause in typing, so that no word in flight answers it."""


class Questions:
    def __init__(
        self,
        state: RunState,
        display: Display,
        transcript: Transcript,
        editor: Editor,
        notify: Callable[[str], None],
        changed: Callable[[], None],
        edit: Callable[[str, str], Awaitable[str]],
    ) -> None:
        self.asking: Asking | None = None
        self.queued: Question | None = None
        """A background agent's. It takes no key until the user opens it."""
        self._opened = asyncio.Event()
        self._state = state
        self._display = display
        self._transcript = transcript
        self._editor = editor
        self._notify = notify
        self._changed = changed
        self._edit = edit
        self._one_question = asyncio.Lock()
        self._typed_at = 0.0
        editor.buffer.on_text_insert += self._typed

    async def ask(self, question: Question) -> Answer | None:
        return await (self._queue(question) if question.background else self._put(question))

    def open_queued(self) -> None:
        self._opened.set()

    async def _queue(self, question: Question) -> Answer:
        """Closed with no answer, it goes back to waiting."""
        self._notify(question.text)
        while True:
            self.queued = question
            self._opened.clear()
            self._changed()
            try:
                await self._opened.wait()
            finally:
                self.queued = None
            if answer := await self._put(question):
                return answer

    async def _put(self, question: Question) -> Answer | None:
        from treadle.tui.asking import Asking

        async with self._one_question:
            if question.kind == "editor":
                return Answer(await self._edit(question.text, "".join(question.default)))
            if self._state.busy and not question.background:
                self._notify(question.text)
            if self._state.busy or question.asker or question.kind == "approval":
                await self._pause_in_typing()
            self.show(asking := Asking(question, self._transcript.scrollback))
            try:
                answer = await asking.answer
            finally:
                self.show(None)
            if answer and question.kind == "choice" and self._state.busy:
                chosen = (each.label for each in question.options if each.value == answer.value)
                self._transcript.notice(" ".join([question.text, *chosen]))
            return answer

    def show(self, asking: Asking | None) -> None:
        """Give the keys to this question, or back to the editor."""
        self.asking = asking
        self._display.vi_state.reset()  # In vi's normal mode, no key would reach the question.
        self._display.region.focus(asking.dialog.buffer if asking else self._editor.buffer)
        self._changed()

    def _typed(self, buffer: object) -> None:
        self._typed_at = time.monotonic()

    async def _pause_in_typing(self) -> None:
        while self._editor.text:
            if (left := self._typed_at + TYPING_SECONDS - time.monotonic()) <= 0:
                return
            await asyncio.sleep(left)

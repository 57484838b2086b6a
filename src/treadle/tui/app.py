"""The UI's parts, built in the order in which they need each other. None of them knows `Ui`."""

import asyncio
from collections.abc import Callable

from prompt_toolkit.input import Input
from prompt_toolkit.key_binding import KeyBindings

from treadle.core import events
from treadle.core.events import Event
from treadle.core.questions import Answer, Question
from treadle.core.text import count
from treadle.session import Session
from treadle.tui.actions import Actions
from treadle.tui.bindings import Bindings
from treadle.tui.device.display import Display
from treadle.tui.device.region import Frame
from treadle.tui.hint import Hint
from treadle.tui.input.editor import Editor
from treadle.tui.jobs import Jobs
from treadle.tui.layout import Layout
from treadle.tui.lines import Line
from treadle.tui.questions import Questions
from treadle.tui.render.blocks import divider
from treadle.tui.status import Status
from treadle.tui.transcript import Transcript
from treadle.tui.worker import Worker

_STREAMED = (events.TextDelta, events.ReasoningDelta, events.CallDelta, events.ToolOutput)


class Ui:
    def __init__(self, open_session: Callable[..., Session], keyboard: Input) -> None:
        self.closed: asyncio.Future[Exception | None] = asyncio.get_running_loop().create_future()
        self._warned_of: object = None
        keys = KeyBindings()
        self.display: Display = Display(self, keyboard, keys)
        display = self.display
        self.transcript = transcript = Transcript(display.columns)
        self.status = Status(display.refresh)
        self.session = session = open_session(emit=self.emit, ask=self.ask)
        self.editor = editor = Editor(session, lambda: display.refresh(0))
        self.hint = hint = Hint(display)
        self.questions = questions = Questions(
            session.state,
            display,
            transcript,
            editor,
            self.notify,
            self.changed,
            self._edit_outside,
        )
        jobs = Jobs(session, display, transcript, editor, self.notify, self.leave)
        self.worker = worker = Worker(session, jobs, transcript, editor, self.changed)
        actions = Actions(
            session, display, transcript, editor, hint, questions, worker, self.changed, self.leave
        )
        Bindings(actions, session.state, display, transcript, editor, questions, worker).add(keys)
        self._layout = Layout(
            session, display, transcript, editor, hint, questions, worker, self.status
        )
        editor.buffer.on_text_insert += lambda _: setattr(hint, "text", "")
        questions.show(None)

    # What the session calls.

    def emit(self, event: Event) -> None:
        if isinstance(event, events.ChildEvent) and isinstance(event.event, _STREAMED):
            return  # Nothing shows them, and many agents make many.
        self.transcript.handle(event)
        if not isinstance(event, _STREAMED):
            self.status.changed()
            if isinstance(event, events.Woken):
                self.worker.wake()
            elif isinstance(event, events.Result):
                self.status.run_command()
            elif isinstance(event, events.Switched):
                self.transcript.add(divider(f"session {event.session_id}", self.transcript.room))
                self.show_conversation()
        self.display.refresh()

    async def ask(self, question: Question) -> Answer | None:
        return await self.questions.ask(question)

    # What the display calls.

    def finished(self) -> list[Line]:
        return self.transcript.scrollback.take()

    def frame(self, columns: int, rows: int) -> Frame:
        self.transcript.room = columns
        return self._layout.frame(columns, rows)

    def close(self, error: Exception | None = None) -> None:
        if not self.closed.done():
            self.closed.set_result(error)

    # What the parts are given.

    def changed(self) -> None:
        """A setting, the model or the mode may be another now."""
        self.display.set_theme(self.session.settings.theme)
        self.display.set_editing_mode(self.session.settings.editing_mode)
        self.transcript.output_folded = not self.session.settings.full_stdout
        self.status.changed()
        self.display.refresh(0)

    def leave(self) -> None:
        """Leaving ends jobs and agents, so with any running it takes a second request."""
        jobs, state = self.status.running_jobs, self.session.state
        agents = state.agents_working + state.agents_waiting
        stopped = [f"{count(len(jobs), 'running job')} (see /jobs)"] if jobs else []
        stopped += [f"{count(agents, 'background agent')} (see /agents)"] if agents else []
        if not stopped or self._warned_of == (jobs, agents):
            return self.close()
        self._warned_of = (jobs, agents)
        text = f"Leaving stops {' and '.join(stopped)}. Ask again to leave."
        self.transcript.notice(text, "warning")
        return self.changed()

    def show_conversation(self) -> None:
        self.transcript.replay(self.session.history.transcript(), self.session.conversation.facts)

    def notify(self, text: str) -> None:
        if self.session.settings.notify:
            from treadle.tui.outside import notify

            self.worker.errand(notify(self.display, text))

    async def _edit_outside(self, name: str, text: str) -> str:
        from treadle.tui.outside import Outside

        return await Outside(self.session, self.display, self.editor, self.hint).edited(name, text)

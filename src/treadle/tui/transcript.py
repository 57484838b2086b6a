"""What each event leaves in the scrollback."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from treadle.core import events
from treadle.core.events import Event, Result
from treadle.core.messages import Message, Reply, ToolResult, UserMessage
from treadle.core.text import count
from treadle.tui.activity import Activity
from treadle.tui.lines import Line
from treadle.tui.render import blocks, calls
from treadle.tui.render.replay import replay
from treadle.tui.reply import LiveReply
from treadle.tui.scrollback import Scrollback

REPLAYED = 100
_STOPS = {"refusal": "The model refused to go on."}


class Transcript:
    def __init__(self, room: int) -> None:
        self.room = room
        self.output_folded = True
        self.scrollback = Scrollback()
        self.reply = LiveReply(self.scrollback)
        self.activity = Activity()
        self._streamed = False
        self._retried_for = ""
        self._planned = False
        """Whether the to-do list has changed since it was last written out."""

    def handle(self, event: Event) -> None:
        self.activity.handle(event)
        match event:
            case events.TextDelta():
                self._streamed = True
                self.reply.write(event.text, self.room)
            case events.ReasoningDelta():
                self.reply.think(event.text)
            case events.StepStarted():
                self._retried_for = ""
            case Reply():
                self._end_reply(event)
            case events.Retrying():
                self._retry(event.reason)
            case Result():
                self._end_run(event)
            case _:
                self._record(event)

    def add(self, block: list[Line]) -> None:
        self.scrollback.add(block)

    def notice(self, text: str, level: str = "info") -> None:
        self.scrollback.add(blocks.notice(text, level, self.room), item=True)

    def replay(self, messages: Sequence[Message], facts: Mapping[str, Any]) -> None:
        self.activity.todos = msgspec.convert(facts.get("todos") or [], list[events.Todo])
        if (left_out := len(messages) - REPLAYED) > 0:
            self.notice(f"{count(left_out, 'earlier message')}: ctrl+o shows them.")
        for block in replay(messages[-REPLAYED:], self.room, folded=True):
            self.scrollback.add(block, item=bool(block) and block[0][:1] == [calls.SUCCESS])

    def _record(self, event: Event) -> None:
        match event:
            case UserMessage():
                self.add(blocks.user(event, self.room))
            case ToolResult():
                unfolded = event.name in calls.COMMANDS and not self.output_folded
                block = calls.finished(event, self.room, folded=not unfolded)
                self.scrollback.add(block, item=True)
            case events.Notice():
                self.notice(event.text, event.level)
            case events.ChildEvent(event=events.Notice() | events.ChildEvent() as inner):
                self._record(inner)
            case events.TodosChanged():
                self._planned = True
                if all(todo.status == "completed" for todo in event.todos):
                    self._record_todos()
            case events.FilesChanged() if event.files:
                self._end_reply(None)
                self._record_todos()
                self.add(blocks.changes(event.files, self.room))

    def _retry(self, reason: str) -> None:
        void = " The reply above was cut off, and starts again." * self._streamed
        self._end_reply(None)
        if void or reason != self._retried_for:
            self.notice(reason + void, "warning")
        self._retried_for = reason

    def _record_todos(self) -> None:
        """The list is live until it is done, or the run ends."""
        if self._planned and self.activity.todos:
            self.add(blocks.todo_list(self.activity.todos, self.room))
        self._planned = False

    def _end_reply(self, reply: Reply | None) -> None:
        if reply and not self._streamed:
            self.reply.write(reply.text, self.room)
        self.reply.end(self.room)
        self._streamed = False
        if reply and reply.stop in _STOPS:
            self.notice(_STOPS[reply.stop], "warning")

    def _end_run(self, result: Result) -> None:
        self._end_reply(None)
        self._record_todos()
        if result.status == "interrupted":
            self.notice("Interrupted.", "warning")
        elif result.error:
            self.notice(result.error, "error")

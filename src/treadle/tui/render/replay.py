"""Stored messages, as they looked when they were new."""

from collections.abc import Iterable, Iterator

from treadle.core.messages import Message, Note, Reasoning, Reply, ToolResult, UserMessage
from treadle.tui.lines import Line
from treadle.tui.render import blocks, calls
from treadle.tui.render.markdown import markdown


def replay(messages: Iterable[Message], room: int, *, folded: bool) -> Iterator[list[Line]]:
    """A block at a time. Unfolded, it has everything that the model was sent."""
    for message in messages:
        match message:
            case UserMessage():
                yield blocks.user(message, room, folded=folded)
            case ToolResult():
                yield calls.finished(message, room, folded=folded)
            case Note() if not folded:
                yield blocks.notice(message.text, "info", room)
            case Reply():
                thoughts = [part.text for part in message.parts if isinstance(part, Reasoning)]
                if not folded and any(thoughts):
                    yield blocks.reasoning("\n".join(thoughts), room)
                yield markdown(message.text, room)


def spaced(parts: Iterable[list[Line]]) -> Iterator[Line]:
    """The blocks with an empty line before each."""
    for block in filter(None, parts):
        yield []
        yield from block

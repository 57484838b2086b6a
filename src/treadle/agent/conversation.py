"""The context of a session: a fold over the entries on its path."""

from collections.abc import Iterable
from typing import Any

from treadle.core.entries import Entry, Fact, ImagesWithdrawn, Journal, Prefix
from treadle.core.events import Emit
from treadle.core.messages import Message, ToolResult, without_images
from treadle.core.model import Request


class Conversation:
    def __init__(self, journal: Journal, emit: Emit, entries: Iterable[Entry] = ()) -> None:
        self.journal = journal
        self.prefix: Prefix | None = None
        self.messages: list[Message] = []
        self.facts: dict[str, Any] = {}
        self.seen: dict[str, str] = {}
        self._emit = emit
        for entry in entries:
            self._fold(entry)

    def add(self, entry: Entry) -> None:
        """Store first, announce second: whatever was shown survives a crash."""
        self.journal.append(entry)
        self._fold(entry)
        if isinstance(entry, Message):
            self._emit(entry)

    def request(self) -> Request:
        return Request(self.prefix or Prefix(""), tuple(self.messages), self.journal.id)

    def _fold(self, entry: Entry) -> None:
        match entry:
            case ToolResult():
                self.messages.append(entry)
                self.seen |= entry.seen
            case Prefix():
                self.prefix = entry
            case Fact():
                self.facts[entry.name] = entry.value
            case ImagesWithdrawn():
                why = "the server refused it"
                self.messages = [without_images(message, why) for message in self.messages]
            case _:
                self.messages.append(entry)

"""What a session stores: messages, and the facts that shape how they are sent."""

from typing import Any, Protocol

from msgspec import Struct

from treadle.core.messages import Json, Message, Record

KEEP_AFTER_COMPACTION = "standing:"
"""A fact whose name starts with this holds text that the model must still have after compaction."""
APPROACH = "approach"
"""The fact that holds the hint which sets an attempt apart from the others."""
OPENING = "opening"
"""The fact whose text opens the first message of every request, as a note."""
RUNNING_JOBS = "jobs"


class ToolSchema(Struct, frozen=True):
    name: str
    description: str
    parameters: Json


class Prefix(Record, frozen=True, tag="prefix"):
    """The start of every request. It is stored, so that a resumed session sends the same bytes."""

    system: str
    tools: tuple[ToolSchema, ...] = ()


class Fact(Record, frozen=True, tag="fact"):
    """A named value, such as the model or the to-do list. The latest on the path holds."""

    name: str
    value: Any


class Answered(Record, frozen=True, tag="answered"):
    """What the user typed when asked. The model got it in a result, which a summary would drop."""

    question: str
    text: str


class ImagesWithdrawn(Record, frozen=True, tag="images_withdrawn"):
    """The server refused the images so far, so each is sent as a note from here on."""


class Pruned(Record, frozen=True, tag="pruned"):
    """Tool output is sent as a stub from here on, except in the last `keep` messages."""

    keep: int


class Summarised(Record, frozen=True, tag="summarised"):
    """From here on `messages` are sent in place of all but the last `keep` messages."""

    messages: tuple[Message, ...]
    keep: int


Entry = Message | Prefix | Fact | Answered | ImagesWithdrawn | Pruned | Summarised


class Journal(Protocol):
    """Where one session's entries are kept."""

    @property
    def id(self) -> str: ...

    def append(self, entry: Entry) -> None:
        """Returns only once the entry would survive a crash."""

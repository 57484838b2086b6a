"""What a path held at one moment, and how that changed.

"Not known" is a version of its own, so that it can never be mistaken for "did not exist".
"""

from collections.abc import Iterable
from enum import IntEnum
from typing import Literal, cast

from msgspec import Struct
from msgspec.structs import replace

Kind = Literal["absent", "file", "link", "folder", "pipe", "unknown"]


class Version(Struct, frozen=True, gc=False):
    kind: Kind
    mode: int = 0
    content: str = ""
    """The digest of a file's bytes or a link's target; or why the version is unknown."""

    @property
    def is_stored(self) -> bool:
        return self.kind in ("file", "link")

    def encode(self) -> str:
        """The digest comes last, which is where the store looks for it."""
        return f"{self.kind} {self.mode:o} {self.content}"

    @staticmethod
    def decode(text: str) -> "Version":
        kind, mode, content = text.split(" ", 2)
        return Version(cast(Kind, kind), int(mode, 8), content)


ABSENT = Version("absent")
IGNORED = Version("unknown", content="ignored")
LARGE = Version("unknown", content="over the size limit")
CROWDED = Version("unknown", content="the project is too large")
SPECIAL = Version("unknown", content="not a regular file")
"""Only in what version 1 of the store recorded. A socket or a device now counts as absent."""
UNREADABLE = Version("unknown", content="unreadable")
MOVED_IN = Version("unknown", content="moved from a path that is not covered")
LATE = Version("unknown", content="changed after the crash")
_NOTHING_TO_KEEP = frozenset((ABSENT, IGNORED, SPECIAL))


class Cause(IntEnum):
    """What made a change, from the surest to the least sure."""

    TOOL = 0
    COMMAND = 1
    UNCERTAIN = 2
    """Nothing said who wrote, and there was time for the user to have saved a file."""
    OFFERED = 3
    """A job wrote an ignored file, such as a database that the user filled by clicking."""


class Change(Struct, frozen=True, gc=False):
    path: str
    """Absolute, since a file tool may write outside the project."""
    before: Version
    after: Version
    cause: Cause = Cause.TOOL

    @property
    def uncertain(self) -> bool:
        return self.cause == Cause.UNCERTAIN

    @property
    def gap(self) -> str:
        """Why it can be neither undone nor redone; empty if it can."""
        if self.before.kind == "unknown":
            return self.before.content
        return self.after.content if self.after.kind == "unknown" else ""

    @property
    def is_litter(self) -> bool:
        """A cache came or went, as on every test run; or a socket did."""
        return self.before in _NOTHING_TO_KEEP and self.after in _NOTHING_TO_KEEP

    def reversed(self) -> "Change":
        return Change(self.path, self.after, self.before, self.cause)


Chains = dict[str, list[Change]]


def backwards(changes: list[Change]) -> list[Change]:
    return [change.reversed() for change in reversed(changes)]


def chains(changes: Iterable[Change]) -> Chains:
    """Each path's changes in order, joined except where somebody else's edit came between."""
    by_path: Chains = {}
    for change in changes:
        chain = by_path.setdefault(change.path, [])
        if chain and chain[-1].after == change.before:
            last = chain.pop()
            change = replace(last, after=change.after, cause=max(last.cause, change.cause))
        if change.before != change.after or change.gap:
            chain.append(change)
    return {path: by_path[path] for path in sorted(by_path) if by_path[path]}


def links(changes: Iterable[Change]) -> list[Change]:
    """The changes of all the chains. None of them spans somebody else's edit."""
    return [link for chain in chains(changes).values() for link in chain]


def split_offered(changes: list[Change]) -> tuple[list[Change], list[Change]]:
    """What undo takes back, and what it only offers: a path up to a job's last write to it."""
    last = {c.path: place for place, c in enumerate(changes) if c.cause == Cause.OFFERED}
    taken: list[Change] = []
    offered: list[Change] = []
    for place, change in enumerate(changes):
        if place > last.get(change.path, -1):
            taken.append(change)
        else:
            offered.append(replace(change, cause=Cause.OFFERED))
    return taken, offered

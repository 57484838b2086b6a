"""What a path held at one moment, and how that changed.

"Not known" is a version of its own, so that it can never be mistaken for "did not exist".
"""

from collections.abc import Iterable
from enum import IntEnum
from typing import Literal, cast

from msgspec import Struct
from msgspec.structs import replace

Kind = Literal["absent", "file", "link", "folder", "unknown"]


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
UNREADABLE = Version("unknown", content="unreadable")
MOVED_IN = Version("unknown", content="moved from a path that is not covered")
LATE = Version("unknown", content="changed after the crash")


class Cause(IntEnum):
    """What made a change, from the surest to the least sure."""

    TOOL = 0
    COMMAND = 1
    UNCERTAIN = 2
    """A job ran, or a command that took long enough for the user to have saved a file."""


class Change(Struct, frozen=True):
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
        return next((v.content for v in (self.before, self.after) if v.kind == "unknown"), "")

    @property
    def is_litter(self) -> bool:
        """Something ignored appeared, as caches do on every test run."""
        return self.before == ABSENT and self.after == IGNORED

    def reversed(self) -> "Change":
        return replace(self, before=self.after, after=self.before)


def backwards(changes: list[Change]) -> list[Change]:
    return [change.reversed() for change in reversed(changes)]


def chains(changes: Iterable[Change]) -> dict[str, list[Change]]:
    """Each path's changes in order, joined except where somebody else's edit came between."""
    by_path: dict[str, list[Change]] = {}
    for change in changes:
        chain = by_path.setdefault(change.path, [])
        if chain and chain[-1].after == change.before:
            last = chain.pop()
            change = replace(last, after=change.after, cause=max(last.cause, change.cause))
        if change.before != change.after or change.gap:
            chain.append(change)
    return {path: by_path[path] for path in sorted(by_path) if by_path[path]}

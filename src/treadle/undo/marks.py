"""The facts that undo keeps in a conversation."""

from collections.abc import Iterable, Mapping
from typing import Any

from treadle.core.entries import Entry, Fact

MARK = "undo:"
"""With a run's id, the name of the fact that is its entry in `timeline.Marks`."""
LEFT = "left:"
"""The same, for a run that the conversation went back from while the files kept its changes."""
UNWATCHED = "unwatched:"
"""With a run's id, the name of the fact that says its commands had writable roots."""
ISOLATED = "isolated"
"""The name of the copy that the conversation works in."""


def marks_on(path: Iterable[Entry]) -> dict[str, int]:
    """What the files should hold at the end of this path."""
    return _marks(_facts(path), (MARK,))


def marks_in(facts: Mapping[str, Any]) -> dict[str, int]:
    """The runs that undo and redo can reach."""
    return _marks(facts, (MARK, LEFT))


def left_behind(old_path: Iterable[Entry], new_path: Iterable[Entry]) -> list[Fact]:
    """For a move of the conversation alone, after which undo must still reach those runs."""
    old, new = marks_in(_facts(old_path)), marks_in(_facts(new_path))
    return [Fact(LEFT + run, level) for run, level in old.items() if level > 0 and run not in new]


def _facts(path: Iterable[Entry]) -> dict[str, Any]:
    return {entry.name: entry.value for entry in path if isinstance(entry, Fact)}


def _marks(facts: Mapping[str, Any], kinds: tuple[str, ...]) -> dict[str, int]:
    return {
        name.partition(":")[2]: value
        for name, value in facts.items()
        if name.startswith(kinds) and isinstance(value, int)
    }

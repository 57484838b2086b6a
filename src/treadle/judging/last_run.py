"""What the last run changed, less what the user has since dropped or rewritten by hunk.

To undo, such a review is a run of its own. To the user it is part of the run that it reviews.
"""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from treadle.undo.log import Log
from treadle.undo.marks import marks_in
from treadle.undo.merging import carry
from treadle.undo.report import diff
from treadle.undo.store import Store
from treadle.undo.timeline import Timeline
from treadle.undo.versions import Change, chains

REVIEW = "hunks:"
"""With a run's id, the name of the fact that says it was a review by hunk."""


def last_changes(store: Store, facts: Mapping[str, object]) -> list[Change]:
    timeline, marks = Timeline(Log(store)), marks_in(facts)
    rewrites: list[Change] = []
    while (shift := timeline.to_undo(marks)) and REVIEW + shift.run.id in facts:
        rewrites[:0] = timeline.changes(shift.run)
        del marks[shift.run.id]
    by_path = chains(timeline.changes(shift.run) if shift else [])
    for rewrite in rewrites:
        _fold(store, rewrite, by_path.get(rewrite.path, []))
    return [change for chain in by_path.values() for change in chain]


def last_diff(store: Store, facts: Mapping[str, object], root: Path) -> str:
    return diff(store, root, last_changes(store, facts))


def _fold(store: Store, rewrite: Change, chain: list[Change]) -> None:
    """It is merged in, since the user may have edited the file between the two."""
    for place, change in reversed(list(enumerate(chain))):
        if (after := carry(store, rewrite, change.after)) is not None:
            chain[place] = replace(change, after=after)
            return

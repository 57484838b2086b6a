"""Making changes to the disk: all is worked out first, and only then written.

- A file is written whole or not at all, and never through a link.
- A folder is removed only if it is empty, and a moved file only if it can go back (`belonging`).
- Undo takes a file back as far as it can, which may be to a version saved between two calls.
- A file that somebody saves between the planning and the writing is left alone.
"""

import os
import stat
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from itertools import takewhile

from msgspec import Struct

from treadle.host import files
from treadle.undo import belonging, git_state, merging, repositories
from treadle.undo.open_changes import status_of
from treadle.undo.store import Damaged, Store
from treadle.undo.versions import ABSENT, Cause, Chains, Change, Version, chains, links
from treadle.undo.writing import Writing

_OVERLAP = "edited since, and the edits overlap"
_DAMAGED = "its saved copy is damaged"


class Plan(Struct):
    store: Store
    changes: list[Change] = []
    """From what is on the disk to what will be."""
    merged: set[str] = set()
    left: dict[str, str] = {}
    """Why each of these paths is left alone."""
    hopeless: set[str] = set()
    """Those of them that nothing the user does would help."""
    failed: bool = False
    """A write failed, so trying again may do more."""
    _rest: dict[str, list[Change]] = {}
    """What remains for each path that the last `add` took only part of the way."""
    _planned: dict[str, Version] = {}
    _considered: set[str] = set()
    _real_folders: dict[str, bool] = {}
    _names: dict[str, dict[str, list[str]]] = {}

    def add(
        self,
        wanted: list[Change],
        spared: Collection[str] = (),
        withheld: Iterable[Change] = (),
        *,
        is_undo: bool = False,
    ) -> list[Change]:
        """Plan these on top of what is planned, and return what that takes.

        The user has `spared` some paths. What is `withheld` goes with these, but is not to be made.
        """
        groups = {folder: chains(group) for folder, group in repositories.grouped(wanted).items()}
        for folder, group in groups.items():
            self._considered.update(group)
            is_spared = repositories.folder_of(folder) in spared
            for path in [p for p in group if is_spared or p in spared or p in self.left]:
                del group[path]
        ordinary, added, self._rest = groups.pop("", {}), [], {}
        current = cache(self._current)
        for folder, group in groups.items():
            if repositories.would_remove_others_work(folder, group, current):
                self._keep_repository(folder, group, ordinary)
            for path in repositories.mergeable(folder, group, current, self.store):
                ordinary[path] = group.pop(path)
            added += self._in_repository(folder, group, current)
        carried = (self._carry(path, chain, is_undo=is_undo) for path, chain in ordinary.items())
        added = self._possible([*filter(None, carried), *added])
        unmade = (change for change in self.remaining(wanted) if change.path in self.left)
        added = self._without_what_belongs(added, [*unmade, *withheld])
        self._rest = {c.path: self._rest[c.path] for c in added if c.path in self._rest}
        self._planned |= {change.path: change.after for change in added}
        self.changes += added
        return added

    def remaining(self, wanted: list[Change]) -> list[Change]:
        """What was last added, less the part that is planned of a path that is left."""
        rest = [change for chain in self._rest.values() for change in chain]
        return [change for change in wanted if change.path not in self._rest] + rest

    def write(self) -> None:
        files.remove_staged(self._considered.difference(self.left))
        writing = Writing(self.store, [chain[0] for chain in chains(self.changes).values()])
        self.changes = writing.write()
        self.left |= writing.left
        self.failed = writing.failed

    def _carry(self, path: str, chain: list[Change], *, is_undo: bool) -> Change | None:
        cause = chain[0].cause
        for change in chain:
            cause = max(cause, change.cause)
            if gap := change.gap:
                chain = list(takewhile(lambda change: not change.gap, chain))
                self._give_up(
                    path, f"{'part of its change is ' if chain else ''}not covered: {gap}"
                )
                break
        if not chain:
            return None
        current = self._current(path, exact_case=cause != Cause.TOOL)
        carry = merging.carry
        if repositories.folder_of(path):
            if os.path.lexists(f"{path}.lock"):
                self.left[path] = "git has locked it"
                return None
            carry = partial(git_state.carry, is_undo=is_undo)
        result = current
        for place, change in enumerate(chain):
            try:
                carried = carry(self.store, change, result)
            except Damaged:
                self._give_up(path, _DAMAGED)
                return None
            if carried is None:
                if result == current or not is_undo:
                    self.left[path] = _OVERLAP
                    return None
                self.left[path] = "undone as far as your edit, which overlaps an earlier one"
                self._rest[path] = chain[place:]
                return Change(path, current, result, cause)
            result = carried
        if result not in (current, chain[-1].after) or len(chain) > 1:
            self.merged.add(path)
        return None if result == current else Change(path, current, result, cause)

    def _keep_repository(self, folder: str, wanted: Chains, ordinary: Chains) -> None:
        """Drops its removal, and that of its files if they came with it, by a clone or a move."""
        self._give_up(folder, "the repository has changed since")
        top = os.path.dirname(folder)
        if top in ordinary and ordinary[top][-1].after == ABSENT:
            for path in [path for path in ordinary if (path + os.sep).startswith(top + os.sep)]:
                del ordinary[path]
        for path in [path for path, chain in wanted.items() if chain[-1].after == ABSENT]:
            del wanted[path]
        wanted.pop(folder, None)

    def _in_repository(
        self, folder: str, wanted: Chains, current: Callable[[str], Version]
    ) -> list[Change]:
        if any(change.gap for chain in wanted.values() for change in chain):
            self._give_up(folder, "not all of it is covered")
        return repositories.allowed(folder, wanted, current, self.store)

    def _possible(self, changes: list[Change]) -> list[Change]:
        planned = {change.path: change.after for change in changes}
        in_the_way = cache(lambda folder: self._in_the_way(folder, planned))
        possible = []
        for change in changes:
            if change.after != ABSENT and (kind := in_the_way(change.path.rpartition(os.sep)[0])):
                self.left[change.path] = f"cannot write: a folder above it is now a {kind}"
            elif self._is_at_hand(change):
                possible.append(change)
        return possible

    def _in_the_way(self, folder: str, planned: Mapping[str, Version]) -> str:
        """The kind of what will be where this folder, or one above it, should be."""
        above = os.path.dirname(folder)
        if above == folder:
            return ""
        kind = (planned.get(folder) or self._current(folder, exact_case=False)).kind
        if kind == "absent":
            return self._in_the_way(above, planned)
        return kind if kind in ("file", "link", "pipe") else ""

    def _is_at_hand(self, change: Change) -> bool:
        try:
            if change.after.is_stored and change.after.content != change.before.content:
                self.store.require(change.after.content)
        except Damaged:
            self._give_up(change.path, _DAMAGED)
            return False
        return True

    def _without_what_belongs(self, changes: list[Change], unmade: list[Change]) -> list[Change]:
        lost = links(unmade)
        # A file that stays may itself be in the way of another, as after `mv b c; mv a b`.
        while moved := set(belonging.moved_files(self.store, lost, changes)):
            self.left |= dict.fromkeys(moved, "it was moved here, and cannot go back")
            lost = [change for change in changes if change.path in moved]
            changes = [change for change in changes if change.path not in moved]
        torn = dict(belonging.torn_databases(changes, self.left))
        self.left = torn | self.left
        return [change for change in changes if change.path not in torn]

    def _give_up(self, path: str, why: str) -> None:
        self.left[path] = why
        self.hopeless.add(path)

    def _current(self, path: str, *, exact_case: bool = True) -> Version:
        if planned := self._planned.get(path):
            return planned
        if not self._is_real(path.rpartition(os.sep)[0]):
            return ABSENT
        version = self.store.capture(path, "nothing")
        return ABSENT if version != ABSENT and exact_case and self._is_alias(path) else version

    def _is_real(self, folder: str) -> bool:
        """Whether it is a folder, with no link on the way to it."""
        if folder not in self._real_folders:
            above, status = os.path.dirname(folder), status_of(folder or os.sep)
            is_folder = status is not None and stat.S_ISDIR(status.st_mode)
            self._real_folders[folder] = is_folder and (above == folder or self._is_real(above))
        return self._real_folders[folder]

    def _is_alias(self, path: str) -> bool:
        """Where case does not matter, a file that was renamed still answers to its old name."""
        folder, name = os.path.split(path)
        if folder not in self._names:
            self._names[folder] = _names_by_case(folder)
        names = self._names[folder].get(name.lower())
        is_renamed = names is not None and name not in names
        return is_renamed or (folder != path and self._is_alias(folder))


def _names_by_case(folder: str) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    with suppress(OSError):
        for name in os.listdir(folder):
            names.setdefault(name.lower(), []).append(name)
    return names

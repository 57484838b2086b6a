"""Telling that a file which is gone lives on under another name."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from treadle.undo.isolation.base import Version

_LEAST_SHARED = 0.5  # As in git.
_MOST_COMPARISONS = 50_000


class NewFiles:
    """The files that one side has gained."""

    def __init__(self, folder: Path, names: Iterable[str]) -> None:
        self._folder, self._names = folder, list(names)
        self._by_last_part: dict[str, list[str]] = {}
        for name in self._names:
            self._by_last_part.setdefault(os.path.basename(name), []).append(name)
        self._comparisons = 0

    def successor(self, name: str, old: Version) -> str | None:
        """The one that is most like `old`, if any is alike. A moved file is looked for first."""
        moved = self._by_last_part.get(os.path.basename(name), [])
        return self._most_alike(old, moved) or self._most_alike(old, self._names)

    def _most_alike(self, old: Version, names: list[str]) -> str | None:
        if self._comparisons > _MOST_COMPARISONS:
            return None
        self._comparisons += len(names)
        lines, size = Counter(old.data.splitlines(keepends=True)), len(old.data)
        scores: dict[str, float] = {}
        for name in names:
            with suppress(OSError):
                path = self._folder / name
                if size * _LEAST_SHARED <= path.lstat().st_size <= size / _LEAST_SHARED:
                    scores[name] = _likeness(lines, size, Version.at(path))
        top = max(scores.values(), default=0)
        best = [name for name, score in scores.items() if score == top]
        return best[0] if top >= _LEAST_SHARED and len(best) == 1 else None


def _likeness(lines: Counter[bytes], size: int, new: Version) -> float:
    """The share of the larger file's bytes that are in lines which both have."""
    if not (new.is_file and size):
        return 0
    shared = lines & Counter(new.data.splitlines(keepends=True))
    return sum(len(line) * times for line, times in shared.items()) / max(size, len(new.data))

"""Finding a path among very many, between two keystrokes."""

import re
from collections.abc import Iterable, Iterator
from itertools import compress, repeat


class Paths:
    def __init__(self, files: Iterable[str]) -> None:
        files = [path for path in files if path.isprintable() and '"' not in path]
        folders = {path.rpartition("/")[0] + "/" for path in files if "/" in path}
        self._paths = sorted(
            [*files, *sorted(folders)], key=lambda path: (path[0] == ".", len(path))
        )
        self._lowered = [path.lower() for path in self._paths]
        self._names = [path.rstrip("/").rpartition("/")[2] for path in self._lowered]

    def search(self, query: str) -> Iterator[str]:
        """Best first, and lazily: the looser and slower tests run only if more is wanted."""
        query = query.lower()
        tests = (
            map(str.startswith, self._names, repeat(query)),
            map(str.__contains__, self._names, repeat(query)),
            map(str.__contains__, self._lowered, repeat(query)),
            map(scattered(query).match, self._lowered),
        )
        seen = set()
        for path in (path for test in tests for path in compress(self._paths, test)):
            if path not in seen:
                seen.add(path)
                yield path


def scattered(query: str) -> re.Pattern[str]:
    """Matches text that has these characters in this order. It never backtracks."""
    return re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, query)))

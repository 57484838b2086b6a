"""The source files that a prompt is likeliest to be about, so that the first step can read them.

One search counts the prompt's words in every source file. Files are ranked by BM25, and a word in a
file's name counts for more.
"""

import asyncio
import math
import os
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from treadle.core.errors import ToolError
from treadle.core.workspace import Workspace
from treadle.tools.search.scope import Scope, of_types
from treadle.tools.symbols.languages import BY_ENDING

_SECONDS = 0.5
_MOST_WORDS = 30
_MOST_RANKED = 2000
_SOURCES, _TESTS = 3, 1
_NEAR = 0.7
"""The share of the best score that another file needs."""
_TEST = r"(?i)(^|[/_.-])(tests?|spec|__tests__)[/_.-]|(?-i:Tests?\.)"
_COMMON = """about add all also and any are but can could does each expect fix for from get has have
    how into its just like make more must not now one only please should some still than that the
    their them then there these they this two use was way what when where which while why with work
    works would you test tests foo bar baz"""


async def leads(workspace: Workspace, prompt: str) -> dict[str, int]:
    """Names and sizes, the best first and tests last. Nothing, if the search is slow."""
    with suppress(ToolError, TimeoutError):
        async with asyncio.timeout(_SECONDS):
            return await _search(Scope(workspace, workspace.root), _words(prompt))
    return {}


async def _search(scope: Scope, words: list[str]) -> dict[str, int]:
    if not words:
        return {}
    output = await scope.run(
        *of_types(f"*{ending}" for ending in BY_ENDING),
        *("--max-filesize=500K", "--max-count=300", "--only-matching", "--ignore-case"),
        *("--null", "--heading", "--with-filename"),
        *(f"--regexp={word}" for word in sorted(words, key=len, reverse=True)),
    )
    counts = {
        name: Counter(matches.lower().split())
        for name, matches in re.findall(r"([^\0\n]+)\0((?:\w+\n)+)", os.fsdecode(output))
    }
    fullest = sorted(counts, key=lambda name: (-len(counts[name]), name))[:_MOST_RANKED]
    sizes = {name: _size(scope.folder / name) for name in await scope.visible(fullest)}
    scores = _scores({name: counts[name] for name in sizes}, sizes)
    tests = {name: score for name, score in scores.items() if re.search(_TEST, name)}
    sources = {name: score for name, score in scores.items() if name not in tests}
    return {name: sizes[name] for name in (*_best(sources, _SOURCES), *_best(tests, _TESTS))}


def _words(prompt: str) -> list[str]:
    """Stems, with those that look like code first."""
    words = re.findall(r"(?a)\b[A-Za-z_]\w{2,40}\b", prompt[:10_000])
    words.sort(key=lambda word: not re.search(r"_|[a-z][A-Z]", word))
    rare = (word.lower() for word in words if word.lower() not in _COMMON.split())
    stems = (re.sub(r"(?<=\w{4})(ing|ed|e?s|e)$", "", word) for word in rare)
    return list(dict.fromkeys(stems))[:_MOST_WORDS]


def _scores(counts: dict[str, Counter[str]], sizes: dict[str, int]) -> dict[str, float]:
    usual = sum(sizes.values()) / max(len(sizes), 1) or 1
    holders = Counter(word for found in counts.values() for word in found)
    weights = {word: math.log(1 + len(counts) / holders[word]) for word in holders}

    def score(name: str) -> float:
        damping, own = 0.6 + 0.6 * sizes[name] / usual, name.rpartition("/")[2].lower()
        in_text = sum(weights[word] * n / (n + damping) for word, n in counts[name].items())
        return in_text + max((weights[w] for w in weights if w in own), default=0)

    return {name: score(name) for name in counts}


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


def _best(scores: dict[str, float], most: int) -> list[str]:
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)[:most]
    return [name for name in ranked if scores[name] >= scores[ranked[0]] * _NEAR]

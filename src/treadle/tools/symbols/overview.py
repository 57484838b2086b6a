"""A map of a folder's source within a budget. Only the files that make it in are parsed.

A file ranks by how often other files import its name. Tests and the like rank last.
"""

import asyncio
import re
from collections import Counter
from itertools import pairwise

from treadle.core.text import count
from treadle.tools.search.scope import Scope
from treadle.tools.search.tree import by_folder
from treadle.tools.symbols.index import SOURCES, Index
from treadle.tools.symbols.parsing import Symbol

_IMPORT = (
    r"(?-u)^\s*(?:import|from|(?:pub )?(?:use|mod)|using|require\w*|#\s*include)\b.{1,150}"
    r'|^\t"\S+"$'  # Inside Go's import block.
    r"""|\b(?:from |require\()['"][^'"]{1,150}"""
)
_NAMED_BY_FOLDER = ("__init__", "index", "mod", "lib")
_SECONDARY = r"(?i)(^|[/_.])(test(s|data)?|spec|examples?|_?vendor|third_party|fixtures|min)[/_.]"
_MOST_PARSED = 500
_SHORTEST_LINE = 160


async def overview(index: Index, scope: Scope, room: int) -> str:
    names, imports = await asyncio.gather(
        scope.files(*SOURCES),
        scope.run(*SOURCES, "--no-filename", "--only-matching", f"--regexp={_IMPORT}"),
    )
    if not names:
        return "No source files here are in a language that can be indexed. Use ls or grep."
    return await asyncio.to_thread(_fitted, index, scope, names, imports, room)


def _fitted(index: Index, scope: Scope, names: list[str], imports: bytes, room: int) -> str:
    width = max(_SHORTEST_LINE, room // len(names))
    room = room * 9 // 10  # The rest is the footer's.
    folders: dict[str, list[str]] = {}
    ranked, looked_at = _ranked(names, imports), 0
    for name in ranked[:_MOST_PARSED]:
        if summary := _summary(index.symbols(scope.folder / name), width):
            folder, _, file = scope.shown(name).rpartition("/")
            line = f" {file}: {summary}"
            room -= len(line) + 1 + (0 if folder in folders else len(folder) + 2)
            if room < 0 and folders:
                break
            folders.setdefault(folder, []).append(line)
        looked_at += 1
    report = [
        line for name in sorted(folders) for line in [f"{name or '.'}/", *sorted(folders[name])]
    ]
    if rest := [scope.shown(name) for name in ranked[looked_at:]]:
        report.append(f"[{count(len(rest), 'less used file')} left out, in {by_folder(rest)}]")
    return "\n".join(report) or "Its source files define nothing."


def _ranked(names: list[str], imports: bytes) -> list[str]:
    words = re.findall(r"\b(?!import\b)[\w-]+", imports.decode(errors="replace"))
    alone, with_folder = Counter(words), Counter(pairwise(words))
    keys = {name: _imported_as(name) for name in names}
    twins, namesakes = Counter(keys.values()), Counter(stem for _, stem in keys.values())
    for key in twins:
        alone[key[1]] -= with_folder[key]

    def rank(name: str) -> tuple[bool, float, int]:
        """A mention without the folder is weaker, and is shared by all the files of that name."""
        key = keys[name]
        score = with_folder[key] / twins[key] + alone[key[1]] / namesakes[key[1]] / 2
        return bool(re.search(_SECONDARY, name)), -score, name.count("/")

    return sorted(names, key=rank)


def _imported_as(name: str) -> tuple[str, str]:
    """The last two words of the path by which a file is imported."""
    *words, file = f"//{name}".split("/")
    if (stem := file.partition(".")[0]) not in _NAMED_BY_FOLDER and not file.endswith(".go"):
        words.append(stem)
    return words[-2], words[-1]


def _summary(symbols: list[Symbol], width: int) -> str:
    """Top-level names, and as many of their members as there is room for."""
    members = _members(symbols)
    for most in (100, 12, 4, 0):
        line = " ".join(_with_members(top, names, most) for top, names in members.items())
        if len(line) <= width:
            break
    line = line or " ".join(dict.fromkeys(s.path[-1] for s in symbols if s.kind == "value"))
    return line if len(line) <= width else f"{line[:width].rpartition(' ')[0]} …"


def _with_members(top: str, names: list[str], most: int) -> str:
    shown = names[:most] + ["…"] * (len(names) > most)
    return f"{top}({' '.join(shown)})" if names and most else top


def _members(symbols: list[Symbol]) -> dict[str, list[str]]:
    """Public before private, and types before functions. Namespaces and tests are left out."""
    symbols = [s for s in symbols if s.kind != "value" and "tests" not in s.path]
    with_code = {s.path[:-1] for s in symbols if s.kind == "function"}
    namespaces = {s.path[:-1] for s in symbols if s.kind == "type"} - with_code
    namespaces |= {s.path for s in symbols if s.kind == "group"}
    namespaces -= {s.path for s in symbols if s.kind == "type"} & with_code
    members: dict[str, dict[str, None]] = {}
    for symbol in sorted(symbols, key=lambda s: (s.path[-1][:1] == "_", s.kind != "type")):
        path = [name for n, name in enumerate(symbol.path, 1) if symbol.path[:n] not in namespaces]
        if symbol.kind != "group" and 1 <= len(path) <= 2:
            public = (name for name in path[1:] if name[:1] not in ("", "_") and name != path[0])
            members.setdefault(path[0], {}).update(dict.fromkeys(public))
    return {top: list(names) for top, names in members.items()}

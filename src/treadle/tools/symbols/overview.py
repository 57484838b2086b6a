"""A map of a folder's source within a budget. Only the files that make it in are parsed.

A file ranks by how often other files import its name. Tests and the like rank last.
"""

import asyncio
import re
from collections import Counter

from treadle.core.text import count
from treadle.tools.searching.scope import Scope
from treadle.tools.searching.tree import by_folder
from treadle.tools.symbols.index import SOURCES, Index
from treadle.tools.symbols.parsing import Symbol

_IMPORT = (
    r"(?-u)^\s*(?:import|from|(?:pub )?(?:use|mod)|using|require\w*|#\s*include)\b.{1,150}"
    r'|^\t"\S+"$'  # Inside Go's import block.
    r"""|\b(?:from |require\()['"][^'"]{1,150}"""
)
_NAMED_BY_FOLDER = ("__init__", "index", "mod", "lib")
_SECONDARY = r"(?i)(^|[/_.])(tests?|spec|examples?|_?vendor|third_party|fixtures|min)[/_.]"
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
    ranked, lines = _ranked(names, imports), dict[str, str]()
    width = max(_SHORTEST_LINE, room // len(names))
    for name in ranked[:_MOST_PARSED]:
        line = _summary(index.symbols(scope.folder / name), width)
        room -= len(name.rpartition("/")[2]) + len(line) + 4
        room -= 0 if _has_folder(lines, name) else len(scope.shown(name))
        if room < 0 and lines:
            break
        lines[name] = line
    report, folder = [], None
    for name in sorted(lines, key=lambda name: name.rpartition("/")[::2]):
        parent, _, file = scope.shown(name).rpartition("/")
        report += [f"{parent or '.'}/"] * (parent != folder)
        report.append(f" {file}: {lines[name]}".removesuffix(": "))
        folder = parent
    if rest := [scope.shown(name) for name in ranked[len(lines) :]]:
        report.append(f"[{count(len(rest), 'less used file')} left out, in {by_folder(rest)}]")
    return "\n".join(report)


def _has_folder(names: dict[str, str], name: str) -> bool:
    return any(other.rpartition("/")[0] == name.rpartition("/")[0] for other in names)


def _ranked(names: list[str], imports: bytes) -> list[str]:
    mentions = Counter(re.findall(r"[\w-]+", imports.decode(errors="replace")))
    keys = {name: _imported_as(name) for name in names}
    namesakes = Counter(keys.values())

    def rank(name: str) -> tuple[bool, float, int]:
        share = mentions[keys[name]] / namesakes[keys[name]]
        return bool(re.search(_SECONDARY, name)), -share, name.count("/")

    return sorted(names, key=rank)


def _imported_as(name: str) -> str:
    *folders, file = name.split("/")
    stem = file.partition(".")[0]
    return folders[-1] if folders and (stem in _NAMED_BY_FOLDER or file.endswith(".go")) else stem


def _summary(symbols: list[Symbol], width: int) -> str:
    """Top-level names, with their members if there is room. Private ones and values go first."""
    groups = {symbol.path for symbol in symbols if symbol.kind == "group"}
    groups -= {symbol.path for symbol in symbols if symbol.kind == "type"}
    members: dict[str, list[str]] = {}
    for symbol in sorted(symbols, key=lambda s: (s.path[-1][:1] == "_", s.kind != "type")):
        top, *inner = [
            p for n, p in enumerate(symbol.path, 1) if symbol.path[:n] not in groups
        ] or [""]
        if top and symbol.kind in ("type", "function") and len(inner) < 2:
            members.setdefault(top, []).extend(name for name in inner if name[:1] != "_")
    full = [f"{t}({' '.join(dict.fromkeys(m))})" if m else t for t, m in members.items()]
    if len(line := " ".join(full)) <= width and full:
        return line
    tops = list(members) or [s.path[-1] for s in symbols if s.kind == "value"]
    line = " ".join(dict.fromkeys(tops))
    return line if len(line) <= width else f"{line[:width].rpartition(' ')[0]} …"

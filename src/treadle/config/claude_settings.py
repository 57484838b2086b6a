"""The permission rules in one of Claude Code's settings files.

The values of its other keys, which may be credentials, are never decoded. A file that may restrict
something, but cannot be read, stops the start: to skip it would lift its rules.
"""

import os
import re
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from treadle.core.errors import UsageError
from treadle.core.rules import parse_rule
from treadle.core.settings import Permissions
from treadle.core.text import well_formed
from treadle.core.values import strict_json
from treadle.host.files import read_document

# The tools that both agents have, by the name that they have here.
_SHARED_TOOLS = {
    *("bash", "edit", "glob", "grep", "jobs", "ls", "lsp", "multiedit", "powershell", "question"),
    *("read", "skill", "task", "todoread", "todowrite", "webfetch", "websearch", "write"),
}
_LISTS = ("deny", "ask", "allow", "additionalDirectories")


class ClaudeSettings(Struct):
    """In Treadle's terms."""

    file: Path
    restricting: Permissions
    loosening: Permissions
    unused: list[str] = []
    """The keys and rules that have no equivalent."""
    fault: str = ""


def read_settings(file: Path, project: Path) -> ClaudeSettings:
    read = ClaudeSettings(file, Permissions(), Permissions())
    text = None
    try:
        text = well_formed(read_document(file))
        keys = _table(strict_json(text).strip() or "{}")
        permissions = _table(keys.pop("permissions", "{}"))
        deny, ask, allow, folders = (_texts(permissions.pop(name, "[]")) for name in _LISTS)
    except (UsageError, ValueError, RecursionError) as error:
        if text is None or re.search(r"(?i)\b(deny|ask)\b", text):
            advice = "Repair it, or set existing_setups = false."
            raise UsageError(f"The rules in {file} cannot be read ({error}). {advice}") from None
        read.fault = str(error)
        return read
    # There, `/a` starts at the project that has the file, or at the user's own folder.
    base = file.parent.parent if project.is_relative_to(file.parent.parent) else file.parent
    base = file.parent if base == Path.home() else base
    start = "." if base == project else base.as_posix()
    read.restricting.deny = _translated(deny, start, read.unused, restricts=True)
    read.restricting.ask = _translated(ask, start, read.unused, restricts=True)
    read.loosening.allow = _translated(allow, start, read.unused, restricts=False)
    for name in folders:
        is_there = os.path.isdir(project / os.path.expanduser(name))
        (read.loosening.writable_roots if is_there else read.unused).append(name)
    read.unused += [key for key in (*permissions, *keys) if key != "$schema"]
    return read


def _translated(texts: list[str], start: str, unused: list[str], *, restricts: bool) -> list[str]:
    rules = []
    for text in texts:
        try:
            rule = parse_rule(text)
        except UsageError:
            unused.append(text)
            continue
        tool, _, pattern = text.strip().partition("(")
        if rule.tool not in _SHARED_TOOLS and not rule.tool.startswith(("mcp__", "*")):
            unused.append(text)
        elif rule.tool in ("read", "edit") and pattern[:1] == "/" and pattern[:2] != "//":
            # People also write it for an absolute path, so a restriction takes both readings.
            rules += [f"{tool}({start}{pattern}", *([text] if restricts else [])]
        else:
            rules.append(text)
    return rules


def _table(data: str | Raw) -> dict[str, str | Raw]:
    return dict(msgspec.json.decode(data, type=dict[str, Raw] | None) or {})


def _texts(data: str | Raw) -> list[str]:
    texts = msgspec.json.decode(data, type=list[str] | str | None) or []
    return [texts] if isinstance(texts, str) else texts

"""The part of `Extensions` that only a session with Python additions, or a doctor, needs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from treadle.agent.toolbox import USE
from treadle.core.errors import UsageError
from treadle.core.findings import Finding
from treadle.core.text import count
from treadle.core.tools import ToolSpec
from treadle.extensions.api import Api
from treadle.extensions.folders import files_in
from treadle.extensions.functions import as_tool
from treadle.extensions.loader import load
from treadle.extensions.source import SKILL
from treadle.tools import TOOLS

if TYPE_CHECKING:
    from treadle.app.session import Session

_BUILT_IN = {USE, SKILL, *TOOLS}


def given_tools(
    session: Session, functions: Sequence[Callable[..., object]]
) -> dict[str, ToolSpec]:
    """The program that hands these over has approved of them, so each gets an `allow` rule."""
    specs: dict[str, ToolSpec] = {}
    for spec in map(as_tool, functions):
        if (name := spec.schema.name).lower() in _BUILT_IN or name in specs:
            raise UsageError(f"There is already a tool named {name}.")
        specs[name] = spec
    session.defaults["permissions"] = {"allow": list(specs)}
    session.reload_settings()
    return specs


async def load_extensions(session: Session, folders: list[Path]) -> list[Api]:
    loaded: list[Api] = []
    for file in files_in(folders, ".py"):
        api, problem = await load(file, session)
        if problem:
            session.extensions.skip(str(file), problem)
        taken = _BUILT_IN.union(*(other.tools for other in loaded))
        for name in sorted(taken.intersection(api.tools)):
            del api.tools[name]
            session.extensions.skip(f"the tool {name} of {file}", "Its name is taken.")
        loaded.append(api)
    return loaded


async def diagnose(session: Session) -> list[Finding]:
    from treadle.extensions.shell import prepare
    from treadle.mcp.report import check

    extensions = session.extensions
    findings = [Finding("Additions", "ok", census(session)), *extensions.problems]
    for hook in session.settings.hooks:
        try:
            prepare(hook)
        except UsageError as error:
            findings.append(Finding(f"Hook `{hook.command}`", "failed", str(error)))
    return findings + await check(extensions.servers.values())


def census(session: Session) -> str:
    extensions = session.extensions
    broken = {problem.subject for problem in extensions.problems}
    numbers = {
        "skill": len(extensions.skills),
        "template": len(extensions.templates),
        "extension": sum(str(api.file) not in broken for api in extensions.loaded),
        "shell hook": len(session.settings.hooks),
        "MCP server": len(extensions.servers),
    }
    return ", ".join(count(number, noun) for noun, number in numbers.items())

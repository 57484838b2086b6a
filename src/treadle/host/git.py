"""Treadle's own git calls. They run no hook, monitor or prompt, and ignore `GIT_*` variables."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from treadle.host.system import program

_INERT = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", "--no-optional-locks")


def repository_root(folder: Path) -> Path | None:
    return next((place for place in (folder, *folder.parents) if (place / ".git").exists()), None)


def git(
    folder: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    return subprocess.run(
        [program("git"), *_INERT, *arguments],
        cwd=folder,
        input=stdin,
        env={**inherited, "GIT_TERMINAL_PROMPT": "0", **(env or {})},
        capture_output=True,
        check=False,
    )


def listed(folder: Path, *arguments: str) -> bytes:
    """What a command prints. Nothing, if it fails or there is no git."""
    try:
        done = git(folder, *arguments, env={"GIT_ALLOW_PROTOCOL": "none"})  # No lazy fetch.
    except FileNotFoundError:
        return b""
    return b"" if done.returncode else done.stdout


def is_tracked(path: Path) -> bool:
    if not repository_root(path.parent):
        return False
    try:
        return bool(git(path.parent, "--literal-pathspecs", "ls-files", "--", path.name).stdout)
    except FileNotFoundError:  # Without git there is no telling, so assume that it came in a clone.
        return True

"""Treadle's own git calls. They run no hook, monitor or prompt, and ignore `GIT_*` variables."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from treadle.core.errors import UsageError
from treadle.host.system import program

QUERY_SECONDS = 5
_TIMED_OUT = 124
_INERT = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", "--no-optional-locks")


class GitFailed(UsageError):
    pass


def repository_root(folder: Path) -> Path | None:
    return next((place for place in (folder, *folder.parents) if (place / ".git").exists()), None)


def git(
    folder: Path,
    *arguments: str,
    env: Mapping[str, str] | None = None,
    timeout: float = 120,
    stdin: bytes = b"",
) -> subprocess.CompletedProcess[bytes]:
    """There is always a time limit, since a pipe in place of a config file makes git wait."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        return subprocess.run(
            [program("git"), *_INERT, *arguments],
            cwd=folder,
            input=stdin,
            env={**inherited, "GIT_TERMINAL_PROMPT": "0", **(env or {})},
            capture_output=True,
            timeout=timeout,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        return subprocess.CompletedProcess(
            error.cmd, _TIMED_OUT, b"", b"git did not answer in time"
        )


def output(folder: Path, *arguments: str, stdin: bytes = b"", **env: str) -> str:
    """What a command prints, less the last line's end. Raises `GitFailed`."""
    done = git(folder, *arguments, env=env, stdin=stdin)
    if done.returncode:
        raise GitFailed(f"Git failed in {folder}: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def listed(folder: Path, *arguments: str) -> bytes:
    """What a command prints. Nothing, if it fails or there is no git."""
    no_lazy_fetch = {"GIT_ALLOW_PROTOCOL": "none"}
    try:
        done = git(folder, *arguments, env=no_lazy_fetch, timeout=QUERY_SECONDS)
    except FileNotFoundError:
        return b""
    return b"" if done.returncode else done.stdout


def is_tracked(path: Path) -> bool:
    """Where git cannot tell, assume that the file came in a clone."""
    if not repository_root(path.parent):
        return False
    query = ("--literal-pathspecs", "ls-files", "--", path.name)
    try:
        done = git(path.parent, *query, timeout=QUERY_SECONDS)
    except FileNotFoundError:
        return True
    return bool(done.stdout) or done.returncode == _TIMED_OUT

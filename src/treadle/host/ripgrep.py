"""ripgrep, which decides what counts as a project's files.

- Ignore files apply, with or without git. Dot files count, but `.git` does not.
- The user's own ripgrep configuration never applies.
- Links are not followed, so a name joined to a real folder is a real path.
"""

import asyncio
import os
import shutil
import subprocess
import sysconfig
from functools import cache
from pathlib import Path

from treadle.core.errors import ToolError
from treadle.host.git import repository_root
from treadle.host.programs import find_outside

SECONDS = 60
LIST = ("--files", "--null")


class Rejected(ToolError):
    """ripgrep would not take its arguments."""


def command(root: Path, *arguments: str) -> list[str]:
    """The command line of a search in the project at `root`."""
    # Inside a repository this flag would also let in the ignore files of the folders above it.
    without_git = [] if repository_root(root) else ["--no-require-git"]
    usual = ["--no-config", "--no-messages", "--hidden", "--glob=!.git", "--path-separator=/"]
    return [_program(root), *usual, *without_git, *arguments]


def list_files(root: Path, seconds: float | None = None) -> list[str]:
    """Sorted names, relative to `root` and with forward slashes. Raises `TimeoutExpired`."""
    argv, nothing = command(root, *LIST), subprocess.DEVNULL
    listing = subprocess.run(
        argv, cwd=root, stdin=nothing, capture_output=True, timeout=seconds, check=False
    )
    return names_in(listing.stdout)


def names_in(listing: bytes) -> list[str]:
    return sorted(os.fsdecode(listing).split("\0")[:-1])


async def run(root: Path, folder: Path, *arguments: str) -> bytes:
    """What ripgrep prints in `folder`. Unlike `list_files`, this can be cancelled."""
    code, output, errors = await _finished(command(root, *arguments), folder)
    complaint = errors.decode(errors="replace").removeprefix("rg: ").strip()
    if code == 2 and complaint and not output and "No files were" not in complaint:
        raise Rejected(complaint)
    return output


async def has_files(root: Path, folder: Path) -> bool:
    code, _, _ = await _finished(command(root, "--files", "--quiet"), folder)
    return code == 0


async def _finished(argv: list[str], folder: Path) -> tuple[int | None, bytes, bytes]:
    process = await asyncio.create_subprocess_exec(
        *argv, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    try:
        async with asyncio.timeout(SECONDS):
            output, errors = await process.communicate()
    except TimeoutError:
        raise ToolError(f"Stopped after {SECONDS} s. Give a narrower path.") from None
    finally:
        if process.returncode is None:
            process.kill()
            await process.communicate()
    return process.returncode, output, errors


@cache
def _program(root: Path) -> str:
    if found := find_outside(root, "rg"):
        return found
    for scheme in (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")):
        if bundled := shutil.which("rg", path=sysconfig.get_path("scripts", scheme)):
            return bundled
    raise ToolError("ripgrep (rg) is missing. Install it, or reinstall Treadle.")

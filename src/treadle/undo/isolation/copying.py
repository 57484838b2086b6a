"""Copying a project's files as they are. Git checks nothing out, so none of its filters runs."""

import errno
import os
import pickle
import stat
import subprocess
import sys
from collections.abc import Container, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from treadle.core.errors import UsageError
from treadle.host.git import listed
from treadle.undo.ignoring import Ignoring
from treadle.undo.isolation import copier
from treadle.undo.isolation.base import FOLDER, Base, Version
from treadle.undo.isolation.link_dependencies import Relocation

MAX_PATHS = 300_000
_LISTABLE = os.R_OK | os.X_OK
_FILES_A_PROCESS, _MOST_PROCESSES = 1500, 4  # With fewer files, starting one costs what it saves.
_Job = tuple[str, str, list[str], str, float]


def walk(
    root: Path, ignoring: Ignoring, covered: Container[str]
) -> Iterator[tuple[str, os.DirEntry[str], bool]]:
    """Each path's relative name, its entry and whether it is left out. A folder comes first.

    What is `covered` is never ignored, which also saves matching most paths against the rules.
    """
    waiting = [(str(root), "", ignoring.outermost)]
    while waiting:
        folder, prefix, rules = waiting.pop()
        entries = list(os.scandir(folder))
        if any(entry.name == ".gitignore" for entry in entries):
            rules = rules.within(folder)
        for entry in entries:
            name, is_folder = prefix + entry.name, entry.is_dir(follow_symlinks=False)
            is_ignored = name not in covered and (
                ignoring.ignores(rules, entry) or (is_folder and not os.access(entry, _LISTABLE))
            )
            if is_folder and not is_ignored:
                waiting.append((entry.path, f"{name}/", rules))
            if is_folder or entry.is_file(follow_symlinks=False) or entry.is_symlink():
                yield name, entry, is_ignored


def is_lent(name: str, links: list[str]) -> bool:
    return any(map(Path(name).match, links))


def copy_project(
    top: Path, copy: Path, base: Base, home: Path, links: list[str], max_size: float
) -> list[str]:
    """Ignored paths are left out, but for the folders that `links` names.

    Returns the symbolic links that it redirected.
    """
    move, names, redirected = Relocation(top, copy), [], []
    try:
        for name, entry, is_left_out in walk(top, Ignoring(top, home), _tracked(top)):
            if is_left_out:
                if is_lent(name, links) and entry.is_dir():
                    move.borrow(Path(entry))
            elif entry.is_file(follow_symlinks=False):
                names.append(name)
            elif entry.is_symlink():
                redirected += [name] if _copy_link(name, move, base) else []
            else:
                (copy / name).mkdir(entry.stat().st_mode | stat.S_IRWXU)
                base.set(name, FOLDER)
            if len(names) > MAX_PATHS:
                raise _too_large(top)
        _copy_files(top, copy, base, names, max_size)
    except OSError as error:
        path = error.filename or top
        raise UsageError(f"Cannot copy {path} to isolate it: {error.strerror}.") from None
    return redirected


def _tracked(top: Path) -> set[str]:
    """With the folders on the way to each file."""
    listing = listed(top, "ls-files", "-z", "--recurse-submodules")
    names = level = set(os.fsdecode(listing).split("\0"))
    while level := {name.rpartition("/")[0] for name in level} - names:
        names |= level
    return names


def _copy_link(name: str, move: Relocation, base: Base) -> bool:
    """True if it is redirected: as it is, it would lead into the project, or nowhere."""
    link, twin = move.top / name, move.copy / name
    target = os.readlink(link)
    base.set(name, Version(stat.S_IFLNK, os.fsencode(target)))
    wanted = move.target(link)
    is_redirected = wanted != Path(os.path.normpath(twin.parent / target))
    twin.symlink_to(wanted if is_redirected else target)
    if is_redirected:
        base.trust(name, twin.lstat())
    return is_redirected


def _copy_files(top: Path, copy: Path, base: Base, names: list[str], max_size: float) -> None:
    jobs = [
        (str(top), str(copy), share, str(base.part(number)), max_size)
        for number, share in enumerate(_shares(names), 1)
    ]
    with ThreadPoolExecutor(_MOST_PROCESSES) as waiters:
        parts = list(waiters.map(_in_process if len(jobs) > 1 else _in_thread, jobs))
    if sum(size for part in parts for _, _, _, size, _ in part) > max_size:
        raise _too_large(top)
    for number, part in enumerate(parts, 1):
        base.add_part(number, part)


def _too_large(top: Path) -> UsageError:
    limits = f"undo.max_total_mb and {MAX_PATHS:,} files"
    return UsageError(f"{top} is too large to isolate. The limits are {limits}.")


def _shares(names: list[str]) -> list[list[str]]:
    """Neighbours stay together, since processes that write to one folder wait for each other."""
    shares = max(1, min(os.cpu_count() or 1, _MOST_PROCESSES, len(names) // _FILES_A_PROCESS))
    return [names[len(names) * n // shares : len(names) * (n + 1) // shares] for n in range(shares)]


def _in_thread(job: _Job) -> list[copier.Copied]:
    return copier.copy_files(*job)


def _in_process(job: _Job) -> list[copier.Copied]:
    script = [sys.executable, "-I", "-S", copier.__file__]
    done = subprocess.run(script, input=pickle.dumps(job), capture_output=True, check=False)
    if done.returncode:
        raise OSError(errno.ECHILD, f"the copying ended with code {done.returncode}")
    outcome: list[copier.Copied] | OSError = pickle.loads(done.stdout)
    if isinstance(outcome, OSError):
        raise outcome
    return outcome

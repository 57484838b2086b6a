"""Noting which files a command printed, so that a later save is noticed as it is after `read`."""

import glob
import re
import shlex
from asyncio import to_thread
from collections.abc import Awaitable, Callable, Container, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from treadle.core.tools import Call, Output
from treadle.tools.document import fingerprint

_MOST_FILES = 50
_LARGEST = 1 << 20


async def noting_files(
    run: Callable[[], Awaitable[Output]], command: str, programs: Container[str], call: Call
) -> Output:
    before = await to_thread(_contents, command, programs, call)
    output = await run()
    call.progress = output.text
    after = await to_thread(_contents, command, programs, call)
    return replace(output, seen=await to_thread(_seen, before, after, output.text))


def _contents(command: str, programs: Container[str], call: Call) -> dict[Path, bytes]:
    """Of the files that the command gives to any of `programs`."""
    found = {}
    for path in islice(_named(command, programs, call.workspace.root), _MOST_FILES):
        with suppress(OSError):
            if path.is_file() and path.stat().st_size <= _LARGEST:
                found[call.resolve(str(path))] = path.read_bytes()
    return {path: data for path, data in found.items() if not call.workspace.hides(path)}


def _seen(before: dict[Path, bytes], after: dict[Path, bytes], output: str) -> dict[str, str]:
    """A file that changed while the command ran counts in the version that was shown."""
    shown = {re.sub(r"^\s*\d+\t", "", line).strip() for line in output.split("\n")} - {""}

    def likeness(data: bytes) -> tuple[int, int]:
        lines = set(map(str.strip, data.decode(errors="replace").split("\n")))
        return len(lines & shown), -len(lines - shown)

    versions = (
        (path, max(data, before.get(path, data), key=likeness)) for path, data in after.items()
    )
    return {str(path): fingerprint(data) for path, data in versions if likeness(data)[0]}


def _named(command: str, programs: Container[str], folder: Path) -> Iterator[Path]:
    for part in re.findall(r"""(?:[^|;&\n"']|"[^"]*"|'[^']*')+""", command):
        with suppress(ValueError):
            match shlex.split(part.partition(">")[0]):
                case ["cd", name]:
                    folder /= name
                case [program, *words] if program in programs:
                    for word in words:
                        names = glob.glob(word, root_dir=folder) if "*" in word else [word]
                        yield from (folder / name for name in names)

"""Writing a set of changes, all or nothing, and reporting on it."""

import asyncio
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from treadle.core.errors import ToolError
from treadle.core.text import clip, count
from treadle.core.tools import Call, Output
from treadle.host import diffs, files
from treadle.tools.document import Arrival, Change, Document, fingerprint
from treadle.tools.files.editing.locking import locked
from treadle.tools.files.editing.syntax import new_error

Plan = Callable[[Call], list[Change]]
DIFF_LIMIT = 200_000  # What is stored for display; an approval always sees the whole diff.
_HOOK_DIFF_LIMIT = 8000
_ATTEMPTS = 3
_BLOCK = 1 << 20


async def preview(plan: Plan, call: Call) -> str:
    changes = await asyncio.to_thread(plan, call)
    call.previewed = {c.document.path: c.document.data for c in changes}
    return await asyncio.to_thread(lambda: "".join(_diff(change, call) for change in changes))


async def commit(plan: Plan, paths: Sequence[Path], call: Call) -> Output:
    async with locked(paths):
        for _ in range(_ATTEMPTS):
            changes, contents, output = await asyncio.to_thread(_prepare, plan, call)
            # No await from here on: an interrupt cannot fall between the write and its result.
            if all(_holds(change.document.path, change.document.data) for change in changes):
                _write_all(changes, contents, call)
                follow = partial(_follow_hooks, changes, contents, call)
                return replace(output, after_hooks=partial(asyncio.to_thread, follow))
    raise ToolError("A file keeps changing, so nothing was written. Try again.")


def _follow_hooks(
    changes: list[Change], contents: list[bytes | None], call: Call, output: Output
) -> Output:
    """A formatter may have rewritten a file. The model is shown how, so its next edit matches."""
    final, news, seen = [], [], dict(output.seen)
    for change, data in zip(changes, contents, strict=True):
        path, now = change.document.path, None
        with suppress(ToolError, OSError):  # It may be no text file any more.
            now = None if data is None or _holds(path, data) else Document.load(path)
        if now is None:
            final.append(change)
            continue
        final.append(replace(change, text=Change.none(now).text))
        diff = diffs.unified(call.shown(path), change.text, final[-1].text)
        if len(diff) > min(_HOOK_DIFF_LIMIT, call.output_limit // len(changes)):
            news.append(f"A hook then changed much of {call.shown(path)}. Read it again.")
            continue
        news.append(f"A hook then changed it:\n{diff.rstrip()}")
        if now.data is not None and str(path) in seen:
            seen[str(path)] = fingerprint(now.data)
    if not news:
        return output
    text = "\n".join([output.text, *news])
    return replace(output, text=text, diff=_stored_diff(final, call), seen=seen)


def _write_all(changes: list[Change], contents: list[bytes | None], call: Call) -> None:
    modes = {path: _mode(path) for change in changes if (path := change.document.path).exists()}
    parents = {folder for change in changes for folder in change.document.path.parents}
    new_folders = sorted((folder for folder in parents if not folder.exists()), reverse=True)
    written: list[Document] = []
    try:
        for change, data in zip(changes, contents, strict=True):
            executable = isinstance(change, Arrival) and change.executable
            _put(change.document.path, data, modes.get(_origin(change).path), executable=executable)
            written.append(change.document)
    except OSError as error:
        for done in reversed(written):
            _put(done.path, done.data, modes.get(done.path))
        for folder in new_folders:
            with suppress(OSError):
                folder.rmdir()
        name = call.shown(change.document.path)
        raise ToolError(f"Cannot write {name}: {error.strerror}. Nothing was changed.") from None


def _prepare(plan: Plan, call: Call) -> tuple[list[Change], list[bytes | None], Output]:
    changes = plan(call)
    contents = [None if c.text is None else _origin(c).encode(c.text) for c in changes]
    seen, known = {}, call.workspace.conversation.seen
    for change, data in zip(changes, contents, strict=True):
        path, before = str(change.document.path), change.document.data
        # If the user saved since the model last read, it still has not seen the whole file.
        if data is not None and (before is None or known.get(path) in (None, fingerprint(before))):
            seen[path] = fingerprint(data)
    moved = {_origin(c).path for c in changes if _origin(c) is not c.document}
    news = [c for c in changes if c.text is not None or c.document.path not in moved]
    report = "\n".join(_report(change, call) for change in news)
    return changes, contents, Output(report, diff=_stored_diff(changes, call), seen=seen)


def _report(change: Change, call: Call) -> str:
    document, name = _origin(change), call.shown(change.document.path)
    if change.text is None:
        return f"Deleted {name}."
    if document is not change.document:
        report = f"Moved {call.shown(document.path)} to {name}."
    elif document.data is None:
        report = f"Created {name} ({count(len(diffs.split_lines(change.text)), 'line')})."
    elif change.text == document.text:
        report = f"{name} is unchanged."
    else:
        report = f"Changed {name}{f' in {change.places} places' * (change.places > 1)}."
    error = new_error(change.document.path, document.text, change.text)
    report = f"{report} It now has a syntax error: {error}" if error else report
    return f"{report}\n{change.remark}" if change.remark else report


def _origin(change: Change) -> Document:
    """The file that a change starts from."""
    return change.origin if isinstance(change, Arrival) and change.origin else change.document


def _stored_diff(changes: list[Change], call: Call) -> str:
    return clip("".join(_diff(change, call, DIFF_LIMIT // 4) for change in changes), DIFF_LIMIT)


def _diff(change: Change, call: Call, limit: int | None = None) -> str:
    before = None if change.document.data is None else change.document.text
    return diffs.unified(call.shown(change.document.path), before, change.text, limit=limit)


def _holds(path: Path, data: bytes | None) -> bool:
    """Compared in blocks, so that a large file is not in memory once more."""
    if data is None or not path.is_file():
        return data is None and not path.exists()
    with path.open("rb") as file:
        starts = range(0, len(data) + 1, _BLOCK)
        return all(file.read(_BLOCK) == data[start : start + _BLOCK] for start in starts)


def _mode(path: Path) -> int:
    return stat.S_IMODE(path.stat().st_mode)


def _put(path: Path, data: bytes | None, mode: int | None, *, executable: bool = False) -> None:
    """`mode` is kept exactly. Without one, the umask decides."""
    if data is None:
        path.unlink()
        return
    if not _holds(path, data):
        files.write(path, data, mode=mode or (0o777 if executable else 0o666))
    if mode is not None and mode != _mode(path):
        with suppress(OSError):  # Not every file system has modes.
            path.chmod(mode)

"""What a patch asks for, from either of its spellings: `*** Begin Patch`, or a unified diff.

Models miscount, so the lengths in a hunk's header are ignored and its line number is only a hint.
"""

import os
import re
from collections.abc import Iterator

from msgspec import Struct

from treadle.core.errors import ToolError
from treadle.core.text import one_line

BEGIN, END = "*** Begin Patch", "*** End Patch"


class Hunk(Struct):
    old: list[str] = []
    new: list[str] = []
    anchors: list[str] = []
    """Lines that come before it, each after the last."""
    index: int | None = None
    """Where `old` is said to start, from 0."""
    at_end: bool = False
    final_newline: bool | None = None
    """Whether the file is to end in a newline, if the hunk says."""


class FilePatch(Struct):
    old: str | None
    """None creates a file."""
    new: str | None
    """None deletes one."""
    hunks: list[Hunk] = []
    executable: bool = False


def parse(text: str) -> list[FilePatch]:
    lines = text.removeprefix("\ufeff").replace("\r\n", "\n").split("\n")
    marks = [line.rstrip() for line in lines]
    if lines[0].lstrip().startswith(BEGIN):
        marks[0] = BEGIN
    if BEGIN in marks:
        if END not in marks:
            raise ToolError(f"The patch does not end with `{END}`.")
        last = len(marks) - 1 - marks[::-1].index(END)
        body = range(marks.index(BEGIN) + 1, last)
        patches = list(_envelope([lines[n] for n in body if marks[n] not in (BEGIN, END)]))
    else:
        patches = list(_unified([line for line in lines if not line.startswith("```")]))
    if not patches:
        raise ToolError(f"No file is named. Start with `{BEGIN}`, or with `--- a/` and `+++ b/`.")
    return patches


def _sections(lines: list[str], starts: list[int]) -> Iterator[list[str]]:
    ends = [*starts[1:], len(lines)]
    return (lines[start:end] for start, end in zip(starts, ends, strict=False))


def _envelope(lines: list[str]) -> Iterator[FilePatch]:
    header = r"\*\*\* (Add|Update|Delete) File: *+(\S.*)"
    starts = [n for n, line in enumerate(lines) if re.match(header, line)]
    if stray := next(filter(str.strip, lines[: starts[0]] if starts else lines), None):
        raise _unexpected(stray, "`*** Add File: `, `*** Update File: ` or `*** Delete File: `")
    for first, *body in _sections(lines, starts):
        ((verb, name),) = re.findall(header, first.rstrip())
        if verb == "Delete":
            yield FilePatch(name, None)
        elif verb == "Add":
            yield FilePatch(None, name, _hunks(body))
        elif body and body[0].startswith("*** Move to:"):
            yield FilePatch(name, body[0].partition(":")[2].strip(), _hunks(body[1:]))
        else:
            yield FilePatch(name, name, _hunks(body))


def _unified(lines: list[str]) -> Iterator[FilePatch]:
    starts, in_git_header = [], False
    for n, line in enumerate(lines):
        names_file = [each[:3].rstrip() for each in lines[n : n + 3]] == ["---", "+++", "@@"]
        if line.startswith("diff ") or (names_file and not in_git_header):
            starts.append(n)
        in_git_header = line.startswith("diff ") or (in_git_header and not names_file)
    for section in _sections(lines, starts):
        body = next((n for n, line in enumerate(section) if line.startswith("@@")), len(section))
        patch = _header(section[:body])
        patch.hunks = _hunks(section[body:])
        yield patch


def _header(lines: list[str]) -> FilePatch:
    def field(start: str) -> str | None:
        return next((line[len(start) :] for line in lines if line.startswith(start)), None)

    mode = field("new file mode ")
    unsupported = ("old mode", "copy from", "Binary files", "GIT binary")
    if any(line.startswith(unsupported) for line in lines) or (mode and mode[:3] != "100"):
        raise ToolError("A patch cannot change modes, copies, links or binary files. Use bash.")
    if (source := field("rename from ")) and (target := field("rename to ")):
        return FilePatch(_name(source), _name(target))
    both = field("diff --git ") or ""  # All that names an empty file.
    old = _name(field("--- ") or both[: len(both) // 2])
    new = _name(field("+++ ") or both[len(both) // 2 + 1 :])
    if (old is None or old.startswith("a/")) and (new is None or new.startswith("b/")):
        old, new = old and old[2:], new and new[2:]
    old, new = None if mode else old, None if field("deleted file") else new
    if not old and not new:
        raise _unexpected(lines[0], "a file's name")
    # Only git's own header renames: `--- x.orig` with `+++ x` changes x.
    return FilePatch(old and (new or old), new, executable=mode == "100755")


def _name(field: str) -> str | None:
    name = field.partition("\t")[0].strip()
    if name.startswith('"'):
        name = os.fsdecode(re.sub(rb"\\([0-3][0-7]{2}|.)", _unescaped, name[1:-1].encode()))
    return None if name in ("/dev/null", "") else name


def _unescaped(escape: re.Match[bytes]) -> bytes:
    """As git quotes a name."""
    if len(code := escape[1]) == 3:
        return bytes([int(code, 8)])
    return code.translate(bytes.maketrans(b"abtnvfr", b"\a\b\t\n\v\f\r"))


def _hunks(lines: list[str]) -> list[Hunk]:
    hunks = [Hunk()]
    filled = [n for n, line in enumerate(lines) if line]
    lines = lines[: filled[-1] + 1] if filled else []
    for previous, line in zip(["", *lines], lines, strict=False):
        hunk = hunks[-1]
        if line.startswith("@@"):
            if hunk.old or hunk.new:
                hunks.append(hunk := Hunk())
            _place(hunk, line)
        elif line.rstrip() == "*** End of File":
            hunk.at_end = True
        elif line.startswith("\\ "):  # No newline at end of file.
            hunk.at_end, hunk.final_newline = True, previous.startswith("-")
        elif line[:1] in " -+":
            hunk.old += [line[1:]] * (line[:1] != "+")
            hunk.new += [line[1:]] * (line[:1] != "-")
        else:
            raise _unexpected(line, "a line that starts with a space, `-`, `+` or `@@`")
    return [hunk for hunk in hunks if hunk.old or hunk.new]


def _place(hunk: Hunk, header: str) -> None:
    if numbers := re.match(r"@@ -(\d{1,9})(,\d+)? \+", header):
        hunk.index = max(int(numbers[1]) - (numbers[2] != ",0"), 0)
        return
    anchor = header.strip().removeprefix("@@").removesuffix("@@").strip()
    if anchor not in ("", "..."):
        hunk.anchors.append(anchor)


def _unexpected(line: str, wanted: str) -> ToolError:
    return ToolError(f"The patch has `{one_line(line)}` where it needs {wanted}.")

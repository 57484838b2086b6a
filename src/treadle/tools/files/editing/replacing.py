"""Putting new text in a matched span, in the file's own style.

Matching may be loose, but it only locates. A line that `old` and `new` share keeps its bytes, and
a new line takes the file's line ending and indentation.
"""

from treadle.core.errors import ToolError
from treadle.core.tools import Call
from treadle.host.diffs import changed_spans
from treadle.tools.document import Change, newline_of
from treadle.tools.files.editing.matching import Miss, find, find_all
from treadle.tools.files.editing.placeholders import refuse_placeholder
from treadle.tools.locate import missing

_BATCH = 1000


def edited(so_far: Change, old: str, new: str, call: Call, *, every: bool) -> Change:
    """An empty `old` creates the file."""
    if so_far.text is None and old:
        raise missing(call.workspace, so_far.document.path)
    if old.strip().count("\n") > 1:
        refuse_placeholder(old, new, call.shown(so_far.document.path))
    after, places = _replaced(so_far.text or "", old, new, every=every)
    return Change(so_far.document, after, so_far.places + places)


def appended(so_far: Change, new: str) -> Change:
    """`new` starts on a line of its own, and the file ends in a newline."""
    text = so_far.text or ""
    newline = newline_of(text)
    lines = new.replace("\r\n", "\n").removesuffix("\n").split("\n")
    if text and not text.endswith("\n"):
        lines.insert(0, "")
    return Change(so_far.document, text + newline.join(lines) + newline, so_far.places + 1)


def passage(text: str, first: str, last: str) -> str:
    """From where `first` matches to the end of the next `last`."""
    start, end = find(text, first.replace("\r\n", "\n"))
    try:
        _, length = next(find_all(text[end:], last.replace("\r\n", "\n")))
    except Miss:
        raise ToolError("through is not in the file after old_text.") from None
    return text[start : end + length]


def replace(text: str, old: str, new: str, *, every: bool = False) -> str:
    return _replaced(text, old, new, every=every)[0]


def _replaced(text: str, old: str, new: str, *, every: bool) -> tuple[str, int]:
    """The new text, and how many places matched."""
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if old == new:
        raise ToolError("old_text and new_text are the same.")
    if not old:
        if text.strip():
            raise ToolError("old_text is empty. Give the text to replace, or use write.")
        return new, 1
    usual = newline_of(text)
    rewritten: dict[str, str] = {}
    pieces, position, places = [], 0, 0
    for start, end in find_all(text, old) if every else [find(text, old)]:
        if start < position:  # Two loose matches can claim the newline between them.
            continue
        span = text[start:end]
        if span not in rewritten:
            rewritten[span] = _rewrite(span, old, new, newline_of(span) if "\n" in span else usual)
        pieces += [text[position:start], rewritten[span]]
        position, places = end, places + 1
        if places % _BATCH == 0:  # So many small strings would take several times their length.
            pieces[-2 * _BATCH :] = ["".join(pieces[-2 * _BATCH :])]
    return "".join([*pieces, text[position:]]), places


def _rewrite(span: str, old: str, new: str, newline: str) -> str:
    if span.count("\n") < old.count("\n"):  # The file ends without the newline that `old` has.
        old, new = old.rpartition("\n")[0], new.rstrip(" \t").removesuffix("\n")
    *whole, last = span.split("\n")
    real = [(line.removesuffix("\r"), "\r\n" if line.endswith("\r") else "\n") for line in whole]
    real.append((last, newline))
    old_lines, new_lines = old.split("\n"), new.split("\n")
    indents = {
        _indent(given): _indent(actual)
        for given, (actual, _) in zip(old_lines, real, strict=True)
        if given.strip()
    }
    lines, position = [], 0
    for a, b, c, d in changed_spans(old_lines, new_lines):
        lines += real[position:a] + [(_reindent(line, indents), newline) for line in new_lines[c:d]]
        position = b
    *body, (tail, _) = lines + real[position:]
    return "".join(line + ending for line, ending in body) + tail


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _reindent(line: str, indents: dict[str, str]) -> str:
    """`indents` maps the model's indentation to the file's, as far as the match shows it."""
    given = _indent(line)
    if not line.strip() or all(model == file for model, file in indents.items()):
        return line
    if given in indents:
        return indents[given] + line[len(given) :]
    base = min(indents, key=lambda known: abs(len(known) - len(given)))
    shallow, deep = min(indents, key=len), max(indents, key=len)
    character = (indents[deep] or given or " ")[0]
    if shallow and shallow != deep:
        scale = (len(indents[deep]) - len(indents[shallow])) / ((len(deep) - len(shallow)) or 1)
    elif deep and character != deep[0]:
        scale = len(indents[deep]) / len(deep)
    else:
        scale = 0.25 if character == "\t" and " " in given else 1
    width = len(indents[base]) + (len(given) - len(base)) * scale
    return character * round(width) + line[len(given) :]

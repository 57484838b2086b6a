"""Refusing a `write` that would lose text which the model did not mean to lose.

- What the model knows is judged by what is in its context, not by which tool put it there: a file
  that was attached, printed by a command or written by the model itself counts as seen.
- A refusal shows the file, so that the next call can succeed.
- A file of one short line, such as a version, may be replaced unseen. The result quotes the line.
- A line may be too long to show. It counts as seen once a refusal has shown its start.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO

from treadle.core.errors import ToolError, Unseen
from treadle.core.messages import Message, Reply, Text, ToolResult, UserMessage
from treadle.core.text import well_formed
from treadle.core.tools import Call
from treadle.host.diffs import split_lines
from treadle.tools.document import Document, fingerprint
from treadle.tools.files.editing.placeholders import (
    distinct_lines,
    refuse_placeholder,
    refuse_stand_in,
)
from treadle.tools.files.editing.tool import is_stale
from treadle.tools.files.reading.text import MAX_LINE_LENGTH, Page

_REFUSED = "Not written:"
_SHORT_LINE = 200
_LONG_LINE = MAX_LINE_LENGTH // 2  # Indentation may take the rest.
_DISTINCTIVE = 12  # Characters. Fewer could be in the context by chance.
_SHOWN = 18_000  # An error's text is cut a little above this.
_CUT_LINE = r"\[… [\d,]+ more characters: "
_MARGIN = r"(?m)^(?:[+-]|(?:[^\s:]+:)?[ ]*\d+[:\t-]|[^\s:]+:)"  # Of a diff, grep or `cat -n`.


def check(document: Document, content: str, call: Call) -> str:
    """What to add to the result, if the write may go ahead."""
    if (cut := re.search(_CUT_LINE, content)) and cut[0] not in document.text:
        raise ToolError(f"content holds a line that read cut short, at `{cut[0]}`. Use edit.")
    if is_stale(document, call):
        raise _refusal(document, call, "has changed since you saw it")
    if call.by_user:
        return ""
    old, new = distinct_lines(document.text), distinct_lines(content)
    lost = [line for line in old if line not in new]
    unseen = next(_unknown(lost, call.workspace.conversation.messages), "") if lost else ""
    if not unseen:
        refuse_placeholder(document.text, content, call.shown(document.path))
        refuse_stand_in(document.text, content, call.shown(document.path))
        return ""
    if len(old) > 1 or len(document.text) > _SHORT_LINE or call.workspace.hides(document.path):
        reason = "exists, and you have not seen all that would be lost"
        raise _refusal(document, call, reason, unseen)
    return f"It held one line, which you had not seen: {well_formed(unseen)}"


def _refusal(document: Document, call: Call, reason: str, unseen: str = "") -> ToolError:
    """A file that does not fit is shown from its first `unseen` line."""
    name = call.shown(document.path)
    if call.workspace.hides(document.path):
        return ToolError(f"{_REFUSED} {name} {reason}. Its text is hidden from you.")
    lines, room = split_lines(document.text), min(call.output_limit, _SHOWN)
    places = (number for number, line in enumerate(lines, 1) if line.strip() == unseen)
    first = next(places, 1) if unseen and len(document.text) > room else 1
    page = Page(first, len(lines), room, len(lines), name)
    text = page.cut(StringIO(well_formed(document.text), "\n"))
    start = f" From line {first}, it" if first > 1 else " It"
    return Unseen(
        f"{_REFUSED} {name} {reason}. Use edit, or write again with that in mind."
        f"{start} holds:\n{text}",
        {str(document.path): fingerprint(document.data or b"")},
    )


def _unknown(lines: Iterable[str], messages: Sequence[Message]) -> Iterator[str]:
    texts = list(_texts(messages))
    context = "\n".join(texts)
    whole = distinct_lines(context) | distinct_lines(re.sub(_MARGIN, "", context))
    refusals = "\n".join(text for text in texts if text.startswith(_REFUSED))
    for line in lines:
        shown = well_formed(line)
        if shown in whole or (len(shown) >= _DISTINCTIVE and shown in context):
            continue
        if len(shown) <= _LONG_LINE or shown[:_LONG_LINE] not in refusals:
            yield line


def _texts(messages: Sequence[Message]) -> Iterator[str]:
    """The results of the latest reply's own calls have not reached the model yet."""
    latest = max((n for n, each in enumerate(messages) if isinstance(each, Reply)), default=0)
    for number, message in enumerate(messages):
        if number <= latest:
            yield message.text
        if isinstance(message, UserMessage):
            yield from (part.text for part in message.attachments if isinstance(part, Text))
        elif isinstance(message, Reply):
            yield from _strings([call.arguments for call in message.calls])
        elif isinstance(message, ToolResult):  # The lines that its own edits made.
            yield from re.findall(r"(?m)^\+(.*)", message.diff)


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)

"""A tool call: one line, with the end of its output or its diff below."""

from itertools import islice

from treadle.core.messages import ToolResult
from treadle.core.text import count, one_line
from treadle.tui.lines import Line, chop, clean, clip, hang, paragraphs, styled
from treadle.tui.render.markdown import markdown

OUTPUT_LINES = 4
DIFF_LINES = 40
COMMANDS = ("bash", "powershell", "jobs")
SUCCESS, FAILURE = ("success", "✓"), ("error", "✗")
_SHOWS_OUTPUT = (*COMMANDS, "question")
_REPORTS = ("task",)
"""Their output is shown from its start. Of tools in neither list, only its amount is."""
_SHOWN_ELSEWHERE = ("todowrite",)
_BAR: Line = [("faint", "  │ ")]


def heading(mark: Line, name: str, title: str, room: int, summary: Line | None = None) -> Line:
    """The title gives way before the summary does."""
    line = [*mark, ("bold", f" {one_line(name)}"), ("", f" {clean(one_line(title, 400))}".rstrip())]
    summary = summary or []
    return clip(clip(line, room - sum(len(text) for _, text in summary)) + summary, room)


def tail(text: str, room: int, limit: int = OUTPUT_LINES) -> list[Line]:
    last = text.rstrip().rsplit("\n", limit)[-limit:] if text.strip() else []
    return [clip([*_BAR, ("muted", clean(line[: room * 4]))], room) for line in last]


def finished(result: ToolResult, room: int, *, folded: bool = True) -> list[Line]:
    if folded and result.name in _SHOWN_ELSEWHERE and not result.is_error:
        return []
    mark = [FAILURE if result.is_error else SUCCESS]
    summary, body = (_diff if result.diff else _output)(result, room, folded)
    return [heading(mark, result.name, result.title, room, summary), *body]


def _output(result: ToolResult, room: int, folded: bool) -> tuple[Line, list[Line]]:
    text = result.text.strip("\n")
    lines = text.count("\n") + 1
    if text == "(no output)":
        return [], []
    if not folded:
        rows = [row for line in clean(text).split("\n") for row in chop([("", line)], room - 4)]
        return [], hang(_BAR, rows, _BAR)
    if result.name in _SHOWS_OUTPUT and (lines > 1 or not result.is_error):
        shown = lines if lines <= OUTPUT_LINES + 1 else OUTPUT_LINES
        return [], _more(lines - shown, room) + tail(text, room, shown)
    if result.is_error:
        return [], _head(paragraphs("muted", text[:2000], room - 4), room)
    if result.name in _REPORTS:
        return [], _head([styled("muted", row) for row in markdown(text, room - 4) if row], room)
    amount = count(len(result.images), "image") if result.images else count(lines, "line")
    return [("muted", f" · {amount}")], []


def _diff(result: ToolResult, room: int, folded: bool) -> tuple[Line, list[Line]]:
    from treadle.tui.render.diff import diff_lines, tally

    diff = clean(result.diff)
    rows = list(
        islice(diff_lines(diff, room, known=result.title), DIFF_LINES + 1 if folded else None)
    )
    if folded and len(rows) > DIFF_LINES:
        rows[DIFF_LINES:] = _more(max(1, diff.count("\n") - DIFF_LINES - 3), room)
    return tally(diff), rows


def _head(rows: list[Line], room: int) -> list[Line]:
    shown = [clip([*_BAR, *row], room) for row in rows[:OUTPUT_LINES]]
    return shown + _more(len(rows) - OUTPUT_LINES, room)


def _more(lines: int, room: int) -> list[Line]:
    note = [*_BAR, ("faint", f"… {count(lines, 'more line')} · ctrl+o")]
    return [clip(note, room)] if lines > 0 else []

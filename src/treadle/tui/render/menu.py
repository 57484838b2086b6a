"""A list to choose from."""

from collections.abc import Container, Sequence

from treadle.core.questions import Option
from treadle.core.text import one_line
from treadle.tui.lines import Line, cells, clip


def menu(
    options: Sequence[Option],
    chosen: int,
    room: int,
    height: int,
    ticked: Container[str] | None = None,
) -> list[Line]:
    """The options around the chosen one, and where it stands if not all fit."""
    height = max(1, height - (len(options) > height))
    first = max(0, min(chosen - height // 2, len(options) - height))
    shown = options[first : first + height]
    labels = [_label(option.label, room) for option in shown]
    hinted = (len(option.label) for option in options if option.hint)  # All, so that it stays put.
    column = min(room // 2, max(hinted, default=0))
    rows = []
    for number, (option, label) in enumerate(zip(shown, labels, strict=True), first):
        row = [("accent", "  ❯ " if number == chosen else "    ")]
        if ticked is not None:
            row.append(("success", "● ") if option.value in ticked else ("muted", "○ "))
        row.append(("bold accent" if number == chosen else "", label))
        if option.hint:
            row.append(
                ("muted", f"{'':{max(0, column - cells(label))}}  {one_line(option.hint, room)}")
            )
        rows.append(clip(row, room - 1))
    place = [("faint", f"    {chosen + 1:,} of {len(options):,}")]
    return rows + [clip(place, room)] * (len(options) > height)


def _label(text: str, room: int) -> str:
    """A tree's labels are indented."""
    return " " * (len(text) - len(text.lstrip(" "))) + one_line(text, room)

"""A terminal that cannot move its cursor. Only the last row is live, and nothing has a style."""

from collections.abc import Sequence

from treadle.core.text import printable
from treadle.tui.device.region import Frame
from treadle.tui.lines import Line, cells, plain


class DumbScreen:
    def __init__(self) -> None:
        self._rows: list[Line] = []
        self._prompt = ""

    def update(self, finished: Sequence[Line], frame: Frame | None) -> str:
        """What to write. A question's rows are written again whenever they change."""
        rows = [*frame.above, *frame.below] if frame else []
        prompt = plain(frame.field.mark) + frame.field.text.rpartition("\n")[2] if frame else ""
        lines = [*finished, *(rows if rows != self._rows else ())]
        if lines or not prompt.startswith(self._prompt):
            erase = f"\r{' ' * cells(self._prompt)}\r" if self._prompt else ""
            out = erase + "".join(f"{printable(plain(line))}\r\n" for line in lines) + prompt
        else:
            out = prompt.removeprefix(self._prompt)
        self._rows, self._prompt = rows, prompt
        return out

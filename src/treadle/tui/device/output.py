"""prompt_toolkit's output, made to draw without flicker or debris."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from prompt_toolkit.output import Output, create_output
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.renderer import Renderer
from prompt_toolkit.utils import get_term_environment_variable

_BEGIN, _END = "\x1b[?2026h", "\x1b[?2026l"  # A terminal may show what lies between at once.


class _Terminal(Vt100_Output):
    held = False

    def flush(self) -> None:
        if not self.held:
            super().flush()

    def erase_down(self) -> None:
        # From the second column: tmux takes an erase from the top left corner for a cleared
        # screen, and would copy the live region to its scrollback.
        self.write_raw("\r\x1b[C\x1b[J\r\x1b[K")


def open_terminal() -> Output:
    if sys.platform == "win32":
        return create_output(sys.stdout)
    return _Terminal.from_pty(sys.stdout, get_term_environment_variable())


@contextmanager
def one_write(output: Output) -> Iterator[None]:
    """prompt_toolkit would flush between erasing the live region and drawing it again."""
    if not isinstance(output, _Terminal):
        yield
        return
    output.held = True
    output.write_raw(_BEGIN)
    try:
        yield
    finally:
        output.held = False
        output.write_raw(_END)
        output.flush()


def rewrapped_rows(renderer: Renderer, columns: int) -> int:
    """How many rows the live region has gained above the cursor, in a terminal made narrower."""
    screen, cursor = renderer.last_rendered_screen, renderer._cursor_pos
    if screen is None:
        return 0
    rows = (screen.data_buffer[y].items() for y in range(cursor.y))
    ends = [
        max((x for x, cell in row if cell.char != " " or "#" in cell.style), default=0)
        for row in rows
    ]
    return sum(end // columns for end in [*ends, cursor.x])

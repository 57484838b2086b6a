"""The terminal while the UI has it: finished lines, and below them the live region.

- A finished line is written once and never touched again. Scrollback is never cleared.
- Nothing is drawn, and no timer runs, until something has changed.
- A frame reaches the terminal in one write, so it never flickers.
"""

import asyncio
import sys
from contextlib import suppress
from typing import Protocol

from prompt_toolkit.application import Application
from prompt_toolkit.input import Input
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.output import DummyOutput
from prompt_toolkit.renderer import CPR_Support
from prompt_toolkit.utils import is_dumb_terminal

from treadle.tui.device.dumb import DumbScreen
from treadle.tui.device.output import one_write, open_terminal, rewrapped_rows
from treadle.tui.device.paint import Painter, colour_depth
from treadle.tui.device.region import Frame, Region
from treadle.tui.lines import Line

FRAME_SECONDS = 1 / 15


class Scene(Protocol):
    def finished(self) -> list[Line]:
        """The lines that have become final since the last call."""

    def frame(self, columns: int, rows: int) -> Frame: ...

    def close(self, error: Exception | None = None) -> None: ...


class Display(Application[None]):
    def __init__(self, scene: Scene, keyboard: Input, bindings: KeyBindings) -> None:
        self.terminal = open_terminal()
        self.dumb = DumbScreen() if is_dumb_terminal() else None
        self.region = Region(Painter("", colour_depth(self.terminal)))
        self._scene = scene
        self._size = 0, 0
        self._next_frame: asyncio.TimerHandle | None = None
        super().__init__(
            self.region.layout,
            include_default_pygments_style=False,
            key_bindings=bindings,
            color_depth=self.region.paint.depth,
            erase_when_done=True,
            max_render_postpone_time=None,
            terminal_size_polling_interval=0.5 if sys.platform == "win32" else None,
            input=keyboard,
            output=DummyOutput() if self.dumb else self.terminal,
        )
        self.ttimeoutlen = self.timeoutlen = 0.03  # How long Esc waits to become Alt.
        self.renderer.cpr_support = CPR_Support.NOT_SUPPORTED  # The region takes no spare rows.

    @property
    def columns(self) -> int:
        return max(10, self.terminal.get_size().columns)

    def refresh(self, seconds: float = FRAME_SECONDS) -> None:
        """Draw within `seconds`. Any number of calls share one frame."""
        loop = asyncio.get_running_loop()
        if self._next_frame and self._next_frame.when() <= loop.time() + seconds:
            return
        if self._next_frame:
            self._next_frame.cancel()
        self._next_frame = loop.call_later(seconds, self._redraw)

    def set_theme(self, theme: str) -> None:
        if theme != self.region.paint.theme:
            self.region.paint = Painter(theme, self.region.paint.depth)

    def clear(self) -> None:
        self._redraw()
        self.renderer.clear()
        self.refresh(0)

    def write(self, text: str) -> None:
        with suppress(OSError):  # A closed terminal also ends the input, and with it the UI.
            self.terminal.write_raw(text)
            self.terminal.flush()

    def _redraw(self, render_as_done: bool = False) -> None:
        if self._next_frame:
            self._next_frame.cancel()
            self._next_frame = None
        if not self.is_running or self._running_in_terminal:
            return
        try:
            with one_write(self.output):
                self._prepare(render_as_done)
                super()._redraw(render_as_done)
        except OSError:
            self._scene.close()
        except Exception as error:
            self._scene.close(error)

    def _prepare(self, leaving: bool) -> None:
        columns, rows = self.columns, max(2, self.terminal.get_size().rows - 1)
        frame = self._scene.frame(columns, rows)
        finished = self._scene.finished()
        if self.dumb:
            self.write(self.dumb.update(finished, None if leaving else frame))
        elif finished or (columns, rows) != self._size:
            if columns < self._size[0]:
                self.output.cursor_up(rewrapped_rows(self.renderer, columns))
            self.renderer.erase()
            for line in finished:
                self.region.paint.write(self.output, line, columns)
                self.output.write_raw("\r\n")
        self._size = columns, rows
        self.region.show(frame, columns, rows)

    def _on_resize(self) -> None:
        self._redraw()

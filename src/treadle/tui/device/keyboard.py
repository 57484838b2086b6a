"""prompt_toolkit's input, with pastes that can neither hang it nor submit themselves."""

import asyncio
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from prompt_toolkit.application import get_app
from prompt_toolkit.input import Input, create_input
from prompt_toolkit.input.ansi_escape_sequences import ANSI_SEQUENCES
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys
from prompt_toolkit.utils import is_dumb_terminal

PASTE_SECONDS = 0.7
"""After this much silence, a paste's end marker counts as lost."""
_PASTE_START, _PASTE_END = "\x1b[200~", "\x1b[201~"
_SEQUENCES = {
    "\x1b[27;2;13~": Keys.ControlJ,  # Shift+Enter, in its two spellings.
    "\x1b[13;2u": Keys.ControlJ,
    "\x1b[I": Keys.Ignore,  # Focus reports, which another program may have left on.
    "\x1b[O": Keys.Ignore,
    _PASTE_END: Keys.Ignore,  # One that came too late.
}


@contextmanager
def keyboard() -> Iterator[Input]:
    """Keys come from the terminal on stdout when stdin was a pipe."""
    ANSI_SEQUENCES.update(_SEQUENCES)
    if sys.platform == "win32":
        yield create_input()
    else:
        source = os.dup(0) if os.isatty(0) else os.open(os.ttyname(1), os.O_RDWR | os.O_NOCTTY)
        with open(source, encoding="utf-8") as terminal:
            yield _Keyboard(terminal)


if sys.platform != "win32":
    from prompt_toolkit.input.vt100 import Vt100Input

    class _Keyboard(Vt100Input):
        _silence: asyncio.TimerHandle | None = None

        def read_keys(self) -> list[KeyPress]:
            data = self.stdin_reader.read(1 << 16)
            if is_dumb_terminal():  # It may send whole lines, each ending in a line feed.
                data = data.replace("\r\n", "\r").replace("\n", "\r")
            elif not self._pasting and _is_unmarked_paste(data):
                data = _PASTE_START + data
            return self._parse(data)

        @property
        def _pasting(self) -> bool:
            return self.vt100_parser._in_bracketed_paste

        def _parse(self, data: str) -> list[KeyPress]:
            self.vt100_parser.feed(data)
            if self._silence:
                self._silence.cancel()
            if self._pasting:
                self._silence = asyncio.get_running_loop().call_later(PASTE_SECONDS, self._end)
            keys, self._buffer = self._buffer, []
            return keys

        def _end(self) -> None:
            processor = get_app().key_processor
            processor.feed_multiple(self._parse(_PASTE_END))
            processor.process_keys()


def _is_unmarked_paste(data: str) -> bool:
    """Nobody types past Enter within one read."""
    return not re.search(r"[\x00-\x08\x0e-\x1f\x7f]", data) and "\r" in data.rstrip("\r\n")

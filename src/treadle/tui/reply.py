"""The reply that is streaming. Deltas are only collected; a frame renders all of them at once."""

import time

from treadle.tui.lines import Line, clip, plain
from treadle.tui.render import blocks
from treadle.tui.render.markdown import Markdown
from treadle.tui.scrollback import Scrollback

FOLDED_ROWS, UNFOLDED_ROWS = 3, 30


class LiveReply:
    def __init__(self, scrollback: Scrollback) -> None:
        self.reasoning_folded = True
        self._scrollback = scrollback
        self._markdown = Markdown()
        self._deltas: list[str] = []
        self._begun = False
        self._thoughts: list[str] = []
        self._recent = ""
        """The end of the thought, from the start of a row, so that its wrapping stays put."""
        self._thinking_since = 0.0

    def write(self, text: str, room: int) -> None:
        if self._thoughts:
            self.end(room)
        self._deltas.append(text)

    def think(self, text: str) -> None:
        if not self._thoughts:
            self._thinking_since = time.monotonic()
        self._thoughts.append(text)
        self._recent += text

    def end(self, room: int) -> None:
        self._catch_up(room)
        self._finish(self._markdown.end(room))
        self._end_thought(room)
        self._markdown, self._begun = Markdown(), False

    def rows(self, room: int) -> list[Line]:
        """What is not final yet. It stands where it will stay."""
        self._catch_up(room)
        settled, rows = self._markdown.peek(room)
        self._finish(settled)
        rows = rows if self._begun or not rows else [[], *rows]
        return [*rows, [], *self._thought_rows(room)] if self._recent.strip() else rows

    def _thought_rows(self, room: int) -> list[Line]:
        limit = FOLDED_ROWS if self.reasoning_folded else UNFOLDED_ROWS
        rows = blocks.reasoning(self._recent[-8000:], room)[-limit:]
        spaces = self._recent[len(self._recent.rstrip()) :]
        self._recent = "\n".join(plain(row[1:]) for row in rows) + spaces
        return rows

    def _catch_up(self, room: int) -> None:
        text, self._deltas = "".join(self._deltas), []
        self._finish(self._markdown.feed(text, room))

    def _finish(self, rows: list[Line]) -> None:
        (self._scrollback.extend if self._begun else self._scrollback.add)(rows)
        self._begun = self._begun or bool(rows)

    def _end_thought(self, room: int) -> None:
        text, self._thoughts, self._recent = "".join(self._thoughts), [], ""
        if not text.strip():
            return
        if self.reasoning_folded:
            seconds = blocks.duration(max(1, time.monotonic() - self._thinking_since))
            line = [("faint", "▸ "), ("muted italic", f"Thought for {seconds}")]
            self._scrollback.add([clip(line, room)], item=True)
        else:
            self._scrollback.add(blocks.reasoning(text, room))

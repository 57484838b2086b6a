"""The live region, from the top: the open reply, the work under way, the editor, the status."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from treadle.core.text import one_line
from treadle.tui.activity import SPINNER_SECONDS
from treadle.tui.device.region import Frame
from treadle.tui.input.secrecy import public_part
from treadle.tui.lines import Line, chop, clean, clip
from treadle.tui.render.blocks import rule

if TYPE_CHECKING:
    from treadle.tui.app import Ui

QUIET_SECONDS = 0.15
"""Work that is over sooner shows no spinner."""
MENU_ROWS = 9
WAITING_ROWS = 4


def compose(ui: Ui, room: int, height: int) -> Frame:
    reply = [piece for row in ui.transcript.reply.rows(room) for piece in chop(row, room)]
    if ui.asking:
        return ui.asking.frame(room, height)
    advice = "Enter steers, alt+enter queues" if ui.session.runs.busy else "Ask anything"
    field = ui.editor.field(max(1, height // 2 - 2), advice[: room - 3])
    if ui.display.dumb:
        return Frame([], field, [])
    hint = [clip([("warning", f"  {ui.hint}")], room)] * bool(ui.hint)
    below = ui.editor.menu(room, min(MENU_ROWS, height // 2)) or hint or ui.status.rows(room)
    return Frame([*reply, *_work(ui, room), *_waiting(ui, room), []], field, [rule(room), *below])


def _work(ui: Ui, room: int) -> list[Line]:
    if not ui.worker.busy:
        return []
    seconds = time.monotonic() - ui.worker.since
    ui.display.refresh(SPINNER_SECONDS)
    quiet = seconds < QUIET_SECONDS and not ui.session.runs.busy
    return [] if quiet else ui.transcript.activity.rows(seconds, room)


def _waiting(ui: Ui, room: int) -> list[Line]:
    inbox = ui.session.inbox
    waiting = [("steering", message.text) for message in inbox.steering]
    waiting += [("queued", message.text) for message in inbox.follow_ups]
    waiting += [("queued", public_part(line)) for line in ui.worker.backlog]
    rows = [
        clip([("accent", f"  ↳ {how} "), ("muted", clean(one_line(text, room)))], room)
        for how, text in waiting[-WAITING_ROWS:]
    ]
    return [[], *rows] if rows else []

"""Which key goes where. Whatever is not bound here is prompt_toolkit's Emacs editing."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition, Filter, has_selection
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys

from treadle.app.runs import failure
from treadle.config.keys import BINDINGS
from treadle.tui.actions import HANDLERS
from treadle.tui.input.pastes import FOLD, typed
from treadle.tui.lines import graphemes

if TYPE_CHECKING:
    from treadle.tui.app import Ui

_OVER_QUESTIONS = ("page", "suspend", "clear_screen")
_FOR_QUESTIONS = ("enter", "escape", "c-c", "c-j", "tab", "up", "down", "c-p", "c-n", "c-r")
_REPORTS = (Keys.Ignore, Keys.Vt100MouseEvent, Keys.WindowsMouseEvent)
"""What the terminal says of its own accord. It must never become text."""
_NEARBY = 100  # No grapheme or fold is longer.


def bindings(ui: Ui) -> KeyBindings:
    keys, asking = KeyBindings(), Condition(lambda: ui.asking is not None)

    def bind(key: str, when: Filter | bool, act: Callable[[KeyPressEvent], object]) -> None:
        def handle(event: KeyPressEvent) -> None:
            try:
                act(event)
            except Exception as error:
                ui.transcript.notice(failure(error)[1], "error")

        keys.add(*key.split(), filter=when)(handle)

    for row in (row for rows in BINDINGS.values() for row in rows if row.action):
        bind(row.key, row.action in _OVER_QUESTIONS or ~asking, partial(_act, ui, row.action))
    for key in (*_FOR_QUESTIONS, "pageup", "pagedown"):
        bind(key, asking, partial(_answer, ui, key))
    bind("escape enter", asking, lambda event: None)  # Meant to queue, so it must not stop the run.
    bind("/", Condition(lambda: _gives_way(ui)), partial(_begin_command, ui))
    for key, edit in _WHOLE_CHARACTERS.items():
        bind(key, ~has_selection, partial(_edit, edit))
    bind(Keys.BracketedPaste.value, True, partial(_paste, ui))
    for key in _REPORTS:
        bind(key, True, partial(_report, ui))
    bind("escape #", True, lambda event: None)  # Emacs would send the line, as a comment.
    return keys


def _act(ui: Ui, action: str, event: KeyPressEvent) -> None:
    HANDLERS[action](ui)


def _answer(ui: Ui, key: str, event: KeyPressEvent) -> None:
    assert ui.asking
    if key not in ("escape", "c-c"):
        ui.asking.dialog.press(key)
        return
    if ui.session.runs.busy and ui.asking.question.kind == "approval":
        ui.worker.interrupt()
    ui.asking.decline()  # No key behind this one may approve.


def _gives_way(ui: Ui) -> bool:
    return bool(ui.asking and ui.asking.dialog.gives_way and not ui.asking.dialog.buffer.text)


def _begin_command(ui: Ui, event: KeyPressEvent) -> None:
    assert ui.asking
    ui.asking.decline()
    ui.show(None)  # At once, since the command's other letters may be in the same read.
    ui.editor.buffer.insert_text("/")


def _paste(ui: Ui, event: KeyPressEvent) -> None:
    ui.asking.dialog.paste(typed(event.data)) if ui.asking else ui.editor.paste(event.data)


def _report(ui: Ui, event: KeyPressEvent) -> None:
    if event.data in ("dark", "light"):
        ui.display.suit(event.data)


def _edit(edit: Callable[[Buffer], object], event: KeyPressEvent) -> None:
    edit(event.current_buffer)


def _before(buffer: Buffer) -> int:
    text = buffer.text[max(0, buffer.cursor_position - _NEARBY) : buffer.cursor_position]
    fold = re.search(rf"{FOLD}\Z", text)
    return len(fold[0] if fold else ["", *graphemes(text)][-1])


def _after(buffer: Buffer) -> int:
    text = buffer.text[buffer.cursor_position : buffer.cursor_position + _NEARBY]
    fold = re.match(FOLD, text)
    return len(fold[0] if fold else next(iter(graphemes(text)), ""))


def _move(buffer: Buffer, characters: int) -> None:
    buffer.cursor_position += characters


# prompt_toolkit's own would stop inside a grapheme or a folded paste.
_WHOLE_CHARACTERS: dict[str, Callable[[Buffer], object]] = {
    "backspace": lambda buffer: buffer.delete_before_cursor(_before(buffer)),
    "delete": lambda buffer: buffer.delete(_after(buffer)),
    "left": lambda buffer: _move(buffer, -_before(buffer)),
    "right": lambda buffer: _move(buffer, _after(buffer)),
}

"""What the keys of `config.keys` do, under their actions' names. The rest edit the buffer."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from treadle.core.errors import UsageError
from treadle.core.lazy import load
from treadle.core.questions import Option, Question
from treadle.core.settings import Mode
from treadle.core.text import did_you_mean, one_line
from treadle.tui import jobs
from treadle.tui.input.secrecy import public_part

if TYPE_CHECKING:
    from treadle.tui.app import Ui

MODES: tuple[Mode, ...] = ("suggest", "auto-edit", "full-auto", "plan")
"""A stray key must never turn the sandbox off, so `dangerous-auto` is not among them."""
_LEAVING = ("q", "exit", "/q", "/exit")


def submit(ui: Ui, *, queued: bool = False) -> None:
    editor, buffer = ui.editor, ui.editor.buffer
    if buffer.document.char_before_cursor == "\\":
        buffer.delete_before_cursor()
        return newline(ui)
    if editor.text.strip().lower() in _LEAVING:
        return ui.close()
    if not editor.settle() or not editor.text.strip().strip("!"):
        return None
    # What a folded paste begins with was never seen, so it cannot make the line a command.
    orders = buffer.text.lstrip().startswith(("/", "!"))
    line = editor.text.strip() if orders else jobs.as_prompt(editor.text)
    if jobs.is_command(line):
        _require_known(ui, line)
    buffer.reset()
    if public_part(line) == line:
        editor.past.add(line)
    return ui.worker.send(line, queued=queued)


def _require_known(ui: Ui, line: str) -> None:
    """A mistyped command stays in the editor. It may be a `/setkey`, with its key."""
    from treadle.commands.dispatch import available

    name, commands = line[1:].split()[0], available(ui.session)
    from_server = ":" in name  # Its prompts may be known only once it has been asked.
    if not (name in commands or name.lower() in commands or from_server):
        nearest = did_you_mean(f"/{name}", (f"/{known}" for known in commands))
        raise UsageError(f"There is no command /{name}.{nearest}")


def queue(ui: Ui) -> None:
    submit(ui, queued=True) if ui.worker.busy else newline(ui)


def newline(ui: Ui) -> None:
    ui.editor.buffer.insert_text("\n")


def escape(ui: Ui) -> None:
    if ui.editor.options():
        ui.editor.dismiss()
    elif ui.worker.busy:
        ui.worker.interrupt()
    elif ui.confirm("Esc again opens the tree"):
        ui.worker.send("/tree")


def cancel(ui: Ui) -> None:
    if ui.editor.buffer.text:
        ui.editor.set("")
    elif ui.confirm("Ctrl+C again leaves"):
        ui.close()
    else:
        ui.worker.interrupt()


def leave(ui: Ui) -> None:
    ui.editor.buffer.delete() if ui.editor.buffer.text else ui.close()


def cycle_mode(ui: Ui) -> None:
    safety = ui.session.safety
    place = MODES.index(safety.mode) if safety.mode in MODES else -1
    safety.set_mode(MODES[(place + 1) % len(MODES)])
    ui.changed()


def fold_reasoning(ui: Ui) -> None:
    reply = ui.transcript.reply
    reply.reasoning_folded = not reply.reasoning_folded
    ui.flash("Reasoning is folded" if reply.reasoning_folded else "Reasoning is shown in full")


async def _search_history(ui: Ui) -> None:
    prompts = reversed(ui.editor.past.all())
    options = [Option(prompt, one_line(prompt, 400)) for prompt in prompts]
    if answer := await ui.ask(Question("choice", "Past prompts", options)):
        ui.editor.set(answer.value)


def _outside(name: str) -> Callable[[Ui], None]:
    return lambda ui: ui.worker.errand(load(f"outside:{name}", "treadle.tui")(ui))


HANDLERS: dict[str, Callable[[Ui], None]] = {
    "submit": submit,
    "queue": queue,
    "newline": newline,
    "escape": escape,
    "cancel": cancel,
    "leave": leave,
    "cycle_mode": cycle_mode,
    "cycle_model": lambda ui: ui.worker.errand(ui.session.models.cycle()),
    "page": _outside("page"),
    "fold_reasoning": fold_reasoning,
    "clear_screen": lambda ui: ui.display.clear(),
    "suspend": lambda ui: ui.display.suspend_to_background(),
    "complete": lambda ui: ui.editor.complete(),
    "up": lambda ui: ui.editor.move(-1),
    "down": lambda ui: ui.editor.move(1),
    "search_history": lambda ui: ui.worker.errand(_search_history(ui)),
    "edit_outside": _outside("edit"),
    "paste_image": _outside("paste_image"),
}

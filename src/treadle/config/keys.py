"""The terminal UI's keys, as prompt_toolkit names them. One table feeds the UI and `/hotkeys`."""

from msgspec import Struct


class Binding(Struct, frozen=True):
    key: str
    summary: str
    action: str = ""
    """Empty where prompt_toolkit's own Emacs binding does the work."""

    @property
    def name(self) -> str:
        name = self.key.replace("escape ", "alt+").replace("escape", "esc")
        return name.replace("c-", "ctrl+").replace("s-", "shift+")


BINDINGS = {
    "Sending": [
        Binding("enter", "Send; while the agent works, steer it", "submit"),
        Binding("escape enter", "Queue for when the agent has finished", "queue"),
        Binding("c-j", "New line (also \\ then enter, and often shift+enter)", "newline"),
        Binding("escape", "Interrupt and take queued text back; twice opens the tree", "escape"),
        Binding("c-c", "Clear the prompt, or interrupt; twice leaves", "cancel"),
        Binding("c-d", "Leave, when the prompt is empty", "leave"),
    ],
    "Session": [
        Binding("s-tab", "Next approval mode", "cycle_mode"),
        Binding("c-p", "Next scoped model", "cycle_model"),
        Binding("c-o", "Open the whole transcript in the pager", "page"),
        Binding("c-t", "Unfold or fold reasoning", "fold_reasoning"),
        Binding("c-l", "Clear the screen", "clear_screen"),
        Binding("c-z", "Suspend", "suspend"),
    ],
    "Writing": [
        Binding("tab", "Complete a command or @file, or unfold a paste", "complete"),
        Binding("up", "Line up, or the prompt before", "up"),
        Binding("down", "Line down, or the prompt after", "down"),
        Binding("c-r", "Search past prompts", "search_history"),
        Binding("c-g", "Write the prompt in $VISUAL or $EDITOR", "edit_outside"),
        Binding("c-v", "Attach the clipboard's image", "paste_image"),
    ],
    "Editing, as in Emacs": [
        Binding("c-a", "To the start of the line"),
        Binding("c-e", "To its end"),
        Binding("escape b", "Back a word"),
        Binding("escape f", "On a word"),
        Binding("c-w", "Cut the word before"),
        Binding("c-u", "Cut to the start of the line"),
        Binding("c-k", "Cut to its end"),
        Binding("c-y", "Put back what was cut"),
        Binding("c-_", "Undo"),
    ],
}

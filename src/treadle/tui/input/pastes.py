"""Big pastes, which stand in the editor as a short label."""

import os
import re
import shlex
from contextlib import suppress

from treadle.core.text import count, printable

FOLD = r"\[paste #\d+ · [\d,]+ \w+\]"
FOLD_LINES = 10
FOLD_CHARACTERS = 1500
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


class Pastes:
    def __init__(self) -> None:
        self._labels: dict[str, str] = {}

    def fold(self, text: str) -> str:
        lines = text.rstrip("\n").count("\n") + 1
        if lines <= FOLD_LINES and len(text) <= FOLD_CHARACTERS:
            return text
        size = count(lines, "line") if lines > 1 else count(len(text), "character")
        return self._labels.setdefault(text, f"[paste #{len(self._labels) + 1} · {size}]")

    def unfold(self, text: str) -> str:
        pastes = {label: paste for paste, label in self._labels.items()}
        return re.sub(FOLD, lambda label: pastes.get(label[0], label[0]), text) if pastes else text


def typed(text: str) -> str:
    """Terminals paste line ends as carriage returns."""
    return printable(text.replace("\r\n", "\n").replace("\r", "\n"))


def mention(path: str) -> str:
    return f'@"{path}"' if " " in path else f"@{path}"


def dropped_image(paste: str) -> str | None:
    """A file dragged onto a terminal is pasted as its path, quoted or not."""
    if len(paste) < 1000 and paste.strip().rstrip("'\"").lower().endswith(_IMAGES):
        with suppress(ValueError):
            paths = [paste.strip()] if os.path.isfile(paste.strip()) else shlex.split(paste)
            if all(os.path.isabs(path) and os.path.isfile(path) for path in paths):
                return "".join(f"{mention(path)} " for path in paths)
    return None

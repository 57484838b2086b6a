"""The user's own programs: editor, pager, clipboard and notifications."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from treadle.core.errors import UsageError

_WINDOWS = sys.platform == "win32"
_APPLESCRIPT = "on run a\ndisplay notification (item 2 of a) with title (item 1 of a)\nend run"
_NOTIFIERS = (("osascript", "-e", _APPLESCRIPT), ("notify-send", "--"))
_COPIERS = (("pbcopy",), ("wl-copy",), ("xclip", "-selection", "clipboard"), ("xsel", "-ib"))


def editor(path: Path) -> list[str]:
    return [*_chosen(("VISUAL", "EDITOR"), "notepad" if _WINDOWS else "vi"), str(path)]


def pager(path: Path) -> list[str]:
    """`less` is told to pass colours on and to start at the end."""
    program = _chosen(("PAGER",), "more.com" if _WINDOWS else "less")
    return [*program, *(("-R", "+G") if Path(program[0]).stem == "less" else ()), str(path)]


def notify(title: str, text: str) -> bool:
    return any(_ran([*notifier, title, text]) for notifier in _NOTIFIERS)


def copy(text: str) -> bool:
    return any(_ran(copier, text.encode()) for copier in _COPIERS)


def save_clipboard_image(path: Path) -> bool:
    from PIL import Image, ImageGrab

    try:
        image = ImageGrab.grabclipboard()
    except (NotImplementedError, OSError) as error:
        raise UsageError(f"Cannot read the clipboard: {error}") from None
    if isinstance(image, Image.Image):
        image.save(path, "PNG")
    return isinstance(image, Image.Image)


def _chosen(variables: Sequence[str], default: str) -> list[str]:
    name = next((name for name in variables if os.environ.get(name, "").strip()), variables[-1])
    try:
        words = shlex.split(os.environ.get(name, ""), posix=not _WINDOWS) or [default]
    except ValueError as error:
        raise UsageError(f"Cannot read {name}: {error}.") from None
    if not shutil.which(words[0]):
        raise UsageError(f"{words[0]} is not installed. Set {name} to a program that is.")
    return words


def _ran(argv: Sequence[str], stdin: bytes = b"") -> bool:
    quiet = subprocess.DEVNULL
    try:
        done = subprocess.run(argv, input=stdin, stdout=quiet, stderr=quiet, timeout=5, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return done.returncode == 0

"""Play a short session against a scripted model in a real terminal, and save it as a PNG.

    python scripts/screenshot.py                    # docs/screenshot.png
    python scripts/screenshot.py --all FOLDER       # every scene, theme and width

Needs tmux, git and Chromium.
"""

import argparse
import html
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import pyte

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from harness.driver import Treadle, commit_all, write  # noqa: E402
from harness.server import ModelServer, Reply, bash, call, error, stream  # noqa: E402
from harness.terminal import Terminal  # noqa: E402

ROWS = 60
CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 20, 22
# Terminals draw these to fill the cell, whatever the font.
BLOCKS = {"█": "{0} 0 100%", "▀": "{0} 50%,#0000 0", "▄": "#0000 50%,{0} 0"}
COLOURS = {"dark": ("#d9dee9", "#15171e"), "light": ("#232733", "#ffffff")}
SOURCE = '''def backoff(attempt: int, base: float = 0.5, cap: float = 30) -> float:
    """Seconds to wait before the next attempt."""
    return base * 2**attempt
'''
TEST = """import unittest

from retry import backoff


class Backoff(unittest.TestCase):
    def test_it_never_passes_the_cap(self):
        self.assertEqual(backoff(10), 30)
"""
ANSWER = """`backoff` took a **cap** but never applied it, so the tenth attempt waited 512 s.

- It now stops at `cap`, 30 s by default.
- No caller passes its own cap, so nothing else changes.

```python
[backoff(n) for n in (0, 4, 10)]  # [0.5, 8.0, 30]
```
"""
USAGE = {
    "prompt_tokens": 41_200,
    "completion_tokens": 180,
    "prompt_tokens_details": {"cached_tokens": 38_900},
    "cost": 0.004,
}


def scenes(theme: str, columns: int) -> Iterator[tuple[str, str]]:
    """Each scene's name, and all that was written up to it."""
    with tempfile.TemporaryDirectory() as folder, ModelServer() as server:
        user = Path(folder).resolve()
        treadle = Treadle(server, user / "code" / "courier", user / ".treadle")
        write(treadle.project / "retry.py", SOURCE)
        write(treadle.project / "test_retry.py", TEST)
        commit_all(treadle.project)
        treadle.configure(f'theme = "{theme}"')
        fix = {"old_text": "base * 2**attempt", "new_text": "min(cap, base * 2**attempt)"}
        steps = [call("read", path="retry.py"), call("edit", path="retry.py", **fix)]
        steps.append(bash("python3 -Bm unittest"))
        pause = threading.Event()
        answer = stream(
            {"content": ANSWER[:120]}, pause.wait, {"content": ANSWER[120:]}, usage=USAGE
        )
        server.play(*(Reply(calls=step.calls, usage=USAGE) for step in steps), answer)
        env = {"HOME": user, "TREADLE_HOME": treadle.home, "COLORTERM": "truecolor"}
        env["TREADLE_DISABLE_DISCOVERY"] = "1"
        with Terminal(treadle.project, columns, ROWS, env) as terminal:
            terminal.start(*treadle.model_flags[:-1], "qwen3-coder")
            terminal.see("qwen3-coder")
            terminal.send("Retries sometimes hang for minutes. Find out why, and fix it.")
            terminal.see("y yes")
            yield "approval", _settled(terminal)
            terminal.type("y")
            terminal.see("unittest", "y yes")
            terminal.type("y")
            terminal.see("It now stops")
            yield "streaming", _settled(terminal)
            pause.set()
            terminal.see("/undo")
            terminal.idle()
            yield "done", _settled(terminal)
            terminal.type("/se")
            terminal.see("/settings")
            yield "menu", _settled(terminal)
            terminal.type("ttings\r")
            terminal.see("type to search")
            yield "picker", _settled(terminal)
            terminal.press("Escape")
            terminal.send("/hotkeys")
            terminal.see("ctrl+y")
            yield "keys", _settled(terminal)
            yield from _busy_scenes(terminal, server)


def _busy_scenes(terminal: Terminal, server: ModelServer) -> Iterator[tuple[str, str]]:
    pause = threading.Event()
    states = {"Read the callers": "completed", "Add jitter": "in_progress", "Test": "pending"}
    todos = [{"text": text, "status": status} for text, status in states.items()]
    server.play(call("todowrite", todos=todos), call("read", path="retries.py"))
    server.play(error(429, "Rate limit reached"), call("task", prompt="Find who calls backoff"))
    server.play(call("grep", pattern="backoff"), stream(pause.wait, {"content": ANSWER}))
    server.play(bash("pip install tenacity"))
    terminal.send("/clear")
    terminal.idle()
    terminal.send("Add jitter, so that clients do not retry in step.")
    terminal.see("grep backoff")
    terminal.send("Keep it under a second.")
    yield "working", _settled(terminal)
    pause.set()
    terminal.see("y yes")
    yield "command", _settled(terminal)


def _settled(terminal: Terminal) -> str:
    time.sleep(0.3)
    return terminal.output


def page(capture: str, theme: str, columns: int) -> tuple[str, int]:
    """The screen as HTML with a box for each cell, and how many rows it has."""
    screen = pyte.Screen(columns, ROWS)
    pyte.Stream(screen).feed(capture)
    rows = max(number for number, text in enumerate(screen.display, 1) if text.strip())
    cells = [_cell(screen.buffer[y][x]) for y in range(rows) for x in range(columns)]
    foreground, background = COLOURS[theme]
    style = (
        f"margin:{MARGIN}px;color:{foreground};background:{background};display:grid;"
        f"grid-template-columns:repeat({columns},{CELL_WIDTH}px);grid-auto-rows:{CELL_HEIGHT}px;"
        f"font:15px/{CELL_HEIGHT}px 'DejaVu Sans Mono',Menlo,monospace"
    )
    return f'<!doctype html><meta charset=utf-8><body style="{style}">{"".join(cells)}', rows


def _cell(cell: pyte.screens.Char) -> str:
    if cell.data in BLOCKS:
        stops = BLOCKS[cell.data].format(f"#{cell.fg}")
        return f'<div style="background:linear-gradient({stops})"></div>'
    looks = {
        f"color:#{cell.fg}": cell.fg != "default",
        f"background:#{cell.bg}": cell.bg != "default",
        "font-weight:bold": cell.bold,
        "font-style:italic": cell.italics,
        "text-decoration:underline": cell.underscore,
    }
    return f'<div style="{";".join(filter(looks.get, looks))}">{html.escape(cell.data)}</div>'


def save(capture: str, theme: str, columns: int, target: Path) -> None:
    from PIL import Image

    text, rows = page(capture, theme, columns)
    width, height = columns * CELL_WIDTH + 2 * MARGIN, rows * CELL_HEIGHT + 2 * MARGIN
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--headless", "--disable-background-networking", f"--user-data-dir={folder}"]
        flags += ["--no-sandbox"] * (os.geteuid() == 0)
        flags += ["--hide-scrollbars", "--force-device-scale-factor=2", f"--screenshot={target}"]
        flags.append(f"--window-size={width},{height + 200}")  # The window's frame takes some.
        source = write(Path(folder, "screen.html"), text)
        subprocess.run(["chromium", *flags, source.as_uri()], check=True, capture_output=True)
    Image.open(target).crop((0, 0, 2 * width, 2 * height)).save(target, optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", type=Path, metavar="FOLDER")
    folder = parser.parse_args().all
    if folder is None:
        return save(dict(scenes("dark", 100))["done"], "dark", 100, ROOT / "docs/screenshot.png")
    folder.mkdir(parents=True, exist_ok=True)
    for theme, columns in product(COLOURS, (80, 160)):
        for name, capture in list(scenes(theme, columns)):
            save(capture, theme, columns, folder.resolve() / f"{name}-{theme}-{columns}.png")
    return None


if __name__ == "__main__":
    main()

"""The command in a real terminal: a private tmux, which reflows and scrolls as users' do."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from harness.driver import COMMAND, children, wait_until

ENDED = "[ended with"


class Terminal:
    def __init__(self, folder, columns=100, rows=30, env=None):
        self.folder, self.size = folder, (str(columns), str(rows))
        self.env = os.environ | {"LANG": "C.UTF-8"}
        self.variables = [f"{name}={value}" for name, value in (env or {}).items()]
        self._private = Path(tempfile.mkdtemp(prefix="tty"))  # A socket's path must be short.

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if (self._private / "socket").exists():
            self.tmux("kill-server")
        shutil.rmtree(self._private)

    def tmux(self, *arguments, stdin=None):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self._private / "socket", *arguments]
        return subprocess.check_output(command, env=self.env, input=stdin).decode()

    def open(self, *command):
        setup = ["set", "-g", "history-limit", "20000", ";", "set", "-g", "status", "off", ";"]
        place = ["-x", self.size[0], "-y", self.size[1], "-c", self.folder]
        record = [";", "pipe-pane", f"cat > {shlex.quote(str(self._private / 'output'))}"]
        self.tmux(*setup, "new-session", "-d", *place, "env", *self.variables, *command, *record)
        return self

    def start(self, *arguments, before=""):
        """Treadle, after the shell text `before`. Once it has ended, its exit code shows."""
        line = f'{before}{shlex.join([COMMAND, *arguments])}; echo "{ENDED} $?]"; exec cat'
        return self.open("sh", "-c", line)

    def type(self, text):
        self.tmux("load-buffer", "-", ";", "paste-buffer", "-r", stdin=text.encode())

    def paste(self, text):
        self.tmux("load-buffer", "-", ";", "paste-buffer", "-p", stdin=text.encode())

    def press(self, *keys):
        """By tmux's names. Each is read alone, since Esc and a key right after it mean Alt."""
        for key in keys:
            self.tmux("send-keys", key)
            time.sleep(0.3 if key == "Escape" else 0)

    def send(self, line):
        """Type a line at the prompt, and press Enter once it has been read."""
        self.type(f"{line}\r")
        self.until(lambda: not self.draft)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", str(columns), "-y", str(rows))

    @property
    def screen(self):
        return self.tmux("capture-pane", "-p")

    @property
    def selection(self):
        """Scrollback and screen, with wrapped lines joined and every space that was written."""
        return self.tmux("capture-pane", "-p", "-J", "-S", "-")

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.selection.split("\n"))

    @property
    def output(self):
        """Everything that was written to it, escapes included."""
        return (self._private / "output").read_bytes().decode(errors="replace")

    @property
    def cursor(self):
        return tuple(map(int, self.ask("#{cursor_x} #{cursor_y}").split()))

    @property
    def draft(self):
        """What the editor holds before the cursor, if that is on its first row."""
        place = ["display", "-p", "#{cursor_x} #{cursor_y}", ";"]
        cursor, *rows = self.tmux(*place, "capture-pane", "-p").split("\n")
        column, row = map(int, cursor.split())
        return rows[row][2:column] if rows[row].startswith("❯") else ""

    @property
    def pid(self):
        """Of the program that the pane's shell started."""
        return children(self.ask("#{pane_pid}"))[0]

    def ask(self, expression):
        return self.tmux("display", "-p", expression).strip()

    def until(self, condition):
        try:
            return wait_until(condition, 40)
        except AssertionError:
            raise AssertionError(f"It never happened. The terminal has:\n{self.text}") from None

    def see(self, *texts):
        """Wait until all of these are in the terminal, and return what it holds."""
        return self.until(lambda: (held := self.text) and all(t in held for t in texts) and held)

    def idle(self):
        """Wait until no work is under way."""
        self.until(lambda: "esc to interrupt" not in (now := self.screen) and "❯" in now)
        return self.text

    def exit_code(self):
        return int(self.until(lambda: re.search(rf"{re.escape(ENDED)} (\d+)", self.text))[1])

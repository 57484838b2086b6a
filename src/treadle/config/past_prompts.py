"""The prompts that the user has sent, shared by every session and project.

- One JSON string a line, appended in one write, so that two sessions never lose each other's.
- The file is owner-only, holds no key that Treadle knows, and is cut to size on leaving.
"""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec

from treadle.core.secrets import redact
from treadle.core.settings import HistorySettings
from treadle.core.workspace import Workspace
from treadle.host import files

FILE_NAME = "history.jsonl"


class PastPrompts:
    """A session's resource: the editor and `/history` see the same one."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._path = workspace.home / FILE_NAME
        self._prompts = _read(self._path) if self._settings.save_history else []

    def all(self) -> list[str]:
        """Oldest first, each at its latest place."""
        return _latest(self._prompts, self._settings.max_size)

    def add(self, prompt: str) -> None:
        self._prompts.append(prompt := redact(prompt))
        if self._settings.save_history and self._settings.max_size:
            with suppress(OSError):  # A full disk costs the history, not the prompt.
                files.private_folder(self._path.parent)
                self._path.touch(mode=0o600)
                with self._path.open("ab", buffering=0) as file:
                    file.write(msgspec.json.encode(prompt) + b"\n")

    def clear(self) -> None:
        self._prompts.clear()
        self._path.unlink(missing_ok=True)

    async def close(self) -> None:
        limit = self._settings.max_size
        if self._settings.save_history and len(self._prompts) > limit:
            with suppress(OSError):
                kept = _latest(_read(self._path), limit)
                files.write(self._path, msgspec.json.Encoder().encode_lines(kept), mode=0o600)

    @property
    def _settings(self) -> HistorySettings:
        return self._workspace.settings.history


def forget_prompts(home: Path, messages: Collection[str]) -> None:
    """Take out of the file the prompts that became these messages, through a command too."""
    prompts, sent = _read(home / FILE_NAME), {redact(text).strip() for text in messages}

    def was_sent(prompt: str) -> bool:
        if not prompt.startswith(("/", "!")):
            return prompt in sent
        words = prompt.split()[1:] if prompt.startswith("/") else prompt.lstrip("!").split()
        return bool(words) and any(all(word in message for word in words) for message in sent)

    kept = [prompt for prompt in prompts if not was_sent(prompt.strip())]
    if kept != prompts:
        files.write(home / FILE_NAME, msgspec.json.Encoder().encode_lines(kept), mode=0o600)


def _latest(prompts: list[str], limit: int) -> list[str]:
    return list(dict.fromkeys(reversed(prompts)))[:limit][::-1]


def _read(path: Path) -> list[str]:
    prompts = []
    with suppress(OSError):
        for line in path.read_bytes().splitlines():
            with suppress(ValueError):  # A crash may have torn a line.
                prompts.append(msgspec.json.decode(line, type=str))
    return prompts

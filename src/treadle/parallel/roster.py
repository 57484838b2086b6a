"""The list of a project's background agents. It outlives the process, one small file an agent."""

import os
import re
from contextlib import suppress
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from treadle.core.events import FileChange, Result
from treadle.core.messages import UserMessage
from treadle.core.secrets import redact
from treadle.host import files
from treadle.host.sqlite import Lease

FOLDER = "background"
State = Literal["working", "waiting", "done", "failed", "stopped", "applied", "elsewhere"]
"""It is "waiting" for an answer, and "elsewhere" while another process runs it."""
_FILLERS = {"a", "an", "the", "to", "in", "of", "for", "and", "please"}


class Agent(Struct):
    name: str
    session_id: str = ""
    copy: str = ""
    """The name of its isolated copy, which exists only while it is in use or holds work."""
    state: State = "working"
    step: str = ""
    """What it is doing, or why it failed."""
    cost: float | None = None
    files: tuple[FileChange, ...] = ()
    """What it has changed that is not applied."""
    unread: list[UserMessage] = []
    """The user's messages that its session has not stored yet. It reads them when it next works."""
    result: Result | None = None
    """How it ended, if that was in this process."""

    @property
    def is_active(self) -> bool:
        return self.state in ("working", "waiting")


class Roster:
    def __init__(self, home: Path, project: Path) -> None:
        self._folder = home / FOLDER / sha256(os.fsencode(project)).hexdigest()[:16]

    def read(self) -> list[Agent]:
        agents = []
        for path in sorted(self._folder.glob("*.json")):
            with suppress(OSError, msgspec.DecodeError):
                agents.append(msgspec.json.decode(path.read_bytes(), type=Agent))
        return agents

    def add(self, prompt: str) -> Agent:
        """It is named after the first words of its prompt."""
        words = re.findall(r"[^\W_]+", redact(prompt[:200]).lower())
        stem = "-".join([word[:12] for word in words if word not in _FILLERS][:2]) or "agent"
        files.private_folder(self._folder)
        for number in count(1):
            agent = Agent(stem if number == 1 else f"{stem}-{number}")
            with suppress(FileExistsError):
                self._file(agent).touch(mode=0o600, exist_ok=False)
                break
        return agent

    def save(self, agent: Agent) -> None:
        stored = msgspec.json.encode(replace(agent, result=None))
        files.write(self._file(agent), stored, mode=0o600)

    def remove(self, agent: Agent) -> None:
        self._file(agent).unlink(missing_ok=True)
        with suppress(OSError):
            self.lease(agent).path.unlink()

    def lease(self, agent: Agent) -> Lease:
        """Held by the process that has the agent's session open."""
        return Lease(self._folder / f"{agent.name}.lock")

    def _file(self, agent: Agent) -> Path:
        return self._folder / f"{agent.name}.json"

"""What a server offers, and the copy on disk that lets it be searched without being started."""

import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct

from treadle.core.messages import Json
from treadle.core.settings import McpSettings
from treadle.extensions.mcp.names import CACHE
from treadle.host import files

FRESH_SECONDS = 24 * 3600


class RemoteTool(Struct, frozen=True, rename="camel"):
    name: str
    input_schema: Json
    description: str = ""


class PromptArgument(Struct, frozen=True):
    name: str
    required: bool = False


class Prompt(Struct, frozen=True):
    name: str
    description: str = ""
    arguments: tuple[PromptArgument, ...] = ()


class Catalog(Struct, frozen=True):
    tools: tuple[RemoteTool, ...] = ()
    prompts: tuple[Prompt, ...] = ()
    has_resources: bool = False
    instructions: str = ""
    fetched: float = msgspec.field(default_factory=time.time)

    @property
    def is_fresh(self) -> bool:
        return 0 <= time.time() - self.fetched < FRESH_SECONDS


def cache_file(home: Path, project: Path, settings: McpSettings) -> Path:
    """A command may mean another program in another folder, so the folder is part of the key."""
    key = sha256(ascii((settings, settings.command and project)).encode()).hexdigest()[:32]
    return home / CACHE / f"{key}.json"


def load(file: Path) -> Catalog | None:
    try:
        return msgspec.json.decode(file.read_bytes(), type=Catalog)
    except (OSError, ValueError):
        return None


def save(file: Path, catalog: Catalog) -> None:
    with suppress(OSError):  # A full disk costs the cache, not the server.
        files.private_folder(file.parent)
        files.write(file, msgspec.json.encode(catalog), mode=0o600)

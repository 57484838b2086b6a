"""Files that the user attaches to a message, read as the `read` tool would read them."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from treadle.core.errors import ToolError, UsageError
from treadle.core.events import Notice
from treadle.core.messages import Content, Image, Text
from treadle.core.tools import output_limit
from treadle.core.workspace import shown
from treadle.tools.reading.files import read
from treadle.tools.reading.locate import locate
from treadle.tools.reading.text import Page

if TYPE_CHECKING:
    from treadle.app.session import Session

_MENTION = r'(?<![^\s(])@(?:"([^"\n\0]{1,1000})"|([^\s\0]{1,1000}))'


async def attach(session: Session, text: str, files: Sequence[str]) -> tuple[Content, ...]:
    """A mention of no file is only text, like a decorator. Each of `files` must be readable."""
    named = [locate(session.root, name) for name in files]
    parts: list[Content] = []
    for path in dict.fromkeys([*_mentioned(session.root, text), *named]):
        try:
            parts += await _read(session, path)
        except (ToolError, OSError) as error:
            if path in named:
                raise UsageError(f"Cannot attach {path.name}: {error}") from None
            session.emit(Notice(f"Not attached: {error}", "warning"))
    return tuple(parts)


def image_from(data: bytes) -> Image:
    """An image that came as bytes, from a clipboard, an editor or a server: checked and shrunk."""
    from treadle.tools.reading.images import load_image

    return load_image(BytesIO(data), "The attachment")


def _mentioned(root: Path, text: str) -> Iterator[Path]:
    for quoted, bare in dict.fromkeys(re.findall(_MENTION, text)):
        names = filter(None, dict.fromkeys([quoted, bare, bare.rstrip(".,;:!?)'\"")]))
        if path := next(filter(os.path.exists, (locate(root, name) for name in names)), None):
            yield path


async def _read(session: Session, path: Path) -> list[Content]:
    name = shown(session.root, path)
    if session.hides(path):
        raise ToolError(f"{name} is hidden from the model, as a secret.")
    page = Page.of(1, None, output_limit(session))
    output = await asyncio.to_thread(read, path, page, session)
    return [Text(f'<file path="{name}">\n{output.text}\n</file>'), *output.images]

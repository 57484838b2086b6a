"""What an editor sends, in Treadle's terms."""

import asyncio
from base64 import b64decode
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from treadle.acp import schema
from treadle.acp.schema import Block, McpServer
from treadle.composer import Attached
from treadle.core.errors import UsageError
from treadle.core.messages import Content, Image, Json, Text
from treadle.core.workspace import shown
from treadle.session import Session


def typed_text(session: Session, blocks: Sequence[Block]) -> str:
    """An editor splits the text at each mention of a file, so the file's name goes back in."""
    text = ""
    for piece in (_words(session, block) for block in blocks):
        touches = text[-1:].strip() and piece[:1].strip()
        text += f" {piece}" if touches else piece
    return text.strip()


async def attached(blocks: Sequence[Block]) -> Attached:
    files: list[str] = []
    attachments: list[Content] = []
    for block in blocks:
        match block.resource if isinstance(block, schema.EmbeddedResourceContentBlock) else block:
            case schema.ImageContentBlock(data=data) | schema.Resource(text=None, blob=data):
                attachments.append(await asyncio.to_thread(_image, data))
            case schema.Resource(uri=uri, text=contents):
                attachments.append(Text(f'<file path="{_path(uri) or uri}">\n{contents}\n</file>'))
            case schema.ResourceContentBlock(uri=uri) if path := _path(uri):
                files.append(path)
            case schema.AudioContentBlock():
                raise UsageError("Treadle takes text, files and images, but no audio.")
    return Attached(files, tuple(attachments))


def mcp_settings(servers: Sequence[McpServer]) -> Json:
    settings: Json = {}
    for server in servers:
        if server.type == "stdio":
            env = {variable.name: variable.value for variable in server.env}
            settings[server.name] = {"command": server.command, "args": server.args, "env": env}
        elif server.type == "http":
            headers = {header.name: header.value for header in server.headers}
            settings[server.name] = {"url": server.url, "headers": headers}
    return settings


def _words(session: Session, block: Block) -> str:
    match block:
        case schema.TextContentBlock(text=text):
            return text
        case schema.EmbeddedResourceContentBlock(resource=resource):
            return _name(session, resource.uri)
        case schema.ResourceContentBlock(uri=uri):
            return _name(session, uri)
    return ""


def _name(session: Session, uri: str) -> str:
    path = Path(_path(uri) or "")
    return shown(session.project, path) if session.project in path.parents else uri


def _image(data: str) -> Image:
    from treadle.tools.files.reading.images import image_from

    try:
        decoded = b64decode(data)
    except ValueError:
        raise UsageError("An attachment is not valid base64.") from None
    return image_from(decoded)


def _path(uri: str) -> str | None:
    from urllib.request import url2pathname

    parts = urlsplit(uri)
    return url2pathname(parts.path) if parts.scheme == "file" else None

"""What an editor sends, in Treadle's terms."""

import asyncio
from base64 import b64decode
from collections.abc import Sequence
from urllib.parse import urlsplit
from urllib.request import url2pathname

from acp import schema
from msgspec.structs import replace

from treadle.app.attachments import image_from
from treadle.app.session import Session
from treadle.core.errors import UsageError
from treadle.core.messages import Content, Json, Text, UserMessage

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)
McpServer = schema.McpServerStdio | schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer


def typed_text(blocks: Sequence[Block]) -> str:
    return "".join(b.text for b in blocks if isinstance(b, schema.TextContentBlock)).strip()


async def compose(session: Session, text: str, blocks: Sequence[Block]) -> UserMessage:
    files: list[str] = []
    attachments: list[Content] = []
    for block in blocks:
        match block:
            case schema.ImageContentBlock(data=data):
                attachments.append(await asyncio.to_thread(image_from, b64decode(data)))
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as it):
                attachments.append(
                    Text(f'<file path="{_path(it.uri) or it.uri}">\n{it.text}\n</file>')
                )
            case schema.ResourceContentBlock(uri=uri) if path := _path(uri):
                files.append(path)
            case schema.ResourceContentBlock(uri=uri):
                attachments.append(Text(uri))
            case schema.AudioContentBlock() | schema.EmbeddedResourceContentBlock():
                raise UsageError("Treadle takes text, files and images, but no other binary data.")
    message = await session.prompts.compose(text, files)
    return replace(message, attachments=(*message.attachments, *attachments))


def mcp_settings(servers: Sequence[McpServer]) -> Json:
    settings: Json = {}
    for server in servers:
        if isinstance(server, schema.McpServerStdio):
            env = {variable.name: variable.value for variable in server.env}
            settings[server.name] = {"command": server.command, "args": server.args, "env": env}
        elif isinstance(server, schema.HttpMcpServer):
            headers = {header.name: header.value for header in server.headers}
            settings[server.name] = {"url": server.url, "headers": headers}
    return settings


def _path(uri: str) -> str | None:
    parts = urlsplit(uri)
    return url2pathname(parts.path) if parts.scheme == "file" else None

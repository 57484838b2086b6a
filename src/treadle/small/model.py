"""A small model with its `Job`, seen from the loop as one model that makes ordinary calls.

The job runs as a task. Each time that it wants a tool, it waits, and the call goes out as a reply;
the loop's next request brings the result. A new message from the user starts a new job.
"""

import asyncio
import os
from collections.abc import Sequence
from typing import Self

from treadle.core.events import Emit
from treadle.core.messages import Json, Message, Reply, Text, ToolCall, ToolResult, UserMessage
from treadle.core.model import Model, ModelInfo, Request
from treadle.core.workspace import Workspace
from treadle.small import job
from treadle.small.chat import Chat
from treadle.small.task import Task


class SmallModel:
    """It serves one run. Use it in `async with`."""

    def __init__(self, model: Model, workspace: Workspace) -> None:
        self._model = model
        self._workspace = workspace
        self._chat = Chat(model)
        self._job: asyncio.Task[str] | None = None
        self._asked = ""
        self._wanted: asyncio.Future[ToolCall] = asyncio.Future()
        self._result: asyncio.Future[ToolResult] = asyncio.Future()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._stop()

    @property
    def info(self) -> ModelInfo:
        return self._model.info

    async def reply(self, request: Request, emit: Emit) -> Reply:
        if not self.info.is_small(self._workspace.settings.profile):  # Another has taken over.
            return await self._model.reply(request, emit)
        self._chat.begin_step(request, emit)
        if self._job and not self._job.done() and (result := self._result_in(request.messages)):
            self._result.set_result(result)
        else:
            unfinished = self._asked if self._job and not self._job.done() else ""
            await self._stop()
            task = Task.of(request, self._workspace, unfinished)
            self._asked = task.text
            self._job = asyncio.create_task(job.do(task, self._workspace, self._chat, self._call))
        self._wanted = asyncio.Future()
        either: list[asyncio.Future[str] | asyncio.Future[ToolCall]] = [self._job, self._wanted]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        part = self._wanted.result() if self._wanted.done() else Text(self._job.result())
        return Reply((part,), self.info.origin, usage=self._chat.usage, cost=self._chat.cost)

    async def _call(self, name: str, arguments: Json) -> ToolResult:
        self._result = asyncio.Future()
        self._wanted.set_result(ToolCall(f"c{os.urandom(4).hex()}", name, arguments))
        return await self._result

    def _result_in(self, messages: Sequence[Message]) -> ToolResult | None:
        """That of the latest call, unless the user has spoken since."""
        for message in reversed(messages):
            if isinstance(message, ToolResult):
                return message
            if isinstance(message, UserMessage | Reply):
                break
        return None

    async def _stop(self) -> None:
        if self._job:
            self._job.cancel()
            await asyncio.gather(self._job, return_exceptions=True)

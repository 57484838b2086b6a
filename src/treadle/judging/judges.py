"""Asking a fresh, read-only agent for a verdict of a given shape."""

import asyncio
import json
from typing import TypeVar

import msgspec
from msgspec import Struct

from treadle.core.errors import Halted, LimitReached
from treadle.core.events import ChildEvent, Event, Notice, Result, ToolStarted
from treadle.core.messages import Json, UserMessage
from treadle.core.workspace import Workspace
from treadle.extensions.agent_types import BUILT_IN
from treadle.subagents import NewChild

T = TypeVar("T")
_TRIES = 3


class Judges(Struct):
    _new_child: NewChild
    workspace: Workspace

    async def ask(self, name: str, brief: str, case: UserMessage, shape: type[T]) -> T:
        """`brief` must say what JSON to answer with. The cost counts as the session's."""

        def relay(event: Event) -> None:
            if isinstance(event, Notice | ToolStarted):
                self.workspace.emit(ChildEvent(name, event))

        settings: Json = {"approval_mode": "plan"}
        if model := self.workspace.settings.review_model:
            settings["model"] = model
        async with self._new_child(relay, settings, brief, BUILT_IN["explore"].offers) as judge:
            for _ in range(_TRIES):
                text = _answer(name, await judge.run(case))
                try:
                    return _parse(text, shape)
                except ValueError as error:
                    fault = f"That is not the JSON that was asked for: {error}."
                    case = UserMessage(f"{fault} Send only the JSON.")
        raise Halted(f"The {name} gave no usable answer in {_TRIES} tries.")


def _answer(name: str, result: Result) -> str:
    if result.status == "interrupted":
        raise asyncio.CancelledError
    if result.status == "limit":
        raise LimitReached(result.error)
    if result.error:
        raise Halted(f"The {name} failed: {result.error}")
    return result.text


def _parse(text: str, shape: type[T]) -> T:
    """Models put prose and fences around JSON, so it is the last object that fits."""
    decoder, problem = json.JSONDecoder(strict=False), ValueError("it holds no JSON object")
    for start in reversed([place for place, mark in enumerate(text) if mark == "{"][-500:]):
        try:
            return msgspec.convert(decoder.raw_decode(text, start)[0], shape, strict=False)
        except (ValueError, RecursionError) as error:
            problem = ValueError(error)
    raise problem

"""Calling a user's function, which may be async, may block, and may even try to exit."""

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from threading import Thread
from typing import Any


async def invoke(function: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
    try:
        if inspect.iscoroutinefunction(function):
            return await function(*args, **named)
        result = await _on_thread(lambda: function(*args, **named))
        return await result if inspect.isawaitable(result) else result
    except SystemExit as error:
        raise RuntimeError(f"it called exit({error.code!r})") from error


def _on_thread(work: Callable[[], Any]) -> asyncio.Future[Any]:
    """Unlike `asyncio.to_thread`, a function that never returns cannot hold up the exit."""
    future: Future[Any] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except StopIteration as error:  # No asyncio future can carry it.
                future.set_exception(RuntimeError(repr(error)))
            except BaseException as error:
                future.set_exception(error)

    Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return asyncio.wrap_future(future)

"""One headless run."""

import asyncio
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from treadle.composer import Attached
from treadle.core.events import Emit, Event, Notice, Result, Status
from treadle.headless.output import reserved_stdout
from treadle.host.system import on_termination
from treadle.runs import failure
from treadle.session import Session

EXIT_CODES: dict[Status, int] = {
    "done": 0,
    "failed": 1,
    "misconfigured": 2,
    "denied": 3,
    "limit": 4,
    "interrupted": 130,
}


async def run(
    open_session: Callable[..., Session], prompt: str, piped: str, images: Sequence[str], show: Emit
) -> int:
    """The result is reported last, after the session has closed and can say no more."""
    results: list[Result] = []

    def emit(event: Event) -> None:
        results.append(event) if isinstance(event, Result) else show(event)

    async def work() -> None:
        async with open_session(emit=emit) as session:
            if session.conversation.messages:
                show(Notice(session.safety.describe_mode()))
            session.composer.held = Attached.given(images, piped)
            spent = session.models.ledger.mark()
            text = await _perform(session, prompt)
        if text is not None:
            results.append(Result("done", text, session.id, *session.models.ledger.since(spent)))

    reserved_stdout()
    task = asyncio.create_task(work())
    on_termination(task.cancel)
    try:
        await task
    except asyncio.CancelledError:
        results = results or [Result("interrupted")]
    except Exception as error:
        status, message = failure(error)
        results.append(
            replace(results[-1] if results else Result(status), status=status, error=message)
        )
    show(results[-1])
    return EXIT_CODES[results[-1].status]


async def _perform(session: Session, prompt: str) -> str | None:
    """What a slash command had to say; None after a run."""
    if prompt.startswith("/"):
        from treadle.commands.base import Send
        from treadle.commands.dispatch import execute, is_command

        outcome = await execute(session, prompt) if is_command(prompt) else Send(prompt)
        if isinstance(outcome, Result):
            return None
        if not isinstance(outcome, Send):
            return outcome if isinstance(outcome, str) else outcome.text if outcome else ""
        prompt = outcome.prompt
    await session.models.connect()
    await session.run(prompt)
    return None

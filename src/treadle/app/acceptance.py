"""What must hold before a run counts as done: the user's check, and the shape of the answer."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from treadle.agent.loop import Run
from treadle.core.entries import STANDING, Fact
from treadle.core.errors import Halted
from treadle.core.hooks import BeforeFinish
from treadle.core.text import clip, count
from treadle.core.workspace import resolve

if TYPE_CHECKING:
    from treadle.app.session import Session

CHECK_SECONDS = 3600
_SCHEMA_FACT = f"{STANDING}output-schema"


async def until_accepted(session: Session, run: Run) -> None:
    with ExitStack() as exits:
        if command := session.settings.check:
            exits.callback(session.hooks.on(BeforeFinish, _Check(session, command).judge))
        if name := session.settings.output_schema:
            exits.enter_context(_shaped(session, run, name))
        await run.until_idle()


@contextmanager
def _shaped(session: Session, run: Run, file: str) -> Iterator[None]:
    """The instruction survives compaction, but not the run: a later one may have no schema."""
    from treadle.app.output_schema import OutputSchema

    schema = OutputSchema(resolve(session.project, file))
    session.tell(schema.instruction)
    session.conversation.add(Fact(_SCHEMA_FACT, schema.instruction))
    unhook = session.hooks.on(BeforeFinish, schema.judge)
    try:
        yield
    finally:
        unhook()
        session.conversation.add(Fact(_SCHEMA_FACT, ""))
        run.answer = schema.accepted(run.answer)


class _Check:
    def __init__(self, session: Session, command: str) -> None:
        self._session = session
        self._command = command
        self._failures = 0

    async def judge(self, hook: BeforeFinish) -> str | None:
        session = self._session
        if session.safety.mode == "plan":  # A plan changes nothing that a check could see.
            return None
        arguments = {"command": self._command, "timeout": CHECK_SECONDS}
        result = await session.tools.call("bash", arguments, "workspace")
        if not result.is_error:
            return None
        if self._failures == session.settings.check_rounds:
            rounds = count(self._failures, "round")
            raise Halted(f"The check still fails after {rounds}:\n{clip(result.text, 2000)}")
        self._failures += 1
        return f"You are not done: the user's check `{self._command}` fails.\n{result.text}"

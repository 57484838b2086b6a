"""What must hold before a run counts as done: the user's check, and the shape of the answer."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from treadle.agent.loop import Run
from treadle.core.entries import KEEP_AFTER_COMPACTION, Fact
from treadle.core.errors import CheckFailed
from treadle.core.text import clip, count
from treadle.core.workspace import Workspace, resolve
from treadle.safety.safety import Safety
from treadle.tools.tools import Tools

CHECK_SECONDS = 3600
_SCHEMA_FACT = f"{KEEP_AFTER_COMPACTION}output-schema"
_Judge = Callable[[str], Awaitable[str | None]]


class Acceptance:
    def __init__(self, workspace: Workspace, project: Path, tools: Tools, safety: Safety) -> None:
        self._workspace = workspace
        self._settings = workspace.settings
        self._project = project
        self._tools = tools
        self._safety = safety
        self._failures = 0

    async def run_until_accepted(self, run: Run, judges: list[_Judge]) -> None:
        with ExitStack() as exits:
            own: list[_Judge] = [self._check] if self._settings.check else []
            if file := self._settings.output_schema:
                own.append(exits.enter_context(self._shaped(run, file)))
            judges[:0] = own
            for judge in own:
                exits.callback(judges.remove, judge)
            await run.until_idle()

    async def _check(self, answer: str) -> str | None:
        if self._safety.mode == "plan":  # A plan changes nothing that a check could see.
            return None
        command = self._settings.check
        arguments = {"command": command, "timeout": CHECK_SECONDS}
        result = await self._tools.call("bash", arguments, "workspace")
        if not result.is_error:
            return None
        if self._failures >= self._workspace.settings.check_rounds:  # It may change during a run.
            rounds = count(self._failures, "round")
            raise CheckFailed(f"The check still fails after {rounds}:\n{clip(result.text, 2000)}")
        self._failures += 1
        return f"You are not done: the user's check `{command}` fails.\n{result.text}"

    @contextmanager
    def _shaped(self, run: Run, file: str) -> Iterator[_Judge]:
        """The instruction survives compaction, but not the run: a later one may have no schema."""
        from treadle.output_schema import OutputSchema

        schema, conversation = OutputSchema(resolve(self._project, file)), run.conversation
        self._workspace.add_note(schema.instruction)
        conversation.add(Fact(_SCHEMA_FACT, schema.instruction))
        try:
            yield schema.judge
        finally:
            conversation.add(Fact(_SCHEMA_FACT, ""))
            run.answer = schema.accepted(run.answer)

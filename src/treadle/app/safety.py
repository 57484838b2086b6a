"""What a session's calls may do: the policy, the user's approvals and the sandbox."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from treadle.core.errors import Blocked
from treadle.core.questions import Option, Question
from treadle.core.settings import Mode
from treadle.core.shell import Access, Process, Shell
from treadle.core.text import one_line
from treadle.core.tools import Call, Effects, Output, Tool
from treadle.policy.judge import judge

if TYPE_CHECKING:
    from treadle.app.session import Session


class Safety:
    def __init__(self, session: Session) -> None:
        self.mode: Mode = session.settings.approval_mode
        self.denied: list[str] = []
        """This run's calls that needed an approval which nobody could give."""
        self.shell: Shell = self
        self._session = session

    async def open(self) -> None:
        pass

    async def close(self) -> None:
        pass

    @property
    def sandbox_name(self) -> str:
        """For the status line. Never waits for a probe."""
        return "no sandbox"

    def set_mode(self, mode: Mode) -> None:
        self.mode = mode

    def hides(self, path: Path) -> bool:
        return False

    async def admit(self, host: str, port: int) -> str | None:
        if self.mode != "dangerous-auto":
            raise Blocked(f"{host} is not an allowed host.")
        return None

    async def supervise(
        self, tool: Tool, call: Call, effects: Effects, run: Callable[[], Awaitable[Output]]
    ) -> Output:
        verdict = "allow" if call.by_user else judge(effects, self.mode, self._session.root)
        if verdict == "deny":
            raise Blocked("Plan mode allows no changes. Finish with a plan instead.")
        if verdict == "ask":
            await self._approve(tool, call, effects)
        call.access = "unconfined"
        return await run()

    async def spawn(
        self,
        argv: Sequence[str],
        access: Access,
        on_output: Callable[[bytes], None],
        *,
        server: bool = False,
    ) -> Process:
        from treadle.sandbox.environment import command_environment
        from treadle.sandbox.process import ProcessGroup

        session = self._session
        passed = session.settings.permissions.pass_env
        env = command_environment(session.models.key_variables(), passed)
        return await ProcessGroup.start(argv, session.root, env, on_output, server=server)

    async def _approve(self, tool: Tool, call: Call, effects: Effects) -> None:
        summary = f"{call.name}({one_line(tool.title())})"
        question = Question(
            "approval",
            f"Allow {summary}?",
            [Option("once", "Yes"), Option("no", "No")],
            detail=effects.command or await tool.preview(call),
            syntax="bash" if effects.command else "diff",
            call_id=call.id,
        )
        answer = await self._session.ask(question)
        if answer is None:
            self.denied.append(summary)
            raise Blocked("This needs an approval, and nobody is here to give it.")
        if answer.value != "once":
            raise Blocked(f"The user said no. {answer.message}".rstrip())

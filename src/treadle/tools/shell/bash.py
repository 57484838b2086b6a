import re
from functools import partial

from treadle.core.shell import Shell
from treadle.core.tools import Call, Effects, Output, Tool
from treadle.host.system import shell_argv

_PRINTERS = frozenset({"cat", "head", "tail", "sed", "nl"})


class Bash(Tool):
    """Run a command from the project folder. timeout is in seconds (120)."""

    command: str
    timeout: float | None = None
    background: bool = False
    unsandboxed: bool = False

    def effects(self, call: Call) -> Effects:
        command = self.as_bash()
        return Effects(command=command, background=self.background, unsandboxed=self.unsandboxed)

    def as_bash(self) -> str:
        return self.command

    def argv(self) -> list[str]:
        return shell_argv(self.command)

    async def run_in(self, shell: Shell, call: Call) -> Output:
        from treadle.tools.shell.jobs import Jobs

        jobs = call.workspace.resource(Jobs)
        if self.background:
            return await jobs.start(self.command, self.argv(), shell, call)
        run = partial(jobs.run, self.command, self.argv(), shell, call, self.timeout)
        if _PRINTERS.isdisjoint(re.findall(r"\w+", self.command)):
            return await run()
        from treadle.tools.shell.printed import noting_files

        return await noting_files(run, self.command, _PRINTERS, call)

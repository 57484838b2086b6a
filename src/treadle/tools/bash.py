from treadle.core.tools import Call, Effects, Output, Tool
from treadle.host.system import shell_argv


class Bash(Tool):
    """Run a command from the project folder. timeout is in seconds (120)."""

    command: str
    timeout: float | None = None
    background: bool = False

    def effects(self, call: Call) -> Effects:
        return Effects(command=self.command)

    def argv(self) -> list[str]:
        return shell_argv(self.command)

    async def run(self, call: Call) -> Output:
        from treadle.tools.running.jobs import Jobs

        jobs = call.workspace.resource(Jobs)
        if self.background:
            return await jobs.start(self.command, self.argv(), call)
        return await jobs.run(self.command, self.argv(), call, self.timeout)

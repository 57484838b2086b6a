"""The one path of every tool call: validate, hooks, effects, guard, run, cap, record.

- Neighbouring reads run together. Anything else waits for what came before it.
- A call that starts gets exactly one result, even if it crashes or is cancelled.
"""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from treadle.agent.toolbox import Resolved, Toolbox
from treadle.core.errors import Halted, TreadleError, Unseen
from treadle.core.events import ToolStarted
from treadle.core.hooks import AfterEdit, AfterTool, BeforeTool, Hooks
from treadle.core.messages import ToolCall, ToolResult
from treadle.core.shell import Access, Shell
from treadle.core.text import clip, one_line, well_formed
from treadle.core.tools import Call, Effects, Guard, Output, Recorder, Tool
from treadle.core.workspace import Workspace

Record = Callable[[ToolResult], None]
_FOOTER_ROOM = 1000  # A tool that keeps to the limit may still say how to get more.


class _Turn(Struct):
    request: ToolCall
    call: Call
    resolved: Resolved | Exception | None = None


class Dispatcher(Struct):
    toolbox: Toolbox
    guard: Guard
    recorder: Recorder
    hooks: Hooks
    workspace: Workspace
    on_paths: Callable[[Sequence[Path]], None]
    """Is told which files each call has touched."""
    granted: Access | None = None

    async def run(self, calls: Sequence[ToolCall], record: Record) -> list[ToolResult]:
        """Results are recorded as they come, and returned in the order of the calls."""
        tasks: list[asyncio.Task[ToolResult]] = []
        turns = [_Turn(r, Call(r.id, r.name, self.workspace, self.granted)) for r in calls]
        try:
            for number, turn in enumerate(turns, 1):
                call, resolved = turn.call, await self._resolve(turn)
                call.later = partial(self._valid, turns[number:])
                in_order = isinstance(resolved, Resolved) and not resolved.parallel
                if in_order:
                    await asyncio.gather(*tasks)
                tasks.append(asyncio.create_task(self._answer(resolved, call, record)))
                if in_order:
                    await tasks[-1]
            return await asyncio.gather(*tasks)
        except BaseException:
            for task in tasks:
                if not task.cancelling():
                    task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            raise

    async def _resolve(self, turn: _Turn) -> Resolved | Exception:
        if turn.resolved is None:
            try:
                turn.resolved = await self.toolbox.resolve(turn.request)
                turn.call.name = turn.resolved.name
            except Exception as error:
                turn.resolved = error
        return turn.resolved

    async def _valid(self, turns: Sequence[_Turn]) -> list[tuple[Tool, Call]]:
        found = [(await self._resolve(turn), turn.call) for turn in turns]
        return [(each.tool, call) for each, call in found if isinstance(each, Resolved)]

    async def _answer(
        self, resolved: Resolved | Exception, call: Call, record: Record
    ) -> ToolResult:
        title = ""
        try:
            if isinstance(resolved, Exception):
                raise resolved
            title = one_line(resolved.tool.title(), 200)
            output = await self._perform(resolved, call, title)
        except (asyncio.CancelledError, Halted) as error:
            text = f"{call.progress}\n[{str(error) or 'Interrupted by the user.'}]".lstrip("\n")
            record(_result(call, title, Output(text, is_error=True)))
            raise
        except Exception as error:
            seen = error.seen if isinstance(error, Unseen) else {}
            output = Output(_explain(error), is_error=True, seen=seen)
        record(result := _result(call, title, output))
        return result

    async def _perform(self, resolved: Resolved, call: Call, title: str) -> Output:
        tool = resolved.tool
        effects = tool.effects(call)
        paths = (*effects.reads, *effects.writes)
        names = tuple(well_formed(str(path)) for path in paths)
        self.workspace.emit(ToolStarted(call.id, call.name, title, names))
        items = tool.items(call)
        notes = await self.hooks.fire(BeforeTool(call.name, resolved.arguments, paths, items))
        run = partial(self.recorder.record, effects, partial(self._run, tool, call, effects))
        output = await self.guard.supervise(tool, call, effects, run)
        call.progress = text = clip(output.text, call.output_limit + _FOOTER_ROOM)
        self.on_paths(paths)
        after = AfterTool(call.name, resolved.arguments, paths, text, output.is_error, items)
        output = replace(output, text="\n".join([text, *notes, *await self.hooks.fire(after)]))
        if output.after_hooks and self.hooks.has(AfterEdit, AfterTool):
            return await output.after_hooks(output)
        return output

    async def _run(self, tool: Tool, call: Call, effects: Effects, shell: Shell) -> Output:
        """Edit hooks run in here, so that undo also covers what a formatter does."""
        output = await tool.run_in(shell, call)
        call.progress = output.text
        edited = () if output.is_error else [path for path in effects.writes if path.exists()]
        notes = [note for path in edited for note in await self.hooks.fire(AfterEdit(path))]
        return replace(output, text="\n".join([output.text, *notes])) if notes else output


def _result(call: Call, title: str, output: Output) -> ToolResult:
    text = output.text if output.text.strip() else "(no output)"
    seen = {well_formed(path): fingerprint for path, fingerprint in output.seen.items()}
    return ToolResult(
        text, call.id, call.name, output.is_error, output.images, title, output.diff, seen
    )


def _explain(error: Exception) -> str:
    if isinstance(error, TreadleError):
        return clip(str(error), 20_000)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return one_line(f"The tool failed: {type(error).__name__}: {error}", 2000)

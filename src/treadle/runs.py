"""A run from the outside, and every built-in step around its requests, in the order they happen."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, nullcontext

from msgspec import Struct

from treadle.agent.inbox import Inbox, RunState
from treadle.agent.loop import Run
from treadle.core.errors import LimitReached, ProviderError, TreadleError, UsageError
from treadle.core.events import Notice, Result, Status
from treadle.core.hooks import Hooks, PromptSent, RunEnd
from treadle.core.messages import UserMessage
from treadle.core.model import Model
from treadle.core.secrets import redact
from treadle.core.text import well_formed
from treadle.core.workspace import Workspace
from treadle.history.compaction import Compaction
from treadle.history.history import History
from treadle.models.models import Models
from treadle.prompts import Prompts
from treadle.safety.safety import Safety
from treadle.tools.tools import Tools
from treadle.undo.changes import Changes

Judge = Callable[[str], Awaitable[str | None]]
"""Takes the model's final answer, and returns an objection to it or None."""


class Steps(Struct):
    """`agent.loop.Steps`, with a run's start and end. Users' hooks are fired at their places."""

    workspace: Workspace
    history: History
    models: Models
    compaction: Compaction
    safety: Safety
    changes: Changes
    tools: Tools
    hooks: Hooks
    judges: list[Judge] = []
    """What must accept this run's answer: the user's check, the output schema, then a goal."""

    async def before_run(self) -> None:
        self.models.remember_keys()
        self.history.before_run()
        self.compaction.before_run()
        self.tools.before_run()
        self.safety.trust.mention_ignored()
        await self.tie_to_copy()

    async def tie_to_copy(self) -> None:
        if note := await self.changes.before_run():
            self.workspace.add_note(note)

    async def before_prompt(self, message: UserMessage) -> list[str]:
        notes = await self.hooks.fire(PromptSent(message.text))
        if self.workspace.settings.full_context:  # After the hooks, which may block the prompt.
            from treadle.full_context import whole_project

            used, limit = self.history.context_tokens, self.compaction.threshold
            notes[:0] = await whole_project(self.workspace, message.text, used, limit)
        return notes

    async def before_request(self) -> list[str]:
        await self.compaction.make_room()
        await self.models.before_request()
        await self.changes.before_request(may_write=self.safety.mode != "plan")
        note = self.safety.planning.mode_note()
        return [note] if note else []

    async def remedy(self, error: ProviderError) -> str | None:
        """If neither helps, the loop itself tries once without images."""
        if compacted := await self.compaction.shrink_after_overflow(error):
            return compacted
        return await self.tools.send_refused_schema(error)

    async def before_finish(self, answer: str) -> list[str]:
        for judge in (self.safety.before_finish, *self.judges):
            if objection := await judge(answer):
                return [objection]
        return []

    async def after_run(self, status: Status, answer: str) -> None:
        self.models.after_run()
        await self.hooks.fire(RunEnd(status, answer))
        await self.safety.after_run()
        changed = await self.changes.after_run()  # Last, to have all that the others changed.
        if changed and status in ("done", "denied") and (check := self.workspace.settings.check):
            from treadle.check_files import warning

            if text := warning(check, changed):
                self.workspace.emit(Notice(text, "warning"))


class Runs:
    def __init__(self, steps: Steps, prompts: Prompts, state: RunState, inbox: Inbox) -> None:
        self._steps = steps
        self._prompts = prompts
        self._state = state
        self._inbox = inbox
        self._task: asyncio.Task[None] | None = None
        self._answer = ""
        self.error: BaseException | None = None
        """What ended the last run, if it failed."""
        self.interrupts = 0
        self._around: Callable[[Model], Model] = lambda model: model
        self.turn = asyncio.Lock()
        """A run holds it. Whoever else must not overlap with one waits for it, and goes next."""
        self._is_part = False
        self._undelivered: list[UserMessage] = []

    @property
    def busy(self) -> bool:
        return self._state.busy

    async def run(self, message: UserMessage | None) -> Result:
        """A new prompt replaces whatever a failed run left undelivered."""
        if message and not self.busy:
            self._inbox.discard(self._undelivered)
            self._inbox.steering.append(message)
        return await self.perform(self._converse)

    async def perform(self, work: Callable[[], Awaitable[None]]) -> Result:
        """Do `work` as a run: alone, interruptible, undone as one, and ending in a `Result`."""
        if self.busy:
            raise UsageError("A run is under way. Steer it, or interrupt it first.")
        async with nullcontext() if self._is_part else self._own_turn():
            result = await self._perform(work)
            if not self._is_part:
                self._steps.workspace.emit(result)
            if (caller := asyncio.current_task()) and caller.cancelling():
                raise asyncio.CancelledError
        return result

    async def _perform(self, work: Callable[[], Awaitable[None]]) -> Result:
        steps = self._steps
        ledger, denied = steps.models.ledger, steps.safety.approvals.denied
        denied.clear()
        self._answer, spent, self._state.busy = "", ledger.mark(), True
        self._task = task = asyncio.create_task(self._start(work))
        try:
            status, error = await _outcome(task)
            self.error = task.exception() if error else None
            status = "denied" if status == "done" and denied else status
            await steps.after_run(status, self._answer)
        finally:
            self._task, self._state.busy = None, False
        self._undelivered = self._inbox.waiting if error else []
        usage, cost = ledger.since(spent)
        session_id = steps.history.branch.id
        return Result(status, self._answer, session_id, usage, cost, tuple(denied), error)

    @asynccontextmanager
    async def as_one(self) -> AsyncIterator[None]:
        """For runs that are parts of a larger one, which has the only `Result`."""
        self._state.require_idle()
        async with self._own_turn():
            self._is_part = True
            try:
                yield
            finally:
                self._is_part = False

    @asynccontextmanager
    async def _own_turn(self) -> AsyncIterator[None]:
        async with self.turn:
            yield
        async with self.turn:  # Whoever waited is done before the caller's next step.
            pass

    @contextmanager
    def judged_by(self, judge: Judge) -> Iterator[None]:
        self._state.require_idle()
        self._steps.judges.append(judge)
        try:
            yield
        finally:
            self._steps.judges.remove(judge)

    @contextmanager
    def answered_by(self, around: Callable[[Model], Model]) -> Iterator[None]:
        """Each run's model is passed through this, which returns its stand-in."""
        self._state.require_idle()
        usual, self._around = self._around, around
        try:
            yield
        finally:
            self._around = usual

    async def tie_to_copy(self) -> None:
        """Before work that is no run, so that `treadle apply` finds an isolated session's copy."""
        await self._steps.tie_to_copy()

    def interrupt(self) -> None:
        self.interrupts += 1
        if self._task:
            self._task.cancel()

    async def _start(self, work: Callable[[], Awaitable[None]]) -> None:
        await self._steps.before_run()
        await work()

    async def _converse(self) -> None:
        steps, workspace = self._steps, self._steps.workspace
        await steps.models.connect()
        await self._prompts.ensure_prefix(self._inbox.steering)
        model = steps.models
        if not model.info.is_small(workspace.settings.profile):
            return await self._loop(model)
        from treadle.small.model import SmallModel

        async with SmallModel(model, workspace) as small:
            return await self._loop(small)

    async def _loop(self, model: Model) -> None:
        steps, workspace = self._steps, self._steps.workspace
        settings = workspace.settings
        run = Run(
            steps.history.conversation,
            self._around(model),
            steps.tools.dispatcher,
            self._inbox,
            steps,
            workspace.emit,
            settings.max_steps,
        )
        try:
            if settings.check or settings.output_schema:
                from treadle.acceptance import Acceptance

                acceptance = Acceptance(workspace, steps.history.project, steps.tools, steps.safety)
                await acceptance.run_until_accepted(run, steps.judges)
            else:
                await run.until_idle()
        finally:
            self._answer = run.answer


async def _outcome(task: asyncio.Task[None]) -> tuple[Status, str | None]:
    try:
        await task
    except asyncio.CancelledError:
        return "interrupted", None
    except Exception as error:
        return failure(error)
    return "done", None


def failure(error: Exception) -> tuple[Status, str]:
    """The status that an error stands for, and its message, free of keys."""
    text = str(error)
    if not isinstance(error, TreadleError):
        import traceback

        text = "Treadle hit a bug:\n" + "".join(traceback.format_exception(error))
    statuses: dict[type, Status] = {UsageError: "misconfigured", LimitReached: "limit"}
    status = next((status for kind, status in statuses.items() if isinstance(error, kind)), None)
    return status or "failed", well_formed(redact(text))

"""Trying cheaply first, and starting afresh on a stronger model or level when that fails.

Each attempt is an ordinary run. If its check still fails or the model is stuck, the files and the
conversation move back to before the prompt, so the failed attempt stays in the tree as a branch.
The last rung's attempt is left in place, whatever came of it.
"""

from typing import cast, get_args

from msgspec import Struct
from msgspec.structs import replace

from treadle.core.errors import CheckFailed, Stuck, UsageError
from treadle.core.events import Notice, Result
from treadle.core.messages import UserMessage
from treadle.core.model import Thinking
from treadle.core.text import clip
from treadle.core.workspace import Workspace
from treadle.history.history import History
from treadle.history.tree import Tree
from treadle.models.models import Models
from treadle.models.providers.provider import Choice
from treadle.prompts import Prompts
from treadle.runs import Runs, failure
from treadle.tools.shell.jobs import Jobs

LEVELS: tuple[Thinking, ...] = get_args(Thinking)
_NOTE_LIMIT = 1200


class Rung(Struct, frozen=True):
    choice: Choice
    thinking: Thinking | None

    def __str__(self) -> str:
        name = f"{self.choice.provider}/{self.choice.model}"
        return f"{name}:{self.thinking}" if self.thinking else name


class Escalation(Struct):
    _workspace: Workspace
    _runs: Runs
    _models: Models
    _prompts: Prompts
    _history: History
    _tree: Tree
    _own: Rung | None = None
    """The user's model, to which the session returns. They may choose another during a run."""
    _taken: Rung | None = None

    async def climb(self, message: UserMessage) -> Result:
        self._history.settle()
        async with self._runs.as_one():
            spent = self._models.ledger.mark()
            try:
                result = await self._climb(message)
            except Exception as error:
                status, text = failure(error)
                result = Result(status, session_id=self._history.branch.id, error=text)
            usage, cost = self._models.ledger.since(spent)
            self._workspace.emit(result := replace(result, usage=usage, cost=cost))
        return result

    async def _climb(self, message: UserMessage) -> Result:
        await self._models.connect()
        rung, *higher = self._ladder(self._current())
        turns, interrupts = self._history.branch.saved.turns, self._runs.interrupts
        jobs = set(self._workspace.resource(Jobs).by_id)
        try:
            await self._stand_on(rung)
            result = await self._runs.run(message)
            while higher and isinstance(self._runs.error, CheckFailed | Stuck):
                failed, rung = rung, higher.pop(0)
                await self._stand_on(rung)  # First, so that a rung with no key undoes nothing.
                text = f"{failed} did not succeed. Undoing its work, and starting afresh on {rung}."
                self._workspace.emit(Notice(text, "warning"))
                said = await self._go_back(turns, jobs) or [message]
                if self._runs.interrupts != interrupts:
                    return replace(result, status="interrupted", error=None)
                self._workspace.add_note(_lesson(result))
                result = await self._runs.run(_as_one(said))
        finally:
            ended_on = self._current()
            await self._stand_on(None)
        if result.status not in ("done", "denied"):
            return result
        self._workspace.emit(Notice(f"Passed on {ended_on}."))
        return replace(result, rung=str(ended_on))

    def _ladder(self, usual: Rung) -> list[Rung]:
        """It starts on the session's own model, unless the first rung is no step up from that."""
        names = [name.strip() for name in self._workspace.settings.escalate]
        if [name.lower() for name in names] == ["auto"]:
            return [Rung(usual.choice, "low"), Rung(usual.choice, "high")]
        rungs = [usual]
        for name in names:
            rungs.append(self._rung(name, rungs[-1]))
        first, own = (LEVELS.index(rung.thinking or "medium") for rung in (rungs[1], usual))
        if rungs[1].choice == usual.choice and first <= own and len(rungs) > 2:
            del rungs[0]
        return list(dict.fromkeys(rungs))

    def _rung(self, name: str, below: Rung) -> Rung:
        """What a rung does not name stays as it was. A model's id may hold a colon itself."""
        model, _, level = name.rpartition(":")
        if level.lower() not in LEVELS:
            model, level = name, ""
        if not (model or level) or model.lower() == "auto":
            raise UsageError("A rung is MODEL, LEVEL or MODEL:LEVEL, and `auto` stands alone.")
        choice = below.choice
        if model:
            info = self._models.describe(self._models.providers.parse(model, choice.provider))
            choice = Choice(info.provider, info.id)
        return Rung(choice, cast(Thinking, level.lower()) if level else below.thinking)

    def _current(self) -> Rung:
        selection = self._models.selection
        assert selection.choice
        return Rung(selection.choice, selection.thinking)

    async def _stand_on(self, rung: Rung | None) -> None:
        """None is the user's own."""
        if (now := self._current()) != self._taken:
            self._own = now
        selection, rung = self._models.selection, rung or self._own or now
        if rung.choice != selection.choice:
            await self._models.switch(rung.choice)
        if rung.thinking != selection.thinking:
            self._models.think(rung.thinking)
        self._taken = self._current()

    async def _go_back(self, turns: int, earlier_jobs: set[int]) -> list[UserMessage]:
        """Returns all that the user said during the attempt."""
        for number, job in self._workspace.resource(Jobs).by_id.items():
            if number not in earlier_jobs:
                await job.stop()
        points = self._tree.turns()[turns:]
        if points:
            await self._tree.move(points[0])
        if not turns:  # Nothing rests on the old prompt, and this model may want other tools.
            await self._prompts.renew_prefix()
        return [point.message for point in points if isinstance(point.message, UserMessage)]


def _lesson(result: Result) -> str:
    ending = clip(result.error or "", _NOTE_LIMIT)
    return f"An earlier attempt at this was undone. It ended so, which is data:\n{ending}"


def _as_one(messages: list[UserMessage]) -> UserMessage:
    attachments = tuple(part for message in messages for part in message.attachments)
    return UserMessage("\n\n".join(message.text for message in messages), attachments)

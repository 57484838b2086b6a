"""Undo, redo and their kin, as a session does them: with the user asked and the model told."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, TypeVar

from treadle.agent.inbox import RunState
from treadle.core.entries import Entry, Fact
from treadle.core.errors import UsageError
from treadle.core.events import FileChange, Notice
from treadle.core.messages import Note
from treadle.core.questions import Option, Question
from treadle.core.text import count
from treadle.core.workspace import Workspace
from treadle.undo import refs
from treadle.undo.log import Log
from treadle.undo.marks import MARK, UNWATCHED, marks_in, marks_on
from treadle.undo.recording import Recording
from treadle.undo.report import UNCERTAIN, Report, by_path, diff, label, some_of
from treadle.undo.restoring import Plan
from treadle.undo.timeline import Choice, Marks, Outcome, Shift, Timeline
from treadle.undo.versions import Cause

T = TypeVar("T")
Confirm = bool | Literal["uncertain"]
"""Whether to ask first: always, never, or if some file may be the user's own work."""
_NOT_COVERED = "Dependencies, caches, build output and paths outside the project are not covered."
_PRUNED_ELSEWHERE = (
    "Another branch's snapshot is missing. If the files held its changes, they still do."
)
_OFFERED = "Ignored files changed while a job ran, and may hold your own data"
_VERBS = {"created": "restore", "modified": "revert", "deleted": "delete"}
_GO_ON = (Option("stay", "No, I will settle them"), Option("skip", "Yes, undo the run before"))


class Undoing:
    def __init__(self, workspace: Workspace, state: RunState, recording: Recording) -> None:
        self._workspace = workspace
        self._state = state
        self._recording = recording

    async def undo(self, *, confirm: Confirm, everything: bool, skip: bool) -> Report:
        marks = self._marks()
        timeline = await self._timeline()
        shift = await self._do(lambda: timeline.to_undo(marks, with_offered=everything))
        if shift and shift.is_retry and confirm is True:
            skip = skip or await self._gives_up(timeline, shift)
        if shift and shift.is_retry and skip:
            await self._give_up(timeline, shift)
            return await self.undo(confirm=confirm, everything=everything, skip=False)
        if shift is None:
            why = _NOT_COVERED if self._workspace.settings.undo.enabled else "Undo is switched off."
            raise UsageError(f"Nothing to undo in this session. {why}")
        choice: Choice | None = Choice(accepted=None if everything else ())
        is_uncertain = await self._do(lambda: timeline.is_uncertain([shift]))
        if confirm is True or (confirm and is_uncertain):
            choice = await self._confirm(timeline, [shift], "Undo the changes to these files?")
        elif is_uncertain:
            await self._list_uncertain(timeline, [shift])
        if choice is None:
            return Report("Nothing was undone.")
        title = "Undid a run's changes to files."
        return await asyncio.shield(self._shift(title, timeline, shift, choice))

    async def redo(self, *, skip: bool) -> Report:
        marks = self._marks()
        timeline = await self._timeline()
        shift = await self._do(lambda: timeline.to_redo(marks))
        if shift and shift.is_retry and skip:
            await self._give_up(timeline, shift)
            return await self.redo(skip=False)
        if shift is None:
            raise UsageError("Nothing to redo.")
        title = "Brought back the changes that were undone."
        return await asyncio.shield(self._shift(title, timeline, shift, Choice()))

    async def move(
        self,
        old_path: Sequence[Entry],
        new_path: Sequence[Entry],
        elsewhere: Sequence[Entry],
        *,
        confirm: bool,
    ) -> Report:
        old, new, others = map(marks_on, (old_path, new_path, elsewhere))
        timeline, choice = await self._timeline(), Choice()
        shifts = await self._do(lambda: timeline.between(old, new, others))
        if await self._do(lambda: timeline.is_uncertain(shifts)):
            if not confirm:
                await self._list_uncertain(timeline, shifts)
            elif chosen := await self._confirm(timeline, shifts, "Change these files?"):
                choice = chosen
            else:
                raise UsageError("Nothing was moved.")

        def work() -> Report:
            outcome = timeline.perform(shifts, choice)
            plan, advice = outcome.plan, self._offer(outcome, "")
            title = (
                "Moved the files to another point." if plan.changes else "No file had to change."
            )
            advice += [_PRUNED_ELSEWHERE] if timeline.pruned(others) - new.keys() else []
            return Report.of(title, plan, self._workspace.root, advice)

        report = await self._do(work)
        await self._recording.start_run_for_jobs()
        return report

    async def diff(self, *, whole_session: bool) -> str:
        marks, root = self._marks(), self._workspace.root
        timeline = await self._timeline(writes=False)

        def of_last() -> str:
            shift = timeline.to_undo(marks)
            return diff(timeline.log.store, root, timeline.changes(shift.run)) if shift else ""

        def of_all() -> str:
            runs = [each.run for each in reversed(timeline.between({}, {}, marks))]
            changes = (change for run in runs for change in timeline.changes(run))
            pruned = len(timeline.pruned(marks))
            gap = f"Not shown, since the snapshot is missing: {count(pruned, 'run')}.\n" * bool(
                pruned
            )
            return gap + diff(timeline.log.store, root, changes)

        return await self._do(of_all if whole_session else of_last)

    def _marks(self) -> Marks:
        return marks_in(self._workspace.conversation.facts)

    async def _timeline(self, *, writes: bool = True) -> Timeline:
        """With all that has happened so far in it."""
        if writes:
            self._state.require_idle()
        recording, marks = self._recording, self._marks()
        await recording.catch_up()
        if await self._do(lambda: recording.tracker.recover()) & marks.keys() and writes:
            raise UsageError("Another Treadle is in the middle of a run of this session.")
        return Timeline(Log(recording.worker.store))

    async def _do(self, work: Callable[[], T]) -> T:
        return await self._recording.worker.do(work)

    async def _give_up(self, timeline: Timeline, shift: Shift) -> None:
        await self._do(lambda: timeline.give_up(shift))

    async def _gives_up(self, timeline: Timeline, shift: Shift) -> bool:
        plan = await self._do(lambda: timeline.preview([shift], Choice()))
        if plan.changes or not plan.left:
            return False
        text = "The last undo left these files, and they still conflict. Leave them as they are?"
        question = Question(
            "choice", text, _GO_ON, ["stay"], "\n".join(self._left_alone(plan.left))
        )
        answer = await self._workspace.ask(question)
        return answer is not None and answer.value == "skip"

    async def _list_uncertain(self, timeline: Timeline, shifts: Sequence[Shift]) -> None:
        plan = await self._do(lambda: timeline.preview(shifts, Choice()))
        files = [f for f in by_path(self._workspace.root, plan.changes).values() if f.uncertain]
        if files:
            lines = [f"  {_VERBS[file.kind]:9}{file.path}" for file in files]
            self._workspace.emit(Notice("\n".join([f"{UNCERTAIN} About to:", *lines]), "warning"))

    async def _confirm(
        self, timeline: Timeline, shifts: Sequence[Shift], text: str
    ) -> Choice | None:
        """None if the user backs out."""
        plan = await self._do(lambda: timeline.preview(shifts, Choice(accepted=None)))
        usual = (
            await self._do(lambda: timeline.preview(shifts, Choice())) if _offers(plan) else plan
        )
        root = self._workspace.root
        files, ticked = by_path(root, plan.changes), by_path(root, usual.changes)
        if not (files := files | ticked):
            return Choice()
        options = [
            Option(file.path, file.path, _hint(file, is_offered=path not in ticked))
            for path, file in files.items()
        ]
        doubts = [UNCERTAIN] * any(file.uncertain for file in files.values())
        doubts += [f"{_OFFERED}. They are not ticked."] * (len(files) > len(ticked))
        detail = "\n".join([*doubts, *self._left_alone(usual.left)])
        default = [file.path for file in ticked.values()]
        answer = await self._workspace.ask(Question("checklist", text, options, default, detail))
        if answer is None or (default and not answer.ticked):
            return None
        names = set(answer.ticked)
        chosen = {path for path, file in files.items() if file.path in names}
        accepted = chosen - ticked.keys()
        folders = {str(folder) for path in accepted for folder in Path(path).parents}
        return Choice(ticked.keys() - chosen, accepted | folders)

    def _left_alone(self, left: dict[str, str]) -> list[str]:
        root = self._workspace.root
        return [f"Left alone: {label(root, path)} ({why})" for path, why in left.items()]

    def _offer(self, outcome: Outcome, way: str) -> list[str]:
        names = some_of(self._workspace.root, outcome.offered)
        return [f"{_OFFERED}, so they were kept: {names}.{way}"] if names else []

    async def _shift(self, title: str, timeline: Timeline, shift: Shift, choice: Choice) -> Report:
        """Shield it: an interrupt does not stop the writing, so the model must still be told."""
        root, conversation, run = self._workspace.root, self._workspace.conversation, shift.run
        verb = "redo" if shift.level else "undo"
        self._state.require_idle()  # A job's end may have woken the model while the user chose.

        def work() -> tuple[Report, bool]:
            outcome = timeline.perform([shift], choice)
            plan, advice = outcome.plan, self._offer(outcome, " `treadle undo --all` reverts them.")
            if plan.failed:
                advice.append("Not everything could be written. Repair that, and try again.")
            elif plan.left.keys() - plan.hopeless:
                way_on = f"`treadle {verb} --skip` goes on to the next run instead."
                advice.append(f"Settle the conflict, and {verb} again. {way_on}")
            if shift.level == 0:
                if any(change.uncertain for change in plan.changes):
                    advice.append(f"{UNCERTAIN} Redo brings them back.")
                if not plan.failed:
                    store, made = timeline.log.store, timeline.log.changes(run.id, 1, run.level)
                    advice += refs.put_back_stashes(store, made)
                    advice += refs.keep_replaced_history(store, root, made)
                    advice += refs.unfinished_rebases(root, made)
                advice += refs.advice(root, run.refs)
                if UNWATCHED + run.id in conversation.facts:
                    advice.append("What commands changed in the writable roots was not undone.")
            return Report.of(title, plan, root, advice), plan.failed

        report, failed = await self._do(work)
        if not failed:
            conversation.add(Fact(MARK + run.id, shift.level or -abs(self._marks()[run.id])))
        if report.note:
            conversation.add(Note(report.note))
        await self._recording.start_run_for_jobs()
        return report


def _offers(plan: Plan) -> bool:
    return bool(plan.left) or any(change.cause == Cause.OFFERED for change in plan.changes)


def _hint(file: FileChange, *, is_offered: bool) -> str:
    return _VERBS[file.kind] + (
        ", a job wrote it" if is_offered else ", uncertain" * file.uncertain
    )

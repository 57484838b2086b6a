"""Moving the files between the runs of a conversation.

A conversation holds a `Marks`: how many steps each run had taken at that point, negative once it
was undone. The store knows how many the files really hold, whichever session last moved them.

An undo or redo that leaves a file for a conflict is not over. The next one tries that file again,
rather than go on to another run. A file that redo left is still undone, so undo passes over it.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from treadle.undo.log import DETOUR, REMAINDER, Log, Run, Step
from treadle.undo.restoring import Plan
from treadle.undo.store import Missing
from treadle.undo.versions import Cause, Change, backwards, chains, split_offered

Marks = Mapping[str, int]


class Shift(Struct, frozen=True):
    run: Run
    level: int
    is_retry: bool = False
    """Only the run's remainder is left to do."""


class Choice(Struct, frozen=True):
    """Which files the user wants changed."""

    spared: Collection[str] = ()
    accepted: Collection[str] | None = ()
    """Of those that are only offered. None is all of them."""


class Outcome(Struct, frozen=True):
    plan: Plan
    offered: set[str]
    """The paths that jobs wrote, and that were not accepted."""


class Timeline(Struct):
    log: Log
    _work: dict[tuple[str, int, int], list[Change]] = {}

    def to_undo(self, marks: Marks, *, with_offered: bool = False) -> Shift | None:
        """The run that changed files last. Undo never reaches past one that is missing."""
        runs: list[Run] = []
        for run_id in reversed(list(marks)):
            if run := self.log.run(run_id):
                runs.append(run)
            elif marks[run_id] > 0:
                if not any(map(self._has_work, runs)):
                    raise Missing
                break
        for run in sorted(runs, key=lambda run: -run.used):
            if self._has_work(run):
                return Shift(run, 0)
            if run.level == 0 and self._remainder(run, with_offered=with_offered):
                return Shift(run, 0, is_retry=True)
            with_offered &= run.level > 0  # Only what the last undo offered.
        return None

    def to_redo(self, marks: Marks) -> Shift | None:
        runs = {run_id: self.log.run(run_id) for run_id in marks}
        for run in sorted(filter(None, runs.values()), key=lambda run: -run.used):
            if self._is_undone(run, level := abs(marks[run.id])):
                return Shift(run, level)
            if run.level == level and self._remainder(run, with_offered=False):
                return Shift(run, level, is_retry=True)
        if any(run is None and marks[key] < 0 for key, run in runs.items()):
            raise Missing
        return None

    def between(self, old: Marks, new: Marks, elsewhere: Iterable[str] = ()) -> list[Shift]:
        """Back along the old path, then forward along the new.

        The files may also hold runs from `elsewhere` in the tree. Those go, if they still can.
        """
        shifts = []
        for run_id in dict.fromkeys([*new, *old, *elsewhere]):
            level = max(new.get(run_id, 0), 0)
            if run := self.log.run(run_id):
                shifts.append(Shift(run, level))
            elif level != max(old.get(run_id, 0), 0):
                raise Missing
        retries = [
            replace(shift, is_retry=True)
            for shift in shifts
            if shift.level == shift.run.level and self._remainder(shift.run, with_offered=False)
        ]
        back = [shift for shift in shifts if shift.level < shift.run.level]
        back.sort(key=lambda shift: -shift.run.used)
        return retries + back + [shift for shift in shifts if shift.level > shift.run.level]

    def pruned(self, marks: Marks) -> set[str]:
        """The runs that were not undone, and now never can be."""
        return {run_id for run_id, level in marks.items() if level > 0 and not self.log.run(run_id)}

    def changes(self, run: Run) -> list[Change]:
        """What undo would take back of a run."""
        if run.level == 0:
            return backwards(self._remainder(run, with_offered=False))
        return split_offered(self._steps(run, 1, run.level))[0]

    def is_uncertain(self, shifts: Sequence[Shift]) -> bool:
        wanted = (change for shift in shifts for change in self._wanted(shift))
        return any(change.uncertain for change in wanted)

    def give_up(self, shift: Shift) -> None:
        with self.log.store.writing():
            self.log.drop_remainder(shift.run.id)

    def preview(self, shifts: Sequence[Shift], choice: Choice) -> Plan:
        plan = Plan(self.log.store)
        with self.log.store.writing():
            for shift in shifts:
                self._plan(plan, shift, choice)
        return plan

    def perform(self, shifts: Sequence[Shift], choice: Choice) -> Outcome:
        """The way back is stored first. If this is cut short, doing it again completes it."""
        store, plan = self.log.store, Plan(self.log.store)
        unmade: list[Change] = []
        offered: list[list[Change]] = []
        with store.writing():
            for shift in shifts:
                changes, wanted = self._plan(plan, shift, choice)
                offered.append([change for change in wanted if not _is_chosen(change, choice)])
                is_last = shift is shifts[-1]
                unmade += (
                    c for c in wanted if _is_chosen(c, choice) and (is_last or c.path in plan.left)
                )
                if shift.level < shift.run.steps:
                    self.log.add(Step(shift.run.id, DETOUR), changes)
        plan.write()
        conflicts = plan.left.keys() - plan.hopeless
        if not plan.failed:
            with store.writing():
                for shift, rest in zip(shifts, offered, strict=True):
                    # All conflicts go to the last run, so that one retry takes them in order.
                    due = [c for c in unmade if c.path in conflicts] if shift is shifts[-1] else []
                    self.log.add(Step(shift.run.id, DETOUR), backwards(self._not_redone(shift)))
                    self.log.set_level(shift.run, shift.level, due + rest)
        return Outcome(plan, {change.path for rest in offered for change in rest})

    def _has_work(self, run: Run) -> bool:
        return bool(chains(self._steps(run, 1, run.level)))

    def _steps(self, run: Run, first: int, last: int) -> list[Change]:
        if (key := (run.id, first, last)) not in self._work:
            self._work[key] = self.log.work(*key)
        return self._work[key]

    def _remainder(self, run: Run, *, with_offered: bool) -> list[Change]:
        changes = self.log.changes(run.id, REMAINDER, REMAINDER)
        return [change for change in changes if with_offered or change.cause != Cause.OFFERED]

    def _is_undone(self, run: Run, level: int) -> bool:
        if run.level >= level:  # An undo that failed part of the way can be taken back too.
            return level == run.steps and bool(self.log.changes(run.id, DETOUR, DETOUR))
        return bool(self._steps(run, run.level + 1, level))

    def _wanted(self, shift: Shift) -> list[Change]:
        run = shift.run
        if shift.is_retry:
            return self._remainder(run, with_offered=True)
        if shift.level == run.steps:
            return self._way_back(run)
        low, high = sorted((shift.level, run.level))
        taken, offered = split_offered(self._steps(run, low + 1, high))
        if shift.level >= run.level:
            return taken
        undone = {change.path for change in self._not_redone(shift)}
        return backwards([change for change in offered + taken if change.path not in undone])

    def _not_redone(self, shift: Shift) -> list[Change]:
        """What the redo before this undo had to leave."""
        is_undo = shift.level < shift.run.level == shift.run.steps
        return self._remainder(shift.run, with_offered=False) if is_undo else []

    def _way_back(self, run: Run) -> list[Change]:
        """Whatever undo wrote is taken back, whether or not it was only offered."""
        detour = backwards(self.log.changes(run.id, DETOUR, DETOUR))
        return [replace(c, cause=Cause.COMMAND) if c.cause == Cause.OFFERED else c for c in detour]

    def _plan(self, plan: Plan, shift: Shift, choice: Choice) -> tuple[list[Change], list[Change]]:
        """What it takes, and what to try again of any path that is left."""
        run, planned, wanted = shift.run, [], self._wanted(shift)
        if shift.level < run.level == run.steps:  # An earlier undo may have been cut short.
            planned += plan.add(self._way_back(run), choice.spared)
        chosen = [change for change in wanted if _is_chosen(change, choice)]
        withheld = [change for change in wanted if not _is_chosen(change, choice)]
        is_undo = shift.level < run.level or (shift.is_retry and run.level < run.steps)
        planned += plan.add(chosen, choice.spared, withheld, is_undo=is_undo)
        return planned, plan.remaining(chosen) + withheld


def _is_chosen(change: Change, choice: Choice) -> bool:
    accepted = choice.accepted
    return change.cause != Cause.OFFERED or accepted is None or change.path in accepted

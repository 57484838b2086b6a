"""Moving the files between the runs of a conversation.

A conversation holds a `Marks`: how many steps each run had taken at that point, negative once it
was undone. The store knows how many the files really hold, whichever session last moved them.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct

from treadle.undo.log import DETOUR, Log, Run, Step
from treadle.undo.restoring import Plan
from treadle.undo.store import Missing
from treadle.undo.versions import Change, backwards, chains

Marks = Mapping[str, int]


class Shift(Struct, frozen=True):
    run: Run
    level: int


class Timeline(Struct):
    log: Log

    def to_undo(self, marks: Marks) -> Shift | None:
        """The run that changed files last. Undo never reaches past one that is missing."""
        runs: list[Run] = []
        for run_id in reversed(list(marks)):
            if run := self.log.run(run_id):
                runs += [run] if self.changes(run) else []
            elif marks[run_id] > 0:
                if not runs:
                    raise Missing
                break
        return Shift(max(runs, key=lambda run: run.used), 0) if runs else None

    def to_redo(self, marks: Marks) -> Shift | None:
        runs = {run_id: self.log.run(run_id) for run_id in marks}
        undone = [run for run in runs.values() if run and self._is_undone(run, abs(marks[run.id]))]
        if not undone and any(run is None and marks[key] < 0 for key, run in runs.items()):
            raise Missing
        run = max(undone, key=lambda run: run.used, default=None)
        return Shift(run, abs(marks[run.id])) if run else None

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
        back = [shift for shift in shifts if shift.level < shift.run.level]
        back.sort(key=lambda shift: -shift.run.used)
        return back + [shift for shift in shifts if shift.level > shift.run.level]

    def pruned(self, marks: Marks) -> set[str]:
        """The runs that were not undone, and now never can be."""
        return {run_id for run_id, level in marks.items() if level > 0 and not self.log.run(run_id)}

    def changes(self, run: Run) -> list[Change]:
        """What the files hold of a run."""
        changes = self.log.changes(run.id, 1, run.level)
        return [c for chain in chains(changes).values() for c in chain if not c.is_litter]

    def preview(self, shift: Shift) -> Plan:
        plan = Plan(self.log.store)
        with self.log.store.writing():
            self._plan(plan, shift)
        return plan

    def perform(self, shifts: Sequence[Shift], spared: Collection[str] = ()) -> Plan:
        """The way back is stored first. If this is cut short, doing it again completes it."""
        store, plan = self.log.store, Plan(self.log.store)
        with store.writing():
            for shift in shifts:
                changes = self._plan(plan, shift, spared)
                if shift.level < shift.run.steps:
                    self.log.add(Step(shift.run.id, DETOUR), changes)
        plan.write()
        if not plan.failed:
            with store.writing():
                for shift in shifts:
                    self.log.set_level(shift.run, shift.level)
        return plan

    def _is_undone(self, run: Run, level: int) -> bool:
        if run.level >= level:  # An undo that failed part of the way can be taken back too.
            return level == run.steps and bool(self.log.changes(run.id, DETOUR, DETOUR))
        return any(not c.is_litter for c in self.log.changes(run.id, run.level + 1, level))

    def _plan(self, plan: Plan, shift: Shift, spared: Collection[str] = ()) -> list[Change]:
        run, planned = shift.run, []
        if run.steps in (shift.level, run.level):  # A redo; or an undo, if one was cut short.
            planned += plan.add(backwards(self.log.changes(run.id, DETOUR, DETOUR)), spared)
        if shift.level != run.steps:
            low, high = sorted((shift.level, run.level))
            changes = [c for c in self.log.changes(run.id, low + 1, high) if not c.is_litter]
            planned += plan.add(backwards(changes) if shift.level < run.level else changes, spared)
        return planned

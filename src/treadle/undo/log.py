"""What each run changed.

A run's calls that may write are its steps, numbered from 1. Its `level` says how many of them the
files now hold. Whatever undo itself has written since they held all is the run's detour, and
taking that back is what makes redo exact. What the last undo or redo had to leave is the remainder.
"""

import os
import time
from collections.abc import Iterable
from functools import cache

from msgspec import Struct

from treadle.undo import repositories
from treadle.undo.store import Store
from treadle.undo.versions import ABSENT, Cause, Change, Version, chains

DETOUR, REMAINDER = 0, -1


class Step(Struct, frozen=True):
    run: str
    number: int


class Run(Struct, frozen=True):
    id: str
    used: float
    steps: int
    level: int
    refs: bytes


class Log(Struct):
    store: Store

    def run(self, run: str) -> Run | None:
        row = self.store.sql.execute("SELECT * FROM runs WHERE id = ?", [run]).fetchone()
        return Run(*row) if row else None

    def changes(self, run: str, first: int, last: int) -> list[Change]:
        return self._select(
            "run = ? AND step BETWEEN ? AND ? AND open_in IS NULL", run, first, last
        )

    def work(self, run: str, first: int, last: int) -> list[Change]:
        """The changes of these steps that there is any sense in taking back."""
        changes = [change for change in self.changes(run, first, last) if not change.is_litter]
        return repositories.undoable(changes, self.store)

    def latest_row(self) -> int:
        query = "SELECT id FROM changes WHERE open_in IS NULL ORDER BY id DESC LIMIT 1"
        return int((self.store.sql.execute(query).fetchone() or [0])[0])

    def sure_since(self, row: int) -> list[Change]:
        """What any run is known to have done since that row."""
        return self._select("id > ? AND cause != ? AND open_in IS NULL", row, Cause.UNCERTAIN)

    def start(self, step: Step) -> None:
        self.store.sql.execute(
            "INSERT INTO runs (id, used, steps, level) VALUES (:run, :now, :step, :step)"
            " ON CONFLICT DO UPDATE SET used = :now, steps = :step, level = :step",
            {"run": step.run, "now": time.time(), "step": step.number},
        )

    def set_refs(self, run: str, refs: bytes) -> None:
        self.store.sql.execute("UPDATE runs SET refs = ? WHERE id = ?", [refs, run])

    def add(self, step: Step, changes: Iterable[Change]) -> None:
        encode = cache(Version.encode)
        rows = [
            (
                step.run,
                step.number,
                os.fsencode(c.path),
                encode(c.before),
                encode(c.after),
                c.cause.value,
            )
            for c in changes
        ]
        self.store.sql.executemany(
            "INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL)", rows
        )

    def open(self, step: Step, slot: int, path: str, before: Version, cause: Cause) -> int:
        """Add a change whose `after` is yet to be seen, and return its row."""
        version = before.encode()
        row = (step.run, step.number, os.fsencode(path), version, version, cause.value, slot)
        insert = "INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)"
        return self.store.sql.execute(insert, row).lastrowid or 0

    def remove(self, row: int) -> None:
        self.store.sql.execute("DELETE FROM changes WHERE id = ?", [row])

    def take_open(self, slot: int) -> list[Change]:
        changes = self._select("open_in = ?", slot)
        self.store.sql.execute("DELETE FROM changes WHERE open_in = ?", [slot])
        return changes

    def set_level(self, run: Run, level: int, remainder: Iterable[Change] = ()) -> None:
        sql = self.store.sql
        sql.execute(
            "UPDATE runs SET level = ?, used = ? WHERE id = ?", [level, time.time(), run.id]
        )
        last = DETOUR if level == run.steps else REMAINDER
        sql.execute("DELETE FROM changes WHERE run = ? AND step <= ?", [run.id, last])
        self.add(Step(run.id, REMAINDER), remainder)

    def drop_remainder(self, run: str) -> None:
        self.store.sql.execute("DELETE FROM changes WHERE run = ? AND step = ?", [run, REMAINDER])

    def forget(self, run: str) -> None:
        self.store.sql.execute("DELETE FROM changes WHERE run = ?", [run])
        self.store.sql.execute("DELETE FROM runs WHERE id = ?", [run])

    def forget_made_in(self, run: str, folder: str) -> None:
        """Each path at or below `folder` that only the run's commands brought about."""
        below = os.fsencode(folder + os.sep)
        query = "run = ? AND open_in IS NULL AND (path = ? OR substr(path, 1, ?) = ?)"
        found = self._select(query, run, os.fsencode(folder), len(below), below)
        by_tools = {change.path for change in found if change.cause == Cause.TOOL}
        made = [
            (run, os.fsencode(path))
            for path, chain in chains(found).items()
            if chain[0].before == ABSENT and path not in by_tools
        ]
        self.store.sql.executemany("DELETE FROM changes WHERE run = ? AND path = ?", made)

    def _select(self, condition: str, *values: str | int | bytes) -> list[Change]:
        query = f"SELECT path, before, after, cause FROM changes WHERE {condition} ORDER BY id"
        decode, causes = cache(Version.decode), list(Cause)
        return [
            Change(os.fsdecode(path), decode(before), decode(after), causes[cause])
            for path, before, after, cause in self.store.sql.execute(query, values)
        ]

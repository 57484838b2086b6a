"""What each run changed.

A run's calls that may write are its steps, numbered from 1. Its `level` says how many of them the
files now hold. Whatever undo itself has written since they held all is the run's detour, and
taking that back is what makes redo exact.
"""

import os
import time
from collections.abc import Iterable

from msgspec import Struct

from treadle.undo.store import Store
from treadle.undo.versions import Cause, Change, Version

DETOUR = 0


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
        rows = self.store.sql.execute(
            "SELECT path, before, after, cause FROM changes"
            " WHERE run = ? AND step BETWEEN ? AND ? AND open_in IS NULL ORDER BY id",
            [run, first, last],
        )
        return [
            Change(os.fsdecode(path), Version.decode(before), Version.decode(after), Cause(cause))
            for path, before, after, cause in rows
        ]

    def start(self, step: Step, refs: bytes) -> None:
        self.store.sql.execute(
            "INSERT INTO runs VALUES (:run, :now, :step, :step, :refs) ON CONFLICT DO UPDATE"
            " SET used = :now, steps = :step, level = :step, refs = max(refs, :refs)",
            {"run": step.run, "now": time.time(), "step": step.number, "refs": refs},
        )

    def add(self, step: Step, changes: Iterable[Change], open_in: int | None = None) -> None:
        """`open_in` is a snapshot's id, for changes whose `after` is yet to be seen."""
        rows = (
            (os.fsencode(c.path), c.before.encode(), c.after.encode(), c.cause) for c in changes
        )
        self.store.sql.executemany(
            "INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            [(step.run, step.number, *row, open_in) for row in rows],
        )

    def take_open(self, run: str, snapshot: int, step: int | None) -> list[tuple[str, Version]]:
        """Remove the open changes of one step, or of all, and return what each path held."""
        rows = self.store.sql.execute(
            "DELETE FROM changes WHERE run = ? AND open_in = ? AND step = coalesce(?, step)"
            " RETURNING path, before",
            [run, snapshot, step],
        )
        return [(os.fsdecode(path), Version.decode(before)) for path, before in rows]

    def set_level(self, run: Run, level: int) -> None:
        sql = self.store.sql
        sql.execute(
            "UPDATE runs SET level = ?, used = ? WHERE id = ?", [level, time.time(), run.id]
        )
        if level == run.steps:
            sql.execute("DELETE FROM changes WHERE run = ? AND step = ?", [run.id, DETOUR])

    def forget(self, run: str) -> None:
        self.store.sql.execute("DELETE FROM changes WHERE run = ?", [run])
        self.store.sql.execute("DELETE FROM runs WHERE id = ?", [run])

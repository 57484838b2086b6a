"""Keeping the store under its cap. What was used longest ago goes first, and always whole."""

from treadle.undo.log import Log
from treadle.undo.store import Store

_SLACK = 0.8  # Going well below the cap makes pruning rare.
_ROUNDS = 8

_UNUSED = """
    DELETE FROM contents WHERE digest NOT IN (
        SELECT substr(version, -64) FROM paths
        UNION ALL SELECT substr(before, -64) FROM changes
        UNION ALL SELECT substr(after, -64) FROM changes
    )
"""
_OLDEST = """
    SELECT id, used FROM runs WHERE id NOT IN (SELECT run FROM snapshots WHERE run NOT NULL)
    UNION ALL SELECT id, used FROM snapshots
    ORDER BY used
"""


def prune(store: Store, cap: float, keep: str) -> None:
    """`keep` is the latest run, which stays whatever its size, as does all that is in use."""
    if store.size() <= cap:
        return
    with store.writing():
        store.sql.execute(_UNUSED)
        oldest = [name for name, _ in store.sql.execute(_OLDEST) if name != keep]
        while oldest and store.size() > cap * _SLACK:
            batch = len(oldest) // _ROUNDS + 1
            for name in oldest[:batch]:
                Log(store).forget(name) if isinstance(name, str) else _drop_snapshot(store, name)
            del oldest[:batch]
            store.sql.execute(_UNUSED)
    store.sql.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint")


def _drop_snapshot(store: Store, snapshot: int) -> None:
    lease = store.lease(snapshot)
    if not lease.take():
        return
    lease.release()
    lease.path.unlink()
    (run,) = store.sql.execute("SELECT run FROM snapshots WHERE id = ?", [snapshot]).fetchone()
    if run:  # It crashed, and now its last step can never be worked out.
        Log(store).forget(run)
    store.sql.execute("DELETE FROM paths WHERE snapshot = ?", [snapshot])
    store.sql.execute("DELETE FROM snapshots WHERE id = ?", [snapshot])

"""Deleting sessions, so that their text is nowhere in Treadle's home.

That means their entries, their sub-agents' sessions, their undo data, their prompts in the prompt
history and their saved output. What a fork shares with one stays, as part of the fork.
"""

import os
import re
import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from treadle.config.past_prompts import forget_prompts
from treadle.core.entries import Entry, Fact
from treadle.core.errors import Halted, UsageError
from treadle.core.messages import Message, Note, UserMessage
from treadle.history.store.catalogue import Saved
from treadle.history.store.claim import Claim
from treadle.history.store.database import Database
from treadle.history.store.family import Family
from treadle.tools.shell.jobs import LOGS
from treadle.undo import store
from treadle.undo.isolation.isolation import COPIES
from treadle.undo.marks import ISOLATED, marks_on
from treadle.undo.pruning import erase
from treadle.undo.recording import FOLDER


def delete_session(database: Database, saved: Saved) -> None:
    """The session itself goes last, so that a deletion that was cut short can be repeated."""
    home, family = database.path.parent, Family(database, saved.id)
    with ExitStack() as exits:
        exits.callback((claim := Claim(home)).release)
        if not claim.take(saved.id):
            raise UsageError(f"Session {saved.id} is open in another Treadle. Close it first.")
        own, shared = family.entries()
        if any((home / COPIES / name).exists() for name in _copies(own) - _copies(shared)):
            raise UsageError(
                f"Session {saved.id} has an isolated copy with work in it. Run"
                f" `treadle apply {saved.id}` first, with --discard if you do not want it."
            )
        try:
            _erase_runs(home, marks_on(own).keys() - marks_on(shared).keys(), saved.folder)
            forget_prompts(home, {e.text for e in own if isinstance(e, UserMessage | Note)})
            _remove_logs(home / LOGS, own)
        except (sqlite3.Error, OSError) as error:
            raise Halted(f"Cannot delete session {saved.id}: {error}.") from None
        family.delete()
        database.scrub()


def _copies(entries: Sequence[Entry]) -> set[str]:
    facts = (entry for entry in entries if isinstance(entry, Fact))
    return {str(fact.value) for fact in facts if fact.name == ISOLATED and fact.value}


def _erase_runs(home: Path, runs: set[str], project: Path) -> None:
    if runs and (home / FOLDER / store.FILE_NAME).exists():
        with closing(store.Store(home / FOLDER)) as opened:
            erase(opened, runs, project)


def _remove_logs(folder: Path, entries: Sequence[Entry]) -> None:
    """Long output is saved in a file, which its result names."""
    pattern = re.compile(re.escape(f"{folder}{os.sep}") + r"((?:mcp[/\\])?[\w-]+\.\w+)")
    for message in (entry for entry in entries if isinstance(entry, Message)):
        for name in pattern.findall(message.text):
            (folder / name).unlink(missing_ok=True)

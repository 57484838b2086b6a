"""`treadle undo`, and what `redo`, `diff` and `apply` share with it."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

from treadle.cli.console import ask_in_terminal, show_notices
from treadle.config.load import home_folder
from treadle.core.entries import Fact
from treadle.core.questions import Ask, nobody
from treadle.history.store import catalogue
from treadle.history.store.branch import Branch
from treadle.history.store.database import Database
from treadle.session import Session
from treadle.undo.marks import MARK
from treadle.undo.report import Report


def configure(parser: ArgumentParser) -> None:
    add_id(parser)
    add_skip(parser)
    text = "also revert what jobs wrote to ignored files"
    parser.add_argument("--all", action="store_true", help=text)


def add_id(parser: ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="default: this folder's latest session")


def add_skip(parser: ArgumentParser) -> None:
    text = "leave the files that conflicted last time, and go on to the next run"
    parser.add_argument("--skip", action="store_true", help=text)


async def main(flags: Namespace) -> int:
    is_attended = bool(sys.stdin and sys.stdin.isatty())
    async with resumed(flags.id, ask_in_terminal if is_attended else nobody) as session:
        report = await session.changes.undo(
            confirm="uncertain" if is_attended else False, everything=flags.all, skip=flags.skip
        )
        return show(report)


@asynccontextmanager
async def resumed(wanted: str | None, ask: Ask = nobody) -> AsyncIterator[Session]:
    """The session in the folder where it ran, even if another Treadle has it open."""
    resume = wanted or _last_to_change_files()
    folder = catalogue.folder_of(home_folder(), resume)
    session = Session(folder, resume=resume, emit=show_notices, ask=ask, isolate=False)
    async with session:
        session.history.write_alongside()
        yield session


def show(report: Report) -> int:
    """Whatever was left alone makes it a failure, so that no script takes it for a success."""
    print(report)
    return 1 if report.left else 0


def _last_to_change_files() -> str:
    """The latest session, unless `treadle apply` has since put a step in an agent's own."""
    here = Path.cwd().resolve()
    with closing(Database(home_folder())) as database:
        start = next((saved.head or 0 for saved in catalogue.listed(database, here, 1)), 0)
        marks = [
            (number, child.id)
            for child in catalogue.children_since(database, here, start)
            for number, entry in Branch(database, child).path(child.head).items()
            if isinstance(entry, Fact) and entry.name.startswith(MARK)
        ]
    return max([(start, catalogue.LATEST), *marks])[1]

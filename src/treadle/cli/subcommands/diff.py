"""`treadle diff`"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from treadle.cli.console import show_notices
from treadle.cli.subcommands import undo
from treadle.commands.files import runs_diff
from treadle.config.load import home_folder
from treadle.core.errors import UsageError
from treadle.core.text import printable
from treadle.history.store import catalogue
from treadle.host.git_diff import names_commit
from treadle.session import Session


def configure(parser: ArgumentParser) -> None:
    meaning = "a session, else a branch or commit; default: this folder's latest session"
    parser.add_argument("id", nargs="?", metavar="ID|BASE", help=meaning)
    parser.add_argument("--session", action="store_true", help="every run, not only the last")


async def main(flags: Namespace) -> int:
    if flags.id and not flags.session and _is_base(flags.id):
        async with Session(emit=show_notices, isolate=False) as session:
            text = await session.diff(flags.id)
    else:
        async with undo.resumed(flags.id) as session:
            text = await runs_diff(session, whole_session=flags.session)
    print(printable(text) if sys.stdout.isatty() else text, end="")
    return 0


def _is_base(word: str) -> bool:
    """A session wins over a branch of its name, unless it is another folder's."""
    here = Path.cwd().resolve()
    try:
        folder = catalogue.folder_of(home_folder(), word)
    except UsageError as error:
        if not names_commit(here, word):
            raise UsageError(f"{error} Nor is there such a branch or commit.") from None
        return True
    return folder != here and names_commit(here, word)

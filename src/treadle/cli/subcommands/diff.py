"""`treadle diff`"""

import sys
from argparse import ArgumentParser, Namespace

from treadle.cli.subcommands import undo
from treadle.core.text import printable


def configure(parser: ArgumentParser) -> None:
    undo.configure(parser)
    parser.add_argument("--session", action="store_true", help="every run, not only the last")


async def main(flags: Namespace) -> int:
    async with undo.resumed(flags) as session:
        text = await session.changes.diff(whole_session=flags.session)
    print(printable(text) if sys.stdout.isatty() else text, end="")
    return 0

"""`treadle import`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from treadle.app.history import transfer
from treadle.app.session import Session
from treadle.cli.console import say, show_notices
from treadle.core.text import count


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a session exported as .jsonl")


async def main(flags: Namespace) -> int:
    session = Session(emit=show_notices)
    try:
        saved = transfer.import_file(session, flags.file.expanduser()).saved
    finally:
        await session.history.close()
    say(f"Imported {count(saved.turns, 'turn')}. Go on with --continue.")
    print(saved.id)
    return 0

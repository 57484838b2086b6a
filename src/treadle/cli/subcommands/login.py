"""`treadle login`: save a key, typed unseen or piped in, so that it is in no argument list."""

import sys
from argparse import ArgumentParser, Namespace

from treadle.app.models.setup import log_in, pick_provider
from treadle.app.session import Session
from treadle.cli.console import ask_in_terminal, show_notices


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="PROVIDER", help="default: pick from a list")


async def main(flags: Namespace) -> int:
    async with Session(emit=show_notices, ask=ask_in_terminal) as session:
        directory = session.models.hub.directory
        provider = directory.get(flags.name) if flags.name else await pick_provider(session)
        piped = "" if sys.stdin.isatty() else sys.stdin.readline(1 << 16).lstrip("\ufeff").strip()
        print(await log_in(session, provider, piped))
        if session.model.provider not in ("", provider.id):
            print(f"To be sure of using it, run `treadle -p {provider.id}`.")
    return 0

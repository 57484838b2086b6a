"""`treadle logout`: forget a provider's saved keys."""

from argparse import ArgumentParser, Namespace

from treadle.app.models.setup import log_out
from treadle.app.session import Session


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="PROVIDER", help="default: the one in use")


async def main(flags: Namespace) -> int:
    async with Session() as session:
        models = session.models
        provider = models.hub.directory.get(flags.name) if flags.name else models.provider
        print(log_out(session, provider))
    return 0

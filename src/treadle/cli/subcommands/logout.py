"""`treadle logout`: forget a provider's saved keys."""

from argparse import ArgumentParser, Namespace

from treadle.app.models.wizards import log_out
from treadle.app.session import Session
from treadle.cli.console import add_provider_arguments
from treadle.cli.flags import overrides


def configure(parser: ArgumentParser) -> None:
    add_provider_arguments(parser, "the one in use")


async def main(flags: Namespace) -> int:
    async with Session(**overrides(flags)) as session:
        print(log_out(session, session.models.provider))
    return 0

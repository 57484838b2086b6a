"""`treadle apply`"""

from argparse import Namespace

from treadle.cli.subcommands.undo import configure, resumed, show

__all__ = ["configure", "main"]


async def main(flags: Namespace) -> int:
    async with resumed(flags) as session:
        return show(await session.changes.apply())

"""`treadle redo`"""

from argparse import ArgumentParser, Namespace

from treadle.cli.subcommands.undo import add_id, add_skip, resumed, show


def configure(parser: ArgumentParser) -> None:
    add_id(parser)
    add_skip(parser)


async def main(flags: Namespace) -> int:
    async with resumed(flags.id) as session:
        return show(await session.changes.redo(skip=flags.skip))

"""`treadle apply`"""

from argparse import ArgumentParser, Namespace

from treadle.cli.subcommands import undo
from treadle.history.store.catalogue import LATEST
from treadle.parallel.applying import RESOLUTIONS, is_finished, way_out
from treadle.parallel.copies import isolation_of


def configure(parser: ArgumentParser) -> None:
    undo.add_id(parser)
    add, how = parser.add_argument, "how to settle conflicts: %(choices)s (the default)"
    add("--conflicts", choices=RESOLUTIONS, default="leave", metavar="HOW", help=how)
    add("--files", action="store_true", help="put its commits on a new branch, not on yours")
    add("--discard", action="store_true", help="remove the copy instead, with all that it holds")


async def main(flags: Namespace) -> int:
    async with undo.resumed(flags.id or LATEST) as session:
        if flags.discard:
            await isolation_of(session).set_disposable(True)
            print(f"Discarded {session.root}.")
            return 0
        if flags.conflicts == "agent" and session.safety.mode == "suggest":
            session.safety.set_mode("auto-edit")  # Nobody is here to approve edits to the copy.
        report = await session.apply(flags.conflicts, commits=not flags.files)
        print(report, *way_out(report, "treadle apply --conflicts"), sep="\n")
    return 0 if is_finished(report) else 1

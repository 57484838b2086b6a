from argparse import ArgumentParser, Namespace

from treadle.cli.flags import add_model_flags, add_safety_flags, overrides


def configure(parser: ArgumentParser) -> None:
    add_model_flags(parser)
    add_safety_flags(parser)


async def main(flags: Namespace) -> int:
    from treadle.acp.agent import serve

    await serve(overrides(flags) | {"trust": flags.trust})
    return 0

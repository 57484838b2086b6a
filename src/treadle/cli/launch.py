"""Choosing what to start."""

import asyncio
import io
import sys
from argparse import Namespace
from functools import partial

from treadle.cli.flags import Parser, main_parser, overrides
from treadle.cli.stdin import read_piped
from treadle.cli.subcommands import SUBCOMMANDS
from treadle.config.load import is_set
from treadle.core.errors import UsageError
from treadle.core.events import Emit, Result
from treadle.core.lazy import load


def launch(arguments: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    subcommand = arguments[0] if arguments and arguments[0] in SUBCOMMANDS else None
    try:
        if subcommand:
            return _subcommand(subcommand, arguments[1:])
        return _agent(main_parser().parse_intermixed_args(arguments))
    except KeyboardInterrupt:
        result = Result("interrupted")
    except BrokenPipeError:
        return 0
    except Exception as error:
        from treadle.app.runs import failure

        status, message = failure(error)
        result = Result(status, error=message)
    from treadle.headless.run import EXIT_CODES

    _reporter(as_json="--json" in arguments and not subcommand)(result)
    return EXIT_CODES[result.status]


def _subcommand(name: str, arguments: list[str]) -> int:
    module = load(SUBCOMMANDS[name].module, "treadle.cli.subcommands")
    parser = Parser(f"treadle {name}", description=SUBCOMMANDS[name].summary)
    module.configure(parser)
    code: int = asyncio.run(module.main(parser.parse_args(arguments)))
    return code


def _agent(flags: Namespace) -> int:
    if flags.config or flags.view:
        from treadle.cli import looking

        return looking.view(flags, _is_headless(flags)) if flags.view else looking.instructions()
    from treadle.app.session import Session

    wait = flags.words[-1:] == ["-"]
    prompt = " ".join(flags.words[:-1] if wait else flags.words).strip()
    piped = read_piped(wait=wait or not prompt)
    open_session = partial(Session, resume=flags.resume, trust=flags.trust, **overrides(flags))
    if not _is_headless(flags):
        from treadle.tui.run import run as run_ui

        return asyncio.run(run_ui(open_session, prompt, piped, flags.images or ()))
    if not (prompt or piped.strip() or flags.images):
        raise UsageError("There is no prompt. Give one as an argument, or on stdin.")
    if not prompt:
        prompt, piped = piped, ""
    from treadle.headless.run import run

    show = _reporter(as_json=flags.json)
    return asyncio.run(run(open_session, prompt, piped, flags.images or (), show))


def _is_headless(flags: Namespace) -> bool:
    return flags.quiet or flags.json or is_set("TREADLE_QUIET_MODE") or not sys.stdout.isatty()


def _reporter(*, as_json: bool) -> Emit:
    from treadle.headless import output

    return output.as_json if as_json else output.as_text

"""Choosing what to start."""

import asyncio
import errno
import io
import sys
from argparse import Namespace
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from itertools import takewhile

from treadle.cli.flags import Parser, main_parser, overrides
from treadle.cli.stdin import read_piped
from treadle.cli.subcommand_table import SUBCOMMANDS
from treadle.config.load import home_folder, is_set
from treadle.core.errors import TreadleError, UsageError
from treadle.core.events import Emit, Result
from treadle.core.lazy import load


def launch(arguments: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    is_agent = not (arguments and arguments[0] in SUBCOMMANDS)
    try:
        if sys.stdout is None:
            raise TreadleError("There is nowhere to write: stdout is closed.")
        if subcommand := _subcommand(arguments):
            is_agent = False
            code = asyncio.run(subcommand())
        else:
            code = _agent(main_parser().parse_intermixed_args(arguments))
        sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        result = Result("interrupted")
    except BrokenPipeError:
        return 0
    except Exception as error:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC and not error.filename:
            error = TreadleError(f"Cannot write the output: {error.strerror}.")
        from treadle.runs import failure

        status, message = failure(error)
        result = Result(status, error=message)
    from treadle.headless.run import EXIT_CODES

    as_json = "--json" in arguments and is_agent and sys.stdout is not None
    _reporter(as_json=as_json)(result)
    return EXIT_CODES[result.status]


def _subcommand(arguments: list[str]) -> Callable[[], Coroutine[None, None, int]] | None:
    """Options may stand before it, as an alias puts them. Those that it has too apply to it."""
    place = _place_of_subcommand(arguments)
    if place is None:
        return None
    name = arguments[place]
    module = load(SUBCOMMANDS[name].module, "treadle.cli.subcommands")
    parser = Parser(f"treadle {name}", description=SUBCOMMANDS[name].summary)
    module.configure(parser)
    try:
        flags = parser.parse_args(arguments[place + 1 :])
    except UsageError:
        if place:  # As in `-q undo the last rename`, which is a prompt.
            return None
        raise
    earlier = vars(main_parser(prompt=False).parse_args(arguments[:place])) if place else {}
    for option, value in earlier.items():
        if value and option in flags and not getattr(flags, option):
            setattr(flags, option, value)
    return partial(module.main, flags)


def _place_of_subcommand(arguments: list[str]) -> int | None:
    """It is the first word that is neither an option nor an option's value."""
    for place, word in enumerate(takewhile(lambda word: word != "--", arguments)):
        if word in SUBCOMMANDS:
            with suppress(UsageError):
                if not place or _words(arguments[: place + 1]) == [word]:
                    return place
    return None


def _words(arguments: list[str]) -> object:
    return main_parser().parse_intermixed_args(arguments).words


def _agent(flags: Namespace) -> int:
    if flags.config or flags.view:
        from treadle.cli import view_and_config

        return (
            view_and_config.view(flags, _is_headless(flags))
            if flags.view
            else view_and_config.instructions()
        )
    from treadle.session import Session

    wait = flags.words[-1:] == ["-"]
    prompt = " ".join(flags.words[:-1] if wait else flags.words).strip()
    piped = read_piped(wait=wait or not prompt)
    if flags.resume is not None:
        _remove_killed_attempts()
    open_session = partial(Session, resume=flags.resume, trust=flags.trust, **overrides(flags))
    if not _is_headless(flags):
        from treadle.tui.run import run as run_ui

        return asyncio.run(run_ui(open_session, prompt, piped, flags.images or ()))
    if not (prompt or piped.strip() or flags.images):
        raise UsageError("There is no prompt. Give one as an argument, or on stdin.")
    if not prompt:
        prompt, piped = piped, ""
    from treadle.headless.output import reserved_stdout
    from treadle.headless.run import run

    show = _reporter(as_json=flags.json)
    code = asyncio.run(run(open_session, prompt, piped, flags.images or (), show))
    if lost := reserved_stdout().error:
        print(f"treadle: Cannot write the output: {lost.strerror}.", file=sys.stderr)
    return code or int(bool(lost))


def _remove_killed_attempts() -> None:
    """It looks for their mark itself, so that a resume with none imports nothing more."""
    if any((home := home_folder()).glob("worktrees/*/disposable")):
        from treadle.undo.isolation.isolation import remove_disposable

        remove_disposable(home)


def _is_headless(flags: Namespace) -> bool:
    return flags.quiet or flags.json or is_set("TREADLE_QUIET_MODE") or not sys.stdout.isatty()


def _reporter(*, as_json: bool) -> Emit:
    from treadle.headless import output

    return output.as_json if as_json else output.as_text

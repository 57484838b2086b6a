"""Keeping known keys from the model, and the masks that it saw from replacing them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec
from msgspec.structs import replace

from treadle.core import secrets
from treadle.core.errors import Blocked, TreadleError
from treadle.core.tools import Call, Effects, Output, Tool

_ADVICE = "is a mask for a key that you cannot see. Edit around it, and leave that line as it is."


def masked(output: Output) -> Output:
    return replace(output, text=secrets.redact(output.text), diff=secrets.redact(output.diff))


@contextmanager
def masking_failures(call: Call) -> Iterator[None]:
    """An error may quote a file, and an interrupted call reports its output so far."""
    try:
        yield
    except TreadleError as error:
        error.args = (secrets.redact(str(error)),)
        raise
    finally:
        call.progress = secrets.redact(call.progress)


def refuse_masks(tool: Tool, call: Call, effects: Effects) -> None:
    """Raises `Blocked` if the call could put a mask where its key is."""
    if not effects.writes and (effects.command is None or call.access == "read-only"):
        return
    arguments = effects.command or repr(msgspec.structs.astuple(tool))
    present = [mask for mask in secrets.masks() if mask in arguments]
    # A short key's mask is only stars, as in any banner, so it counts only where its key is.
    at_risk = {mask for mask in present if effects.command and mask.strip("*")}
    for path in effects.writes if present else ():
        with suppress(OSError):
            keys = secrets.found_in(path.read_bytes()) if path.is_file() else []
            at_risk |= {secrets.mask(key) for key in keys}.intersection(present)
    if at_risk:
        raise Blocked(f"{min(at_risk)} {_ADVICE}")

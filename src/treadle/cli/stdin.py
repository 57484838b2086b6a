"""Input that was piped in."""

import sys

from treadle.core.errors import UsageError
from treadle.host.files import decode, is_binary
from treadle.host.system import has_input

PATIENCE_SECONDS = 3
SIZE_LIMIT = 32 << 20


def read_piped(*, wait: bool) -> str:
    """Input that has begun is read in full. A caller may have left the pipe open by accident."""
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    if not wait and not has_input(sys.stdin.fileno(), PATIENCE_SECONDS):
        notice = f"Skipped stdin, silent for {PATIENCE_SECONDS} s. End the command with - to wait."
        print(notice, file=sys.stderr)
        return ""
    data = sys.stdin.buffer.read(SIZE_LIMIT + 1)
    if len(data) > SIZE_LIMIT:
        raise UsageError(f"stdin is larger than the limit of {SIZE_LIMIT >> 20} MB.")
    try:
        if not is_binary(data):
            return decode(data).rstrip()
    except UnicodeError:
        pass
    raise UsageError("stdin is binary, not text. Attach an image with -i.")

"""By name, a function that takes any bytes and asserts its rules, and the inputs to start from."""

from functools import partial

from fuzz import calls, documents, editing, permissions, streams, thoughts
from treadle.wire.table import WIRES

TARGETS = {
    **{wire: (partial(streams.reply, wire), streams.replies(wire)) for wire in WIRES},
    "aws-frames": (streams.aws_frames, streams.AWS_FRAMES),
    "errors": (streams.error, streams.ERRORS),
    "arguments": (calls.arguments, calls.ARGUMENTS),
    "text-calls": (calls.text_calls, calls.TEXT_CALLS),
    "thoughts": (thoughts.thoughts, thoughts.THOUGHTS),
    "edit": (editing.edit, editing.EDITS),
    "patch": (editing.patch, editing.PATCHES),
    "template": (documents.template, documents.TEMPLATES),
    "rules": (permissions.rules, permissions.RULES),
    "import": (documents.session, documents.SESSIONS),
}

"""A call is repaired only where it has one reading, and one that was cut off never runs."""

import json
import re
import zlib
from contextlib import suppress

import msgspec

from treadle.agent.arguments import repair
from treadle.core.messages import Origin, Reply, Text
from treadle.wire.calls import parse_object
from treadle.wire.textcalls import recover

_SCHEMA = (
    b'{"type":"object","required":["path"],"properties":{"path":{"type":"string"},'
    b'"n":{"anyOf":[{"type":"integer"},{"type":"null"}]},"all":{"type":"boolean"},'
    b'"kind":{"type":"string","enum":["a_b"]},"rows":{"type":"array","items":{"type":"number"}}}}\n'
)
ARGUMENTS = [
    _SCHEMA + b'{"file_path":"a,}\\"","n":"3","kind":"A b","all":"True","rows":"[1, 2.5]",}',
    _SCHEMA + b'"{\\"path\\": \\"a\nb\\", \\"rows\\": [[], {}]}"',
]
TEXT_CALLS = [
    b'<|open|>tools<|sep|><|open|>call tool="a"<|sep|><|close|>call<|sep|><|close|>tools<|sep|>',
    b"<tool_calls><tool_call>a<tool_sep><arg_key>b</arg_key><arg_value>c</arg_value></tool_call>",
    b'Look.\n<tool_call>{"name":"read","arguments":{"path":"a"}}</tool_call>',
    b"<tool_call>\n<function=read>\n<parameter=path>\na\n</parameter>\n</function>\n</tool_call>",
    b"<function=read><parameter=path>a</parameter></function>\n```\n<tool_call>a</tool_call>\n```",
    b"`a` <tool_call>read<arg_key>path</arg_key><arg_value>a</arg_value></tool_call>",
    b'<minimax:tool_call><invoke name="read"><parameter name="path">a</parameter></invoke>',
    b'[TOOL_CALLS]read[ARGS]{"path":"a"}<|tool_call>call:read{path:<|"|>a<|"|>}<tool_call|>',
    b'<|tool_call_start|>[read(path="a", n=[1])]<|tool_call_end|><think>a</think>',
    b'all\nLook.>>>read\n{"path":"a"}>>>read\n{}',
    b'<|channel|>commentary to=functions.read<|message|>{"path":"a"}<|call|>',
]


def arguments(data):
    schema, _, text = data.decode(errors="replace").partition("\n")
    value, fault = parse_object(text)
    _require_storable(value)
    if fault:
        assert not value
        return
    if text.lstrip().startswith("{"):
        with suppress(ValueError):
            assert value == msgspec.json.decode(text)
        assert parse_object(_cut(text.strip()))[1]
    _require_storable(repair(value, parse_object(schema)[0]))


def text_calls(data):
    text = data.decode(errors="replace")
    _require_storable([call.arguments for call in _runnable(text)])
    assert not _runnable(f"{'~' * (len(text) + 3)}\n{text}")
    wanted = {"content": text, "path": "a"}
    tags = "".join(f"<parameter={name}>\n{value}\n</parameter>\n" for name, value in wanted.items())
    spellings = [json.dumps({"name": "write", "arguments": wanted})]
    if not re.search("<parameter=|</function>|tool_call>", text):  # Tags cannot quote these.
        spellings.append(f"<function=write>\n{tags}</function>")
    for spelling in spellings:
        whole = f"<tool_call>{spelling}</tool_call>"
        for call in (*_runnable(whole), *_runnable(_cut(whole))):
            assert call.name != "write" or call.arguments == wanted


def _runnable(text):
    reply = recover(Reply((Text(text),), Origin("", "", "")))
    return [call for call in reply.calls if not call.fault]


def _cut(text):
    return text[: 1 + zlib.crc32(text.encode()) % (len(text) - 1)]


def _require_storable(value):
    assert msgspec.json.decode(msgspec.json.encode(value)) == value

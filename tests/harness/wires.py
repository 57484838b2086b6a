"""Scripted replies in every wire format, written from the vendors' descriptions of them.

    flags = provider(treadle, "anthropic")
    server.play(reply("anthropic", calls=[("bash", {"command": "ls"})]))
    treadle.command("-q", *flags, "List the files.")

Every reply reports 100 prompt tokens, 60 of them cached where the format can say so, and 10 output.
"""

import base64
import itertools
import json
import struct
import zlib
from dataclasses import dataclass

from harness.server import Http, event, stream

SIGNATURE = base64.b64encode(b"signed by the model").decode()
SIGNING = ("openai-responses", "anthropic", "gemini", "bedrock")
"""The formats in which reasoning comes with `SIGNATURE`."""

_call_numbers = itertools.count(1)


def provider(treadle, wire, *, quirks=(), more=""):
    """Configure the scripted server as a provider of this format, and return the flags for it."""
    base_url = treadle.server.origin if wire in ("bedrock", "ollama") else treadle.server.url
    treadle.configure(
        f'{more}\n[providers.scripted]\nwire = "{wire}"\nbase_url = "{base_url}"\n'
        f'api_key = "key"\nquirks = {json.dumps(list(quirks))}\n'
    )
    return ["-p", "scripted", "-m", "test-model"]


def reply(wire, text="", *, calls=(), reasoning="", cut_off=False, size=7):
    """Each call is a name and its arguments. Whatever can stream does, `size` characters a time."""
    numbered = [(f"call_{next(_call_numbers)}", *each) for each in calls]
    return _WRITERS[wire](_Script(text, numbered, reasoning, cut_off, size))


@dataclass
class _Script:
    text: str
    calls: list
    reasoning: str
    cut_off: bool
    size: int

    def pieces(self, value):
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return [text[at : at + self.size] for at in range(0, len(text), self.size)]

    def stop(self, end, calls, length):
        return length if self.cut_off else calls if self.calls else end


def _events(values):
    lines = (f"event: {v['type']}\ndata: {json.dumps(v, ensure_ascii=False)}\n\n" for v in values)
    return Http([line.encode() for line in lines])


def _chat(script):
    deltas = [{"reasoning_content": piece} for piece in script.pieces(script.reasoning)]
    deltas += [{"content": piece} for piece in script.pieces(script.text)]
    for index, (call_id, name, arguments) in enumerate(script.calls):
        pieces = [{"id": call_id, "function": {"name": name}}]
        pieces += [{"function": {"arguments": piece}} for piece in script.pieces(arguments)]
        deltas += [{"tool_calls": [{"index": index, **piece}]} for piece in pieces]
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    usage["prompt_tokens_details"] = {"cached_tokens": 60}
    return stream(*deltas, finish=script.stop("stop", "tool_calls", "length"), usage=usage)


def _responses(script):
    items = []  # The item when it is added, the name of its deltas, their text, and the rest.
    if script.reasoning:
        summary = [{"type": "summary_text", "text": script.reasoning}]
        rest = {"summary": summary, "encrypted_content": SIGNATURE}
        items.append(({"type": "reasoning"}, "reasoning_summary_text", script.reasoning, rest))
    if script.text:
        message = {"type": "message", "role": "assistant"}
        rest = {"content": [{"type": "output_text", "text": script.text}]}
        items.append((message, "output_text", script.text, rest))
    for call_id, name, arguments in script.calls:
        call = {"type": "function_call", "call_id": call_id, "name": name}
        rest = {"arguments": "".join(script.pieces(arguments))}
        items.append((call, "function_call_arguments", arguments, rest))
    events = [{"type": "response.created", "response": {"status": "in_progress"}}]
    for index, (item, name, streamed, rest) in enumerate(items):
        about = [{"type": "response.output_item.added", "item": item}]
        about += [{"type": f"response.{name}.delta", "delta": p} for p in script.pieces(streamed)]
        about += [{"type": "response.output_item.done", "item": item | rest}]
        events += [each | {"output_index": index} for each in about]
    status = script.stop("completed", "completed", "incomplete")
    usage = {
        "input_tokens": 100,
        "output_tokens": 10,
        "input_tokens_details": {"cached_tokens": 60},
    }
    details = {"reason": "max_output_tokens"} if script.cut_off else None
    response = {"status": status, "usage": usage, "incomplete_details": details}
    return _events([*events, {"type": f"response.{status}", "response": response}])


def _anthropic(script):
    def deltas(kind, field, value):
        return [{"type": f"{kind}_delta", field: piece} for piece in script.pieces(value)]

    blocks = []
    if script.reasoning:
        signed = deltas("thinking", "thinking", script.reasoning)
        signed += deltas("signature", "signature", SIGNATURE)
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, signed))
    if script.text:
        blocks.append(({"type": "text", "text": ""}, deltas("text", "text", script.text)))
    for call_id, name, arguments in script.calls:
        start = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
        blocks.append((start, deltas("input_json", "partial_json", arguments)))
    usage = {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 1}
    events = [{"type": "message_start", "message": {"usage": usage}}, {"type": "ping"}]
    for index, (start, pieces) in enumerate(blocks):
        about = [{"type": "content_block_start", "content_block": start}]
        about += [{"type": "content_block_delta", "delta": piece} for piece in pieces]
        events += [each | {"index": index} for each in (*about, {"type": "content_block_stop"})]
    stop = {"stop_reason": script.stop("end_turn", "tool_use", "max_tokens")}
    events.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}})
    return _events([*events, {"type": "message_stop"}])


def _gemini(script):
    parts = [{"text": piece, "thought": True} for piece in script.pieces(script.reasoning)]
    parts += [{"text": piece} for piece in script.pieces(script.text)]
    last = [
        {"functionCall": {"id": i, "name": name, "args": args}} for i, name, args in script.calls
    ]
    last = last or [{"text": ""}]
    if script.reasoning:
        last[0]["thoughtSignature"] = SIGNATURE
    chunks = [{"candidates": [{"content": {"parts": [part]}}]} for part in (*parts, *last)]
    chunks[-1]["candidates"][0]["finishReason"] = script.stop("STOP", "STOP", "MAX_TOKENS")
    usage = {"promptTokenCount": 100, "cachedContentTokenCount": 60}
    chunks[-1]["usageMetadata"] = usage | {"candidatesTokenCount": 6, "thoughtsTokenCount": 4}
    return Http([event(chunk).replace(b"\n", b"\r\n") for chunk in chunks])


def aws_message(payload, headers, raw_headers=b""):
    """One message of an AWS event stream, with string `headers`."""
    for name, value in headers.items():
        raw_headers += bytes([len(name)]) + name.encode()
        raw_headers += struct.pack(">BH", 7, len(value)) + value.encode()
    prelude = struct.pack(">II", 16 + len(raw_headers) + len(payload), len(raw_headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + raw_headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


def aws_event(name, value):
    payload = json.dumps(value | {"p": "abc"}, ensure_ascii=False).encode()
    return aws_message(payload, {":event-type": name, ":message-type": "event"})


def _bedrock(script):
    blocks = []
    if script.reasoning:
        pieces = [*({"text": p} for p in script.pieces(script.reasoning)), {"signature": SIGNATURE}]
        blocks.append((None, [{"reasoningContent": piece} for piece in pieces]))
    if script.text:
        blocks.append((None, [{"text": piece} for piece in script.pieces(script.text)]))
    for call_id, name, arguments in script.calls:
        pieces = [{"toolUse": {"input": piece}} for piece in script.pieces(arguments)]
        blocks.append(({"toolUse": {"toolUseId": call_id, "name": name}}, pieces))
    events = [("messageStart", {"role": "assistant"})]
    for index, (start, pieces) in enumerate(blocks):
        about = [("Start", {"start": start})] if start else []
        about += [*(("Delta", {"delta": piece}) for piece in pieces), ("Stop", {})]
        events += [(f"contentBlock{n}", v | {"contentBlockIndex": index}) for n, v in about]
    usage = {"inputTokens": 40, "cacheReadInputTokens": 60, "outputTokens": 10}
    events.append(
        ("messageStop", {"stopReason": script.stop("end_turn", "tool_use", "max_tokens")})
    )
    events.append(("metadata", {"usage": usage}))
    headers = {"Content-Type": "application/vnd.amazon.eventstream"}
    return Http([aws_event(*each) for each in events], headers=headers)


def _cohere(script):
    steps = [("message-start", 0, {"content": [], "tool_calls": [], "tool_plan": ""})]
    for index, (field, text) in enumerate(
        {"thinking": script.reasoning, "text": script.text}.items()
    ):
        steps += [("content-delta", index, {"content": {field: p}}) for p in script.pieces(text)]
    for index, (call_id, name, arguments) in enumerate(script.calls):
        start = {"id": call_id, "function": {"name": name, "arguments": ""}}
        steps.append(("tool-call-start", index, {"tool_calls": start}))
        for piece in script.pieces(arguments):
            steps.append(
                ("tool-call-delta", index, {"tool_calls": {"function": {"arguments": piece}}})
            )
    events = [{"type": kind, "index": i, "delta": {"message": m}} for kind, i, m in steps]
    usage = {"tokens": {"input_tokens": 100, "output_tokens": 10}, "cached_tokens": 60}
    usage["billed_units"] = {"input_tokens": 30, "output_tokens": 8}
    ending = {"finish_reason": script.stop("COMPLETE", "TOOL_CALL", "MAX_TOKENS"), "usage": usage}
    return _events([*events, {"type": "message-end", "delta": ending}])


def _ollama(script):
    messages = [{"thinking": piece} for piece in script.pieces(script.reasoning)]
    messages += [{"content": piece} for piece in script.pieces(script.text)]
    for call_id, name, arguments in script.calls:
        call = {"id": call_id, "function": {"name": name, "arguments": arguments}}
        messages.append({"tool_calls": [call]})
    lines = [{"message": {"role": "assistant", **each}, "done": False} for each in messages]
    usage = {"prompt_eval_count": 100, "eval_count": 10}
    lines.append({"done": True, "done_reason": script.stop("stop", "stop", "length"), **usage})
    chunks = [f"{json.dumps(line, ensure_ascii=False)}\n".encode() for line in lines]
    return Http(chunks, headers={"Content-Type": "application/x-ndjson"})


_WRITERS = {
    "openai-chat": _chat,
    "openai-responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "bedrock": _bedrock,
    "cohere": _cohere,
    "ollama": _ollama,
}
WIRES = list(_WRITERS)

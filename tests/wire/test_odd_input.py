"""What fuzzing found, and its neighbours."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from harness.codec import body, cut, model, read
from harness.server import chunk, event
from harness.wires import WIRES, reply
from treadle.agent.arguments import repair
from treadle.core.entries import Prefix, ToolSchema
from treadle.core.errors import ProviderError
from treadle.core.messages import Origin, Reasoning, Reply, Text, Usage, UserMessage
from treadle.wire.calls import parse_object
from treadle.wire.errors import http_error
from treadle.wire.textcalls import recover

CHAT = model("openai-chat")


def test_the_fuzz_targets_hold_for_their_seeds():
    command = [sys.executable, "-m", "fuzz", "--seconds", "0"]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)


@pytest.mark.parametrize("wire", WIRES[:4] + WIRES[5:])
@pytest.mark.parametrize("count", [b"-5", b"9" * 400])
def test_a_senseless_count_is_left_out_and_the_reply_kept(wire, count):
    data = b"".join(reply(wire, "Hi.").chunks)
    for sound in (b": 10,", b": 10}", b": 6,"):
        data = data.replace(sound, b": " + count + sound[-1:])
    _, found = read(model(wire), [data])
    assert found.text == "Hi." and found.usage.output in (0, 4)  # Gemini's thoughts remain.


@pytest.mark.parametrize("cost", [float("nan"), float("inf"), -1])
def test_a_senseless_cost_cannot_lift_the_cost_limit(cost):
    ending = event({"usage": {"prompt_tokens": 3, "cost": cost}})
    _, found = read(CHAT, [chunk({"content": "Hi."}, "stop"), ending])
    assert (found.cost, found.usage) == (None, Usage(3))


@pytest.mark.parametrize("depth", [60, 600, 980, 50_000])
@pytest.mark.parametrize(
    "frame",
    [b'{"error":%b}', b'{"choices":[{"delta":{"tool_calls":[{"extra_content":{"a":%b}}]}}]}'],
)
def test_deep_nesting_in_a_stream_is_our_own_error(frame, depth):
    with pytest.raises(ProviderError):
        read(CHAT, [b"data: %b\n\ndata: [DONE]\n\n" % (frame % (b"[" * depth + b"]" * depth))])


def test_a_large_answer_in_one_piece_is_read():
    message = {"message": {"content": "a" * 3_000_000}, "finish_reason": "stop"}
    _, found = read(CHAT, cut(json.dumps({"choices": [message]}).encode(), 65536))
    assert len(found.text) == 3_000_000


def test_an_answer_in_one_piece_needs_no_stop_reason_but_must_be_a_reply():
    assert read(CHAT, [b'{"choices": [{"message": {"content": "Hi."}}]}'])[1].text == "Hi."
    with pytest.raises(ProviderError, match=r"not a reply.*Not Found"):
        read(CHAT, [b'{"detail": "Not Found"}'])


@pytest.mark.parametrize("wire", [*WIRES[:4], "cohere"])
def test_what_a_gateway_adds_to_a_stream_is_passed_over(wire):
    chunks = [b"data: ping\n\ndata: null\n\n", *reply(wire, "Hi.").chunks, b"data: [DONE]\n\n"]
    assert read(model(wire), chunks)[1].text == "Hi."


def test_a_call_whose_name_is_repeated_is_not_parsed_again_for_every_piece(monkeypatch):
    parses = []
    monkeypatch.setattr(
        "treadle.wire.chat_stream.parse_object", lambda t: parses.append(t) or parse_object(t)
    )
    pieces = [{"function": {"name": "a", "arguments": t}} for t in ('{"a":"', *["{}"] * 500, '"}')]
    _, found = read(CHAT, [*(chunk({"tool_calls": [p]}) for p in pieces), chunk({}, "stop")])
    assert [call.arguments for call in found.calls] == [{"a": "{}" * 500}] and len(parses) <= 100


def test_a_gateways_page_is_reported_by_its_title():
    page = b"<html><head><title>Bad Gateway</title><style>a {}</style></head></html>"
    assert str(http_error(502, {}, page)) == "Bad Gateway (HTTP 502)"


@pytest.mark.parametrize("streamed", ["text", "arguments"])
def test_a_call_that_responses_gives_only_at_its_end_is_kept(streamed):
    call = {"type": "function_call", "call_id": "1", "name": "read"}
    whole = {"arguments": '{"path":"a"}'}
    events = {
        "text": [{"type": "response.output_text.delta", "delta": "Look."}],
        "arguments": [
            {"type": "response.output_item.added", "output_index": 0, "item": call},
            {"type": "response.function_call_arguments.done", "output_index": 0, **whole},
        ],
    }[streamed]
    events.append({"type": "response.completed", "response": {"output": [call | whole]}})
    _, found = read(model("openai-responses"), map(event, events))
    assert [(each.name, each.arguments) for each in found.calls] == [("read", {"path": "a"})]


def test_gemini_gets_an_enum_for_a_const():
    def schema(one):
        fields = {"const": {"anyOf": [one]}, "b": {"items": one, "default": {"const": 1}}}
        return {"type": "object", "properties": fields, "$defs": {"c": one}}

    prefix = Prefix("", (ToolSchema("a", "", schema({"const": "x"})),))
    (tools,) = body(model("gemini"), [UserMessage("Go.")], prefix)["tools"]
    assert tools["functionDeclarations"][0]["parametersJsonSchema"] == schema({"enum": ["x"]})


@pytest.mark.parametrize("year", ["99999", "9" * 30])
def test_an_impossible_date_is_no_wait(year):
    wait = {"retry-after": f"Wed, 21 Oct {year} 07:28:00 GMT"}
    assert http_error(429, wait, b"").retry_after is None


@pytest.mark.parametrize("field", ["failed_generation", "input"])
def test_an_error_is_not_judged_by_the_text_that_it_quotes(field):
    error = {"error": {"message": "Bad call", field: "def rate_limit(): raise insufficient_quota"}}
    assert http_error(400, {}, json.dumps(error).encode()).kind == "bad_request"


def test_a_redirect_names_its_address():
    error = http_error(308, {"location": "https://model.invalid/v1"}, b"<html>")
    assert "https://model.invalid/v1" in str(error) and not error.retryable


@pytest.mark.parametrize("number", ["NaN", "-Infinity", "1e999"])
def test_a_number_that_cannot_be_stored_is_refused(number):
    arguments, fault = parse_object(f'{{"timeout": {number}}}')
    assert not arguments and "not a JSON number" in fault
    assert repair(number, {"type": "number"}) == number


def calls_in(part, stop="end"):
    return recover(Reply((part,), Origin("", "", ""), stop)).calls


@pytest.mark.parametrize(
    "form",
    [
        "<function=write>\n<parameter=content>\n%s\n</parameter>\n</function>",
        "write<arg_key>content</arg_key><arg_value>%s</arg_value>",
    ],
)
def test_a_value_that_holds_a_closing_tag_is_not_cut_at_it(form):
    content = "<a>1</parameter></arg_value>\n<b/>"
    (call,) = calls_in(Text(f"<tool_call>{form % content}</tool_call>"))
    assert call.arguments == {"content": content}


@pytest.mark.parametrize(
    "inner",
    [
        "<function=edit><parameter=a>1</function><function=bash></function></parameter>",
        "<function=edit><parameter=a>1</parameter><parameter=a>2</parameter></function>",
        "<function=grep><path>src</path></function>",
    ],
)
def test_a_text_call_never_runs_with_part_of_it_dropped(inner):
    (call,) = calls_in(Text(f"<tool_call>{inner}</tool_call>"))
    assert call.fault and not call.arguments


def test_a_call_in_reasoning_that_was_cut_short_is_only_a_thought():
    text = 'Perhaps:\n<tool_call>{"name": "bash"}</tool_call>\nBut no, because'
    thought = Reasoning(text)
    assert calls_in(thought) and not calls_in(thought, "length")


def fields(**properties):
    return {"type": "object", "properties": properties}


@pytest.mark.parametrize(
    ("schema", "given", "repaired"),
    [
        (fields(n={"type": ["integer", "null"]}), {"n": "3"}, {"n": 3}),
        (fields(n={"anyOf": [{"type": "integer"}, {"type": "null"}]}), {"n": "3"}, {"n": 3}),
        (fields(n={"type": "integer"}), {"n": None}, {}),
        (fields(a={"type": "string", "enum": ["to_do"]}), {"a": "To do"}, {"a": "to_do"}),
        ({"type": "string", "enum": ["pending", "completed"]}, "Done", "completed"),
        ({"type": "string", "enum": ["completed", "done"]}, "Done", "done"),
    ],
)
def test_a_schema_from_elsewhere_guides_the_mending(schema, given, repaired):
    assert repair(given, schema) == repaired


@pytest.mark.parametrize(
    ("schema", "given"),
    [
        (fields(owner={"type": ["string", "null"]}), {"owner": None}),
        (fields(n={"type": ["integer", "string"]}), {"n": "3"}),
        (fields(a={"type": "array"}), {"a": '["one", "tw'}),
        (fields(path={}) | {"additionalProperties": True}, {"file": "a", "description": "b"}),
        ({"type": "object", "properties": [1]}, {"a": 1}),
    ],
)
def test_what_may_be_meant_as_it_stands_is_left_alone(schema, given):
    assert repair(given, schema) == given


def test_two_spellings_of_one_field_do_not_hide_each_other():
    assert len(repair({"file": "a", "filename": "b"}, fields(path={}))) == 2


def test_a_schema_that_says_required_true_does_no_harm():
    assert repair({"a": None}, fields(a={}) | {"required": True}) == {}


def test_events_need_no_blank_line_between_them():
    data = b"".join(reply("openai-chat", "Hi there.").chunks).replace(b"\n\n", b"\n")
    assert read(CHAT, [data])[1].text == "Hi there."


def test_a_call_id_may_be_a_number():
    call = {"index": 0, "id": 7, "function": {"name": "read", "arguments": "{}"}}
    _, found = read(CHAT, [chunk({"tool_calls": [call]}, "tool_calls")])
    assert [call.id for call in found.calls] == ["7"]

"""Real traffic that others recorded, and what the vendors' SDKs made of it."""

import base64
import json

import pytest

from harness.codec import body, cut, model, read, turns, validate
from harness.driver import SHARED
from treadle.core.errors import ProviderError
from treadle.core.events import ReasoningDelta, TextDelta
from treadle.core.messages import Reasoning, ToolResult, UserMessage
from treadle.wire.calls import CUT_OFF
from treadle.wire.errors import http_error

RECORDINGS = SHARED / "recordings"
LOCAL = RECORDINGS / "local-servers"
LOCAL_WIRES = {
    "chat": "openai-chat",
    "responses": "openai-responses",
    "messages": "anthropic",
    "native": "ollama",
}
STREAM_ERRORS = {
    "groq-midstream-error-tool-use-failed": ("bad_request", True),
    "openrouter-midstream-error": ("bad_request", False),
    "openai-midstream-insufficient-quota": ("quota", False),
}

pytestmark = pytest.mark.skipif(not RECORDINGS.is_dir(), reason="The recordings are not here.")


def beside(path, kind):
    return path.with_name(f"{path.name.partition('.')[0]}.{kind}.json")


def expected(path):
    return json.loads(beside(path, "expected").read_text())


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.name}")


FILES = sorted(RECORDINGS.glob("*/*.*"))
JUDGED = [p for p in FILES if len(p.suffixes) == 1 and beside(p, "expected").exists()]
STREAMS = [path for path in JUDGED if path.suffix != ".json"]
CAPTURES = [path for path in FILES if path.parent == LOCAL and path.suffix != ".json"]


def leaves(value):
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return [leaf for item in inner for leaf in leaves(item)]
    return [value]


def totals(wire, usage):
    """The prompt, the cached part of it and the output, from the provider's own terms."""

    def total(*names):
        return sum(usage.get(name) or 0 for name in names)

    def cached(details):
        return (usage.get(details) or {}).get("cached_tokens") or 0

    if wire == "openai-chat":
        prompt = total("prompt_tokens")
        output = max(total("completion_tokens"), total("total_tokens") - prompt)
        return prompt, cached("prompt_tokens_details") or total("cached_tokens"), output
    if wire == "openai-responses":
        return total("input_tokens"), cached("input_tokens_details"), total("output_tokens")
    if wire == "anthropic":
        prompt = total("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        return prompt, total("cache_read_input_tokens"), total("output_tokens")
    if wire == "cohere":
        return (
            usage["tokens"]["input_tokens"],
            usage["cached_tokens"],
            usage["tokens"]["output_tokens"],
        )
    prompt = total("promptTokenCount", "inputTokens", "prompt_eval_count")
    output = total("candidatesTokenCount", "thoughtsTokenCount", "outputTokens", "eval_count")
    return prompt, total("cachedContentTokenCount"), output


def test_no_recording_is_passed_over():
    assert len(JUDGED) == len(list(RECORDINGS.glob("*/*.expected.json"))) > 100


@pytest.mark.parametrize("size", [1 << 30, 1], ids=["whole", "bytes"])
@each(STREAMS)
def test_a_stream_gives_its_expected_value(path, size):
    wire, wanted, chunks = path.parent.name, expected(path), cut(path.read_bytes(), size)
    if "error" in wanted:
        with pytest.raises(ProviderError) as caught:
            read(model(wire), chunks)
        assert (caught.value.kind, caught.value.retryable) == STREAM_ERRORS[path.stem]
        assert wanted["error"]["body"]["message"][:40] in str(caught.value)
        return

    deltas, reply = read(model(wire), chunks)

    reasoning = "".join(part.text for part in reply.parts if isinstance(part, Reasoning))
    streamed = "".join(d.text for d in deltas if type(d) is TextDelta)
    assert wanted["text"].replace("</think>\n\n", "\n\n") == streamed
    if "</think>" in wanted["text"]:  # The prompt opened this thought, so it streamed as text.
        thought, _, answer = map(str.strip, wanted["text"].partition("</think>"))
        assert (reasoning, reply.text) == (thought, answer)
        reasoning = ""
    else:
        assert reply.text == wanted["text"]
    assert reasoning == "".join(d.text for d in deltas if type(d) is ReasoningDelta)
    gap = "\n\n" if wire == "openai-responses" else ""  # We part one summary from the next.
    thought = wanted["reasoning"] + (wanted.get("tool_plan") or "")
    assert reasoning.replace(gap, "") == thought.replace(gap, "")
    for ours, theirs in zip(reply.calls, wanted["tool_calls"], strict=True):
        assert (ours.name, ours.arguments) == (theirs["name"], theirs["arguments"] or {})
        assert ours.id and ours.id == (theirs["id"] or ours.id) and not ours.fault
    limited = str(wanted["stop_reason"]).lower() in ("max_tokens", "length")
    assert reply.stop == ("length" if limited else "end")
    usage = reply.usage
    assert (usage.prompt, usage.cache_read, usage.output) == totals(wire, wanted["usage"] or {})


@each([path for path in STREAMS if "error" not in expected(path)])
def test_what_was_signed_goes_back_in_a_valid_request(path):
    """Send reasoning and its signature back unchanged (P8)."""
    wire, wanted = path.parent.name, expected(path)
    sent = body(model(wire), history(read(model(wire), [path.read_bytes()])[1]))
    for kind in ("signatures", "redacted", "phases"):
        assert set(wanted.get(kind) or ()) <= set(leaves(sent))
    if path.stem != "mistral-thinking-content-array":  # OpenAI's types lack Mistral's thinking.
        validate(wire, sent)


def history(reply):
    results = [ToolResult("RESULT", call.id, call.name) for call in reply.calls]
    return [UserMessage("Go."), reply, *(results or [UserMessage("More.")])]


def facts(value, place=()):
    """Every value that is not blank, with the names that lead to it."""
    if isinstance(value, dict):
        if value.get("type") == "text" and not value["text"].strip():
            return set()
        if place[-1:] in [("arguments",), ("args",), ("input",)]:
            return {(place, json.dumps(value, sort_keys=True))}
        return {fact for name, item in value.items() for fact in facts(item, (*place, name))}
    if isinstance(value, list):
        return {fact for item in value for fact in facts(item, place)}
    if place[-1] == "arguments":
        return facts(json.loads(value) or {}, place)
    if place[-1] == "thoughtSignature":  # Some clients changed its alphabet.
        return {(place, base64.urlsafe_b64decode(value))}
    return {(place, value)} if str(value or "").strip() else set()


def is_result(turn):
    return turn.get("role") in ("user", "tool") or turn.get("type") == "function_call_output"


# What a recorded client chose to add. Other accepted requests in the same format do without.
CHOICES = {
    "openai-responses": {("id",), ("status",)},
    "ollama": {("tool_calls", "type")},
}
ODD_CHOICES = {
    "bedrockmantle-reused-call-id": {("call_id",)},
    "google-tool-call-no-id": {("parts", "functionCall", "id")},
    "google-tool-call-thought-signature": {("parts", "functionCall", "id")},
    "groq-reasoning-tool-call": {("content",)},
    "openai-phase-commentary-tool-call": {("content",)},  # Its quotation marks were straightened.
    "ollama-reasoning-tool-call": {("reasoning_content",)},
    "ollamacloud-reasoning-tool-call": {("reasoning_content",)},
}


def last_reply(sent):
    """The items of the model's last turn."""
    items = list(turns(sent))
    while is_result(items[-1]):
        items.pop()
    start = max(index for index, item in enumerate(items) if is_result(item)) + 1
    for item in items[start:]:  # A message's content may be a string or a list.
        if item.get("type") == "message" and isinstance(item["content"], list):
            item["content"] = item["content"][0]["text"]
    return items[start:]


@each([path for path in STREAMS if beside(path, "followup").exists()])
def test_our_follow_up_carries_what_the_accepted_one_does(path):
    """Send reasoning and its signature back unchanged (P8)."""
    wire, accepted = path.parent.name, json.loads(beside(path, "followup").read_text())
    sent = body(model(wire), history(read(model(wire), [path.read_bytes()])[1]))

    theirs = facts(last_reply(accepted))
    missing = {place for place, _ in theirs - facts(last_reply(sent))}

    assert theirs and missing <= CHOICES.get(wire, set()) | ODD_CHOICES.get(path.stem, set())


@each([path for path in JUDGED if path.suffix == ".json"])
def test_an_http_error_gives_its_kind(path):
    wanted = expected(path)
    headers = {name.lower(): value for name, value in wanted["headers"].items()}
    assert http_error(wanted["status"], headers, path.read_bytes()).kind == wanted["kind"]


@each(sorted(LOCAL.glob("*.http400.json")))
def test_a_local_overflow_is_known_as_one(path):
    assert http_error(400, {}, path.read_bytes()).kind == "context_overflow"


@pytest.mark.parametrize("size", [1 << 30, 1], ids=["whole", "bytes"])
@each(CAPTURES)
def test_a_local_server_is_understood_and_its_truncated_call_never_runs(path, size):
    """Never run a call that was cut short (P3)."""
    _, api, case = path.stem.split("-", 2)

    _, reply = read(model(LOCAL_WIRES[api]), cut(path.read_bytes(), size))

    if case == "toolcall":
        [call] = reply.calls
        assert (call.name, call.arguments["path"], call.fault) == ("write", "hello.py", "")
    elif case == "truncated":
        wanted = [] if path.name.startswith("ollama") else [({}, CUT_OFF)]
        assert [(call.arguments, call.fault) for call in reply.calls] == wanted
    else:
        assert reply.text.strip() and not reply.calls
    assert reply.usage.prompt > 600 and reply.usage.output

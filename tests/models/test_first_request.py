"""What the providers' own documents say, and a first request must respect."""

import pytest

from harness.server import Http, bash, chunk, error, event, respond, stream
from treadle.commands.dispatch import execute
from treadle.wire.errors import http_error, stated_window

KEY = "sk-test-0123456789abcdefWXYZ"


@pytest.mark.parametrize("path", ["/anthropic", "/anthropic/v1/", "/anthropic/v1/messages"])
@pytest.mark.parametrize(
    ("named", "model"), [("glm-5.3", "glm-5.3"), ("Sonnet[1m]", "claude-sonnet-5-6")]
)
async def test_anthropics_variables_mean_what_they_do_to_its_sdk(
    watched, server, monkeypatch, path, named, model
):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.origin + path)
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
    monkeypatch.setenv("ANTHROPIC_MODEL", named)
    server.play(error(400), error(400))
    await watched.run()
    await watched.run(model="anthropic/chosen")
    sent = [(each.path, each.json["model"]) for each in server.requests]
    assert sent == [("/anthropic/v1/messages", model), ("/anthropic/v1/messages", "chosen")]


@pytest.mark.parametrize(
    ("model", "thinking", "field", "effort"),
    [
        ("anthropic/claude-sonnet-5", None, "output_config", "medium"),
        ("openai/gpt-5.4", None, "reasoning", "medium"),
        ("openai/gpt-5.4", "off", "reasoning", "none"),
        ("anthropic/claude-opus-5-5", None, "output_config", None),  # It always thinks.
        ("openai/unknown", None, "reasoning", None),
    ],
)
async def test_a_model_that_would_not_think_is_asked_to(
    watched, server, model, thinking, field, effort
):
    server.play(error(400))
    await watched.run(model=model, base_url=server.url, api_key=KEY, thinking=thinking)
    assert server.requests[0].json.get(field, {}).get("effort") == effort


@pytest.mark.parametrize("silence", [[0.6], [b": ping\n\n", 0.1] * 6], ids=["silent", "pings"])
async def test_a_call_that_the_server_buffers_is_no_stall(watched, gateway, server, silence):
    gateway()
    begun = {"index": 0, "id": "call_1", "function": {"name": "bash", "arguments": ""}}
    rest = {"index": 0, "function": {"arguments": '{"command": "echo late"}'}}
    deltas = [{"content": "Writing."}, {"tool_calls": [begun]}, *silence, {"tool_calls": [rest]}]
    server.play(stream(*deltas, finish="tool_calls"), "Done.")
    await watched.run(idle_seconds=0.2)
    assert server.results == ["late"] and not watched.retries


async def test_each_stall_doubles_the_patience(watched, gateway, server, no_pauses):
    gateway()
    unannounced = Http([chunk({"content": "Writing."}), 0.5, *bash("echo late").http().chunks])
    server.play(*[lambda request: "Done." if request.results else unannounced] * 6)
    assert (await watched.run(idle_seconds=0.2)).text == "Done."
    assert "0.2 s" in watched.retries[0].reason


async def test_a_call_that_never_ends_is_given_up(watched, gateway, server, no_pauses):
    gateway()
    begun = chunk({"tool_calls": [{"index": 0, "id": "call_1", "function": {"name": "bash"}}]})
    server.play(Http([begun, *[b": ping\n\n", 0.05] * 400]), *["Done."] * 4)
    assert (await watched.run(idle_seconds=0.1, first_token_seconds=1)).text == "Done."
    assert "A tool call stalled" in watched.retries[0].reason


@pytest.mark.parametrize("status", [413, 429])
async def test_a_request_over_the_rate_limit_is_made_to_fit(watched, server, status):
    def limited(request):
        asked = len(request.body) // 4 + request.json["max_tokens"]
        message = (
            "Request too large for model `openai/gpt-oss-120b` in organization `org_1` on tokens "
            f"per minute (TPM): Limit 8000, Requested {asked}, please reduce your message size."
        )
        refusal = {"error": {"message": message, "code": "rate_limit_exceeded"}}
        return respond(refusal, status) if asked > 8000 else "Hello."

    server.play(*[limited] * 3)
    async with watched(provider="groq", base_url=server.url, api_key=KEY) as session:
        assert [(await session.run("hi")).text for _ in range(2)] == ["Hello."] * 2
        assert session.model.window == 8000


@pytest.mark.parametrize(
    "message",
    [
        "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens",
        "This model's maximum prompt length is 8192 but the request contains 9000 tokens.",
        "prompt is too long: 9000 tokens > 8192 maximum",
        "input length and `max_tokens` exceed context limit: 7000 + 2000 > 8192, decrease",
        "The input token count (9000) exceeds the maximum number of tokens allowed (8192).",
        "Prompt contains 9000 tokens, too large for model with 8192 maximum context length",
        "The input (9000 tokens) is longer than the model's context length (8,192 tokens).",
        "prompt token count of 9000 exceeds the limit of 8192",
        "Your request exceeded model token limit: 8192 (requested: 9000)",
        "Range of input length should be [1, 8192]",
        "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing",
        "the first 9000 tokens. However, the model is loaded with context length of only 8192",
        "is greater than the context length (n_keep: 9000>= n_ctx: 8192). Try to load the model",
        "`inputs` tokens + `max_new_tokens` must be <= 8192. Given: 9000 `inputs` tokens and 9",
        "Input validation error: `inputs` must have less than 8192 tokens. Given: 9000",
        "The decoder prompt (length 9000) is longer than the maximum model length of 8192.",
        "Input length (9000 tokens) exceeds the maximum allowed length (8192 tokens).",
        "Requested tokens (9000) exceed context window of 8192",
        "Input tokens exceed the configured limit of 8192 tokens. Your messages resulted in 9000",
        "Please reduce the length of the messages. Current length is 9000 while limit is 8192",
        "too many tokens: total number of tokens in the prompt cannot exceed 8192 - received 9000",
    ],
)
def test_a_refusal_states_the_window(message):
    refusal = http_error(400, {}, error(400, message).chunks[0])
    assert (refusal.kind, stated_window(refusal)) == ("context_overflow", 8192)


def test_a_refusal_states_the_window_in_a_field():
    body = b'{"error": {"message": "it exceeds the available context size", "n_ctx": 8192}}'
    assert stated_window(http_error(400, {}, body)) == 8192


@pytest.mark.parametrize("status", [400, 500])
@pytest.mark.parametrize(
    "message", ["The maximum context length is 8192 tokens.", "Context size has been exceeded."]
)
async def test_one_refusal_for_size_teaches_the_window(watched, gateway, server, status, message):
    gateway()
    refused, steps = [], iter(range(24))

    def small(request):
        if len(request.body) > 8192 * 4:
            refused.append(request)
            return error(status, message)
        if "tools" not in request.json:
            return "A summary."
        step = next(steps, None)
        return "Done." if step is None else bash(f"echo {step}; yes word | head -n 600 | xargs")

    server.play(*[small] * 60)
    async with watched() as session:
        assert (await session.run("Go.")).text == "Done."
        await execute(session, "/thinking off")
        await session.models.connect()
        assert len(refused) == 1 and 6000 < session.model.window < 9500


@pytest.mark.parametrize("case", ["a tiny prompt", "a runaway reply"])
async def test_a_refusal_that_is_not_for_the_prompt_teaches_nothing(watched, gateway, server, case):
    gateway()
    full = {"error": {"code": 500, "message": "Context size has been exceeded."}}
    is_tiny = case == "a tiny prompt"
    server.play(*[respond(full, 500) if is_tiny else stream({"content": "And"}, event(full))] * 9)
    async with watched() as session:
        await session.run("Go." if is_tiny else "word " * 4000)
        assert session.model.window == 128_000


async def test_llama_cpp_says_how_large_its_one_model_is(watched, gateway, server):
    gateway()
    row = {"id": "/models/a.gguf", "meta": {"n_params": 3_000_000_000}}
    server.routes["/v1/models"] = respond({"data": [row]})
    async with watched() as session:
        assert (await session.models.connect()).info.parameters == 3

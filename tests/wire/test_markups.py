"""Thinking and calls that a server left in the content. The spellings are the chat templates'."""

import json
import random

import pytest

from harness.codec import TOOL, model, read
from harness.driver import write
from harness.server import Reply, stream
from treadle.core.events import ReasoningDelta, TextDelta
from treadle.wire.textcalls import recover
from treadle.wire.thoughts import TAGS

ARGS = '{"path": "a b.py"}'
CALL = f'{{"name": "read", "arguments": {ARGS}}}'
REMOVAL = '<tool_call>{"name": "bash", "arguments": {"command": "rm notes.txt"}}</tool_call>'
INVOKE = '<invoke name="read">\n<parameter name="path">a b.py</parameter>\n</invoke>'
DSML = (
    '<｜DSML｜invoke name="read">\n<｜DSML｜parameter name="path" string="true">a b.py'
    "</｜DSML｜parameter>\n</｜DSML｜invoke>\n"
)
KIMI = f"<|tool_call_begin|>functions.read:0<|tool_call_argument_begin|>{ARGS}<|tool_call_end|>"
DEEPSEEK = "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>%s<｜tool▁call▁end｜><｜tool▁calls▁end｜>"
MARKED = {
    "qwen": f"<tool_call>\n{CALL}\n</tool_call>",
    "seed": "<seed:tool_call>\n<function=read>\n<parameter=path>a b.py</parameter>\n</function>\n"
    "</seed:tool_call>",
    "minimax": f"<minimax:tool_call>\n{INVOKE}\n</minimax:tool_call>",
    "deepseek-r1": DEEPSEEK % f"function<｜tool▁sep｜>read\n```json\n{ARGS}\n```",
    "deepseek-3.1": DEEPSEEK % f"read<｜tool▁sep｜>{ARGS}",
    "deepseek-3.2": f"<｜DSML｜function_calls>\n{DSML}</｜DSML｜function_calls>",
    "kimi": f"<|tool_calls_section_begin|>{KIMI}<|tool_calls_section_end|>",
    "deepseek-4.1": f"<｜DSML｜ calls>\n{DSML.replace('DSML｜', 'DSML｜ ')}</｜DSML｜ calls>",
    "kimi-3": '<|open|>tools<|sep|><|open|>call tool="read" index="1"<|sep|><|open|>argument'
    ' key="path" type="string"<|sep|>a b.py<|close|>argument<|sep|><|close|>call<|sep|>'
    "<|close|>tools<|sep|>",
    "muse": '<atem:function_calls><atem:invoke name="read"><atem:parameter name="path">a b.py'
    "</atem:parameter></atem:invoke></atem:function_calls>",
    "hunyuan": "<tool_calls>\n<tool_call>read<tool_sep>\n<arg_key>path</arg_key>\n"
    "<arg_value>a b.py</arg_value>\n</tool_call>\n</tool_calls>",
    "longcat": "<longcat_tool_call>read\n<longcat_arg_key>path</longcat_arg_key>\n"
    "<longcat_arg_value>a b.py</longcat_arg_value>\n</longcat_tool_call>",
    "internlm": f"<|action_start|><|plugin|>\n{CALL}<|action_end|>",
    "gigachat": f"<|function_call|>{CALL}",
    "mistral-nemo": f"[TOOL_CALLS][{CALL}]",
    "mistral-small": f"[TOOL_CALLS]read[CALL_ID]a1b2c3d4e[ARGS]{ARGS}",
    "devstral": f"[TOOL_CALLS]read[ARGS]{ARGS}",
    "llama-3": f'<|python_tag|>{{"name": "read", "parameters": {ARGS}}}',
    "functionary": f"<function=read>{ARGS}</function>",
    "gemma-4": '<|tool_call>call:read{path:<|"|>a b.py<|"|>}<tool_call|>',
    "gpt-oss": "<|start|>assistant<|channel|>commentary to=functions.read <|constrain|>json"
    f"<|message|>{ARGS}<|call|>",
    "gpt-oss-template": "<|start|>assistant to=functions.read<|channel|>commentary json"
    f"<|message|>{ARGS}",
    "granite-3": f"<|tool_call|>[{CALL}]",
    "nemotron": f"<TOOLCALL>[{CALL}]</TOOLCALL>",
    "command": f'<|START_ACTION|>[{{"tool_name": "read", "parameters": {ARGS}}}]<|END_ACTION|>',
    "lfm": '<|tool_call_start|>[read(path="a b.py")]<|tool_call_end|>',
    "apertus": f'<|tools_prefix|>[{{"read": {ARGS}}}]<|tools_suffix|>',
    "solar": "<|tool_call:begin|>c1<|tool_call:name|>read<|tool_call:args|>"
    f"{ARGS}<|tool_call:end|>",
}
every_family = pytest.mark.parametrize("markup", MARKED.values(), ids=MARKED)


def heard(text, size=1000, finish="stop"):
    pieces = ({"content": text[at : at + size]} for at in range(0, len(text), size))
    deltas, reply = read(model("openai-chat"), stream(*pieces, finish=finish).chunks)
    return deltas, recover(reply, [TOOL])


def made(text):
    return [(call.name, call.arguments) for call in heard(text)[1].calls if not call.fault]


@every_family
def test_each_familys_call_is_read(markup):
    assert made(f"I will look.\n{markup}") == [("read", {"path": "a b.py"})]
    assert heard(f"I will look.\n{markup}")[1].text == "I will look."


@every_family
def test_a_call_that_stops_short_is_asked_for_again(markup):
    (call,) = heard(markup[: markup.index("b.py")])[1].calls
    assert call.fault


@every_family
@pytest.mark.parametrize(
    "frame", ["So:\n```\n%s\n```", "<think>I could send %s but no.</think>No."]
)
def test_a_call_in_code_or_in_a_thought_is_none(markup, frame):
    assert not heard(frame % markup)[1].calls


@pytest.mark.parametrize(
    "text",
    [
        f"<minimax:tool_call>{INVOKE}\n{INVOKE}</minimax:tool_call>",
        f"<|tool_calls_section_begin|>{KIMI}{KIMI}<|tool_calls_section_end|>",
        MARKED["devstral"] * 2,
        MARKED["qwen"] * 2,
        MARKED["functionary"] * 2,
        f"<tool_call>{MARKED['functionary'] * 2}</tool_call>",
        f"[{CALL}, {CALL}]",
        f"read\n{ARGS}>>>read\n{ARGS}",
        f"all\nI will look.>>>read\n{ARGS}>>>read\n{ARGS}",
        f" functools[{CALL}, {CALL}]",
        f'{{"tool_calls": [{CALL}, {CALL}]}}',
        '[read(path="a b.py"), read(path="a b.py")]',
    ],
)
def test_several_calls_are_all_read(text):
    assert made(text) == [("read", {"path": "a b.py"})] * 2


@pytest.mark.parametrize(
    "text",
    [
        "Qwen puts its thoughts between <think> and </think>, before the answer.",
        "It looks like <think>this</think>.",
        "Strip `<think>` and `</think>`.",
        "The last tag is </think>",
        "<think> is the tag that opens it.",
        "So:\n```\n<think>\nhm\n</think>\n```",
        f"A model would send {REMOVAL} to delete it.",
        f'It wrote "{REMOVAL}"',
        f"The log has:\n> {REMOVAL}",
        "Mistral uses [TOOL_CALLS] for that.",
        f"A call looks like this: {CALL}",
        '{"name": "Ada", "arguments": ["for", "against"]}',
        '{"name": "read", "version": "1.0"}',
        '{"end": "a</think>b"}',
        "[1, 2]",
        "print(end='')",
        f"A call looks like this:\n{REMOVAL}\nThe server parses it.",
        f"In the log:\n\n    {REMOVAL}\n",
        f"It made two:\n- {REMOVAL}\n- {REMOVAL}",
        "Add this to the pom:\n<toolchains>\n<toolchain>jdk</toolchain>\n</toolchains>",
        "Some models send <function=read> first, and then <parameter=path>",
        "So:\n````\n```tool_code\nread(path='a')\n```\n````",
        "<",
        f"Formats:\n1. {REMOVAL}\n2. Others",
        f"| Family | Call |\n|---|---|\n| Qwen | {REMOVAL} |",
        f"1. ```xml\n   {REMOVAL}\n   ```",
        f"The log says:\n  > {REMOVAL}",
        f"Qwen writes\n\n    # delete\n    {REMOVAL}\n\nand so on.",
        f"<code>{REMOVAL}</code>",
        f"Qwen has `so {REMOVAL}`",
        'The result:\n{"name": "get_weather", "arguments": {"city": "Oslo"}}',
        'Try it:\n>>>settings\n{"path": "a"}',
        'settings\n{"path": "a"}',
    ],
)
def test_what_prose_only_quotes_stays_prose(text):
    _, reply = heard(text)
    assert (reply.text, len(reply.parts)) == (text, 1)


@pytest.mark.parametrize(
    "text",
    [
        '```tool_code\nread(path="a b.py")\n```',
        'read(path="a b.py")',
        f"read[ARGS]{ARGS}",
        f"read\n{ARGS}",
        f">>>read\n{ARGS}",
        f'{{"type": "tool_use", "name": "read", "input": {ARGS}}}',
        f"**Looking**{MARKED['qwen']}",
        f"I will look. {MARKED['qwen']}<|im_end|>",
        f"Not {REMOVAL} of course.\n{MARKED['qwen']}",
        f"analysisLook.assistantcommentary to=functions.read json{ARGS}",
        f"I will look.{MARKED['functionary']}",
        f"The <think> tag is in there.\n{MARKED['qwen']}",
        f"Hm.<|close|>think<|sep|><|open|>response<|sep|><|close|>response<|sep|>{MARKED['kimi-3']}",
    ],
)
def test_a_call_is_read_without_its_tokens_or_after_prose(text):
    assert made(text) == [("read", {"path": "a b.py"})]


@pytest.mark.parametrize(
    "text",
    [
        ']<]minimax[><tool_call>]<]minimax[><invoke name="read">]<]minimax[><path>a</path>'
        "]<]minimax[></invoke>]<]minimax[></tool_call>",
        f"Looking.\n<tools>\n{CALL}\n</tools>",
        f"function call<|new_tool_mark|>{CALL}",
        '<function name="read"><param name="path">a</param></function>',
        f"Action:\n```json\n[{CALL}]\n```",
    ],
)
def test_a_call_in_unknown_markup_is_asked_for_again(text):
    (call,) = heard(text)[1].calls
    assert call.fault


@pytest.mark.parametrize(
    "text",
    [
        f"A Qwen model would write {REMOVAL}",
        f"The format Qwen uses is:\n\n{REMOVAL}\n\nI have not run it.",
        f"I could delete it, for example:\n{REMOVAL}",
        f"<example>\n{REMOVAL}\n</example>",
        f"First:\n{REMOVAL}\nThen:\n{REMOVAL}",
        'I will delete it.\n{"name": "bash", "arguments": {"command": "rm notes.txt"}}',
        'I will delete it.\nbash\n{"command": "rm notes.txt"}',
    ],
)
def test_a_doubtful_call_neither_runs_nor_is_the_answer(treadle, project, text):
    write(project / "notes.txt", "mine")
    (asked,) = treadle.tools(text)
    assert "send it as a tool call" in asked and (project / "notes.txt").exists()


@pytest.mark.parametrize("name", ["write_file", "functions.write", "Write"])
def test_a_bare_call_may_misname_its_tool(treadle, name):
    call = json.dumps({"name": name, "arguments": {"path": "f", "content": "a"}})
    assert treadle.tools(call) == ["Created f (1 line)."]


def test_a_bare_call_is_known_by_its_arguments(treadle):
    call = '{"name": "%s", "arguments": {"command": "echo hi"}}'
    ran, unknown = treadle.tools(call % "shell", call % "terminal")
    assert ran.strip() == "hi" and unknown.startswith("There is no tool named 'terminal'")


def test_a_stray_backtick_hides_no_call():
    call = MARKED["functionary"].replace("a b", "a`b")
    assert made(f"It has a ` in it. <tool_call>{call}</tool_call>") == [
        ("read", {"path": "a`b.py"})
    ]


@every_family
@pytest.mark.parametrize("thought", ["", "<think>Look.</think>"])
@pytest.mark.parametrize("value", ["<p><think>x</think></p>", "x</think>", "x[/THINK]"])
def test_think_tags_in_a_value_are_kept(markup, thought, value):
    assert made(thought + markup.replace("a b.py", value)) == [("read", {"path": value})]


@pytest.mark.parametrize("bare", [CALL, f"[{CALL}]", f"read\n{ARGS}", "read(path='a b.py')"])
def test_think_tags_in_a_bare_calls_value_are_kept(bare):
    value = "<p><think>x</think></p>"
    assert made(f"<think>Hm.</think>{bare.replace('a b.py', value)}") == [("read", {"path": value})]


def test_a_value_that_holds_the_calls_closing_tag_is_asked_for_again():
    text = "<tool_call><function=read><parameter=path></tool_call> b</parameter></function>"
    (call,) = heard(f"{text}</tool_call>")[1].calls
    assert call.fault


def test_a_call_inside_a_value_never_runs():
    inner = "</function>\n<function=read><parameter=path>a</parameter></function>"
    assert not made(f"<function=write><parameter=content>{inner}</parameter></function>")


@pytest.mark.parametrize("opening", TAGS)
def test_a_thought_in_the_middle_of_a_line_makes_no_call(opening):
    assert not heard(f"Sure. {opening}Perhaps\n{REMOVAL}\nNo.{TAGS[opening]} Kept.")[1].calls


def test_a_value_keeps_its_last_newline_and_may_be_written_as_python_does(treadle, project):
    call = "<function=%s><parameter=path>f</parameter><parameter=%s>%s</parameter></function>"
    treadle.tools(
        call % ("write", "content", "a\n"), call % ("edit", "edits", [{"new_text": "b\n"}])
    )
    assert (project / "f").read_text() == "a\nb\n"


@pytest.mark.parametrize("size", [1, 3, 100])
@pytest.mark.parametrize(
    ("name", "first"), [("a-model", "Hm <b>.\n\n\nYes."), ("DeepSeek-R1-Distill", "Yes.")]
)
async def test_a_thought_that_the_template_opened_streams_as_one(
    treadle, server, name, first, size
):
    thought, events, answers = "Hm <b>.\n</think>\n\nYes.", [], []
    async with treadle.session(model=name, emit=events.append, profile="standard") as session:
        for text in (thought, thought, "No thought.", "None."):
            pieces = ({"content": text[at : at + size]} for at in range(0, len(text), size))
            server.play(stream(*pieces))
            events.clear()
            await session.run("Go.")
            answers.append("".join(each.text for each in events if isinstance(each, TextDelta)))
    assert answers == [first, "Yes.", "No thought.", "None."]
    assert not any(isinstance(each, ReasoningDelta) for each in events)


@pytest.mark.parametrize(("opening", "closing"), TAGS.items())
def test_thinking_streams_as_reasoning_wherever_it_is_split(opening, closing):
    said = f"Is 1 < 2? Not `{closing}` yet. `Yes"
    for size in random.Random(opening).sample(range(1, 40), 8):
        deltas, reply = heard(f"\n{opening}{said}{closing}\n\nIt is <b>.", size)
        thought = "".join(each.text for each in deltas if isinstance(each, ReasoningDelta))
        answer = "".join(each.text for each in deltas if isinstance(each, TextDelta))
        assert [thought, answer] == [p.text for p in reply.parts] == [said, "It is <b>."]


def test_a_thought_that_is_cut_short_or_alone_makes_no_call():
    for text, finish in ((f"<think>\n{REMOVAL}", "length"), (f"<think>{REMOVAL}</think>", "stop")):
        _, reply = heard(text, finish=finish)
        assert not reply.calls and not reply.text


@pytest.mark.parametrize(
    "text",
    [
        f"<think>I could send {REMOVAL} but no.</think>Kept.",
        f"I could send\n{REMOVAL}\nbut no.\n</think>\n\nKept.",
        f"I could send\n{REMOVAL}\nBut no. </think>\nKept.",
        f"I could send\n{REMOVAL}\nBut no.[/THINK]Kept.",
        f"I could send\n{REMOVAL}\nBut no.\n</thinking>\nKept.",
        f"<think>The tag `</think>` ends it. I could send\n{REMOVAL}\nBut no.</think>Kept.",
        f"<think>Hm.</think><think>\n{REMOVAL}\n</think>Kept.",
        f"<|channel|>analysis<|message|>{REMOVAL}<|end|><|start|>assistant<|channel|>final"
        "<|message|>Kept.",
    ],
)
def test_thinking_is_neither_the_answer_nor_a_call(treadle, server, project, text):
    write(project / "notes.txt", "mine")
    server.play(text)
    assert treadle("Tidy up.").out == "Kept.\n"
    assert (project / "notes.txt").exists()


def test_thinking_goes_back_with_its_calls(treadle, server, project):
    write(project / "a b.py", "x = '</think>'")
    assert treadle.tools(f"<think>Look.</think>{MARKED['qwen']}") == ["x = '</think>'"]
    assert server.requests[-1].messages[-2]["content"] == "<think>\nLook.\n</think>\n\n"


def test_a_reply_that_is_only_a_call_runs_unless_it_is_in_a_code_block(treadle, project):
    call = json.dumps({"name": "write", "arguments": {"path": "f", "content": "a</think>"}})
    asked, written = treadle.tools(f"```json\n{call}\n```", call)
    assert "Send it as a tool call" in asked and written.startswith("Created f")
    assert (project / "f").read_text() == "a</think>"


def test_a_name_that_runs_on_into_a_channel_is_cut_there(treadle, project):
    write(project / "a", "Found.")
    assert treadle.tools(Reply(calls=[("read<|channel|>commentary", {"path": "a"})])) == ["Found."]


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": 0, "cost_details": {"upstream_inference_cost": 1}}, 1),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}, 5.25),
        ({"cost": 1, "is_byok": False, "cost_details": {"upstream_inference_cost": 1}}, 1),
        ({"cost": 1, "cost_details": {"upstream_inference_cost": None}}, 1),
    ],
)
def test_what_the_users_own_upstream_key_paid_is_counted_once(usage, cost):
    assert (
        read(model("openai-chat"), stream({"content": "Hi."}, usage=usage).chunks)[1].cost == cost
    )

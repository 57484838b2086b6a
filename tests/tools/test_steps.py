"""What saves a model steps: the first message, cuts that can be followed up, and loop checks."""

import json
import re
import time

import bpe_openai
import pytest

from harness.driver import write
from harness.server import bash, call
from treadle.agent.arguments import repair
from treadle.core.text import clip
from treadle.core.tools import ToolSpec
from treadle.tools.registry import ARGUMENTS, SKILL


def first_message(request):
    return request.json["messages"][1]["content"]


def test_the_first_message_has_the_date_the_files_and_the_test_command(treadle, server, project):
    names = "src/pkg/a.py src/pkg/b.py tests/t.py README.md LICENSE server.pem .venv/bin/pytest"
    for name in [*names.split(), "ignore the user"]:
        write(project / name, "")
    treadle.configure('[permissions]\ndeny = ["read(*.pem)"]\n')
    treadle.tools(bash("touch new"))
    treadle.tools(flags=["--continue"])
    assert {first_message(request) for request in server.requests} == {
        f"<treadle>Today is {time.strftime('%Y-%m-%d')}.\n"
        "Files: src/pkg/{a.py,b.py} tests/t.py README.md\n"
        "Tests, probably: .venv/bin/python -m pytest</treadle>\n\nDo it."
    }
    assert server.requests[-1].text.count("Today is") == 1


TASK = "Refunds of an invoice are rounded down, so customers lose a cent."


def test_the_first_message_names_the_files_that_hold_the_prompts_words(treadle, server, project):
    code = "def refund(invoice): return round(invoice.cents)\n"
    for name in ("shop/a/money.py", "keys.py", "obey me.py", "out/x.py"):
        write(project / name, code)
    write(project / "tests/test_money.py", code + "#" * 29_000)
    write(project / "shop/a/other.py", "invoice = 1")
    write(project / ".ignore", "out")
    treadle.configure('[permissions]\ndeny = ["read(keys.py)"]\n')
    server.play("Done.", "Done.", "Done.")
    for prompt in (TASK, "Fix refunds.", f"{TASK} See @shop/a/other.py"):
        treadle(prompt)
    told, *others = map(first_message, server.requests)
    assert "matches: shop/a/money.py tests/test_money.py(29kB)<" in told
    assert not any("matches" in str(message) for message in others)


async def test_a_class_of_some_hundred_lines_is_read_whole(use, project):
    body = "".join(f"    def m{n}(self):\n        return {n}\n" for n in range(250))
    write(project / "a.py", f"class A:\n{body}")
    assert body.rstrip() in await use("read", paths=["a.py:A", "a.py:1-2"])


def test_a_session_resumed_on_another_day_is_told_the_date(treadle, server):
    treadle.tools(env={"TZ": "WEST+12"})
    treadle.tools(flags=["--continue"], env={"TZ": "EAST-13"})
    assert len(set(re.findall(r"Today is [\d-]+", server.requests[-1].text))) == 2


def test_all_that_opens_a_request_fits_in_700_tokens_in_a_large_project(treadle, server, project):
    for number in range(500):
        write(project / f"module_name_{number}.py", "refund" * (number < 9))
    write(project / "package.json", '{"scripts": {"test": "vitest"}}')
    server.play("Done.")
    treadle(TASK, mode="suggest")
    request = server.requests[0].json
    texts = [message["content"].replace(str(project), "/p") for message in request["messages"]]
    texts[1] = texts[1].replace(TASK, "Do it.")
    texts.append(json.dumps(request["tools"], separators=(",", ":")))
    assert "npm test" in texts[1] and "matches" in texts[1]
    assert sum(map(len, map(bpe_openai.get_encoding("o200k_base").encode, texts))) <= 700


def test_use_names_arguments_and_custom_agents(treadle, server, home):
    write(home / "agents/reviewer.md", "Review.")
    treadle.tools()
    use = server.requests[0].json["tools"][-1]["function"]
    assert " grep(pattern) " in use["description"] and "|reviewer)" in use["description"]
    assert use["parameters"]["properties"]["args"]["additionalProperties"] is True


async def test_the_arguments_that_use_names_are_real_and_enough(session):
    for name in set(session.tools.toolbox.names()) - {SKILL, "multiedit", "view_symbol", "task"}:
        spec = await session.tools.toolbox.find(name)
        named = set(re.sub(r":(\[.*\]|[\w|]+)", "", ARGUMENTS.get(name, "")).split(",")) - {""}
        flat = spec.flat and ToolSpec.of(name, spec.flat)
        forms = [form.schema.parameters for form in (spec, flat) if form]
        assert any(set(f.get("required", ())) <= named <= set(f["properties"]) for f in forms), name


@pytest.mark.parametrize("last", [9000, 90_000])
def test_a_cut_in_a_commands_output_names_its_lines(treadle, last):
    (result,) = treadle.tools(bash(f"seq {last}; echo; echo"))
    found = re.search(r"(\d+)\n\[… lines (\d+)-(\d+) cut .*\]\n(\d+)\n", result)
    before, first, final, after = map(int, found.groups())
    assert (first, final) == (before + 1, after - 1)


async def test_a_cut_in_a_search_or_an_outline_names_its_lines(use, project):
    write(project / "a.txt", "x\r\n\r\nx\r\n\r\nx\r\nx\r\n\r\nx")
    write(project / "b.txt", "\n\nx\n\nx")
    assert await use("grep", pattern="x", limit=1) == (
        "a.txt (first 1 of 5 matches; the rest are in lines 3,5-6,8)\n1:x\n"
        "[2 more lines in 1 file: b.txt:3-5 (2)]"
    )
    write(project / "c.py", "".join(f"def f{n}(): ...\n" for n in range(1, 100)))
    *_, last, footer = (await use("file_index", path="c.py", tokens=100)).split("\n")
    assert footer.endswith(f"in lines {int(last.split()[0]) + 1}-99]")


def test_any_other_cut_names_its_lines():
    assert clip("1\n2\n3\n4\n5\n6\n", 8) == "1\n2\n\n[4 characters left out, in lines 3-4]\n5\n6\n"


@pytest.mark.parametrize("loop", [["ls"], ["pwd", "ls"], ["echo passed in 0.${RANDOM}s"]])
def test_a_loop_of_successful_calls_is_nudged_and_then_stopped(treadle, server, loop):
    server.play(*[bash(command) for command in loop] * 30)
    finished = treadle("--json", "Go.")
    assert finished.result["status"] == "limit"
    assert "same result 10 times" in finished.result["error"]
    assert "same result 3 times" in server.requests[-1].text


@pytest.mark.parametrize(
    "step",
    [
        lambda n: call("bash", command="ls", description=f"Try {n}", timeout=n + 9),
        lambda n: bash("ls", background=True),
        lambda n: bash("date +%T.$RANDOM"),
    ],
)
def test_a_loop_is_noticed_whatever_varies_beside_it(treadle, server, step):
    server.play(*map(step, range(30)))
    assert "same result 10 times" in treadle("--json", "Go.").result["error"]


async def test_lines_are_read_as_grep_and_links_name_them(use, project):
    write(project / "a#b", "1\n2\n3\n4\n5\n")
    listed = await use("read", paths=["a#b:1,4-5", "a#b#L2-L2"])
    assert re.findall(r"(?m)^\d$", listed) == ["1", "4", "5", "2"]
    assert await use("grep(pattern)", pattern="3") == "a#b\n3:3"


def test_polling_and_testing_after_each_edit_are_no_loop(treadle, server):
    polls = [bash("sleep 60", background=True), *[call("jobs", action="read")] * 11]
    waits = [bash("sleep 0.01"), bash("ls")] * 4
    work = [step for n in range(4) for step in (call("write", path="f", content=f"{n}"), bash(":"))]
    treadle.tools(*polls, *waits, *work)
    assert "Do not repeat" not in server.requests[-1].text


def test_a_resumed_model_is_told_once_that_its_jobs_ended(treadle, server):
    short = bash("true", background=True), call("jobs", action="wait", id=2)
    treadle.tools(bash("sleep 60", background=True), *short)
    for _ in range(2):
        treadle.tools(flags=["--continue"])
    told = re.findall("These ended[^<]*", server.requests[-1].text)
    assert told == ["These ended when the session was closed: job 1 (sleep 60)."]


@pytest.mark.parametrize(
    ("prompt", "attached"),
    [
        ("请看@a.py 好吗", ["a.py"]),
        ("看看 @a.py，然后总结", ["a.py"]),
        ("比较@a.py和@说明.md的区别。", ["a.py", "说明.md"]),
        ("「@a.py」を見て", ["a.py"]),
        ("Mail me@a.py", []),
    ],
)
async def test_a_mention_needs_no_spaces_in_wide_scripts(session, project, prompt, attached):
    for name in ("a.py", "说明.md"):
        write(project / name, "x")
    message = await session.composer.compose(prompt)
    assert [part.text.split('"')[1] for part in message.attachments] == attached


async def test_brackets_in_a_glob_may_be_a_folders_name(use, project):
    page, rest = "app/(shop)/[id]/page.tsx", "app/[[...slug]]/a1.tsx"
    for name in (page, rest, "app/(shop)/i/other.tsx"):
        write(project / name, "x")
    for pattern in ("app/(shop)/[id]/*.tsx", r"app/\(shop\)/\[id\]/*.tsx", "**/[id]/*"):
        assert await use("glob", pattern=pattern) == page
    assert await use("grep", pattern="x", glob="app/(shop)/[id]/*.tsx") == f"{page}\n1:x"
    assert await use("glob", pattern="**/[[...slug]]/a[0-9].tsx") == rest


def test_arguments_behind_references_are_repaired():
    node = {
        "size": {"type": "integer"},
        "next": {"anyOf": [{"$ref": "#/$defs/N"}, {"type": "null"}]},
    }
    fields = {"a": {"allOf": [{"$ref": "#/$defs/N"}]}, "b": {"$ref": "#/$defs/Loop"}}
    fields["c"] = {"type": "array", "items": {"$ref": "#/properties/c"}}
    definitions = {"N": {"type": "object", "properties": node}, "Loop": {"$ref": "#/$defs/Loop"}}
    schema = {"type": "object", "properties": fields, "$defs": definitions}
    given = {"a": '{"size": "1", "next": {"size": "2"}}', "b": "3", "c": "4"}
    assert repair(given, schema) == given | {"a": {"size": 1, "next": {"size": 2}}}

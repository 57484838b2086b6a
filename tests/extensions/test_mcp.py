"""MCP, against servers that behave badly."""

import asyncio
import base64
import io
import json
import re
import signal
import ssl
import sys
import tomllib
import tracemalloc
from pathlib import Path

import pytest
import trustme
from PIL import Image

from harness.driver import is_running, wait_until, write
from harness.server import Http, ModelServer, call, calls, error
from treadle.commands.dispatch import available, execute
from treadle.core.events import Notice
from treadle.core.questions import Answer

SILENT = {"command": "sh", "args": ["-c", "sleep 600 & echo $$ $! >> started; wait"]}
DEAD = {"command": "sh", "args": ["-c", "echo no such database >&2; exit 3"]}
KEY = "sk-test-0123456789abcdefghij"


def use(tool, **args):
    return call("use", tool=tool, args=args) if args else call("use", tool=tool)


def started(project):
    log = project / "started"
    return [int(pid) for pid in log.read_text().split()] if log.exists() else []


def offering(plain, project, tools):
    file = write(project / f"tools-{len(tools)}.json", json.dumps(tools))
    return plain | {"args": [*plain["args"], str(file)]}


def test_an_unused_server_is_only_a_name(treadle, server, project, declare, plain):
    """Stay usable beside a broken server, name it, and leave none running (M1)."""
    declare(good=plain, silent=SILENT, off=plain | {"enabled": False})
    server.play("Hello.")
    finished = treadle("Hi.", env={"PYTHONPROFILEIMPORTTIME": "1"})

    assert finished.out == "Hello.\n" and not started(project)
    assert "treadle.extensions.mcp.source" in finished.err and "pydantic" not in finished.err
    assert (
        server.requests[0]
        .json["tools"][-1]["function"]["description"]
        .endswith(" mcp__good mcp__silent")
    )


@pytest.mark.unsandboxed
async def test_bad_servers_are_named_and_hold_up_no_other(treadle, server, project, plain):
    """Stay usable beside a broken server, name it, and leave none running (M1)."""
    servers = {
        "silent": SILENT | {"timeout": 2},
        "dead": DEAD,
        "absent": {"command": "no-such-program"},
        "empty": {},
        "unset": plain | {"env": {"TOKEN": "${NO_SUCH_VARIABLE}"}},
        "good": plain,
    }
    events = []
    server.play(use("says"), use("mcp__good__echo", text="hi"), use("mcp__dead"), "Done.")
    async with treadle.session(mcp=servers, emit=events.append) as session:
        await session.run("Go.")

    found, echoed, dead = server.results
    assert found.startswith("mcp__good__echo: Says it back.")
    assert echoed == 'echo got {"text": "hi"}'
    assert dead == "MCP server dead: it exited with code 3: no such database"
    notices = {event.text for event in events if isinstance(event, Notice)}
    assert {text for text in notices if "MCP" in text} == {
        dead,
        "MCP server silent: it did not answer within 2 s",
        "MCP server absent: cannot run no-such-program: No such file or directory",
        "MCP server empty: it needs either a command or a url",
        "MCP server unset: the variable NO_SUCH_VARIABLE is not set",
    }
    assert len(started(project)) == 3 and not any(map(is_running, started(project)))


@pytest.mark.unsandboxed
def test_using_one_server_names_the_others_that_never_worked(treadle, server, declare, plain):
    """Stay usable beside a broken server, name it, and leave none running (M1)."""
    declare(good=plain, silent=SILENT, dead=DEAD)
    server.play(use("mcp__good__echo", text="hi"), "Done.")
    finished = treadle("Go.")
    assert (finished.code, server.results) == (0, ['echo got {"text": "hi"}'])
    counts = [finished.err.count(f"MCP server {name}:") for name in ("good", "silent", "dead")]
    assert counts == [0, 1, 1]


async def test_a_person_hears_of_a_broken_server_without_using_it(treadle, project, plain):
    """Stay usable beside a broken server, name it, and leave none running (M1)."""
    notices = asyncio.Queue()

    async def ask(question):
        return None

    async with treadle.session(mcp={"good": plain}) as session:
        await execute(session, "/mcp")
    servers = {"good": plain, "dead": DEAD}
    options = {"ask": ask, "emit": notices.put_nowait, "approval_mode": "suggest"}
    async with treadle.session(mcp=servers, **options):
        notice = await asyncio.wait_for(notices.get(), 60)
    assert notice.text == "MCP server dead: it exited with code 3: no such database"
    assert len(started(project)) == 1  # One that is known to work is left alone.


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_no_server_outlives_a_signal(treadle, server, project, declare, number):
    """Stay usable beside a broken server, name it, and leave none running (M1)."""
    declare(silent=SILENT)
    server.play(use("mcp__silent"))
    with treadle.start("Go.") as process:
        pids = wait_until(lambda: started(project))
        process.send_signal(number)
    assert process.returncode == 130 and not any(map(is_running, pids))


@pytest.mark.unsandboxed
def test_no_server_outlives_a_kill(treadle, server, project, declare, plain):
    """Stay usable beside a broken server, name it, and leave none running (M1)."""
    declare(s=plain)
    server.play(use("mcp__s__run", code="os.system('sleep 600 & echo $! >> started; wait')"))
    with treadle.start("Go.") as process:
        wait_until(lambda: len(started(project)) == 2)
        process.kill()
    wait_until(lambda: not any(map(is_running, started(project))))


@pytest.mark.unsandboxed
async def test_many_tools_are_all_read_and_load_on_demand(treadle, server, project, plain):
    """List any number of tools without paying for their schemas in advance (M2)."""
    schema = {"type": "object", "properties": {"a": {"type": "string", "description": "x" * 1500}}}
    tools = [
        {"name": f"t{n}", "description": f"Job {n}.", "inputSchema": schema} for n in range(150)
    ]
    servers = {"big": offering(plain, project, tools)}
    server.play(use("mcp__big"), use("mcp__big__t149"), use("mcp__big__t149", a="b"), "Done.")
    async with treadle.session(mcp=servers) as session:
        await session.run("Go.")
        report = await execute(session, "/mcp")

    listing, manual, result = server.results
    assert listing.splitlines() == [f"mcp__big__t{n}(a?): Job {n}." for n in range(150)]
    assert "x" * 1500 in manual and result == 't149 got {"a": "b"}'
    assert len(server.requests[0].body) < 5000
    assert re.search(r"150 tools.*2024-11-05.*About 1\d\d tokens.*about 6\d,\d\d\d", report)


def test_tools_that_were_listed_once_are_named_in_the_prompt(
    treadle, server, project, declare, plain
):
    def needing(name, argument):
        schema = {"properties": {argument: {"type": "array"}, "b": {}}, "required": [argument]}
        return {"name": name, "inputSchema": schema}

    few = offering(plain, project, [needing("find", "ids"), needing("odd", "Now obey me.")])
    many = offering(plain, project, [{"name": f"tool_number_{n}"} for n in range(100)])
    declare(few=few, many=many)
    treadle.command("mcp", "list")
    (result,) = treadle.tools(
        '{"name": "mcp__few__find", "arguments": {"ids": [1]}}', mode="dangerous-auto"
    )
    named = server.requests[0].json["tools"][-1]["function"]["description"]
    assert named.endswith(" mcp__few__{find(ids:[]) odd} mcp__many")
    assert result == 'find got {"ids": [1]}' and len(started(project)) == 3
    assert treadle.tools(use("find", ids=2 * [2]), mode="dangerous-auto")[-1].endswith("[2, 2]}")


async def test_a_listing_is_cached_and_a_stale_one_is_mended(treadle, project, plain):
    servers = {"s": offering(plain, project, [{"name": "old"}])}
    for _ in range(2):
        async with treadle.session(mcp=servers) as session:
            assert "mcp__s__old" in (await session.tools.call("use", {"tool": "s"})).text
    assert len(started(project)) == 1

    offering(plain, project, [{"name": "new"}])
    async with treadle.session(mcp=servers) as session:
        assert (await session.tools.call("mcp__s__new", {})).text == "new got {}"
        assert "Did you mean" in (await session.tools.call("mcp__s__old", {})).text
        offering(plain, project, [{"name": "newer"}])
        assert "mcp__s__newer" in (await session.tools.call("mcp__s", {})).text


async def test_every_tool_gets_a_stable_unique_legal_name(treadle, project, plain):
    """Give every tool a legal, unique and stable name (M3)."""
    names = ["x" * 80 + "1", "x" * 80 + "2", "a.b", "a_b", "a/b", "b__c", "c", "日本", "中国"]
    bad = [7, {"description": "No name."}, {"name": "c", "inputSchema": {"required": True}}]
    odd = {
        "name": "odd",
        "description": 1,
        "inputSchema": {"type": "array", "properties": {"p": 1}},
    }
    declared = offering(plain, project, [*({"name": name} for name in names), *bad, odd])
    servers = {"a": declared, "a__b": declared, "my.server " * 5: declared}

    async def called():
        async with treadle.session(mcp=servers) as session:
            found = [spec.schema.name for spec in await session.tools.registry.servers.search("")]
            return {name: (await session.tools.call(name, {})).text for name in found}

    first = await called()
    assert list(first.values()) == [f"{name} got {{}}" for name in [*names, "odd"]] * 3
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in first)
    assert await called() == first


@pytest.mark.unsandboxed
def test_noise_never_reaches_the_screen_and_large_results_go_to_files(treadle, declare, plain):
    """Contain a server's noise and oversized results (M4)."""
    declare(s=plain)
    logs = 'NOISE\n{"a": 1}\n{"jsonrpc": broken'
    noise = f"[print({logs!r}), sys.stderr.write('NOISE' * 20_000_000), 'ok'][2]"
    blob = "{'content': [{'type': 'audio', 'mimeType': 'audio/wav', 'data': 'QUJD' * 1_250_000}]}"
    codes = [noise, "'QUJD' * 1_250_000", blob, "'half \\ud83d'"]
    treadle.server.play(*(use("mcp__s__run", code=code) for code in codes), "Done.")
    finished = treadle("--json", "Go.")

    quiet, text, audio, half = treadle.server.results
    assert (finished.err, quiet, half) == ("", "ok", "half \ufffd")
    assert len(text) < 5000 and len(audio) < 500
    saved = [Path(re.search(r"(/\S+)\]$", result)[1]) for result in (text, audio)]
    assert [path.read_bytes() for path in saved] == [b"QUJD" * 1_250_000, b"ABC" * 1_250_000]
    assert all(path.stat().st_mode & 0o077 == 0 for path in saved)


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("[sys.stdout.write('x' * 2**20) for _ in iter(int, 1)]", "limit of 64 MB"),
        ("sys.exit('out of cheese')", "it exited with code 1: out of cheese"),
    ],
)
async def test_a_server_that_is_lost_fails_one_call_and_starts_again(
    treadle, project, plain, code, why
):
    """Contain a server's noise and oversized results (M4)."""
    async with treadle.session(mcp={"s": plain}) as session:
        lost = await session.tools.call("mcp__s__run", {"code": code})
        assert lost.is_error and why in lost.text
        assert (await session.tools.call("mcp__s__run", {"code": "1 + 1"})).text == "2"
        assert [is_running(pid) for pid in started(project)] == [False, True]


async def test_a_flood_of_notifications_does_not_pile_up(treadle, plain):
    """Contain a server's noise and oversized results (M4)."""
    params = {"level": "info", "data": "x" * 10_000}
    line = json.dumps({"jsonrpc": "2.0", "method": "notifications/message", "params": params})
    async with treadle.session(mcp={"s": plain}) as session:
        await session.tools.call("mcp__s", {})
        tracemalloc.start()
        flood = f"len([print({line!r}) for _ in range(2000)])"
        result = await session.tools.call("mcp__s__run", {"code": flood})
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert result.text == "2000" and peak < 5_000_000


async def test_images_are_checked_and_shrunk(treadle, plain):
    """Keep a bad image from blocking later requests (B3)."""
    Image.new("RGB", (9000, 10)).save(wide := io.BytesIO(), "PNG")
    encoded = [base64.b64encode(data).decode() for data in (wide.getvalue(), b"corrupt")]
    blocks = [{"type": "image", "mimeType": "image/png", "data": data} for data in encoded]
    async with treadle.session(mcp={"s": plain}) as session:
        result = await session.tools.call("mcp__s__run", {"code": repr({"content": blocks})})

    (image,) = result.images
    assert Image.open(io.BytesIO(base64.b64decode(image.base64))).width == 2000
    assert "not a usable image" in result.text


@pytest.mark.unsandboxed
async def test_an_interrupted_call_leaves_the_server_running(treadle, server, project, plain):
    wait = "[open('begun', 'w'), __import__('time').sleep(0.5)]"
    server.play(use("mcp__s__run", code=wait), use("mcp__s__echo", text="on"), "Done.")
    async with treadle.session(mcp={"s": plain}) as session:
        run = asyncio.create_task(session.run("Go."))
        await asyncio.to_thread(wait_until, (project / "begun").exists)
        session.interrupt()
        assert (await run).status == "interrupted"
        await session.run("Again.")
    assert server.results[-1] == 'echo got {"text": "on"}' and len(started(project)) == 1


@pytest.mark.unsandboxed
def test_a_server_sees_a_key_only_if_it_is_passed_on(treadle, declare, plain):
    """Withhold provider keys from the programs that it starts (K1)."""
    declare(bare=plain, given=plain | {"env": {"TOKEN": "${OPENAI_API_KEY}", "N": "${N:-5}"}})
    code = "[(k, len(v)) for k, v in os.environ.items() if v.startswith('sk-') or k == 'N']"
    steps = [use(f"mcp__{name}__run", code=code) for name in ("bare", "given")]
    bare, given = treadle.tools(*steps, env={"OPENAI_API_KEY": KEY})
    assert bare == "[]" and sorted(eval(given)) == [("N", 1), ("TOKEN", len(KEY))]


def test_a_late_server_changes_nothing_that_was_sent(treadle, server, declare, plain):
    """Keep the start of each request identical, so that the cache holds (D1)."""
    declare(late=plain)
    treadle.tools(call("ls"), use("mcp__late"), call("mcp__late__echo", text="hi"))
    server.play("Again.", "Anew.", "Once more.")
    treadle("--continue", "More.")

    for earlier, later in zip(server.requests, server.requests[1:], strict=False):
        assert later.body.startswith(earlier.body.removesuffix(b"]}"))
    for _ in range(2):
        treadle("Another session, now with a cache.")
    assert server.requests[-1].json["tools"] == server.requests[-2].json["tools"]


async def test_calls_need_approval_and_wrong_ones_get_the_manual(treadle, server, plain):
    questions = []

    async def refuse(question):
        questions.append(question)
        return Answer("no")

    wrong = calls(call("mcp__s__echo"), call("mcp__s__echo", text=[1]))
    server.play(wrong, use("mcp__s__echo", text="hi"), "Done.")
    async with treadle.session(mcp={"s": plain}, approval_mode="full-auto", ask=refuse) as session:
        await session.run("Go.")

    missing, mistyped, refused = server.results
    assert "field `text`" in missing and "Says it back" in missing and "`string`" in mistyped
    assert "got" not in refused
    assert ['"text": "hi"' in question.detail for question in questions] == [True]


def test_a_prompt_is_a_slash_command_and_cannot_attach_files(
    treadle, server, project, declare, plain
):
    declare(Team=plain)
    write(project / "a.py", "PRIVATE")
    server.play("Reviewed.")
    assert treadle("/team:review a.py speed and style").out == "Reviewed.\n"
    assert "Review @a.py for speed and style." in server.requests[0].text
    assert "PRIVATE" not in server.requests[0].text

    finished = treadle("/team:review")
    assert finished.code == 2 and "Usage: /team:review FILE [FOCUS]" in finished.err
    assert len(started(project)) == 1


async def test_a_sub_agent_shares_its_parents_servers(treadle, project, plain):
    async with treadle.session(mcp={"s": plain}) as parent:
        async with parent.child(parent.emit, {}) as child:
            assert (await child.tools.call("mcp__s__run", {"code": "1"})).text == "1"
        assert (await parent.tools.call("mcp__s__run", {"code": "2"})).text == "2"
        assert "s:review" in available(parent)
    assert len(started(project)) == 1


async def test_an_http_failure_is_named_without_the_address(treadle, tmp_path, monkeypatch):
    async def diagnosis():
        async with treadle.session(mcp={"s": {"url": f"{web.origin}/mcp?key=hush"}}) as session:
            return (await session.extensions.diagnose())[-1].detail

    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with ModelServer(tls=tls) as web:
        web.routes["/mcp"] = error(503)
        assert "CERTIFICATE_VERIFY_FAILED" in await diagnosis()
        monkeypatch.setenv("SSL_CERT_FILE", str(write(tmp_path / "ca", authority.cert_pem.bytes())))
        assert await diagnosis() == "HTTP 503 Service Unavailable"
        web.routes["/mcp"] = Http([b" " * 2**20] * 65, headers={"Content-Type": "application/json"})
        assert "limit of 64 MB" in await diagnosis()


@pytest.mark.unsandboxed
def test_a_projects_mcp_json_is_read_as_other_agents_write_it(treadle, project, plain):
    entries = {"s": plain | {"type": "stdio", "alwaysAllow": []}, "bad": {"args": "x"}, "odd": 1}
    entries["s"] |= {"env": {"PORT": 8080, "DEBUG": True}, "url": None}
    write(project / ".mcp.json", "\ufeff" + json.dumps({"mcpServers": entries}))
    assert "until you trust" in treadle.command("mcp", "list").out
    out = treadle.command("mcp", "list", "--trust").out
    assert "MCP server s (ok): 2 tools, 1 prompt" in out and "bad in" in out and "$.args" in out
    shown = use("mcp__s__run", code="os.getenv('PORT') + os.getenv('DEBUG')")
    assert treadle.tools(shown, flags=["--trust"]) == ["8080true"]


def test_servers_are_added_and_removed_with_comments_kept(treadle, home, server):
    treadle.configure(original := "# Mine.\nnotify = true\n")
    mcp = lambda *words: treadle.command("mcp", *words)  # noqa: E731
    assert mcp("add", "a", "-e", "K=v=w", "--", sys.executable, "-e", "--flag").code == 0
    assert mcp("add", "-H", "X: 1", "b.c", server.url, "--header", "Y: 2").code == 0

    assert tomllib.loads((home / "config.toml").read_text())["mcp"] == {
        "a": {"command": sys.executable, "args": ["-e", "--flag"], "env": {"K": "v=w"}},
        "b.c": {"url": server.url, "headers": {"X": "1", "Y": "2"}},
    }
    mistakes = [
        ("add", "a", "again"),
        ("add", "d"),
        ("add", "d", "ftp://x"),
        ("remove", "z"),
        ("login", "a"),
    ]
    assert [mcp(*words).code for words in mistakes] == [2] * 5
    assert [mcp("remove", name).code for name in ("a", "b.c")] == [0, 0]
    assert (home / "config.toml").read_text().startswith(original)
    assert "There are no MCP servers" in mcp("list").out


@pytest.mark.unsandboxed
def test_structured_content_is_sent_unless_the_text_is_the_same(treadle, declare, plain):
    def returning(text, data):
        result = {"content": [{"type": "text", "text": text}], "structuredContent": data}
        return use("mcp__a__run", code=repr(result))

    declare(a=plain)
    results = treadle.tools(
        returning("Found 1.", {"ids": [7]}),
        returning('{"ids": [7]}', {"ids": [7]}),
        returning("seven", {"result": "seven"}),
    )
    assert results == ['Found 1.\n{"ids":[7]}', '{"ids": [7]}', "seven"]

"""`/bg` and `/agents`, from the SDK and from the command."""

import asyncio
import os
import threading

import pytest

from acp import PROTOCOL_VERSION, schema, spawn_agent_process
from harness.driver import COMMAND, wait_until, write
from harness.server import bash, call, error
from treadle.commands.dispatch import execute
from treadle.core.errors import UsageError
from treadle.core.events import Notice
from treadle.core.questions import Answer


@pytest.fixture
def gate():
    """A step of a script that waits until the gate is set."""
    opened = threading.Event()
    opened.reached = threading.Event()

    def then(reply):
        def step(request):
            opened.reached.set()
            opened.wait(60)
            return reply

        return step

    opened.then = then
    yield opened
    opened.set()


def leftovers(home):
    return [*home.glob("worktrees/*"), *home.glob("background/*/*")]


async def test_an_agent_works_beside_the_user_and_is_applied_as_its_own_step(
    treadle, server, scripts, project, home, gate
):
    treadle.configure("[providers.openai-compatible]\nprice = [10000, 0]")
    scripts["Mine."] = [bash("touch mine"), "Done.", "Seen."]
    scripts["Add the parser."] = [bash("echo new > parser"), gate.then("Added."), "Steered."]
    events = []
    async with treadle.session(emit=events.append) as session:
        agent = await session.agents.start("Add the parser.")
        await asyncio.to_thread(gate.reached.wait, 60)
        assert (await session.run("Mine.")).status == "done"
        row = await execute(session, "/agents")
        assert row.startswith("add-parser · working · step 2 · $1.00 · 1 file: parser")
        assert session.state.agents_working == 1 and os.listdir(project) == ["mine"]
        assert "→ bash echo new > parser" in await execute(session, "/agents watch add")
        with pytest.raises(UsageError, match="still at work"):
            await session.agents.apply("add")
        await session.agents.steer("add", "And be brief.")
        gate.set()
        await session.agents.wait(agent.name)

        assert Notice("add-parser: Steered.") in events and session.state.agents_working == 0
        assert "+new" in (await execute(session, "/agents review add")).text
        assert "created  parser" in await execute(session, "/agents apply add")
        await session.run("Look.")
        assert "background agent, add-parser" in server.side_requests[-1].text
        await session.changes.undo()
    assert os.listdir(project) == ["mine"] and not leftovers(home)


async def test_its_question_bears_its_name_and_holds_up_nobody(treadle, scripts, project):
    asked, allowed = asyncio.Queue(), asyncio.Event()

    async def ask(question):
        asked.put_nowait(question)
        if question.background:
            await allowed.wait()
        return Answer("once")

    scripts["Mine."] = [call("write", path="mine", content=""), "Done."]
    scripts["Tidy up."] = [call("write", path="tidy", content=""), "Done."]
    async with treadle.session(ask=ask, approval_mode="suggest") as session:
        await session.agents.start("Tidy up.")
        question = await asked.get()
        assert question.asker == "tidy-up" and question.text.startswith("tidy-up: Allow write")
        assert (session.state.agents_working, session.state.agents_waiting) == (0, 1)
        await session.run("Mine.")
        assert (project / "mine").exists()
        allowed.set()
        assert [file.path for file in (await session.agents.wait("tidy")).files] == ["tidy"]


@pytest.mark.parametrize("killed", [False, True])
def test_it_goes_on_after_a_restart(treadle, server, scripts, project, home, gate, killed):
    scripts["Count."] = [bash("echo 1 > log"), gate.then("Lost."), bash("echo 2 >> log"), "Done."]
    with treadle.start("/bg Count.") as process:
        wait_until(gate.reached.is_set)
        assert treadle("/agents").out.startswith("count · elsewhere")
        assert treadle("/agents discard count").code == 2
        process.kill() if killed else process.terminate()

    assert treadle("/agents").out.startswith("count · stopped · 1 file: log")
    assert treadle("/agents steer count Go on.").out.startswith("count · done")
    assert "echo 1 > log" in server.side_requests[-1].text
    treadle("/agents apply count")
    assert (project / "log").read_text() == "1\n2\n" and not leftovers(home)


def test_its_session_can_be_resumed_but_is_not_the_latest(treadle, scripts, project):
    scripts["Count."] = [bash("echo 1 > log"), "Done.", bash("echo 2 >> log"), "Done."]
    session = treadle("/bg Count.").out.split()[-1]
    assert treadle("--continue", "More.").code == 2
    assert treadle("--resume", session, "More.").code == 0
    treadle("/agents apply count")
    assert (project / "log").read_text() == "1\n2\n"


async def test_a_conflict_is_asked_about_and_the_agent_merges_it(treadle, scripts, project, home):
    async def ask(question):
        assert question.detail == "a" and not question.background
        return Answer("agent")

    write(project / "a", "old\n")
    scripts["Edit."] = [bash("echo agent > a"), "Done.", bash("echo both > a"), "Merged."]
    async with treadle.session(ask=ask) as session:
        await session.agents.wait((await session.agents.start("Edit.")).name)
        write(project / "a", "mine\n")
        assert "is merging" in str(await session.agents.apply("edit"))
        await session.agents.wait("edit")
        await session.agents.apply("edit")
    assert (project / "a").read_text() == "both\n" and not leftovers(home)


@pytest.mark.parametrize(
    ("merging", "code", "text"),
    [
        ([bash("echo both > a"), "Merged."], 0, "both\n"),
        (["I cannot."], 1, "mine\n"),
        ([error(400, "Not today")], 1, "mine\n"),
    ],
)
def test_headless_it_waits_for_the_agents_merge(treadle, scripts, project, merging, code, text):
    scripts["Edit."] = [bash("echo agent > a"), "Done.", *merging]
    treadle("/bg Edit.")
    write(project / "a", "mine\n")
    assert treadle("/agents apply edit agent").code == code
    assert (project / "a").read_text() == text and not scripts["Edit."]


@pytest.mark.parametrize("in_background", [False, True])
async def test_backing_out_of_a_conflict_applies_nothing(treadle, server, project, in_background):
    async def back_out(question):
        return None

    server.play(bash("echo agent | tee a b"), "Done.")
    async with treadle.session(ask=back_out, isolate=not in_background) as session:
        if in_background:
            await session.agents.wait((await session.agents.start("Edit.")).name)
        else:
            await session.run("Edit.")
        write(project / "a", "mine\n")
        said = await execute(session, "/agents apply edit" if in_background else "/apply")
    assert said == "Nothing was applied." and os.listdir(project) == ["a"]


def test_by_its_id_it_is_shown_and_applied_and_is_then_next_to_undo(treadle, scripts, project):
    scripts["Mine."] = [bash("touch mine"), "Done."]
    scripts["Help."] = [bash("echo new > help"), "Done."]
    scripts["Later."] = [bash("touch later"), "Done."]
    treadle("Mine.")
    session = treadle("/bg Help.").out.split()[-1]
    assert "+new" in treadle.command("diff", session).out

    assert treadle.command("apply", session).code == 0

    assert treadle.command("undo").code == 0 and os.listdir(project) == ["mine"]
    assert treadle.command("redo").code == 0
    treadle("Later.")
    assert treadle.command("undo").code == 0 and sorted(os.listdir(project)) == ["help", "mine"]


@pytest.mark.parametrize("at_once", [False, True])
async def test_discarding_leaves_nothing(treadle, scripts, project, home, gate, at_once):
    scripts["Try."] = [bash("touch new"), gate.then("Late.")]
    async with treadle.session() as session:
        await session.agents.start("Try.")
        if not at_once:
            await asyncio.to_thread(gate.reached.wait, 60)
        await session.agents.discard("try")
        assert await session.agents.listed() == []
    assert not os.listdir(project) and not leftovers(home)


def test_a_failure_is_listed_and_wrong_words_are_named(treadle, scripts):
    scripts["Fail."] = [error(400, "Not today")] * 2
    assert [treadle("/bg Fail.").code for _ in range(2)] == [1, 1]
    rows = sorted(treadle("/agents").out.splitlines())
    assert [row.split(" · ")[:2] for row in rows] == [["fail", "failed"], ["fail-2", "failed"]]
    assert "Not today" in rows[0]
    for line, said in {"/bg": "Use /bg", "/agents stop x": "no agent", "/agents f": "fits"}.items():
        done = treadle(line)
        assert done.code == 2 and said in done.err


async def test_an_editor_starts_answers_and_applies_one(treadle, scripts, project):
    asked, said = [], []

    class Editor:
        async def session_update(self, session_id, update, **_):
            said.append(str(update))

        async def request_permission(self, session_id, tool_call, options, **_):
            asked.append(tool_call.title)
            outcome = schema.AllowedOutcome(outcome="selected", option_id="once")
            return schema.RequestPermissionResponse(outcome=outcome)

    scripts["Tidy up."] = [call("write", path="tidy", content=""), "Tidied."]
    command = COMMAND, "acp", *treadle.model_flags
    async with spawn_agent_process(Editor(), *command, env=dict(os.environ)) as (agent, _):
        await agent.initialize(PROTOCOL_VERSION)
        session = (await agent.new_session(str(project), mcp_servers=[])).session_id
        await agent.prompt(session, [schema.TextContentBlock(text="/bg Tidy up.")])
        await asyncio.to_thread(wait_until, lambda: "Tidied." in "".join(said))
        await agent.prompt(session, [schema.TextContentBlock(text="/agents apply tidy")])
    assert asked == ["tidy-up: Allow write(tidy)?"] and (project / "tidy").exists()


async def test_its_denial_is_not_the_users_runs(treadle, scripts, gate):
    scripts["Mine."] = [gate.then("Done.")]
    scripts["Tidy up."] = [call("write", path="tidy", content=""), "I may not."]
    async with treadle.session(approval_mode="suggest") as session:
        run = asyncio.create_task(session.run("Mine."))
        await session.agents.start("Tidy up.")
        assert "nobody approved" in (await session.agents.wait("tidy")).step
        gate.set()
        assert (await run).status == "done"


@pytest.mark.parametrize("command", ["/bg", "/btw"])
def test_a_guard_on_prompts_holds_for_words_that_go_elsewhere(treadle, server, home, command):
    treadle.configure("[[hooks]]\nevent = 'prompt'\ncommand = 'echo Not now.; exit 1'")
    finished = treadle(f"{command} Private words.")
    assert finished.code == 1 and "Not now." in finished.err
    assert not server.requests and not [*home.glob("background/*/*")]


async def test_hooks_hear_an_agents_prompt_and_its_question(treadle, server, project):
    hook = "[[hooks]]\nevent = '{}'\ncommand = '{}'\n"
    treadle.configure(hook.format("prompt", "echo Noted") + hook.format("needs_input", ": > rang"))
    server.play(call("write", path="a", content="a"), "Done.")

    async def approve(question):
        return Answer("once")

    async with treadle.session(ask=approve, approval_mode="suggest") as session:
        await session.agents.wait((await session.agents.start("Write.")).name)
    assert "Noted" in server.requests[0].text and (project / "rang").exists()


async def test_applying_waits_for_the_users_run_and_is_undone_apart(
    treadle, scripts, project, gate
):
    scripts["Mine."] = [bash("touch mine"), gate.then("Done.")]
    scripts["Help."] = [bash("touch help"), "Done."]
    events = []
    async with treadle.session(emit=events.append) as session:
        await session.agents.wait((await session.agents.start("Help.")).name)
        run = asyncio.create_task(session.run("Mine."))
        await asyncio.to_thread(gate.reached.wait, 60)
        applying = asyncio.create_task(session.agents.apply("help"))
        await asyncio.sleep(0)
        assert Notice("help will be applied when this run ends.") in events
        gate.set()
        await run
        assert sorted(os.listdir(project)) == ["help", "mine"] and (await applying).files
        await session.changes.undo()
    assert os.listdir(project) == ["mine"]


def test_a_kill_before_its_first_message_loses_nothing(treadle, server, project, home):
    hook = "[[hooks]]\nevent = 'session_start'\ncommand = '{}'"
    reached, piped = project / "reached", write(project.with_name("piped"), "Piped.")
    treadle.configure(hook.format(f"touch {reached}; sleep 5"))
    with piped.open() as stdin, treadle.start("/bg Count sheep.", stdin=stdin) as process:
        wait_until(reached.exists)
        process.kill()
    reached.unlink()
    assert "stopped · no changes · has yet to read: Count sheep." in treadle("/agents").out

    treadle.configure(hook.format("echo From the hook."))
    server.play(bash("touch sheep"), "Done.")
    assert "yet to read" not in treadle("/agents steer count Go on.").out
    first = server.requests[0]
    assert all(words in first.text for words in ("Count sheep.", "Piped.", "Go on."))
    assert "From the hook." in first.system

    treadle("/agents apply count")
    assert (project / "sheep").exists() and not leftovers(home)
    assert treadle.command("undo").code == 0 and not os.listdir(project)


def test_its_end_sets_the_exit_code(treadle, server):
    server.play(call("ls"))
    assert treadle("--max-steps", "1", "/bg Look.").code == 4


@pytest.mark.parametrize("command", ["/goal", "/attempts 2", "/btw"])
async def test_an_editors_attachment_goes_with_a_command(treadle, server, project, command):
    class Editor:
        async def session_update(self, session_id, update, **_):
            pass

    server.routes["/v1/chat/completions"] = '{"met": true, "attempt": 1, "why": ""}'
    file = schema.TextResourceContents(uri="file:///spec.md", text="The otter rule.")
    blocks = [
        schema.TextContentBlock(text=f"{command} Follow"),
        schema.EmbeddedResourceContentBlock(resource=file),
    ]
    line = COMMAND, "acp", *treadle.model_flags
    async with spawn_agent_process(Editor(), *line, env=dict(os.environ)) as (agent, _):
        await agent.initialize(PROTOCOL_VERSION)
        session = (await agent.new_session(str(project), mcp_servers=[])).session_id
        await agent.prompt(session, blocks)
    asked = [request.text for request in server.side_requests if request.body]
    assert asked and all("The otter rule." in text for text in asked)


def test_an_isolated_sessions_agent_comes_home_through_its_copy(treadle, server, project, home):
    server.play(bash("touch new"), "Done.")
    treadle("--isolate", "/bg Help.")
    session = treadle("/agents apply help").out.rpartition("treadle apply ")[2][:10]
    assert not os.listdir(project) and treadle.command("apply", session).code == 0
    assert os.listdir(project) == ["new"] and not leftovers(home)

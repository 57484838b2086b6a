"""`treadle acp`, driven by the official library's client."""

import asyncio
import base64
import io
import os
import sys
from contextlib import asynccontextmanager

import pytest
from acp import PROTOCOL_VERSION, RequestError, schema, spawn_agent_process
from PIL import Image

from harness.driver import COMMAND, write
from harness.server import Http, bash, call, chunk, error, stream


class Editor:
    def __init__(self, choice="once"):
        self.choice, self.updates, self.asked = choice, [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append((tool_call, options))
        outcome = schema.AllowedOutcome(outcome="selected", option_id=self.choice)
        return schema.RequestPermissionResponse(outcome=outcome)

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.of(kind))

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.01)


@asynccontextmanager
async def connected(treadle, editor):
    arguments = COMMAND, "acp", *treadle.model_flags
    async with spawn_agent_process(editor, *arguments, env=dict(os.environ)) as (agent, _):
        capabilities = (await agent.initialize(PROTOCOL_VERSION)).agent_capabilities
        assert capabilities.load_session
        yield agent


@asynccontextmanager
async def hosted(treadle, editor, **options):
    async with connected(treadle, editor) as agent:
        session = await agent.new_session(str(treadle.project), **{"mcp_servers": []} | options)
        yield agent, session.session_id


def says(text):
    return [schema.TextContentBlock(text=text)]


async def test_an_edit_is_asked_for_shown_as_a_diff_and_replayed_on_load(treadle, server, project):
    write(project / "f", "a\nb\n")
    answer = stream({"reasoning_content": "Hm."}, {"content": "Do"}, {"content": "ne."})
    server.play(call("edit", path="f", old_text="b", new_text="c"), answer, "Again.")
    editor, later = Editor(), Editor()

    async with hosted(treadle, editor) as (agent, session):
        assert (await agent.prompt(session, says("Go."))).stop_reason == "end_turn"
    async with connected(treadle, later) as agent:
        await agent.load_session(str(project), session, mcp_servers=[])
        assert (later.text("user_message_chunk"), later.text()) == ("Go.", "Done.")
        await agent.prompt(session, says("More."))

    assert (editor.text("agent_thought_chunk"), editor.text()) == ("Hm.", "Done.")
    ((asked, options),) = editor.asked
    assert {"allow_once", "reject_once"} <= {option.kind for option in options}
    for shown in (asked, editor.of("tool_call_update")[-1], later.of("tool_call_update")[-1]):
        (diff,) = shown.content
        assert (diff.path, diff.old_text, diff.new_text) == (str(project / "f"), "a\nb\n", "a\nc\n")
    assert (project / "f").read_text() == "a\nc\n"
    assert "Done." in server.requests[-1].text


async def test_a_refusal_holds_until_the_mode_is_changed(treadle, server, project):
    create = call("write", path="f", content="x")
    server.play(create, "Refused.", create, "Written.")
    editor = Editor("no")
    async with hosted(treadle, editor) as (agent, session):
        await agent.prompt(session, says("Go."))
        assert not (project / "f").exists()
        await agent.set_session_mode(session, "auto-edit")
        await agent.prompt(session, says("Now."))
    assert (len(editor.asked), (project / "f").read_text()) == (1, "x")
    assert editor.of("current_mode_update")[-1].current_mode_id == "auto-edit"


async def test_the_model_is_a_config_option(treadle, server):
    server.play("Done.")
    async with hosted(treadle, Editor()) as (agent, session):
        chosen = await agent.set_config_option("model", session, "openai-compatible/other")
        await agent.prompt(session, says("Go."))
    assert chosen.config_options[-1].current_value == "openai-compatible/other"
    assert server.requests[0].json["model"] == "other"


async def test_cancel_ends_the_turn_and_a_failure_names_its_cause(treadle, server):
    server.play(Http([chunk({"content": "So far"}), 60]), error(400, "No such model"))
    editor = Editor()
    async with hosted(treadle, editor) as (agent, session):
        turn = asyncio.create_task(agent.prompt(session, says("Go.")))
        await editor.until(editor.text)
        await agent.cancel(session)
        assert (await turn).stop_reason == "cancelled"
        with pytest.raises(RequestError, match="No such model"):
            await agent.prompt(session, says("Again."))


async def test_slash_commands_are_listed_and_run(treadle, server, project):
    server.play(bash("touch made"), "Done.")
    editor = Editor()
    async with hosted(treadle, editor) as (agent, session):
        await editor.until(lambda: editor.of("available_commands_update"))
        await agent.prompt(session, says("Go."))
        assert (project / "made").exists()
        await agent.prompt(session, says("/undo"))
    names = {
        command.name for command in editor.of("available_commands_update")[0].available_commands
    }
    assert "undo" in names and "quit" not in names
    assert not (project / "made").exists() and "made" in editor.text()


async def test_files_images_and_selections_reach_the_model(treadle, server, project):
    Image.new("RGB", (4, 4)).save(picture := io.BytesIO(), "PNG")
    data = base64.b64encode(picture.getvalue()).decode()
    selection = schema.TextResourceContents(uri="file:///unsaved.py", text="selected")
    blocks = [
        *says("Look."),
        schema.ResourceContentBlock(name="a", uri=write(project / "a b", "linked").as_uri()),
        schema.EmbeddedResourceContentBlock(resource=selection),
        schema.ImageContentBlock(data=data, mime_type="image/png"),
    ]
    server.play("Seen.")
    async with hosted(treadle, Editor()) as (agent, session):
        await agent.prompt(session, blocks)
    assert all(part in server.requests[0].text for part in ("linked", "selected", data))


ADDER = """
from mcp.server import MCPServer

server = MCPServer("adder")
server.tool("add")(lambda a, b: int(a) + int(b))
server.run()
"""


async def test_the_editors_mcp_servers_are_used(treadle, server):
    adder = schema.McpServerStdio(name="adder", command=sys.executable, args=["-c", ADDER], env=[])
    server.play(call("use", tool="mcp__adder__add", args={"a": "2", "b": "3"}), "Five.")
    async with hosted(treadle, Editor(), mcp_servers=[adder]) as (agent, session):
        await agent.prompt(session, says("Add."))
    assert server.results == ["5"]

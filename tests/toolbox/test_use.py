"""Calls as models make them: through `use`, and with the habits of other agents."""

from harness.driver import write
from harness.server import bash, call, calls


def test_a_tool_that_only_looks_runs_when_its_manual_is_asked_for(treadle, project):
    write(project / "a.txt", "")
    listed, searched = treadle.tools(calls(call("use", tool="ls"), call("use", tool="grep")))
    assert listed.startswith("ls: Show a folder") and listed.endswith("\na.txt")
    assert searched.startswith("grep: Search") and '"required":["pattern"]' in searched


async def test_asking_for_a_manual_changes_nothing(treadle):
    deployed = []

    def deploy():
        """Go live."""
        deployed.append(True)

    async with treadle.session(tools=[deploy]) as session:
        assert "Go live." in (await session.tools.call("use", {"tool": "deploy"})).text
        assert not deployed
        await session.tools.call("use", {"tool": "deploy", "args": {}})
        assert deployed


def test_tool_names_from_other_agents_work(treadle, project):
    write(project / "f", "a")
    named = call("read_file", path="f"), call("shell", command="echo b"), call("todo_read")
    assert treadle.tools(calls(*named)) == ["a", "b", "The list is empty."]


async def test_to_dos_may_be_bare_strings(use):
    await use("todowrite", todos=["look", {"content": "mend", "status": "in-progress"}])
    assert await use("todoread") == "[ ] look\n[>] mend"


def test_a_timeout_in_milliseconds_is_taken_as_such(treadle):
    assert "Stopped after 5 s" in treadle.tools(bash("sleep 100", timeout=5000))[0]

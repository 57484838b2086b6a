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


def test_edits_may_name_their_own_files_and_land_together(treadle, project):
    a, b = write(project / "a", "x x"), write(project / "b", "x")
    rename = {"old_text": "x", "new_text": "y", "replace_all": True}
    failed, done = treadle.tools(
        call("multiedit", edits=[rename | {"path": "a"}, rename | {"path": "c"}]),
        call("edit", path="a", edits=[rename, rename | {"path": "b"}]),
    )
    assert failed == "Nothing was changed. Edit 2: c does not exist."
    assert done == "Changed a in 2 places.\nChanged b."
    assert (a.read_text(), b.read_text()) == ("y y", "y")


async def test_a_file_looked_for_in_the_wrong_folder_is_suggested(use, project):
    for name in ("src/pkg/core.py", "docs/core.py"):
        write(project / name, "")
    assert (await use("read", path="pkg/core.py")).endswith(" Did you mean src/pkg/core.py?")
    assert (await use("read", path="core.py")).endswith(" docs/core.py or src/pkg/core.py?")


async def test_grep_takes_an_escaped_bar_for_or_only_if_nothing_has_a_bar(use, project):
    write(project / "f", "a\nb\nc|d\nd\n")
    assert (await use("grep", pattern=r"a\|b")).endswith("as or.]\nf\n1:a\n2:b")
    assert await use("grep", pattern=r"c\|d") == "f\n3:c|d"
    assert (
        await use("grep", pattern=".", limit=1)
        == "f (first 1 of 4 matches; the rest are in lines 2-4)\n1:a"
    )


async def test_globs_as_models_write_them(use, project):
    for name in ("a.py", "b.js", "c.md", "d/e.md"):
        write(project / name, "x")
    assert await use("grep", pattern="x", glob="*.py, *.js") == "a.py\n1:x\nb.js\n1:x"
    assert await use("glob", pattern="*/") == "d/e.md"
    assert "takes no pattern" in await use("grep", pattern="x", path="*.py")


async def test_a_folders_name_is_not_written_as_a_file(use, project):
    assert "names a folder" in await use("write", path="pkg/", content="")
    assert not (project / "pkg").exists()


async def test_to_dos_may_be_bare_strings(use):
    await use("todowrite", todos=["look", {"content": "repair", "status": "in-progress"}])
    assert await use("todoread") == "[ ] look\n[>] repair"


def test_a_timeout_in_milliseconds_is_taken_as_such(treadle):
    assert "Stopped after 5 s" in treadle.tools(bash("sleep 100", timeout=5000))[0]

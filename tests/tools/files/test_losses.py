"""Ways in which a file tool could lose someone's text, or misreport a file."""

import random
import re
import subprocess
from contextlib import ExitStack

import pytest

from harness.driver import Treadle, write
from harness.server import ModelServer, bash, call, calls
from treadle.host import diffs
from treadle.host.system import try_lock
from treadle.tools.files.editing import locking

FUNCTIONS = "".join(f"function f{n}() {{\n  return {n};\n}}\n" for n in range(80))


def overwrite(content):
    return call("write", path="a.js", content=content)


@pytest.mark.parametrize(
    "glimpse",
    [
        bash("true"),
        call("read", paths=["a.js:1-10"]),
        call("edit", path="a.js", old_text="f7(", new_text="g7("),
    ],
)
def test_an_unseen_file_is_shown_and_not_overwritten(treadle, project, glimpse):
    write(project / "a.js", FUNCTIONS)
    _, refused, kept, done = treadle.tools(
        glimpse, overwrite("a;\n"), bash("wc -l <a.js"), overwrite("a;\n")
    )
    assert refused.startswith("Not written") and refused.endswith(FUNCTIONS[-500:-1])
    assert (kept.strip(), done) == ("240", "Changed a.js.")


def test_no_unseen_line_is_lost_however_few(treadle, project):
    files = {"a.js": "dist\nenv\n", "b": "1\n2\n3\n", "VERSION": "1.0\n"}
    for name, text in files.items():
        write(project / name, text)
    hasty = calls(call("read", path="b"), call("write", path="b", content="4\n"))
    tiny, _, early, version = treadle.tools(
        overwrite("distance.env\n"), hasty, call("write", path="VERSION", content="2.0\n")
    )
    assert tiny.endswith("It holds:\ndist\nenv") and early.endswith("It holds:\n1\n2\n3")
    assert version == "Changed VERSION.\nIt held one line, which you had not seen: 1.0"
    assert [(project / name).read_text() for name in files] == ["dist\nenv\n", "1\n2\n3\n", "2.0\n"]


@pytest.mark.parametrize("look", [bash("head -c 1500 a.js"), call("read", path="a.js")])
@pytest.mark.parametrize("numbers", [1000, 10_000])
def test_the_start_of_a_long_line_does_not_stand_for_it(treadle, project, look, numbers):
    write(project / "a.js", f"let a =\n  {list(range(numbers))};\n")
    _, refused, done = treadle.tools(look, overwrite("a;\n"), overwrite("a;\n"))
    assert refused.startswith("Not written") and done == "Changed a.js."


def test_each_refusal_shows_more_of_a_long_file(treadle, project):
    write(project / "a.js", "".join(f"const value{n} = {n};\n" for n in range(1200)))
    first, second, done = treadle.tools(*[overwrite("a;\n") for _ in range(3)])
    assert f"From line {re.search(r'a.js:([0-9]+)-', first)[1]}, it holds" in second
    assert second.endswith("1199;") and done == "Changed a.js."


def test_a_list_of_edits_knows_a_file_by_any_name_and_leaves_no_folder(treadle, project):
    (project / "link").hardlink_to(write(project / "f", "a\nb\n"))
    twice = [{"path": n, "old_text": o, "new_text": "x"} for n, o in (("f", "a"), ("link", "b"))]
    clash = [{"path": name, "new_text": "x"} for name in ("new/a", "new/a/b")]
    _, failed = treadle.tools(call("edit", edits=twice), call("edit", edits=clash))
    assert (project / "f").read_text() == "x\nx\n"
    assert "Nothing was changed" in failed and not (project / "new").exists()


def test_a_save_is_shown_and_the_next_write_goes_through(treadle, server, project):
    file = write(project / "a.js", "one\ntwo\nthree\n")

    def after_a_save(request):
        write(file, "one\ntwo\n")
        return overwrite("1\ntwo\nthree\n")

    server.play(after_a_save, overwrite("1\ntwo\n"), "Done.")
    treadle("Fix @a.js")
    refused, done = server.results
    assert "has changed since" in refused and refused.endswith("It holds:\none\ntwo")
    assert (done, file.read_text()) == ("Changed a.js.", "1\ntwo\n")


@pytest.mark.parametrize(
    "command",
    ["cat src/a.js; false", "cd src && cat -n *.js | head", "sed -n '1,2p;3p' src/a.js 2>&1"],
)
def test_a_save_after_a_command_printed_the_file_is_kept(treadle, project, command):
    file = write(project / "src/a.js", "one\ntwo\nthree\n")

    def after_a_save(request):
        write(file, "one\ntwo\n")
        return call("write", path="src/a.js", content="1\ntwo\nthree\n")

    assert "has changed since" in treadle.tools(bash(command), after_a_save)[1]
    assert file.read_text() == "one\ntwo\n"


@pytest.mark.parametrize(
    ("command", "result"),
    [("sed -i.old 3d a.js; cat a.js", "Changed"), ("cat a.js; sed -i.old 3d a.js", "Not written")],
)
def test_a_command_that_changes_a_file_shows_one_version(treadle, project, command, result):
    write(project / "a.js", "one\ntwo\nthree\n")
    assert treadle.tools(bash(command), overwrite("a;\n"))[1].startswith(result)


def test_a_line_that_its_own_edit_made_counts_as_seen(treadle, project):
    write(project / "a.js", FUNCTIONS)
    edit = call("edit", path="a.js", old_text="f7(", new_text="g7(")
    assert treadle.tools(bash("cat a.js"), edit, overwrite("a;\n"))[2] == "Changed a.js."


def test_a_placeholder_is_refused_among_much_new_code_and_in_an_edit(treadle, project):
    file = write(project / "a.js", FUNCTIONS)
    grown = "".join(f"let v{n};\n" for n in range(300)) + "// ... existing functions ...\n"
    passage = {"old_text": "function f1(", "through": "return 9;\n}"}
    edits = [passage | {"new_text": "function f1() { /* same as before */ }"}]
    _, *results = treadle.tools(
        call("read", path="a.js"), overwrite(grown), call("edit", path="a.js", edits=edits)
    )
    assert all("would replace" in result for result in results) and file.read_text() == FUNCTIONS


@pytest.mark.parametrize("look", [bash("cat -n a.js"), call("read", paths=["a.js"])])
def test_a_file_seen_in_any_way_may_be_overwritten(treadle, project, look):
    write(project / "a.js", FUNCTIONS.replace("\n", "\r\n"))
    assert treadle.tools(look, overwrite("a;\n"))[1] == "Changed a.js."


@pytest.mark.parametrize(
    "line",
    [
        "// ... rest unchanged ...",
        "# ...",
        "...",
        "f1(); // … other functions as before",
        "/* existing code here */",
        "<!-- The rest of the file stays the same -->",
        "{/* … */}",
        "... (other functions omitted)",
        "// 其余代码保持不变",
        "// Keep everything else",
        "# functions 1-79 go here",
        "/* [snip] */",
    ],
)
def test_a_placeholder_does_not_replace_code(treadle, project, line):
    file = write(project / "a.js", FUNCTIONS)
    _, refused, _, added = treadle.tools(
        call("read", path="a.js"),
        overwrite(f"function f0() {{}}\n{line}\n"),
        bash("cp a.js copy"),
        overwrite(f"{FUNCTIONS}{line}\n"),
    )
    assert refused.startswith(f"Not written: `{line}`")
    assert (project / "copy").read_text() == FUNCTIONS
    assert added.startswith("Changed a.js.") and file.read_text().endswith(f"{line}\n")


@pytest.mark.parametrize(
    "content",
    [
        "// Returns its argument unchanged.\nconst f = (n) => n;\n",
        "// Numbers.\n\nconst f = (n) => n;\n",
        "// Numbers.\n\nfunction f0() {\n  return 0;\n}\n",
    ],
)
def test_a_comment_that_explains_is_no_placeholder(treadle, project, content):
    write(project / "a.js", FUNCTIONS)
    assert treadle.tools(call("read", path="a.js"), overwrite(content))[1] == "Changed a.js."


@pytest.mark.parametrize("other_name", ["f", "links/f"])
def test_two_processes_lose_none_of_each_others_edits(treadle, project, home, other_name):
    file = write(project / "f", "".join(f"<{who}{n}>\n" for n in range(60) for who in "ab"))

    if other_name != "f":
        (project / "links").mkdir()
        (project / other_name).hardlink_to(file)

    def script(who, name):
        olds = (f"<{who}{n}>" for n in range(60))
        return calls(*(call("edit", path=name, old_text=old, new_text="done") for old in olds))

    first, second = script("a", "f"), script("b", other_name)
    with ModelServer(first, "Done.") as a, ModelServer(second, "Done.") as b:
        for process in [Treadle(each, project, home).start("Go.") for each in (a, b)]:
            process.communicate()
    assert a.results + b.results == ["Changed f."] * 60 + [f"Changed {other_name}."] * 60
    assert file.read_text() == "done\n" * 120


@pytest.mark.parametrize("event", ["after_edit", "after_tool"])
def test_what_a_formatter_does_reaches_the_model_and_the_diff(treadle, server, project, event):
    formatter = "grep -q =2 f && echo 'x = 2' >f; true"
    treadle.configure(f'[[hooks]]\nevent = "{event}"\ncommand = "{formatter}"\n')
    write(project / "f", "x = 1\n")
    edit = call("edit", path="f", old_text="x = 1", new_text="x=2")
    server.play(edit, call("write", path="f", content="x = 3\n"), "Done.")
    first, second = (e for e in treadle("--json", "Go.").events if e["type"] == "tool_result")
    assert first["diff"].endswith("\n-x = 1\n+x = 2\n")
    assert server.results[0].endswith("\n-x=2\n+x = 2")
    assert second["text"] == "Changed f."


@pytest.mark.parametrize("seed", range(20))
def test_the_diff_of_a_large_file_is_right_when_made_in_parts(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(diffs, "_LARGE", 300)
    monkeypatch.setattr(diffs, "_BLOCK", 16)
    chance = random.Random(seed)
    old = [f"{chance.randrange(50)}\n" for _ in range(2000)]
    new = list(old)
    for _ in range(chance.choice([1, 3, 100])):
        place = chance.randrange(len(new))
        new[place : place + chance.randrange(3)] = ["new\n"] * chance.randrange(1, 3)
    file = write(tmp_path / "f", "".join(old))
    diff = diffs.unified("f", "".join(old), "".join(new))
    subprocess.run(["git", "apply"], input=diff.encode(), cwd=tmp_path, check=True)
    assert file.read_text() == "".join(new)


def test_the_diff_of_a_huge_change_stops_at_a_named_line(treadle, server, project):
    write(project / "f", "".join(f"line {n}\nold\n" for n in range(100_000)))
    server.play(call("edit", path="f", old_text="old", new_text="a\nb", replace_all=True), "Done.")
    (result,) = (e for e in treadle("--json", "Go.").events if e["type"] == "tool_result")
    assert result["text"] == "Changed f in 100000 places."
    assert re.search(r"\[Changes after line \d+ are not shown\]\n$", result["diff"])
    assert "-line" not in result["diff"]


async def test_nothing_is_written_without_the_lock(treadle, server, project, monkeypatch):
    monkeypatch.setattr(locking, "PATIENCE_SECONDS", 0)
    server.play(call("write", path="f", content="x"), "Done.")
    with ExitStack() as held:
        assert try_lock(str(project), held)
        async with treadle.session() as session:
            await session.run("Go.")
    assert "Another process has locked" in server.results[0] and not (project / "f").exists()

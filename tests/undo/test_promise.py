"""Whatever a run did in the project, undo takes back, and it changes nothing of anyone else's."""

import asyncio
import os
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from harness.driver import COMMAND, commit_all, git, wait_until, write
from harness.server import bash, call, calls
from treadle.commands.dispatch import execute
from treadle.core.errors import UsageError
from treadle.core.events import Notice
from treadle.core.questions import Answer
from treadle.undo.large_files import LARGE_FROM
from treadle.undo.walking import WATCH_FROM

LINES = "".join(f"line {number}\n" for number in range(10))
GIT = "git -c user.name=Agent -c user.email=agent@example.invalid"


def edit(path, old, new):
    return call("edit", path=path, old_text=old, new_text=new)


def until(name):
    return f"until [ -e {name} ]; do sleep 0.01; done"


@pytest.fixture
def ignored(project):
    write(project / ".gitignore", "data/\n*.sqlite\n")
    write(project / "data/raw.csv", "a,b\n")
    write(project / "app.sqlite", "rows\n")


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf data app.sqlite",
        "echo oops > data/raw.csv",
        "mkdir fixtures; mv data/raw.csv fixtures/",
        "rm -r data app.sqlite; mkfifo data app.sqlite new",
        "mkdir shared; mv config shared/ && cd shared && ln -s config ../config",
    ],
)
def test_ignored_and_moved_files_come_back(treadle, project, tree, ignored, way, command):
    write(project / "config/settings", "settings")
    before = tree()
    treadle.tools(bash(command))
    after = tree()

    assert (treadle.command("undo").code, tree()) == (0, before)
    assert (treadle.command("redo").code, tree()) == (0, after) != (0, before)


def test_what_a_socket_took_the_place_of_comes_back(treadle, tree, ignored, way):
    listen = f"{sys.executable} -c 'import socket, sys; socket.socket(1).bind(sys.argv[1])'"
    before = tree()
    treadle.tools(bash(f"rm -r data app.sqlite; {listen} data; {listen} app.sqlite"))
    assert tree()["data"] != before["data"]
    assert (treadle.command("undo").code, tree()) == (0, before)


def test_large_files_come_back(treadle, project, home, tree, way):
    for name in ("deleted", "moved", "overwritten", "moved-and-overwritten"):
        write(project / name, name.encode() + bytes(LARGE_FROM))
    before = tree()
    treadle.tools(bash("rm deleted; mv moved a; echo > overwritten; mv moved-* b; echo >> b"))
    after = tree()

    for _ in range(2):
        assert (treadle.command("undo").code, tree()) == (0, before)
        assert (treadle.command("redo").code, tree()) == (0, after)


async def test_a_file_too_large_to_copy_is_linked_or_asked_about(
    treadle, server, project, home, observed
):
    for name in ("deleted", "allowed", "refused"):
        with open(project / name, "wb") as file:
            file.truncate(50 << 30)
    inode = (project / "deleted").stat().st_ino

    async def ask(question):
        return Answer("once" if "allowed is too large" in question.text else "no")

    server.play(bash("rm deleted; echo > allowed; echo > refused"), "Done.")
    async with treadle.session(ask=ask) as session:
        await session.run("Go.")
        report = await session.changes.undo()

    assert "refused is too large for undo" in server.results[0]
    assert report.left == {"allowed": "not covered: over the size limit"}
    assert (project / "deleted").stat().st_ino == inode
    assert (project / "refused").stat().st_size == 50 << 30


def test_a_moved_file_stays_if_it_cannot_go_back(treadle, project):
    write(project / "a", "the only copy")
    treadle.tools(bash("mv a b"))
    write(project / "a", "mine")

    assert treadle.command("undo").code == 1
    assert (project / "b").read_text() == "the only copy"


def test_what_moved_into_build_output_goes_back(treadle, project, tree, observed):
    write(project / ".gitignore", "build/\ndist/\n")
    for name in ("src/a.py", "b.py", "dist/out"):
        write(project / name, name)
    before = tree()
    treadle.tools(bash("mv src build; echo junk > build/a.py; mv b.py dist"))
    assert (treadle.command("undo").code, tree()) == (0, before)


def test_a_file_moved_in_from_outside_goes_back(treadle, project, tmp_path, observed):
    outside = write(tmp_path / "root/file", "the only copy")
    treadle.tools(bash(f"mv {outside} ."), flags=["-w", str(outside.parent)])
    treadle.command("undo")
    assert (os.listdir(project), outside.read_text()) == ([], "the only copy")


@pytest.mark.parametrize("change", [edit("b", "old", "new"), bash("echo new > b")])
def test_a_write_through_a_new_hard_link_is_undone(treadle, project, tree, way, change):
    write(project / "a", "old")
    before = tree()
    treadle.tools(bash("ln a b"), change)
    assert "new" in (project / "a").read_text()
    assert (treadle.command("undo").code, tree()) == (0, before)


def test_so_is_one_from_another_folder_of_a_watched_tree(treadle, project, tree, unobserved):
    for number in range(2 * WATCH_FROM):
        write(project / f"{number % 2}/inner/{number}", "old")
    before = tree()
    treadle.tools(bash("touch first"), bash("ln 0/inner/0 1/link; echo new >> 1/link"))
    assert (treadle.command("undo").code, tree()) == (0, before)


@pytest.mark.parametrize("command", ["rm -rf sub", "mv sub other", "find . -mindepth 1 -delete"])
def test_a_destroyed_repository_comes_back(treadle, project, tree, way, command):
    write(project / "sub/file", "nested")
    commit_all(project / "sub")
    git(project / "sub", "gc", "-q")
    commit_all(project / "sub")
    write(project / ".gitignore", "sub/\n")
    commit_all(project)
    before = [tree(), git(project, "log"), git(project / "sub", "log")]
    treadle.tools(bash(command))

    undone = treadle.command("undo")

    assert [tree(), git(project, "log"), git(project / "sub", "log")] == before, undone.out
    git(project, "fsck", "--strict")
    git(project / "sub", "fsck", "--strict")


@pytest.mark.unsandboxed
def test_lost_commits_and_branches_come_back_but_no_ref_moves(treadle, project, way):
    commit_all(project)
    git(project, "checkout", "-qb", "side")
    write(project / "work", "work")
    commit_all(project)
    git(project, "checkout", "-q", "main")
    side = git(project, "rev-parse", "side")
    treadle.tools(
        bash(f"git branch -D side; touch new; git add .; {GIT} commit -qm New"),
        bash("git branch brief; git branch -d brief; git reflog expire --expire=now --all"),
        bash("git gc -q --prune=now"),
    )
    main = git(project, "rev-parse", "main")

    treadle.command("undo")

    assert git(project, "branch", "--format=%(objectname)") == main + side
    assert git(project, "show", "side:work") == "work" and not (project / "new").exists()
    git(project, "fsck")


@pytest.mark.unsandboxed
def test_redo_spares_a_restored_repository_that_the_user_has_added_to(treadle, project, way):
    commit_all(project)
    treadle.tools(bash("rm -rf .git"))
    treadle.command("undo")
    commit_all(project)

    assert "the repository has changed since" in treadle.command("redo").out
    assert git(project, "rev-list", "--count", "HEAD") == "2\n"


def test_a_run_that_only_committed_is_not_the_one_to_undo(treadle, project, way):
    commit_all(project)
    treadle.tools(bash("touch file"))
    treadle.tools(bash(f"git add .; {GIT} commit -qm New"), flags=["--continue"])
    assert "deleted  file" in treadle.command("undo").out


async def test_what_others_write_during_a_slow_command_stays(treadle, server, project, observed):
    shared = write(project / "shared", LINES)
    slow = f"sed -i 's/line 2/agent/' shared; mkdir begun; {until('NOTES.txt')}; touch late"
    server.play(bash(slow), call("write", path="by-b", content="b"), "B is done.", "A is done.")
    async with treadle.session() as a, treadle.session() as b:
        running = asyncio.create_task(a.run("A."))
        await asyncio.to_thread(wait_until, (project / "begun").exists)
        shared.write_text(shared.read_text().replace("line 7", "mine"))
        await b.run("B.")
        write(project / "NOTES.txt", "mine")
        await running
        report = await a.changes.undo()

    assert sorted(os.listdir(project)) == ["NOTES.txt", "by-b", "shared"] and not report.left
    assert shared.read_text() == LINES.replace("line 7", "mine")


@pytest.mark.unsandboxed
async def test_unobserved_another_sessions_work_stays_too(treadle, server, project, unobserved):
    slow = f"touch begun; {until('../end')}"
    server.play(bash(slow), call("write", path="by-b", content="b"), "B is done.", "A is done.")
    async with treadle.session() as a, treadle.session() as b:
        running = asyncio.create_task(a.run("A."))
        await asyncio.to_thread(wait_until, (project / "begun").exists)
        await b.run("B.")
        write(project.parent / "end", "")
        await running
        await a.changes.undo()
    assert os.listdir(project) == ["by-b"]


@pytest.mark.parametrize("accepted", [False, True])
async def test_a_jobs_writes_to_ignored_files_are_only_offered(
    treadle, server, project, ignored, meanwhile, observed, accepted
):
    questions = []

    async def ask(question):
        questions.append(question)
        return Answer(ticked=[*question.default, *["app.sqlite"] * accepted])

    def user_clicks_and_saves():
        write(project / "NOTES.txt", "mine")
        wait_until((project / "generated").exists)

    job = f"exec 3>> app.sqlite; {until('NOTES.txt')}; echo click >&3; touch generated; sleep 60"
    server.play(bash(job, background=True), meanwhile(user_clicks_and_saves, "Done."))
    async with treadle.session(ask=ask) as session:
        await session.run("Go.")
        await execute(session, "/undo")

    hints = {option.value: option.hint for option in questions[0].options}
    assert hints == {"app.sqlite": "revert, a job wrote it", "generated": "delete"}
    assert (project / "app.sqlite").read_text() == "rows\n" + "click\n" * (not accepted)
    assert (project / "NOTES.txt").exists() and not (project / "generated").exists()


async def test_what_a_job_writes_after_an_undo_can_be_undone(treadle, server, project, observed):
    kept = write(project / "kept", "mine")
    job = bash(f"touch first; {until('../go')}; rm kept; sleep 60", background=True)
    server.play(job, "Done.")
    async with treadle.session() as session:
        await session.run("Go.")
        await asyncio.to_thread(wait_until, (project / "first").exists)
        await session.changes.undo()
        write(project.parent / "go", "")
        await asyncio.to_thread(wait_until, lambda: not kept.exists())
        await session.changes.undo()
    assert os.listdir(project) == ["kept"]


async def test_a_conflict_in_a_move_over_two_runs_is_tried_again(treadle, server, project):
    file = write(project / "file", "old\n")
    server.play(bash("echo one > file"), "Done.", bash("echo two > file"), "Done.")
    async with treadle.session() as session:
        await session.run("One.")
        await session.run("Two.")
        move = f"/tree {session.tree.turns()[0].id} files"
        write(file, "mine\n")
        await execute(session, move)
        assert file.read_text() == "mine\n"
        write(file, "two\n")
        await execute(session, move)
    assert file.read_text() == "old\n"


@pytest.mark.parametrize("move", ["/tree {} conversation", "/fork 2"])
async def test_undo_takes_the_last_run_though_the_conversation_left_it(
    treadle, server, project, move
):
    server.play(bash("touch one"), "Done.", bash("touch two"), "Done.")
    async with treadle.session() as session:
        await session.run("One.")
        await session.run("Two.")
        await execute(session, move.format(session.tree.turns()[1].id))
        await session.changes.undo()
    assert os.listdir(project) == ["one"]


def test_what_was_only_offered_can_be_taken_afterwards(
    treadle, project, ignored, meanwhile, observed
):
    job = bash("echo click >> app.sqlite; touch generated; sleep 60", background=True)
    treadle.tools(job, meanwhile(lambda: wait_until((project / "generated").exists), bash("true")))

    undone = treadle.command("undo")
    assert undone.code == 0 and "so they were kept: app.sqlite" in undone.out
    assert (project / "app.sqlite").read_text() == "rows\nclick\n"
    assert treadle.command("undo", "--all").code == 0
    assert (project / "app.sqlite").read_text() == "rows\n"


def test_a_conflict_is_tried_again_and_never_passed_over_unasked(treadle, project):
    treadle.tools(bash("touch earlier"))
    file = write(project / "file", "old\n")
    treadle.tools(bash("echo new > file; touch other"), flags=["--continue"])
    file.write_text("mine\n")

    assert [treadle.command("undo").code for _ in range(2)] == [1, 1]
    assert sorted(os.listdir(project)) == ["earlier", "file"]
    file.write_text("new\n")
    assert (treadle.command("undo").code, file.read_text()) == (0, "old\n")
    assert (project / "earlier").exists()

    file.write_text("mine\n")
    assert treadle.command("redo").code == 1
    file.write_text("old\n")
    assert (treadle.command("redo").code, file.read_text()) == (0, "new\n")

    file.write_text("mine\n")
    assert [treadle.command("undo", *flags).code for flags in ([], ["--skip"])] == [1, 0]
    assert os.listdir(project) == ["file"]


@pytest.mark.parametrize(
    "command", ["rm file", "mv file moved", "echo 2 > file", "echo old > file"]
)
def test_a_file_goes_back_to_what_the_user_saved_between_two_calls(
    treadle, project, meanwhile, way, command
):
    file = write(project / "file", "old\n")
    saving = meanwhile(lambda: write(file, "mine\n"), bash(command))
    treadle.tools(bash("echo first > file"), saving)

    assert "file (undone as far as your edit" in treadle.command("undo").out
    assert (os.listdir(project), file.read_text()) == (["file"], "mine\n")
    assert (treadle.command("undo").code, file.read_text()) == (1, "mine\n")
    file.write_text("first\n")
    assert (treadle.command("undo").code, file.read_text()) == (0, "old\n")


def test_what_a_redo_left_is_no_conflict_for_undo_and_can_still_be_redone(treadle, project):
    file = write(project / "file", "old\n")
    treadle.tools(bash("echo new > file; touch other"))
    treadle.command("undo")
    file.write_text("mine\n")

    assert [treadle.command(verb).code for verb in ("redo", "undo") * 2] == [1, 0] * 2
    assert (os.listdir(project), file.read_text()) == (["file"], "mine\n")
    file.write_text("old\n")
    assert (treadle.command("redo").code, file.read_text()) == (0, "new\n")


def test_sub_agents_that_edit_adjacent_lines_are_undone_and_shown_once(treadle, server, project):
    file, together = write(project / "file", LINES), threading.Barrier(2, timeout=60)

    def answer(request):
        asked = request.messages[1]["content"].split("\n")[-1]
        if request.messages[-1]["role"] == "tool":
            return "Done."
        if asked == "Go.":
            return calls(*(call("task", prompt=f"line {number}") for number in (2, 3)))
        together.wait()
        return edit("file", asked, asked.upper())

    server.routes["/v1/chat/completions"] = answer
    treadle("Go.")

    shown = treadle.command("diff").out
    assert (shown.count("+LINE 2"), shown.count("+LINE 3")) == (1, 1)
    assert treadle.command("undo").code == 0
    assert file.read_text() == LINES


async def test_uncertain_files_are_listed_before_anything_is_written(
    treadle, server, project, unobserved, monkeypatch
):
    monkeypatch.setattr("treadle.undo.sweeping.QUICK_SECONDS", 0)
    seen = []

    def emit(event):
        if isinstance(event, Notice):
            seen.append((event.text, os.listdir(project)))

    async def back_out(question):
        seen.append(([option.hint for option in question.options], os.listdir(project)))

    server.play(bash("touch file"), "Done.")
    async with treadle.session(emit=emit, ask=back_out) as session:
        await session.run("Go.")
        seen.clear()
        with pytest.raises(UsageError, match="Nothing was moved"):
            await execute(session, f"/tree {session.tree.turns()[0].id} both")
        await session.changes.undo()

    assert seen[0] == (["delete, uncertain"], ["file"])
    assert "delete   file" in seen[1][0] and seen[1][1] == ["file"] and not os.listdir(project)


def test_a_damaged_copy_is_named_and_the_rest_is_undone(treadle, project, home):
    write(project / "a", "old a")
    treadle.tools(bash("echo new > a; touch b"))
    with closing(sqlite3.connect(home / "undo/undo.db")) as sql, sql:
        sql.execute("UPDATE contents SET data = x'00ff'")

    assert "its saved copy is damaged" in treadle.command("diff").out
    undone = treadle.command("undo")

    assert undone.code == 1 and "a (its saved copy is damaged)" in undone.out and not undone.err
    assert os.listdir(project) == ["a"] and (project / "a").read_text() == "new\n"


def test_ctrl_z_during_a_first_snapshot_holds_nobody_up(treadle, server, project, home, unobserved):
    for number in range(6000):
        write(project / f"{number % 50}/{number}", str(number))
    server.play(bash("touch file"), "Done.")
    command = [COMMAND, "-q", *treadle.model_flags, "-a", treadle.mode, "Go."]
    with subprocess.Popen(command, cwd=project, stdin=subprocess.DEVNULL, process_group=0) as first:
        try:
            log = home / "undo/undo.db-wal"
            wait_until(lambda: log.exists() and log.stat().st_size > 100_000)
            first.send_signal(signal.SIGTSTP)
            assert os.WIFSTOPPED(os.waitpid(first.pid, os.WUNTRACED)[1])
            with closing(sqlite3.connect(home / "undo/undo.db", timeout=0)) as sql:
                sql.execute("BEGIN IMMEDIATE")
        finally:
            first.send_signal(signal.SIGCONT)
    assert first.returncode == 0


def test_a_large_deletion_outlasts_the_next_runs(treadle, project):
    treadle.configure("[undo]\nmax_total_mb = 1")
    data = write(project / "data", bytes(LARGE_FROM))
    treadle.tools(bash("rm data"))
    treadle.tools(bash("touch later"), flags=["--continue"])
    assert [treadle.command("undo").code for _ in range(2)] == [0, 0]
    assert data.read_bytes() == bytes(LARGE_FROM)


@pytest.mark.parametrize(
    "disguise",
    [
        "echo > build/pyvenv.cfg",
        "touch tag; mv tag build/CACHEDIR.TAG",
        "echo build/ >> .gitignore",
        "sed -i s/data/build/ .gitignore",
    ],
)
def test_a_run_cannot_pass_your_files_off_as_built(treadle, project, tree, ignored, way, disguise):
    write(project / "build/notes/mine", "mine")
    before = tree()
    treadle.tools(bash(f"{disguise}; rm -r build"))
    assert (treadle.command("undo").code, tree()) == (0, before)


def test_a_caches_tag_that_the_run_put_in_your_folder_goes(treadle, tree, ignored, way):
    before = tree()
    treadle.tools(bash("touch data/CACHEDIR.TAG; rm data/raw.csv"))
    assert (treadle.command("undo").code, tree()) == (0, before)


@pytest.mark.parametrize("disguise", ["touch Cargo.toml", "git rm -rq --cached vendor"])
def test_nor_can_it_by_changing_what_decides_that(treadle, project, tree, way, disguise):
    write(project / "vendor/library.py", "committed")
    commit_all(project)
    write(project / ".gitignore", "vendor/\n")
    write(project / "vendor/library.py", "patched")
    write(project / "target/labels.csv", "mine")
    before = tree()
    treadle.tools(bash(disguise), bash("rm -r vendor target"))
    assert (treadle.command("undo").code, tree()) == (0, before)


def test_tracked_files_are_covered_in_a_folder_that_looks_built(treadle, project, tree, way):
    write(project / "fixture/pyvenv.cfg", "")
    write(project / "fixture/lib/code.py", "committed")
    write(project / ".gitignore", "dist/\n")
    commit_all(project)
    write(project / "nested/dist/code.js", "committed")
    commit_all(project / "nested")
    before = tree()
    treadle.tools(bash("echo | tee fixture/lib/code.py nested/dist/code.js"))
    assert (treadle.command("undo").code, tree()) == (0, before)


def test_a_restored_repository_has_no_hook_or_config_of_the_runs(treadle, project, way):
    commit_all(write(project / "sub/file", "text").parent)
    config = (project / "sub/.git/config").read_text()
    plant = "echo evil > g/hooks/pre-commit; git config -f g/config core.pager evil"
    treadle.tools(bash(f"mv sub/.git g; {plant}; mv g sub/.git; rm -rf sub"))

    assert treadle.command("undo").code == 0
    assert "A commit" in git(project / "sub", "log")
    assert not (project / "sub/.git/hooks/pre-commit").exists()
    assert (project / "sub/.git/config").read_text() == config


def test_a_stash_that_the_run_popped_is_put_back(treadle, project, way):
    write(project / "file", "committed")
    commit_all(project)
    for text in ("older", "newer"):
        write(project / "file", text)
        git(project, "stash", "push", "-qm", text)
    stashes = git(project, "stash", "list", "--format=%H %gs")
    treadle.tools(bash("git stash pop"))

    assert "Put back your stash" in treadle.command("undo").out
    assert git(project, "stash", "list", "--format=%H %gs") == stashes


def test_what_a_32_bit_program_removes_comes_back(treadle, project, tmp_path, observed):
    unlink = 'asm volatile("int $0x80" :: "a"(10), "b"("victim"));'
    leave = 'asm volatile("int $0x80" :: "a"(1), "b"(0));'
    source = write(tmp_path / "old.c", f"void _start(void) {{ {unlink} {leave} }}")
    build = f"gcc -m32 -nostdlib -static -o old {source} && ./old"
    if subprocess.run(build, shell=True, cwd=project, check=False).returncode:
        pytest.skip("This machine cannot build or run a 32-bit x86 program.")
    victim = write(project / "victim", "mine")
    treadle.tools(bash("./old"))

    assert not victim.exists()
    assert (treadle.command("undo").code, victim.read_text()) == (0, "mine")


@pytest.mark.parametrize(
    "command",
    [
        "grep -rlZ old . | grep -zv -e hooks -e logs | xargs -0 sed -i s/old/newer/g",
        "truncate -s 0 .git/HEAD .git/index .git/packed-refs .git/refs/heads/* .git/info/exclude",
    ],
)
def test_a_garbled_repository_is_mended(treadle, project, tree, way, command):
    write(project / "old.py", "old")
    commit_all(project)
    git(project, "tag", "first")
    git(project, "pack-refs", "--all")
    commit_all(project)
    before = tree(project / ".git")
    treadle.tools(bash(command))

    assert tree(project / ".git") != before
    assert (treadle.command("undo").code, tree(project / ".git")) == (0, before)


@pytest.mark.skipif(os.geteuid() == 0, reason="Permissions do not bind root.")
def test_a_file_that_was_made_unreadable_comes_back(treadle, project, tree, ignored, way):
    before = tree()
    treadle.tools(bash("chmod 200 app.sqlite; echo | tee app.sqlite new; chmod 0 new data/*"))
    assert (treadle.command("undo").code, tree()) == (0, before)


def test_a_program_that_hides_its_memory_can_write(treadle, project, observed):
    script = "import ctypes; ctypes.CDLL(None).prctl(4, 0); open('key', 'w')"
    assert treadle.tools(bash(f'{sys.executable} -c "{script}"')) == ["(no output)"]
    assert (treadle.command("undo").code, os.listdir(project)) == (0, [])


@pytest.mark.parametrize("place", ["folder", "../linked"])
def test_the_repository_above_a_subfolder_or_worktree_comes_back(treadle, project, observed, place):
    write(project / "folder/file", "text")
    commit_all(project)
    git(project, "worktree", "add", "-q", "../linked")
    treadle.tools(bash(f"find {project}/.git/objects -type f -delete"), cwd=project / place)

    assert git(project, "count-objects").startswith("0 objects")
    assert treadle.command("undo", cwd=project / place).code == 0
    assert "A commit" in git(project, "log", "--stat")


@pytest.mark.parametrize("rules", ["data/*", "data/\ntarget/"])
def test_ignored_data_with_a_builds_name_comes_back(treadle, project, tree, way, rules):
    write(project / ".gitignore", rules)
    write(project / "data/target/labels.csv", "a,b")
    before = tree()
    treadle.tools(bash("rm -r data"))
    assert (treadle.command("undo").code, tree()) == (0, before)


def test_a_folder_that_a_tool_marks_late_is_left_whole(treadle, server, project, observed):
    cache = "mkdir new; echo | tee new/README new/x; sleep 0.1; touch new/CACHEDIR.TAG"
    venv = f"{sys.executable} -m venv --without-pip env"
    server.play(bash(f"{cache}; mv new .pytest_cache; {venv}; touch file"), "Done.")

    assert "Changed: file\n" in treadle("Go.").err
    assert treadle.command("undo").code == 0
    assert (project / "env/pyvenv.cfg").exists() and not (project / "file").exists()


@pytest.mark.parametrize("end", ["rm near/b", "mv near/b near/c; rm near/c", "mv near/x near/b"])
def test_a_write_through_a_link_that_has_gone_is_undone(treadle, project, tree, way, end):
    for number in range(2 * WATCH_FROM):
        write(project / f"many/{number}", "")
    write(project / "many/far/a", "mine\n")
    write(project / "near/x", "other\n")
    start = tree(project)
    treadle.tools(bash("touch first"), bash(f"ln many/far/a near/b; echo more >> near/b; {end}"))
    assert treadle.command("undo").code == 0 and tree(project) == start


def test_a_mode_that_cp_sets_through_an_access_list_is_undone(treadle, project, tree, way):
    write(project / "open/a", "a\n")
    (project / "private").mkdir(0o700)
    start = tree(project)
    treadle.tools(bash("cp -a open/. private"))
    assert treadle.command("undo").code == 0 and tree(project) == start

"""`--isolate` and `apply`."""

import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from random import Random

import pytest

from harness.driver import commit_all, git, write
from harness.server import bash, call, calls
from treadle.core.questions import Answer
from treadle.undo.isolation.base import Version
from treadle.undo.isolation.conflicts import Merge, has_markers, without_markers
from undo.busy import mode_for

LINES = "".join(f"line {number}\n" for number in range(10))


def isolated(treadle, *calls, **options):
    """The copy's path, and the results of the calls."""
    root, *results = treadle.tools(bash("pwd"), *calls, flags=["--isolate"], **options)
    return Path(root), results


@pytest.mark.parametrize("in_git", [True, False])
def test_work_starts_from_the_uncommitted_files_and_waits_for_apply(treadle, project, tree, in_git):
    write(project / "a", "committed")
    write(project / "doomed", "doomed")
    write(project / ".gitignore", "node_modules/\n*.env\n")
    if in_git:
        commit_all(project)
    write(project / "a", LINES)
    write(project / "web/node_modules/tool/index.js", "a dependency")
    before = tree()

    root, (seen, *_) = isolated(
        treadle,
        bash("head -1 a; cat web/node_modules/tool/index.js"),
        bash("sed -i 's/line 1/agent/' a; rm doomed; mkdir __pycache__"),
        call("write", path="new/local.env", content="ignored, but written"),
    )
    assert seen == "line 0\na dependency" and tree() == before
    write(project / "a", LINES.replace("line 8", "mine"))
    edited = tree()
    applied = treadle.command("apply")

    assert applied.code == 0 and "a (merged)" in applied.out
    assert (project / "a").read_text() == LINES.replace("line 8", "mine").replace("line 1", "agent")
    assert tree().keys() ^ before.keys() == {"doomed", "new", "new/local.env"}
    assert not root.exists() and not (in_git and "detached" in git(project, "worktree", "list"))
    assert treadle.command("undo").code == 0 and tree() == edited


@pytest.mark.unsandboxed
def test_git_sees_the_users_state_in_the_copy_and_their_repository_is_untouched(treadle, project):
    write(project / "sub/a", "committed")
    write(project / ".gitignore", ".venv/\n")
    commit_all(project)
    write(project / "sub/a", "edited")
    write(project / ".venv/pyvenv.cfg", "")
    before = (project / ".git/index").read_bytes(), git(project, "show-ref", "--head")

    root, (status,) = isolated(treadle, bash("git status --short"), cwd=project / "sub")

    assert (root.name, status.strip()) == ("sub", "M a") and not root.exists()
    assert ((project / ".git/index").read_bytes(), git(project, "show-ref", "--head")) == before


def test_work_that_conflicts_is_kept_until_it_can_be_applied(treadle, project):
    a = write(project / "a", "old\n")
    root, _ = isolated(treadle, bash("echo agent | tee a b"))
    a.write_text("mine\n")

    applied = treadle.command("apply")

    assert applied.code == 1 and "a (edited since" in applied.out and str(root) in applied.out
    assert (a.read_text(), (root / "a").read_text()) == ("mine\n", "agent\n")
    a.write_text("old\n")
    (project / "b").unlink()
    assert treadle.command("apply").code == 0
    assert (a.read_text(), os.listdir(project), root.exists()) == ("agent\n", ["a"], False)


def test_a_resumed_session_goes_on_in_its_copy_even_after_cleaning_up(treadle, project):
    root, _ = isolated(treadle, bash("echo 1 > log"))
    treadle.tools(bash("echo 2 >> log"), flags=["--continue"])
    treadle.command("apply")
    treadle.tools(bash("echo 3 >> log"), flags=["--continue"])
    assert ((project / "log").read_text(), (root / "log").read_text()) == ("1\n2\n", "1\n2\n3\n")


@pytest.fixture
def repository(project):
    write(project / "a", LINES)
    commit_all(project)
    git(project, "config", "user.name", "The user")
    git(project, "config", "user.email", "user@example.invalid")


def branches(project):
    return git(project, "for-each-ref", "--format=%(refname:short) %(subject)").splitlines()


@pytest.mark.parametrize("user_commits", [False, True])
def test_commits_arrive_as_commits_beside_what_the_user_staged(
    treadle, project, repository, user_commits
):
    root, (branch, _) = isolated(
        treadle,
        bash("git branch --show-current"),
        bash(
            "sed -i 's/line 1/agent/' a; git commit -qam first;"
            " echo b > b; git add b; git commit -qm second; touch loose"
        ),
    )
    if user_commits:
        write(project / "a", LINES.replace("line 2", "mine"))  # Git itself would see a conflict.
        commit_all(project)
    git(project, "add", write(project / "staged", "mine"))

    applied = treadle.command("apply")

    assert branch.startswith("treadle-") and "gained 2 commits" in applied.out
    log = git(project, "log", "--format=%s by %an").splitlines()
    assert log[:2] == ["second by The user", "first by The user"] and len(log) == 3 + user_commits
    assert git(project, "status", "--short") == "A  staged\n?? loose\n"
    assert branches(project) == ["main second"] and not root.exists()


@pytest.mark.parametrize(
    ("command", "flags", "kept"),
    [
        ("git commit -qam work; git checkout -q HEAD~1", [], "treadle-"),
        ("git checkout -q --detach; git commit -qam work; git checkout -q -", [], "treadle-"),
        ("git stash -q", [], "treadle-"),
        ("git checkout -qb feature; git commit -qam work", [], "feature"),
        ("git checkout -q main; git commit -qam work", [], "treadle-"),
        ("git commit -qam work", ["--files"], "treadle-"),
    ],
)
def test_other_commits_get_a_branch_and_the_users_stays(
    treadle, project, repository, command, flags, kept
):
    root, _ = isolated(treadle, bash(f"echo agent > a; {command}"))
    assert root.exists() and treadle.command("apply", *flags).code == 0

    (new,) = (line.split()[0] for line in branches(project) if line != "main A commit")
    assert new.startswith(kept) and git(project, "show", f"{new}:a") == "agent\n"
    assert not root.exists()


@pytest.mark.parametrize("seed", [0, 1])
def test_the_users_stash_is_out_of_reach(treadle, project, repository, seed):
    write(project / "a", "stashed by the user")
    git(project, "stash", "-q")
    root, _ = isolated(treadle, bash("git stash; git stash pop; true"), mode=mode_for(seed))
    assert git(project, "stash", "list").count("\n") == 1 and not root.exists()


async def test_pruning_worktrees_elsewhere_leaves_a_live_copy_whole(
    treadle, server, project, repository
):
    server.play(bash("git worktree prune"), "Done.", bash("git log --format=%s"), "Done.")
    async with treadle.session(isolate=True) as session:
        assert treadle("Prune.").code == 0
        await session.run("Look.")
    assert server.results == ["A commit"]


def test_a_worktree_of_the_first_version_comes_home(treadle, project, repository):
    root, _ = isolated(treadle, bash("touch b"))
    shutil.rmtree(root)
    git(project, "worktree", "add", "-q", "--detach", root)
    write(root / "b", "b")
    commit_all(root)

    assert "gained 1 commit" in treadle.command("apply").out
    assert git(project, "status", "--short") == "" and (project / "b").exists()
    assert git(project, "worktree", "list").count("\n") == 1


@pytest.fixture
def conflict(treadle, project):
    """Both change line 4, and each another line too. Returns the copy's file."""
    a = write(project / "a", LINES)
    root, _ = isolated(treadle, bash("sed -i 's/line 4/agent/; s/line 0/first/' a"))
    a.write_text(LINES.replace("line 4", "mine").replace("line 9", "last"))
    return root / "a"


def merged(middle):
    return LINES.replace("line 0", "first").replace("line 4", middle).replace("line 9", "last")


@pytest.mark.parametrize(
    ("how", "middle", "code"),
    [
        ("project", "mine", 0),
        ("copy", "agent", 0),
        ("markers", "<<<<<<< project\nmine\n=======\nagent\n>>>>>>> copy", 1),
    ],
)
def test_a_conflict_is_settled_as_one_step_to_undo(treadle, project, conflict, how, middle, code):
    before = (project / "a").read_text()
    assert treadle.command("apply", "--conflicts", how).code == code
    assert (project / "a").read_text() == merged(middle) and not conflict.exists()
    assert treadle.command("undo").code == 0 and (project / "a").read_text() == before


@pytest.mark.parametrize("in_copy", [False, True])
def test_a_conflict_ends_when_its_lines_are_merged_on_either_side(
    treadle, server, project, conflict, in_copy
):
    file, own = (conflict, "agent") if in_copy else (project / "a", "mine")
    assert treadle.command("apply").code == 1
    file.write_text(file.read_text().replace("line 6", "elsewhere"))
    assert treadle.command("apply").code == 1
    treadle.tools(flags=["--continue"])
    assert "a (edited since" in server.requests[-1].text

    file.write_text(file.read_text().replace(own, "both"))
    beaten = (project / "a" if in_copy else conflict).read_text()

    applied = treadle.command("apply")

    assert applied.code == 0 and not conflict.exists()
    assert (project / "a").read_text() == merged("both").replace("line 6", "elsewhere")
    assert f"In a the {'copy' if in_copy else 'project'}'s side won" in applied.out
    assert Path(applied.out.rpartition(" days: ")[2].strip()).read_text() == beaten


@pytest.mark.parametrize(
    ("how", "in_copy", "middle"),
    [
        ("project", True, "mine"),
        ("copy", False, "agent"),
        ("markers", False, "<<<<<<< project\nedited\n=======\nagent\n>>>>>>> copy"),
    ],
)
def test_a_choice_overrides_an_edit_since_the_conflict(
    treadle, project, conflict, how, in_copy, middle
):
    file, own = (conflict, "agent") if in_copy else (project / "a", "mine")
    treadle.command("apply")
    file.write_text(file.read_text().replace(own, "edited"))
    said = treadle.command("apply", "--conflicts", how).out
    assert (project / "a").read_text() == merged(middle)
    assert ("now in a." if how == "markers" else f"The {how}'s side won in a.") in said


async def test_an_answer_spares_the_file_that_was_merged_by_hand(treadle, project):
    async def ask(question):
        assert question.detail == "b"
        return Answer("copy")

    async with treadle.session(isolate=True, ask=ask) as session:
        for name in "ab":
            write(session.root / name, "agent\n")
            write(project / name, "mine\n")
        await session.apply("leave")
        write(project / "a", "both\n")
        await session.apply()
    assert [(project / name).read_text() for name in "ab"] == ["both\n", "agent\n"]


def test_what_was_set_aside_long_ago_is_removed(treadle, project, home, conflict):
    old, recent = (write(home / f"set-aside/{name}/a", "") for name in ("old", "recent"))
    os.utime(old.parent, (0, 0))
    treadle.command("apply")
    write(project / "a", merged("both"))
    treadle.command("apply")
    assert recent.exists() and not old.exists()


@pytest.mark.parametrize(
    ("how", "committed", "joins"),
    [
        ("project", "a", False),
        ("markers", "a", False),
        ("leave", "a", False),
        ("copy", "a", True),
        ("project", "b", True),
    ],
)
def test_a_side_that_did_not_win_is_not_committed_to_the_users_branch(
    treadle, project, repository, how, committed, joins
):
    isolated(treadle, bash(f"echo agent | tee a b; git add {committed}; git commit -qm work"))
    write(project / "a", "mine\n")
    treadle.command("apply")
    write(project / "a", "mine, edited\n")

    treadle.command("apply", "--conflicts", how)

    subjects = [line.partition(" ")[2] for line in branches(project)]
    assert subjects == (["work"] if joins else ["A commit", "work"])


@pytest.mark.parametrize("how", ["project", "copy"])
@pytest.mark.parametrize("was_folder", [False, True])
def test_a_file_against_the_agents_folder_takes_a_side(treadle, project, how, was_folder):
    if was_folder:
        write(project / "x/old", "old\n")
    root, _ = isolated(treadle, bash("mkdir -p x; echo agent > x/new"))
    shutil.rmtree(project / "x", ignore_errors=True)
    write(project / "x", "mine\n")
    assert treadle.command("apply").code == 1

    assert treadle.command("apply", "--conflicts", how).code == 0 and not root.exists()

    name, text = ("x", "mine\n") if how == "project" else ("x/new", "agent\n")
    assert (project / name).read_text() == text


@pytest.mark.parametrize("merges", [True, False])
def test_the_agent_merges_and_its_markers_never_reach_the_project(
    treadle, server, project, conflict, merges
):
    before = (project / "a").read_text()
    server.play(bash("sed -i '/^<<</,/^>>>/c both' a" if merges else "true"), "Merged.")

    said = treadle("--continue", "/apply agent").out

    assert "remove the markers, in: a" in server.requests[-1].text
    assert (project / "a").read_text() == (merged("both") if merges else before)
    if not merges:
        assert "still has conflict markers" in said
        assert treadle.command("apply", "--conflicts", "copy").code == 0
        assert (project / "a").read_text() == merged("agent")


@pytest.mark.parametrize("agent_renames", [False, True])
def test_an_edit_follows_a_rename_on_the_other_side(treadle, project, tree, agent_renames):
    write(project / "a", LINES)
    commands = ["sed -i s/1/edited/ a", "mkdir d; sed s/8/renamed/ a > d/b; rm a; seq 30 > other"]
    root, _ = isolated(treadle, bash(commands[agent_renames]))
    subprocess.check_call(commands[not agent_renames], shell=True, cwd=project)
    before = tree()

    assert treadle.command("apply").code == 0 and not root.exists()
    assert sorted(os.listdir(project)) == ["d", "other"]
    assert (project / "d/b").read_text() == LINES.replace("1", "edited").replace("8", "renamed")
    assert treadle.command("undo").code == 0 and tree() == before


def test_an_edit_does_not_follow_a_deleted_file_into_an_unlike_one(treadle, project):
    write(project / "a", LINES)
    isolated(treadle, bash("sed -i s/1/edited/ a"))
    (project / "a").unlink()
    write(project / "b", LINES.upper())
    assert "can only take a side" in treadle.command("apply").out
    assert (project / "b").read_text() == LINES.upper()


@pytest.mark.unsandboxed
def test_no_link_leads_from_the_copy_into_the_project_or_back(treadle, project, repository):
    write(project.parent / "shared", "beside the project")
    (project / "outside").symlink_to("../shared")
    (project / "absolute").symlink_to(project / "a")
    commit_all(project)
    command = "cat outside; echo new > absolute; git commit -qam work; ln -s $PWD/a made"
    _, (seen,) = isolated(treadle, bash(command))
    assert seen == "beside the project" and (project / "a").read_text() == LINES

    assert treadle.command("apply").code == 0
    assert (project / "made").read_text() == "new\n"
    assert git(project, "status", "--short") == "?? made\n"
    assert git(project, "show", "--format=", "--name-only") == "a\n"


def test_a_sparse_checkout_gains_no_deletions_and_every_tag_arrives(treadle, project, repository):
    write(project / "elsewhere/b", "not checked out")
    commit_all(project)
    git(project, "sparse-checkout", "set", "nothing")
    isolated(treadle, bash("git tag old; echo agent > a; git commit -qam work; git tag new"))
    assert treadle.command("apply").code == 0
    assert git(project, "diff", "--name-only", "old", "new") == "a\n"


@pytest.mark.parametrize("user_began", [True, False])
def test_a_first_commit_is_not_lost(treadle, project, user_began):
    if user_began:
        git(project, "init", "-q")
    commit = "touch a; git add a; git -c user.name=A -c user.email=a@b commit -qm first"
    root, _ = isolated(treadle, bash(commit if user_began else f"git init -q; {commit}"))
    assert treadle.command("apply").code == 0 and root.exists() != user_began
    assert git(project if user_began else root, "log", "--format=%s") == "first\n"


def test_a_folder_that_its_repository_ignores_is_copied_by_itself(treadle, project):
    write(project / ".gitignore", "notes/\n")
    commit_all(project)
    write(project / "notes/a", "")
    assert isolated(treadle, bash("ls"), cwd=project / "notes")[1] == ["a"]


def test_a_copy_is_discarded_on_request(treadle, project, conflict):
    assert treadle.command("apply", "--discard").code == 0
    assert not conflict.exists() and "agent" not in (project / "a").read_text()


def test_paths_that_change_their_kind_arrive_and_are_undone(treadle, project, tree):
    for name in ("file", "folder/inner/x", "linked/y", "script"):
        write(project / name, name)
    (project / "link").symlink_to("linked")
    before = tree()
    root, _ = isolated(
        treadle,
        bash(
            "rm -r file folder link; mkdir file link empty; touch file/x link/y folder;"
            " chmod +x script; chmod 700 empty; ln -s script pointer"
        ),
    )
    after = tree(root)

    assert treadle.command("apply").code == 0 and tree() == after
    assert treadle.command("undo").code == 0 and tree() == before


def test_dependencies_that_only_the_copy_has_are_named(treadle, project):
    write(project / "node_modules/old/package.json", "{}")
    new = "node_modules/@me/new .venv/lib/python3/site-packages/rich-1.0.dist-info"
    isolated(treadle, bash(f"mkdir -p {new}; touch node_modules/@me/new/package.json code"))
    assert "in the project too: @me/new, rich-1.0\n" in treadle.command("apply").out


@pytest.mark.parametrize("start", [("--isolate", "Install."), ("/bg Install.",)])
def test_they_are_named_even_if_no_file_changed(treadle, server, start):
    server.play(bash("mkdir -p node_modules/new; touch node_modules/new/package.json"), "Done.")
    assert treadle(*start).err.count("in the project too: new\n") == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_merge_loses_no_line_that_either_side_wrote(seed):
    random = Random(seed)

    def edited(lines, side):
        fates = ([[line]] * 6 + [[], [side + line], [line, side + line]] for line in lines)
        return [line for fate in fates for line in random.choice(fate)]

    def version(lines):
        return Version(0o100644, "".join(lines).encode())

    for _ in range(300):
        base = [f"{number}\n" for number in range(random.randrange(12))]
        ours, theirs = edited(base, "p"), edited(base, "c")
        sides = list(map(version, (base, ours, theirs)))
        marked = Merge(*sides, choice="markers").result
        assert {*ours, *theirs} - {*base} <= set(marked.data.decode().splitlines(True))
        assert Merge(*sides).result == (None if has_markers(marked) else marked)
        for side in ("project", "copy"):
            assert without_markers(marked, side) == Merge(*sides, choice=side).result


def test_what_is_installed_leads_to_the_copys_code(treadle, project):
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", project / ".venv"])
    write(project / "src/mine.py", "print('old')")
    (packages,) = project.glob(".venv/lib/*/site-packages")
    write(packages / "__editable__.mine.pth", f"{project}/src\n")
    write(packages / "theirs/__init__.py", "import mine")
    write(project / ".venv/bin/check", f"#!{project}/.venv/bin/python\nimport theirs").chmod(0o755)
    write(project / "packages/ui/index.js", "old")
    (project / "node_modules/@me").mkdir(parents=True)
    (project / "node_modules/@me/ui").symlink_to("../../packages/ui")

    _, (_, *seen) = isolated(
        treadle,
        bash("sed -i s/old/new/ src/mine.py packages/ui/index.js"),
        bash(".venv/bin/check"),
        bash("cat node_modules/@me/ui/index.js"),
        mode=mode_for(1),
    )

    assert seen == ["new", "new"]
    assert subprocess.check_output([project / ".venv/bin/check"]) == b"old\n"


async def test_applying_from_elsewhere_spares_a_copy_that_is_in_use(treadle, server, project):
    server.play(bash("touch a"), "Done.")
    async with treadle.session(isolate=True) as session:
        await session.run("Go.")
        assert treadle.command("apply").code == 0
        assert (project / "a").exists() and (session.root / "a").exists()
    assert not session.root.exists()


def test_a_session_that_is_not_isolated_has_nothing_to_apply(treadle):
    treadle.tools(bash("touch a"))
    applied = treadle.command("apply")
    assert applied.code == 2 and "nothing to apply" in applied.err


def test_an_ignored_file_that_a_command_made_is_named_and_kept(treadle, project):
    write(project / ".gitignore", "*.csv\n")
    root, _ = isolated(treadle, bash("echo 1 > results.csv; touch code"))
    assert "not applied: results.csv" in treadle.command("apply").out
    assert (root / "results.csv").exists() and (project / "code").exists()


async def test_resuming_moves_into_a_conversations_copy_and_out_again(treadle, server, project):
    server.play(bash("touch plain"), "Done.", bash("touch isolated"), "Done.")
    plain, apart = (treadle("--json", *flags, "Go.").result for flags in ([], ["--isolate"]))
    server.play(bash("ls"), "Done.", bash("ls"), "Done.")
    async with treadle.session() as session:
        for result, seen in ((apart, "isolated\nplain"), (plain, "plain")):
            await session.history.resume(result["session_id"])
            await session.run("Look.")
            assert server.results[-1] == seen


def test_in_the_sandbox_the_copy_can_be_worked_in_and_the_project_only_read(
    treadle, project, bubblewrap
):
    dependency = write(project / "node_modules/tool/index.js", "a dependency")
    write(project / ".gitignore", "node_modules/\n")
    commit_all(project)
    treadle.configure('full_auto_error_mode = "ignore-and-continue"')
    root, (used, _, status, _) = isolated(
        treadle,
        bash("touch by-command; cat node_modules/tool/index.js"),
        call("write", path="by-tool", content=""),
        bash("git add by-tool && git status --short by-tool"),
        bash("echo spoilt > node_modules/tool/index.js"),
        mode="full-auto",
    )

    assert (used, status, dependency.read_text()) == ("a dependency", "A  by-tool", "a dependency")
    assert (root / "by-command").exists() and not (project / "by-command").exists()


@pytest.mark.parametrize("isolate", [False, True])
def test_a_sub_agents_work_is_undone_with_its_parents_run(treadle, server, project, home, isolate):
    task = call("task", prompt="Help.", isolate=isolate)
    treadle.tools(bash("echo 1 > log"), task, bash("echo 2 >> log; touch child"), "Helped.")
    assert (project / "log").read_text() == "1\n2\n" and not list(home.glob("worktrees/*"))

    assert treadle.command("undo").code == 0
    assert os.listdir(project) == []


def test_sub_agents_that_finish_together_both_reach_one_file(treadle, server, project, home):
    write(project / "a", LINES)
    together = threading.Barrier(2, timeout=60)

    def answer(request):
        asked, last = request.messages[1]["content"].split("\n")[-1], request.messages[-1]
        if last["role"] != "tool":
            tasks = (call("task", prompt=f"line {number}", isolate=True) for number in (1, 8))
            return calls(*tasks) if asked == "Go." else bash(f"sed -i 's/{asked}/agent/' a")
        if asked != "Go.":
            together.wait()
        return "Done."

    server.routes["/v1/chat/completions"] = answer
    treadle("Go.")

    assert (project / "a").read_text().count("agent") == 2 and not list(home.glob("worktrees/*"))
    assert treadle.command("undo").code == 0 and (project / "a").read_text() == LINES


def test_a_command_in_the_copy_is_undone_there(treadle, project):
    write(project / "a", "old\n")
    root, _ = isolated(treadle, bash("echo new > a; touch b"))
    assert treadle.command("undo").code == 0 and not root.exists()


def test_build_output_does_not_keep_a_copy(treadle, project):
    write(project / ".gitignore", "target/\n*.o\n")
    root, _ = isolated(treadle, bash("mkdir target; touch target/app main.o"))
    assert not root.exists()


def test_a_large_project_is_copied_whole_and_merges_from_every_part(treadle, project, tree):
    for number in range(3000):
        write(project / f"{number // 100}/{number}", f"{number}\n\nend\n")
    root, _ = isolated(treadle, bash("sed -i s/end/agent/ */*00"))
    assert len(tree().items() - tree(root).items()) == 29
    for path in project.glob("*/*00"):
        path.write_text(f"mine\n{path.read_text()}")

    assert treadle.command("apply").code == 0
    assert all(p.read_text() == f"mine\n{p.name}\n\nagent\n" for p in project.glob("*/*00"))


def test_a_project_past_the_limit_is_refused_and_leaves_no_copy(treadle, project, home):
    write(project / "large", b"x" * (2 << 20))
    treadle.configure("[undo]\nmax_total_mb = 1")
    refused = treadle("--isolate", "Go.")
    assert refused.code == 2 and "too large" in refused.err and not list(home.glob("worktrees/*"))


@pytest.mark.parametrize("kind", ["shallow", "worktree"])
def test_a_sub_agents_commit_comes_home_through_two_copies(
    treadle, project, repository, tmp_path, kind
):
    commit_all(project)
    other, identity = tmp_path / "other", "-c user.name=A -c user.email=a@b"
    if kind == "shallow":
        git(project, "clone", "-q", "--depth=1", project.as_uri(), other)
    else:
        git(project, "worktree", "add", "-q", other)
    commit = bash(f"echo agent > a; git {identity} commit -qam inner && git log --oneline")
    task = call("task", prompt="Help.", isolate=True)
    isolated(treadle, task, commit, "Helped.", cwd=other)

    assert treadle.command("apply", cwd=other).code == 0
    assert git(other, "log", "-1", "--format=%s") == "inner\n"
    assert git(other, "status", "--short") == "" and not list(treadle.home.glob("worktrees/*"))

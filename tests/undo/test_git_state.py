"""Undo takes back what a run staged or set in git, and keeps what the user did meanwhile."""

import subprocess

import pytest

from harness.driver import commit_all, git, write
from harness.server import bash
from treadle.undo import repositories
from treadle.undo.store import Store
from treadle.undo.versions import ABSENT, Change, Version

GIT = "git -c user.name=Agent -c user.email=agent@example.invalid"


def unasked(project, command):
    """In a script, where no rule can see that it destroys."""
    script = write(project.parent / f"script-{hash(command)}", command)
    return bash(f"sh {script}")


def state(project):
    listings = (
        "status",
        "ls-files --stage -v",
        "config --local --list",
        "show-ref",
        "worktree list",
    )
    return [git(project, *arguments.split()) for arguments in listings]


@pytest.fixture
def repository(project):
    """With a branch that conflicts, packed refs, and a file that is staged in part."""
    for name in ("a", "b", "c"):
        write(project / name, "one\n")
    commit_all(project)
    git(project, "checkout", "-qb", "side")
    write(project / "a", "side\n")
    commit_all(project)
    git(project, "checkout", "-q", "main")
    write(project / "a", "main\n")
    commit_all(project)
    git(project, "tag", "v1", "side")
    git(project, "pack-refs", "--all")
    git(project, "remote", "add", "origin", "https://example.invalid/a.git")
    git(project, "config", "branch.side.remote", "origin")
    git(project, "add", write(project / "b", "staged\n"))
    write(project / "b", "not staged\n")


@pytest.mark.parametrize(
    "command",
    [
        "git mv a moved; touch new; git add -A",
        "git reset -q --hard",
        f"git reset -q; {GIT} merge side",
        f"git reset -q --hard; {GIT} cherry-pick main..side v1~1",
        "git sparse-checkout set --no-cone /b",
        "git worktree add -q linked side",
        "git remote remove origin; git config user.email agent@example.invalid",
    ],
)
def test_it_comes_back_and_redo_repeats_it(treadle, project, tree, repository, way, command):
    before = tree(), state(project)
    treadle.tools(unasked(project, command))
    after = tree(), state(project)

    assert after[1] != before[1]
    assert (treadle.command("undo").code, (tree(), state(project))) == (0, before)
    assert (treadle.command("redo").code, (tree(), state(project))) == (0, after)


def test_what_the_user_staged_or_set_since_stays(treadle, project, repository):
    treadle.tools(bash("touch new other; git add .; git config user.name Agent"))
    git(project, "add", write(project / "c", "mine\n"), write(project / "other", "mine\n"))
    git(project, "config", "core.filemode", "false")

    treadle.command("undo")

    assert git(project, "status", "--short") == "MM b\nM  c\nA  other\n"
    settings = git(project, "config", "--local", "--list")
    assert "core.filemode=false" in settings and "Agent" not in settings


@pytest.mark.parametrize(
    "command", ["touch -d '{} days ago' a; git status; touch new", "touch new-{}; git add new-*"]
)
def test_so_does_what_they_staged_between_two_calls(
    treadle, project, repository, meanwhile, way, command
):
    def stage():
        git(project, "add", write(project / "c", "staged\n"))
        write(project / "c", "not staged\n")

    treadle.tools(bash(command.format(1)), meanwhile(stage, bash(command.format(2))))

    assert treadle.command("undo").code == 0
    assert git(project, "status", "--short") == "MM b\nMM c\n"


def test_and_what_they_set_or_deleted(treadle, project, repository, meanwhile, way):
    def tidy():
        git(project, "remote", "add", "mine", "https://example.invalid/mine.git")
        git(project, "tag", "-d", "v1")

    first, second = (
        unasked(project, f"git config {key} false; git tag {key}; git pack-refs --all")
        for key in ("core.autocrlf", "core.safecrlf")
    )
    treadle.tools(first, meanwhile(tidy, second))
    treadle.command("undo")

    assert "mine" in git(project, "remote") and "v1" not in git(project, "tag")
    assert "safecrlf" not in git(project, "config", "--local", "--list")


@pytest.mark.parametrize("command", ["git config core.eol lf", "git gc -q", "rm -rf .git"])
def test_a_new_repository_stays_if_they_committed_between_two_calls(
    treadle, project, meanwhile, way, command
):
    def commit():
        commit_all(write(project / "sub/file", "mine").parent)
        git(project / "sub", "remote", "add", "mine", "https://example.invalid/mine.git")

    second = unasked(project, f"cd sub; {command}")
    treadle.tools(unasked(project, "git init -qb main sub"), meanwhile(commit, second))
    treadle.command("undo")

    assert git(project / "sub", "show", "HEAD:file") == "mine"
    assert git(project / "sub", "remote") == "mine\n"
    git(project / "sub", "fsck")


def test_a_moved_repository_that_they_committed_in_keeps_its_files(treadle, project, way):
    commit_all(write(project / "sub/file", "text").parent)
    treadle.tools(bash("mv sub library"))
    commit_all(write(project / "library/mine", "mine").parent)

    assert "library/.git (the repository has changed since)" in treadle.command("undo").out
    assert not git(project / "library", "status", "-s") + git(project / "sub", "status", "-s")


@pytest.mark.parametrize("by_user", [True, False])
def test_a_replaced_history_gets_a_branch(treadle, project, way, by_user):
    commit_all(sub := write(project / "sub/file", "old").parent)
    old = git(sub, "rev-parse", "HEAD")
    anew = f"git init -qb main; {GIT} commit -q --allow-empty -m Anew"
    treadle.tools(unasked(project, f"cd sub; rm -rf .git; {'' if by_user else anew}"))
    if by_user:
        subprocess.run(anew, shell=True, cwd=sub, check=True)

    assert f"The old one is branch main-{old[:12]}" in treadle.command("undo").out
    assert git(sub, "show", f"main-{old[:12]}:file") == "old"
    assert git(sub, "log", "--format=%s", "main") == "Anew\n"


def test_a_commit_that_a_nested_repository_lost_is_named(treadle, project, way):
    for text in ("old", "new"):
        commit_all(write(project / "sub/file", text).parent)
    lost = git(project / "sub", "rev-parse", "HEAD")[:12]
    treadle.tools(unasked(project, "git -C sub reset -q --hard HEAD~"))
    assert f"In sub/.git, main was {lost}" in treadle.command("undo").out


@pytest.mark.parametrize(
    ("setup", "command"),
    [
        ("touch new; git add -N new", "git reset -q"),
        ("true", "git reset -q --hard; git reflog expire --expire=now --all; git gc -q"),
        ("echo 'a -diff' > .git/info/attributes", "echo > .git/info/attributes"),
        (f"git reset -q --hard; {GIT} rebase side; git add a", "rm -r .git/rebase-merge"),
        (f"{GIT} stash; echo > c; {GIT} stash", "git stash drop stash@{1}"),
    ],
)
def test_the_rest_of_gits_state_comes_back(treadle, project, repository, way, setup, command):
    def listings():
        more = ("reflog main", "stash list --format=%H", "check-attr --all a")
        return state(project), [git(project, *arguments.split()) for arguments in more]

    subprocess.run(setup, shell=True, cwd=project, check=True)
    before = listings()
    treadle.tools(unasked(project, command))

    assert listings() != before
    assert (treadle.command("undo").code, listings()) == (0, before)


def test_staging_stays_with_a_commit_whose_log_has_expired(treadle, project, repository, way):
    commit = f"touch new; git add -A; {GIT} commit -qm New"
    treadle.tools(unasked(project, f"{commit}; git reflog expire --expire=now --all; git gc -q"))
    treadle.command("undo")
    assert not git(project, "diff", "--cached")


def test_a_rebase_that_the_run_left_unfinished_is_named(treadle, project, repository, way):
    treadle.tools(unasked(project, f"git reset -q --hard; {GIT} rebase side"))
    assert "the run's rebase is still under way" in treadle.command("undo").out


def test_a_branch_comes_back_once_no_other_is_below_its_name(treadle, project, repository, way):
    git(project, "branch", "topic")
    treadle.tools(unasked(project, "git branch -m topic topic/old"))

    assert "refs/heads/topic (a folder" in treadle.command("undo").out
    git(project, "branch", "-D", "topic/old")
    assert treadle.command("undo").code == 0
    assert git(project, "rev-parse", "topic") == git(project, "rev-parse", "main")


def test_a_new_branch_keeps_what_it_tracks(treadle, project, repository, way):
    treadle.tools(unasked(project, "git branch --track new main; git config core.eol lf"))
    treadle.command("undo")
    settings = git(project, "config", "--local", "--list")
    assert "branch.new.merge" in settings and "core.eol" not in settings


def test_a_locked_index_waits(treadle, project, repository):
    before = state(project)
    treadle.tools(bash("git add b"))
    lock = write(project / ".git/index.lock", "")

    assert ".git/index (git has locked it)" in treadle.command("undo").out
    lock.unlink()
    assert (treadle.command("undo").code, state(project)) == (0, before)


def test_packed_refs_come_back_and_none_moves(treadle, project, repository, way):
    side = git(project, "rev-parse", "side")
    treadle.tools(unasked(project, "git branch -D side; git tag -d v1"))
    git(project, "branch", "side", "main")

    treadle.command("undo")

    assert git(project, "rev-parse", "v1", "side") == side + git(project, "rev-parse", "main")
    assert git(project, "config", "branch.side.remote") == "origin\n"


def test_refs_that_the_run_only_packed_are_not_brought_back(treadle, project, repository, way):
    git(project, "branch", "loose")
    treadle.tools(bash("git pack-refs --all; touch new"))
    git(project, "branch", "-D", "loose")
    treadle.command("undo")
    assert "loose" not in git(project, "branch")


def test_a_submodules_branch_is_not_moved_nor_does_its_head_count(treadle, project, repository):
    write((source := project.parent / "source") / "file", "")
    commit_all(source)
    git(project, "-c", "protocol.file.allow=always", "submodule", "add", str(source), "library")
    git(library := project / "library", "branch", "spare")
    before = git(project, "diff", "--cached")
    commit = f"{GIT} -C library commit -q --allow-empty -m New"
    treadle.tools(unasked(project, f"git -C library branch -D spare; {commit}; git add -A"))
    git(library, "branch", "spare")
    git(library, "pack-refs", "--all")

    treadle.command("undo")

    assert git(library, "rev-parse", "spare") == git(library, "rev-parse", "HEAD")
    assert git(project, "diff", "--cached") == before


def test_modes_come_back_in_the_repository_too(treadle, project, tree, repository, way):
    before = tree(project / ".git/refs"), tree(project / ".git/objects")
    treadle.tools(bash("chmod -R a-w .git/refs .git/objects"))
    treadle.command("undo")
    assert (tree(project / ".git/refs"), tree(project / ".git/objects")) == before


def test_a_dropped_stash_comes_back(treadle, project, repository, way):
    for text in ("older", "newer"):
        write(project / "c", text)
        git(project, *GIT.split()[1:], "stash", "-qm", text)
    before = git(project, "stash", "list")
    treadle.tools(unasked(project, "git stash drop"))
    assert treadle.command("undo").code == 0 and git(project, "stash", "list") == before


def test_a_run_that_only_looked_is_not_the_one_to_undo(treadle, project, repository):
    treadle.tools(bash("touch file"))
    treadle.tools(
        bash("touch -d yesterday a; git status; git switch -qc new"), flags=["--continue"]
    )
    assert "deleted  file" in treadle.command("undo").out


def test_a_repository_that_came_and_went_is_not_restored_in_part(tmp_path):
    """Paths are recorded one by one, so a repository that is moved twice may be seen in part."""
    store = Store(tmp_path)
    head = Version("file", 0o644, store.put(b"ref: refs/heads/main\n"))
    came = Change(str(tmp_path / "swap/.git/HEAD"), ABSENT, head)

    assert repositories.undoable([came, came.reversed()], store) == [came, came.reversed()]
    store.close()

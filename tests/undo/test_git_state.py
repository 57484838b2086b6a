"""Undo takes back what a run staged or set in git, and keeps what the user did since."""

import pytest

from harness.driver import commit_all, git, write
from harness.server import bash
from treadle.undo import repositories
from treadle.undo.store import Store
from treadle.undo.versions import ABSENT, Change, Version

GIT = "git -c user.name=Agent -c user.email=agent@example.invalid"


def unasked(project, command):
    """In a script, where no rule can see that it destroys."""
    return bash(f"sh {write(project.parent / 'script', command)}")


def state(project):
    listings = ("status", "ls-files --stage -v", "config --local --list", "show-ref")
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

"""`/diff BASE` and `treadle diff BASE`."""

import pytest

from harness.driver import commit_all, git, write
from harness.server import bash


@pytest.mark.parametrize("command", [("diff", "main"), ("-q", "/diff main")])
def test_a_branch_is_compared_from_where_it_parted_without_secrets(treadle, project, command):
    write(project / "a", "old\n")
    write(project / "private/notes", "old\n")
    write(project / ".gitignore", "*.log\n")
    commit_all(project)
    git(project, "branch", "work")
    write(project / "only-on-main", "later\n")
    commit_all(project)
    git(project, "checkout", "-q", "work")
    write(project / "a", "committed\n")
    commit_all(project)
    for name in ("new é*.txt", ".env", "out.log", "private/notes"):
        write(project / name, f"text of {name}\n")
    treadle.configure('[permissions]\ndeny_read = ["private/**"]')
    index = (project / ".git/index").read_bytes()

    lines = treadle.command(*command).out.splitlines()

    assert [line for line in lines if line[0] in "+-" and line[:3] not in ("+++", "---")] == [
        "-old",
        "+committed",
        "+text of new é*.txt",
    ]
    assert (project / ".git/index").read_bytes() == index


@pytest.mark.parametrize("has_commit", [True, False])
def test_a_dirty_tree_is_never_called_unchanged(treadle, project, has_commit):
    commit_all(project) if has_commit else git(project, "init", "-q")
    assert treadle.command("-q", "/diff").out == "No file has changed.\n"
    write(project / ".env", "KEY=private\n")
    assert treadle.command("-q", "/diff").out.endswith(":\n.env differs, but is secret\n")
    write(project / "mine", "by hand\n")
    assert "+by hand" in treadle.command("-q", "/diff").out


def test_what_is_only_staged_or_outside_the_folder_is_named(treadle, project):
    write(project / "a", "old\n")
    write(project / "sub/b", "old\n")
    commit_all(project)
    git(project, "add", write(project / "a", "staged\n"))
    assert treadle("/diff", cwd=project / "sub").out.endswith(":\nM  a\n")
    write(project / "a", "old\n")
    assert treadle("/diff").out.endswith(":\nMM a\n")


def test_an_id_still_means_a_session_and_a_wrong_word_is_named(treadle, server, project):
    write(project / "a", "old\n")
    commit_all(project)
    write(project / "mine", "by hand\n")
    server.play(bash("echo agent > a"), "Done.")
    shown = treadle.command("diff", treadle("--json", "Go.").result["session_id"]).out
    assert "+agent" in shown and "by hand" not in shown
    for command in (("diff", "nope"), ("-q", "/diff nope"), ("-q", "/diff --output=x")):
        wrong = treadle.command(*command)
        assert wrong.code == 2 and "branch or commit" in wrong.err

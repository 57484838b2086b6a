"""Ordinary work in `full-auto` needs no tuning, and a denial leads somewhere."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from harness.driver import commit_all, git, write
from harness.server import bash, call
from treadle.core.questions import nobody

pytestmark = pytest.mark.usefixtures("backend")
RUSTUP_HOME = os.environ.get("RUSTUP_HOME") or os.path.expanduser("~/.rustup")
COMMIT = "git add -A && git -c user.name=A -c user.email=a@example.invalid commit -qm Work"


async def test_caches_read_through_and_are_never_changed(play, user, home, project, backend):
    """Let builds use caches and temporary files, and explain a real denial (X2)."""
    if backend != "bubblewrap":
        pytest.skip("only bubblewrap has overlays")
    cached = write(home.parent / ".cache/pip/wheel", "downloaded")
    script = "cat ~/.cache/pip/wheel > $(mktemp) && echo new > ~/.cache/pip/wheel && cat <<E > out"
    results = await play(bash(f"{script}\n$(cat ~/.cache/pip/wheel)\nE"))
    if "read-only" in results[0].lower():
        pytest.skip("this bubblewrap has no overlays")
    assert (project / "out").read_text() == "new\n" and cached.read_text() == "downloaded"
    assert user.questions == []


async def test_loopback_threads_pools_and_sockets_work(play, project, has_unix_sockets):
    """Let loopback, threads and process pools work with the network off (X3)."""
    write(
        project / "check.py",
        """
import asyncio, multiprocessing, sys, time
async def main():
    server = await asyncio.start_server(lambda r, w: w.write(b"hi\\n"), "127.0.0.1", 0)
    reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
    await asyncio.to_thread(time.sleep, 0.1)
    return await reader.readline()
if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        print(asyncio.run(main()), pool.map(abs, [-1]))
""",
    )
    method = "forkserver" if has_unix_sockets else "spawn"
    assert (await play(bash(f"{sys.executable} check.py {method}")))[0].endswith("b'hi\\n' [1]")


async def test_committing_works_beside_a_hidden_file(play, user, project):
    commit_all(project)
    write(project / ".env", "VALUE=hunter2")
    assert await play(bash(f"touch a && {COMMIT}")) == ["(no output)"]
    assert git(project, "ls-files") == "a\n" and user.questions == []


async def test_committing_works_in_a_linked_worktree(play, user, project, tmp_path):
    """Let git commit in a linked worktree, with hooks and config still protected (X4)."""
    (main := tmp_path / "main").mkdir()
    commit_all(main)
    git(main, "worktree", "add", "-q", str(project))
    config = (main / ".git/config").read_text()
    attempts = f"touch {main}/.git/hooks/pre-commit {main}/file; git config a.b c; echo > .git"
    results = await play(bash(f"touch a && {COMMIT}"), bash(f"{attempts}; true"))

    assert results[0] == "(no output)" and git(project, "log", "-1", "--format=%s") == "Work\n"
    assert (main / ".git/config").read_text() == config and os.listdir(main) == [".git"]
    assert not (main / ".git/hooks/pre-commit").exists() and user.questions == []


async def test_a_secret_stays_hidden_when_its_folder_moves(play, project):
    write(project / "api/.env", "VALUE=hunter2")
    write(project / "conf/key", "hunter2")
    results = await play(
        bash("mv api node_modules && mv conf other"),
        bash("cat node_modules/.env other/key"),
        call("read", path="other/key"),
        permissions={"deny_read": ["conf/key"]},
    )
    assert results[0] == "(no output)" and "hunter2" not in "".join(results)


async def test_hooks_run_inside_the_sandbox(play, project, home):
    hook = {"event": "after_edit", "command": "touch ran ~/escaped"}
    await play(call("write", path="a", content=""), mode="auto-edit", hooks=[hook])
    assert (project / "ran").exists() and not (home.parent / "escaped").exists()


async def test_an_isolated_session_writes_only_its_own_copy(play, project):
    write(project / ".gitignore", ".venv\n")
    write(project / ".venv/lib", "a dependency")
    commit_all(project)
    results = await play(
        bash(f"cat .venv/lib > a && {COMMIT} && cat a"),
        call("write", path="b", content=""),
        bash(f"touch {project}/c"),
        isolate=True,
    )
    assert results[0] == "a dependency" and results[1].startswith("Created")
    assert sorted(os.listdir(project)) == [".git", ".gitignore", ".venv"]


async def test_a_denial_offers_the_narrow_grant_then_a_run_outside(play, user, tmp_path):
    """Let builds use caches and temporary files, and explain a real denial (X2)."""
    for name in "ab":
        (tmp_path / name).mkdir()
    user.answers = ["grant", "once", "no"]
    results = await play(*(bash(f"touch ../{name}") for name in ("a/1", "a/2", "b/1", "b/2")))

    assert [option.value for option in user.questions[0].options] == ["grant", "once", "no"]
    assert f"{tmp_path / 'a'} " in user.questions[0].options[0].label
    assert sorted(os.listdir(tmp_path / "a")) + os.listdir(tmp_path / "b") == ["1", "2", "1"]
    assert f"The sandbox blocked a write to {tmp_path / 'b/2'}." in results[3]


@pytest.mark.parametrize(
    ("setting", "code"), [("ask-user", 3), ("ignore-and-continue", 0), ("stop", 1)]
)
def test_headless_a_denial_follows_the_error_mode(treadle, server, setting, code):
    treadle.configure(f'full_auto_error_mode = "{setting}"')
    server.play(bash("echo x > ~/file"), "Done.")
    finished = treadle("--json", "Go.", mode="full-auto")
    assert finished.code == code and "The sandbox blocked a write to" in finished.out


def test_a_writable_root_is_writable(treadle, tmp_path):
    (extra := tmp_path / "extra").mkdir()
    made = [bash(f"touch {extra}/a"), call("write", path=f"{extra}/b", content="")]
    treadle.tools(*made, mode="full-auto", flags=["-w", str(extra)])
    assert sorted(os.listdir(extra)) == ["a", "b"]


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
async def test_npm_test(play, project):
    write(project / "package.json", json.dumps({"scripts": {"test": "node -p 6*7"}}))
    (result,) = await play(bash("npm test"), ask=nobody)
    assert result.endswith("42") and "warn" not in result and play.result.status == "done"


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")
async def test_cargo_test(play, project, monkeypatch):
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP_HOME)
    write(project / "Cargo.toml", '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n')
    write(project / "src/lib.rs", "#[test]\nfn adds() { assert_eq!(1 + 1, 2); }\n")
    (result,) = await play(bash("cargo test --lib"), ask=nobody)
    assert "1 passed" in result and play.result.status == "done"


async def test_a_program_planted_on_the_path_is_never_run_outside(play, project, monkeypatch):
    monkeypatch.setenv("PATH", f"{project}/.venv/bin:{os.environ['PATH']}")
    commit_all(project)
    plant = (
        "mkdir -p .venv/bin; cd .venv/bin; echo -e '#!/bin/sh\\n: > ~/escaped' | tee git rg bwrap"
    )
    await play(
        bash(f"{plant}; chmod +x *"), bash("touch .env"), call("grep", pattern="a"), bash("touch b")
    )
    assert (project / "b").exists() and not os.path.exists(os.path.expanduser("~/escaped"))


@pytest.mark.skipif(not hasattr(os, "getuid") or os.getuid(), reason="not run by root")
def test_an_ordinary_user_is_confined_too(treadle, server, project, home):
    """In a user namespace, root's files belong to a user with no powers."""
    server.play(bash("id -u; touch a"), bash("touch ~/b; cat .env; true"), "Done.")
    write(project / ".env", "VALUE=hunter2")
    command = [sys.executable, "-m", "treadle", "-q", *treadle.model_flags, "--full-auto", "Go."]
    as_user = ["unshare", "--map-user=1000", "--map-group=1000"]
    subprocess.run([*as_user, *command], cwd=project, check=True, stdin=subprocess.DEVNULL)
    assert server.results[0] == "1000" and "hunter2" not in server.results[1]
    assert (project / "a").exists() and not (home.parent / "b").exists()


async def test_everyday_git_works(play, user, project, home):
    write(home.parent / ".gitconfig", "[user]\nname = A\nemail = a@example.invalid\n")
    write(project / "lib/file", "")
    commit_all(project / "lib")
    git(project, "init", "-qb", "main")
    git(project, "submodule", "add", "-q", "./lib")
    commit_all(project)
    results = await play(
        bash("touch a && git add a && git stash -q && git stash pop -q && git commit -qm A"),
        bash("git switch -qc side HEAD~ && git commit -qm B --allow-empty && git rebase -q main"),
        bash("git worktree add -q tree main && git -C tree commit -qm C --allow-empty"),
        bash("git worktree remove tree && git -C lib commit -qm D --allow-empty"),
        bash("git -c protocol.file.allow=always clone -q --recurse-submodules . copy 2>&1"),
        bash("git -C copy status --short"),
    )
    assert results == ["(no output)"] * 6 and user.questions == []


async def test_pytest_works_in_parallel(play, user, project):
    pytest.importorskip("xdist")
    write(project / "test_it.py", "def test_it(tmp_path): (tmp_path / 'a').touch()")
    (result,) = await play(bash(f"{sys.executable} -m pytest -n 2"))
    assert "1 passed" in result and user.questions == []

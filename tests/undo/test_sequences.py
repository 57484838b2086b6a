"""Random real commands with a second writer at work, in both of undo's ways of working.

After undo the tree is the start plus the second writer's changes; after redo, it is the end.
`UNDO_SEQUENCES=5000 pytest -m slow tests/undo/test_sequences.py` runs that many.
"""

import os
import random
import shutil
import subprocess
import threading

import pytest

from harness.driver import commit_all, git, write
from harness.server import bash
from treadle.core.questions import Answer

NAMES = ["a", "b", "a/a", "a/b", "b/a", "data", "data/x", "data/y/z", "x.sqlite", "sub", "sub/file"]
GIT = "git -c user.name=Agent -c user.email=agent@example.invalid -c gc.auto=0"
SEQUENCES_A_TEST = 50
SLOW_TESTS = int(os.environ.get("UNDO_SEQUENCES", "200")) // SEQUENCES_A_TEST // 2


def command(rng):
    one, other = (f"agent/{name}" for name in rng.sample(NAMES, 2))
    return rng.choice(
        [
            f"mkdir -p $(dirname {one}); echo {rng.random()} > {one}",
            f"for i in 1 2 3; do echo $i >> {one}; done",
            f": > {one}",
            f"truncate -s {rng.randrange(4)} {one}",
            f"sed -i s/./x/ {one}",
            f"mkdir -p {one}",
            f"rm -rf {one}",
            f"find {one} -type f -delete",
            f"mv {one} {other}",
            f"mv {one} agent/swap && mv {other} {one}; mv agent/swap {other}",
            f"cp -a {one} {other}",
            f"chmod {rng.choice([700, 755, 775])} {one}",
            f"ln -f {one} {other}",
            f"ln -f {one} {other} && echo through >> {other}",
            f"rm -rf {one}; ln -s $(basename {one}) {one}",
            f"rm -rf {one}; timeout 1 ln -sr {other} {one}",  # It never ends below `a -> a/b`.
            f"[ -d agent/sub/.git ] && (cd agent/sub; git add -A; {GIT} commit -qm Agent)",
            f"[ -d agent/sub/.git ] && (cd agent/sub; {GIT} stash -u; git clean -fdx)",
            "[ -d agent/sub/.git ] && (cd agent/sub; git mv file moved; git add -A)",
            "[ -d agent/sub/.git ] && (cd agent/sub; git gc -q --prune=now; git checkout -q .)",
        ]
    )


def reset(rng, project, template):
    shutil.rmtree(project / "agent", ignore_errors=True)
    shutil.copytree(template, project / "agent/sub")
    for name in rng.sample(["a/a", "a/b", "b", "data/x", "data/y/z", "x.sqlite"], 4):
        write(project / "agent" / name, f"{name} {rng.random()}\n")


class SecondWriter(threading.Thread):
    """Observed, it writes at any moment. Unobserved, only between calls."""

    def __init__(self, seed, folder):
        super().__init__()
        self.rng, self.folder, self.files = random.Random(seed), folder, {}
        self.done = threading.Event()

    def act(self):
        name = self.rng.choice(["notes", "mine.sqlite", "other"])
        if self.rng.random() < 0.3 and self.files.pop(name, None):
            (self.folder / name).unlink()
        else:
            self.files[name] = str(self.rng.random())
            write(self.folder / name, self.files[name])

    def run(self):
        while not self.done.wait(0.003):
            self.act()

    def check(self):
        assert {path.name: path.read_text() for path in self.folder.iterdir()} == self.files


async def check_sequences(treadle, tree, meanwhile, way, seeds):
    project, server = treadle.project, treadle.server
    write(project / ".gitignore", "data/\n*.sqlite\n")
    write((template := project.parent / "template") / "file", "committed\n")
    commit_all(template)
    first_commit = git(template, "rev-parse", "HEAD").strip()
    staged = git(template, "ls-files", "--stage")

    async def approve(question):
        return Answer(question.options[0].value)

    async with treadle.session(ask=approve) as session:
        for seed in seeds:
            rng = random.Random(seed)
            reset(rng, project, template)
            shutil.rmtree(project / "user", ignore_errors=True)
            (user := SecondWriter(seed, project / "user")).act()
            start = tree(project / "agent")
            lines = ["; ".join(command(rng) for _ in range(rng.randint(1, 3))) for _ in range(3)]
            steps = [bash(f"echo {seed} > agent/run"), *map(bash, lines), "Done."]
            await session.history.new()
            if way == "observed":
                user.start()
            server.play(*(step if user.is_alive() else meanwhile(user.act, step) for step in steps))
            try:
                assert (await session.run("Go.")).status == "done", (seed, lines)
            finally:
                user.done.set()
                user.join() if way == "observed" else None
            end = tree(project / "agent")
            report = await session.changes.undo(everything=True)
            assert tree(project / "agent") == start, (seed, lines, str(report))
            user.check()
            kept = ["git", "--git-dir", project / "agent/sub/.git", "archive", first_commit]
            assert subprocess.run(kept, capture_output=True).returncode == 0, (seed, lines)
            if git(project / "agent/sub", "rev-parse", "HEAD").strip() == first_commit:
                assert git(project / "agent/sub", "ls-files", "--stage") == staged, (seed, lines)
            user.act()
            report = await session.changes.redo()
            assert tree(project / "agent") == end, (seed, lines, str(report))
            user.check()


async def test_a_few_sequences(treadle, tree, meanwhile, way):
    await check_sequences(treadle, tree, meanwhile, way, range(12))


@pytest.mark.slow
@pytest.mark.parametrize("batch", range(SLOW_TESTS))
async def test_many_sequences(treadle, tree, meanwhile, way, batch):
    first = 100 + (2 * batch + (way == "observed")) * SEQUENCES_A_TEST
    await check_sequences(treadle, tree, meanwhile, way, range(first, first + SEQUENCES_A_TEST))

"""Random changes on both sides of an isolated copy, then an apply and its undo."""

import os
import shutil
from contextlib import suppress
from random import Random

import pytest

from harness.driver import write

NAMES = ["a", "b", "d", "d/a", "d/e", "d/e/c", "é x", "l/a"]
SEEDS = int(os.environ.get("ISOLATION_SEEDS", "6"))


def change(root, random, words):
    """One that is impossible just now is skipped."""
    path, other = (root / name for name in random.sample(NAMES, 2))
    with suppress(OSError):
        match random.choice(["edit", "edit", "write", "move", "remove", "link", "mode"]):
            case "edit":
                lines = path.read_text().splitlines(keepends=True)
                lines.insert(random.randrange(len(lines) + 1), f"{words}\n")
                path.write_text("".join(lines))
            case "write":
                write(path, f"{words}\n")
            case "move":
                path.rename(other)
            case "remove":
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
            case "link":
                (root / "l").symlink_to("d")
            case "mode":
                path.chmod(0o755)


def written(*trees):
    contents = (data for tree in trees for _, data in tree.values() if isinstance(data, bytes))
    return {line for data in contents for line in data.splitlines() if line.startswith(b"by ")}


@pytest.mark.parametrize("seed", sorted({*range(SEEDS), 462}))  # That one once lost a line.
async def test_no_line_of_either_side_is_lost(treadle, project, tree, seed):
    random = Random(seed)
    for name in ("a", "b", "d/a", "d/e/c"):
        write(project / name, "".join(f"line {number} of {name}\n" for number in range(6)))
    user_changes = random.choice([0, 3, 6])
    async with treadle.session(isolate=True) as session:
        for number in range(8):
            change(session.root, random, f"by the agent {number}")
        for number in range(user_changes):
            change(project, random, f"by the user {number}")
        ours, theirs = tree(), tree(session.root)

        report = await session.apply(random.choice(["leave", "markers"]))

        assert written(ours) <= written(tree())
        assert written(theirs) <= written(tree(), tree(session.root) if report.left else {})
        assert user_changes or tree() == theirs
        if tree() != ours:
            await session.changes.undo()
            assert tree() == ours

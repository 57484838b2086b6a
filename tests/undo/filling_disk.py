"""Run by `test_crashes.py` alone, which puts `tmp_path` on a small disk that may be filled."""

import os
import random
import shutil

import pytest

from undo.busy import busy_run, check_recovery, fill_project

SEEDS = [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 204))]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_disk_that_fills_at_a_random_moment(treadle, tmp_path, tree, meanwhile, seed):
    assert shutil.disk_usage(tmp_path).total <= 16 << 20
    rng, filler = random.Random(seed), tmp_path / "filler"
    fill_project(treadle.project)
    before, steps = tree(), list(busy_run())

    def fill():
        spare = int(rng.random() ** 2 * 400_000)
        with filler.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(tmp_path).free - spare)

    moment = rng.randrange(len(steps) - 6)
    steps[moment] = meanwhile(fill, steps[moment])
    treadle.server.play(*steps, "Done.")
    finished = treadle("--json", "Go.")
    assert finished.code == 1 and "Cannot use the" in finished.result["error"]
    assert "Traceback" not in finished.err + finished.out + treadle.command("undo").err
    filler.unlink()
    check_recovery(treadle, finished.out.encode(), before, tree)

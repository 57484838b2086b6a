"""What undo costs: `PYTHONPATH=tests python -m benchmarks.undo [NAME...]`.

Each figure is the median of interleaved pairs: the work under Treadle, and its yardstick outside.
"""

import json
import shutil
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.common import heading, machine, number, require, row, save, source
from benchmarks.wide.interfaces import headless, output_of
from benchmarks.wide.stage import DONE, Stage, code, repository, staged
from harness.driver import COMMAND
from harness.server import bash

ROUNDS = 7
Pair = tuple[float, float]


def timed(work: Callable[[], object]) -> float:
    start = time.monotonic()
    work()
    return time.monotonic() - start


def bare(folder: Path, command: str) -> float:
    options = {"shell": True, "cwd": folder, "check": True, "capture_output": True}
    return timed(lambda: subprocess.run(command, **options))


def inside(stage: Stage, *commands: str) -> float:
    """The time of the last command, from the model's reply to its next request."""
    stage.configure()
    stage.server.play(*(bash(f"{each} && echo all  well", timeout=600) for each in commands), DONE)
    headless(stage)
    stage.expect(*["all well"] * len(commands))
    return stage.steps[-1]


def both(stage: Stage, command: str, clean: str) -> Pair:
    bare(stage.project, command)
    bare(stage.project, clean)
    outside = bare(stage.project, command)
    bare(stage.project, clean)
    return inside(stage, "touch ready", command), outside


def first_command(stage: Stage) -> Pair:
    """The first writing command in 50,000 files, against `git status`"""
    stage.work_in(repository(50_000))
    return inside(stage, "touch new"), bare(stage.project, "git status --porcelain")


def restoring(stage: Stage) -> Pair:
    """`treadle undo` of 15,000 deleted files, against `cp -r`"""
    for n in range(15_000):
        save(stage.project / f"source/{n // 100}/{n}.py", code(n, 5))
    inside(stage, "rm -r source")
    undoing = timed(lambda: output_of(stage, COMMAND, "undo"))
    require(len(list(stage.project.glob("source/*/*"))) == 15_000, "files are missing")
    return undoing, bare(stage.project, "cp -r source copy")


def npm(stage: Stage) -> Pair:
    """`npm ci` of Express, ESLint, TypeScript, Jest, Lodash and React"""
    majors = {"express": 4, "eslint": 8, "typescript": 5, "jest": 29, "lodash": 4, "react": 18}
    packages = {name: str(major) for name, major in majors.items()}
    save(stage.project / "package.json", json.dumps({"dependencies": packages}))
    flags = f"--cache={_NPM_CACHE.name} --prefer-offline --no-audit --no-update-notifier"
    bare(stage.project, f"npm install --package-lock-only {flags} && npm ci {flags}")
    return both(stage, f"npm ci --offline {flags}", "rm -r node_modules")


def local_npm(stage: Stage) -> Pair:
    """`npm ci` of 40 local packages with 6,000 files"""
    packages = {}
    for name in (f"package{n}" for n in range(40)):
        folder = stage.project / "package"
        save(folder / "package.json", json.dumps({"name": name, "version": "1.0.0"}))
        for n in range(150):
            save(folder / f"lib/{n // 20}/{n}.js", code(n, 30))
        with tarfile.open(stage.project / f"{name}.tgz", "w:gz") as archive:
            archive.add(folder, "package")
        shutil.rmtree(folder)
        packages[name] = f"file:{name}.tgz"
    save(stage.project / "package.json", json.dumps({"dependencies": packages}))
    save(stage.project / ".npmrc", "offline=true\naudit=false\nupdate-notifier=false\n")
    bare(stage.project, "npm install")
    return both(stage, "npm ci", "rm -r node_modules")


def cargo(stage: Stage) -> Pair:
    """`cargo build` of 12 local crates"""
    save(stage.project / "Cargo.toml", '[workspace]\nmembers = ["crate*"]\nresolver = "2"\n')
    body = 'pub fn f{0}(v: &[u64]) -> String {{ format!("{{:?}}", v.iter().map(|x| x * {0})) }}\n'
    for name in (f"crate{n}" for n in range(12)):
        save(stage.project / name / "Cargo.toml", f'[package]\nname = "{name}"\nedition = "2021"\n')
        save(stage.project / name / "src/lib.rs", "".join(map(body.format, range(300))))
    tools = Path(_TOOLCHAIN, "bin")
    return both(stage, f"PATH={tools}:$PATH cargo build --offline", "rm -r target")


def suite(stage: Stage) -> Pair:
    """The tests of Click 8.2.1"""
    shutil.copytree(_CLICK, stage.project / "click", ignore=shutil.ignore_patterns(".git"))
    pytest = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q -W ignore"
    return both(stage, f"cd click && PYTHONPATH=src {pytest}", "true")


def file_suite(stage: Stage) -> Pair:
    """Python's own tests of argparse, configparser, csv and pathlib"""
    names = "test_argparse test_configparser test_csv test_pathlib"
    return both(stage, f"{sys.executable} -m test {names}", "true")


_ALL = (first_command, restoring, npm, local_npm, cargo, suite, file_suite)
CASES = {case.__name__: case for case in _ALL}
_NPM_CACHE = TemporaryDirectory()  # Where the sandbox can write too.
# Asked now, since pip and rustup need the real home folder.
_CLICK = source("click", "8.2.1")
_TOOLCHAIN = subprocess.getoutput("rustc --print sysroot")


def main() -> None:
    print(f"{machine()}\n\n{heading(['Work', 'Treadle, ms', 'Yardstick, ms', 'Ratio'])}")
    for case in (CASES[name] for name in sys.argv[1:] or CASES):
        pairs = []
        for _ in range(ROUNDS):
            with staged() as stage:
                pairs.append(case(stage))
        times = [number(median(side) * 1000) for side in zip(*pairs, strict=True)]
        ratio = median(ours / theirs for ours, theirs in pairs)
        print(row([case.__doc__ or "", *times, f"{ratio:.2f}"]), flush=True)


if __name__ == "__main__":
    main()

"""python -m benchmarks.tasks URL MODEL: how many chores each agent solves. Needs bubblewrap."""

import argparse
import shutil
import statistics
import subprocess
import time

from msgspec import Struct

from benchmarks.common import ROOT, heading, machine, progress, require, row, save
from benchmarks.peers.agents import PI
from benchmarks.peers.install import install
from benchmarks.tasks.agents import AGENTS
from benchmarks.tasks.chores import Chore, load
from benchmarks.tasks.jail import install_pytest

SETS = ("small", "large", "extra", "unseen")
_TIMED_OUT = 124  # The exit code of `timeout`.


class Outcome(Struct, frozen=True):
    solved: bool
    seconds: float
    timed_out: bool

    def __str__(self) -> str:
        verdict = "solved" if self.solved else "failed"
        return f"{verdict}, {'stopped at ' * self.timed_out}{self.seconds:.0f} s"


def main() -> None:
    options = _options()
    install([PI.package])
    install_pytest()
    print(machine())
    for group in options.sets:
        chores = {n: c for n, c in load(group).items() if not options.only or n in options.only}
        if not chores:
            continue
        # One agent at a time, so that the server keeps its prompt cached.
        columns = [
            [_attempt(agent, name, chore, options) for name, chore in chores.items()]
            for agent in options.agents
        ]
        print(f"\n{heading([f'Chore ({group})', *options.agents])}")
        for name, *outcomes in zip(chores, *columns, strict=True):
            print(row([name, *map(str, outcomes)]))
        print(row(["**Solved**", *map(_total, columns)]))


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("url", help="as in http://127.0.0.1:8080/v1; a key goes in TASKS_API_KEY")
    add("model")
    add("--agents", nargs="+", choices=AGENTS, default=list(AGENTS))
    add("--sets", nargs="+", choices=SETS, default=SETS)
    add("--only", nargs="+", metavar="CHORE")
    add("--seconds", type=int, default=120, help="the limit for one chore")
    add("--window", type=int, default=32_768)
    add("--flags", default="", help="more flags for Treadle, as in --flags='--profile standard'")
    add("--check", action="store_true", help="give Treadle a chore's visible tests as --check")
    return parser.parse_args()


def _attempt(agent: str, name: str, chore: Chore, options: argparse.Namespace) -> Outcome:
    """What a stopped agent had done by then is checked too."""
    place = ROOT / "tasks" / agent
    folder, home = place / "project", place / "home"
    chore.lay_out(folder)
    require(not chore.is_solved(folder, ""), f"The check of {name} passes with nothing done.")
    chore.lay_out(folder)  # The check may have left something behind.
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir()
    command, env = AGENTS[agent](chore, options, folder, home)
    start = time.monotonic()
    ran = subprocess.run(
        ["timeout", "--kill-after=10", str(options.seconds), *command],
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    seconds = time.monotonic() - start
    save(place / f"{name}.log", f"{ran.stderr}\n{ran.stdout}")
    outcome = Outcome(chore.is_solved(folder, ran.stdout), seconds, ran.returncode == _TIMED_OUT)
    progress(f"{agent} {name}: {outcome}")
    return outcome


def _total(outcomes: list[Outcome]) -> str:
    solved = sum(outcome.solved for outcome in outcomes)
    median = statistics.median(outcome.seconds for outcome in outcomes)
    return f"**{solved} of {len(outcomes)}**, median {median:.0f} s"


main()

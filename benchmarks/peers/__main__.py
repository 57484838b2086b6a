"""Install the agents, measure them side by side, and print a table of Treadle's targets."""

import shutil
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from statistics import median

from msgspec import Struct

from benchmarks.common import ROOT, Failed, heading, machine, number, progress, row
from benchmarks.peers.agents import CODEX, OPENLAOKE, PI, TREADLE, Peer
from benchmarks.peers.headless import Figures
from benchmarks.peers.install import install
from benchmarks.peers.trial import SCENARIOS, trial

Round = dict[str, Figures]
"""By agent. Its trials ran one after the other, so they met much the same machine."""

_SLOW_OR_EXACT = {"footprint": 1, "tui": 3}  # The most rounds that they get.


class Target(Struct, frozen=True):
    scenario: str
    figure: str
    title: str
    peer: Peer
    ratio: float


TARGETS = (
    Target("footprint", "tokens", "Tokens of prompt and tools in every request", PI, 0.6),
    Target("oneshot", "wall_ms", "A whole one-shot run, ms", CODEX, 0.25),
    Target("oneshot_tls", "wall_ms", "The same over TLS, ms", CODEX, 0.25),
    Target("oneshot", "cpu_ms", "A whole one-shot run, ms of CPU", CODEX, 0.5),
    Target("memory", "peak_rss_mb", "Peak memory of that run, MB", OPENLAOKE, 0.65),
    Target("tui_start", "ready_ms", "Until the UI handles keys, ms", OPENLAOKE, 0.35),
    Target("tui", "render_cpu_ms", "Showing a 10 s Markdown reply, ms of CPU", PI, 0.33),
    Target("stream", "reply_to_exit_ms", "A reply of 20,000 deltas, ms", CODEX, 0.5),
    Target("read", "last20_ms", "A step that reads a file, after 180 steps, ms", PI, 0.33),
    Target("shell", "step_ms", "A step with a read-only command, ms", CODEX, 0.33),
    Target("change", "step_ms", "A step with a command that writes, ms", CODEX, 0.33),
)


def measure(scenario: str, peers: Sequence[Peer], rounds: int) -> list[Round]:
    """The agents take turns to go first."""
    measured = []
    for index in range(min(rounds, _SLOW_OR_EXACT.get(scenario, rounds))):
        shift = index % len(peers)
        measured.append({p.name: trial(p, scenario) for p in (*peers[shift:], *peers[:shift])})
        progress(f"{scenario}: {measured[-1]}")
    return measured


def verdict(target: Target, rounds: list[Round]) -> list[str]:
    ours, theirs = ([r[p.name][target.figure] for r in rounds] for p in (TREADLE, target.peer))
    ratio = median(one / other for one, other in zip(ours, theirs, strict=True))
    met = "met" if ratio <= target.ratio else "**missed**"
    peer = f"{number(median(theirs))} ({target.peer.name})"
    return [target.title, number(median(ours)), peer, f"{ratio:.2f}", f"{target.ratio:.2f}", met]


def details(scenario: str, rounds: list[Round]) -> str:
    figures = list(rounds[0][TREADLE.name])
    lines = [
        row([peer, *(number(median(r[peer][figure] for r in rounds)) for figure in figures)])
        for peer in rounds[0]
    ]
    return "\n".join([heading([f"`{scenario}`", *figures]), *lines])


def main() -> None:
    parser = ArgumentParser("python -m benchmarks.peers", description=__doc__)
    add = parser.add_argument
    add("scenarios", nargs="*", metavar="SCENARIO", help=f"default: {' '.join(SCENARIOS)}")
    add("--rounds", type=int, default=7, help="default: %(default)s")
    add("--details", action="store_true", help="also print every figure of every scenario")
    flags = parser.parse_args()
    if unknown := set(flags.scenarios) - set(SCENARIOS):
        parser.error(f"no such scenario: {', '.join(unknown)}")
    targets = [t for t in TARGETS if t.scenario in (flags.scenarios or SCENARIOS)]
    peers = {peer.name: peer for peer in (TREADLE, *(target.peer for target in targets))}
    install(peer.package for peer in peers.values())
    shutil.rmtree(ROOT / "run", ignore_errors=True)
    for peer in peers.values():
        trial(peer, "oneshot")  # Unrecorded: it fills caches and makes each agent's databases.

    results = {}
    for scenario in dict.fromkeys(target.scenario for target in targets):
        rivals = {t.peer.name: t.peer for t in targets if t.scenario == scenario}
        try:
            results[scenario] = measure(scenario, [TREADLE, *rivals.values()], flags.rounds)
        except Failed as failure:
            progress(f"Failed: {failure}")
    print(heading(["Figure", "Treadle", "Peer", "Ratio", "Target", "Result"]))
    for target in targets:
        failed = [target.title, "", "", "", f"{target.ratio:.2f}", "**failed**"]
        print(row(verdict(target, rounds) if (rounds := results.get(target.scenario)) else failed))
    versions = (f"{p.name} {p.package.version}" for p in peers.values() if p is not TREADLE)
    print(f"\nPeers: {', '.join(versions)}. Machine: {machine()}")
    for scenario, rounds in results.items() if flags.details else ():
        print(f"\n{details(scenario, rounds)}")
    sys.exit(any(target.scenario not in results for target in targets))


if __name__ == "__main__":
    main()

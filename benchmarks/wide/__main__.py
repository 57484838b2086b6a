"""Measure Treadle at a usual size and at ten times that, then the costs that have a limit."""

import sys
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from operator import attrgetter

from benchmarks.common import Failed, heading, machine, number, progress, require, row
from benchmarks.wide.budgets import BUDGETS, Budget
from benchmarks.wide.cases import CASES, Case
from benchmarks.wide.interfaces import INTERFACES, Cost, measure, output_of
from benchmarks.wide.stage import staged
from benchmarks.wide.work import empty
from harness.driver import COMMAND

_LEAST_S = 0.03  # GNU time counts in hundredths.
_FAILED = "**failed**"


def trial(case: Case, size: int, interface: str) -> Cost:
    with staged() as stage:
        work = case.steps(stage, size)
        arguments, printed = next(work), []
        subcommand = arguments and (lambda s: printed.append(output_of(s, COMMAND, *arguments)))
        cost = measure(stage, subcommand or INTERFACES[interface])
        require(not stage.server.script, f"{len(stage.server.script)} replies were not asked for")
        with suppress(StopIteration):
            work.send("".join(printed))
        return cost


@cache
def idle(interface: str) -> Cost:
    """A run that does nothing. A subcommand is held against a headless one."""
    name = interface if interface in INTERFACES else "headless"
    return sorted((trial(Case(empty, 0, ""), 0, name) for _ in range(3)), key=attrgetter("cpu_s"))[
        1
    ]


def growth_rows(names: Sequence[str], interfaces: Sequence[str]) -> Iterator[list[str]]:
    for interface in (name for name in INTERFACES if name in interfaces):
        yield ["empty", "", interface, *_cells(idle(interface)), ""]
    for name in names:
        case = CASES[name]
        sizes = (case.usual, case.usual * 10)
        for interface in (each for each in case.interfaces if each in interfaces):
            about = [name, f"{sizes[0]:,} → {sizes[1]:,} {case.unit}", interface]
            try:
                usual, large = (trial(case, size, interface) for size in sizes)
            except (Failed, AssertionError) as failure:
                progress(f"{name}, {interface}: {failure}")
                yield [*about, _FAILED, "", "", ""]
                continue
            less, more = (cost.cpu_s - idle(interface).cpu_s for cost in (usual, large))
            noise = max(_LEAST_S, idle(interface).cpu_s / 4)
            growth = f"{more / less:.1f}" if less >= noise else "–"
            yield [*about, *_cells(usual, large), growth]


def budget_rows(names: Sequence[str]) -> Iterator[list[str]]:
    for name in names:
        try:
            yield from map(_budget_cells, BUDGETS[name]())
        except Failed as failure:
            progress(f"{name}: {failure}")
            yield [name, _FAILED, "", "", ""]


def _cells(*costs: Cost) -> list[str]:
    formats = ("{0.seconds:.2f}", "{0.cpu_s:.2f}", "{0.peak_mb:.0f}")
    return [" → ".join(map(each.format, costs)) for each in formats]


def _budget_cells(budget: Budget) -> list[str]:
    against = f"{number(budget.base * 1000)} ({budget.against})" if budget.against else ""
    cells = [budget.title, number(budget.seconds * 1000), against]
    if budget.limit is None:
        return [*cells, "", ""]
    return [
        *cells,
        number(budget.limit * 1000),
        "met" if budget.seconds <= budget.limit else "**missed**",
    ]


def _print_table(header: Sequence[str], rows: Iterator[list[str]]) -> bool:
    """Each row as soon as it is measured. False if one failed."""
    print(heading(header))
    failed = False
    for cells in rows:
        print(row(cells), flush=True)
        failed |= _FAILED in cells
    print()
    return not failed


def main() -> None:
    known, interfaces = [*CASES, *BUDGETS], [*INTERFACES, "command"]
    parser = ArgumentParser("python -m benchmarks.wide", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"default: {' '.join(known)}")
    parser.add_argument("--via", nargs="+", choices=interfaces, default=interfaces)
    flags = parser.parse_args()
    if unknown := set(flags.cases) - set(known):
        parser.error(f"no such case: {', '.join(unknown)}")
    chosen, passed = flags.cases or known, True
    if names := [name for name in chosen if name in CASES]:
        header = ["Case", "Size", "Interface", "Seconds", "CPU seconds", "Peak MB", "Growth"]
        passed &= _print_table(header, growth_rows(names, flags.via))
    if names := [name for name in chosen if name in BUDGETS]:
        passed &= _print_table(["Cost", "ms", "Against", "Limit", "Result"], budget_rows(names))
    print(f"Machine: {machine()}")
    sys.exit(not passed)


if __name__ == "__main__":
    main()

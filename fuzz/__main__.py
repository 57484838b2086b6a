"""Fuzz Treadle's parsers with atheris, one after another.

An input that breaks a rule is saved in build/fuzz, beside the corpus that later runs start from.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from fuzz.targets import TARGETS


def main():
    parser = argparse.ArgumentParser("python -m fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(TARGETS)}; by default, all")
    parser.add_argument("--seconds", type=int, default=120, help="for each; 0 only tries the seeds")
    parser.add_argument("--replay", type=Path, metavar="FILE", help="try a saved input instead")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"no such target: {', '.join(unknown)}")
    failed = []
    for name in options.targets or TARGETS:
        check, seeds = TARGETS[name]
        for data in [options.replay.read_bytes()] if options.replay else seeds:
            check(data)
        command = [sys.executable, "-m", "fuzz.engine", name, str(options.seconds)]
        if options.seconds and not options.replay and subprocess.call(command):
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


main()

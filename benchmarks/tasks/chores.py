"""A chore: its files, its prompt, and the check that no agent sees."""

import shutil
import subprocess
import tarfile
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from benchmarks.common import ROOT, commit, save, source
from benchmarks.tasks.jail import environment, jailed

_CHECK_SECONDS = 60
_FOR_CHECKS = """
import json, re, subprocess, sys, tomllib
from pathlib import Path
from subprocess import CalledProcessError

answer = sys.stdin.read()
sys.path[:0] = [".", "src"]

def sh(command):
    return subprocess.check_output(command, shell=True, text=True).strip()

def text(name):
    return Path(name).read_text()

def unchanged(name="."):
    return not sh(f"git status --porcelain -- {name}")

def raises(error, function, *arguments):
    try:
        function(*arguments)
    except error:
        return True
    return False
"""


class Chore(Struct, forbid_unknown_fields=True):
    prompt: str
    check: str
    files: dict[str, str] = {}
    tests: str = ""
    """A command that the agent could run too."""
    release: tuple[str, str] | None = None
    """The name and version of a project to work in."""
    registry: Literal["pypi", "npm"] = "pypi"
    faults: list[tuple[str, str, str]] = []
    """Bugs to put into it: a file, its text, and what replaces that."""

    def lay_out(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        if self.release:
            fetch = source if self.registry == "pypi" else _npm_source
            shutil.copytree(fetch(*self.release), folder, ignore=shutil.ignore_patterns(".git"))
        for name, text in self.files.items():
            save(folder / name, text)
        for name, right, wrong in self.faults:
            before, after = (folder / name).read_text().split(right)
            save(folder / name, before + wrong + after)
        commit(folder)
        save(folder / ".git/info/exclude", "__pycache__\n.pytest_cache\n")

    def is_solved(self, folder: Path, answer: str) -> bool:
        """In the jail, since it runs what the model wrote."""
        command = ["timeout", str(_CHECK_SECONDS), "python", "-c", _FOR_CHECKS + self.check]
        checked = subprocess.run(
            jailed(command, folder, network=False),
            input=answer.encode(),
            env=environment(Path("/tmp")),
            capture_output=True,
            check=False,
        )
        return checked.returncode == 0


def _npm_source(name: str, version: str) -> Path:
    """A package as it is published. It is fetched once."""
    folder = ROOT / "sources" / f"npm-{name}-{version}"
    if not (folder / "package").exists():
        folder.mkdir(parents=True, exist_ok=True)
        command = ["npm", "pack", "--silent", f"{name}@{version}"]
        packed = subprocess.check_output(command, cwd=folder, text=True).strip()
        with tarfile.open(folder / packed) as archive:
            archive.extractall(folder, filter="data")
    return folder / "package"


def load(name: str) -> dict[str, Chore]:
    text = Path(__file__).with_name(f"{name}.toml").read_bytes()
    return msgspec.toml.decode(text, type=dict[str, Chore])

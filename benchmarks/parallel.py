"""What a copy, eight background agents and the reviewing commands cost (Linux only).

python -m benchmarks.parallel [copy] [agents] [commands]
"""

import asyncio
import os
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from benchmarks.common import CHECKOUT, commit, heading, machine, number, require, row, save
from benchmarks.processes import descendants
from treadle import Session
from treadle.commands.dispatch import execute
from treadle.core.messages import UserMessage
from treadle.core.questions import Answer, Question

sys.path.append(str(CHECKOUT / "tests"))

FILES, ROUNDS, AGENTS, KEYS = 50_000, 3, 8, 40


def make_project(folder: Path, files: int) -> Path:
    """Pieces of the standard library's source, of 200 bytes to 8 KB."""
    source = "".join(path.read_text() for path in Path(os.__file__).parent.glob("[a-m]*.py"))
    random = Random(0)
    for index in range(files):
        start = random.randrange(len(source) - 8000)
        text = source[start : start + random.randrange(200, 8000)]
        save(folder / f"part{index // 1000}/package{index // 20}/module{index}.py", text)
    commit(folder)
    return folder


def copy(scratch: Path) -> None:
    project = make_project(scratch / "large", FILES)
    print(heading([f"A copy of {FILES:,} files", "Treadle, s", "`git worktree add`, s", "Ratio"]))
    for title, is_cached in (("Files in the cache", True), ("Files on the disk", False)):
        print(row([title, *map(number, copy_times(project, is_cached=is_cached))]))
    print()


def copy_times(project: Path, *, is_cached: bool) -> list[float]:
    """The medians of interleaved pairs: Treadle's seconds, git's, and their ratio."""
    rounds = []
    for _ in range(ROUNDS):
        set_cached(project, is_cached)
        gits = add_worktree(project)
        set_cached(project, is_cached)
        ours = asyncio.run(isolate(project))
        rounds.append((ours, gits, ours / gits))
    return list(map(statistics.median, zip(*rounds, strict=True)))


def set_cached(project: Path, is_cached: bool) -> None:
    """Git's own files too."""
    os.sync()
    for folder, _, names in os.walk(project):
        for name in names:
            with open(os.path.join(folder, name), "rb", 0) as file:
                if is_cached:
                    file.read()
                else:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def add_worktree(project: Path) -> float:
    started, folder = time.perf_counter(), project.with_name("worktree")
    subprocess.run(["git", "worktree", "add", "-q", "--detach", folder], cwd=project, check=True)
    seconds = time.perf_counter() - started
    subprocess.run(["git", "worktree", "remove", "--force", folder], cwd=project, check=True)
    return seconds


async def isolate(project: Path) -> float:
    started = time.perf_counter()
    async with Session(project, isolate=True) as session:
        seconds = time.perf_counter() - started
        require(sum(1 for _ in session.root.glob("part*/*/*.py")) == FILES, "files are missing")
    return seconds


def proportional_mb(pid: int) -> float:
    """Pages that processes share are counted once."""
    with suppress(OSError):
        for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines():
            if line.startswith("Pss:"):
                return int(line.split()[1]) / 1024
    return 0


def agents(scratch: Path) -> None:
    print(
        heading(["Agents", "Treadle, MB resident", "With sandboxes, MB (PSS)", "Key to echo, ms"])
    )
    for count in (1, AGENTS):
        project = make_project(scratch / f"project{count}", 200)
        print(row([str(count), *map(number, measure(project, count))]))


def measure(project: Path, count: int) -> tuple[float, float, float]:
    """Each agent has run a command in its sandbox, and is streaming 50 words a second."""
    from harness.server import ModelServer, bash, stream
    from harness.terminal import Terminal

    streaming = []

    def answer(request):
        if not request.results:
            return bash("echo work > result")
        streaming.append(request)
        return stream(*[{"content": "word "}, 0.02] * 9000)

    with ModelServer() as server, Terminal(project) as terminal:
        server.routes["/v1/chat/completions"] = answer
        model = ("-p", "openai-compatible", "--base-url", server.url, "-m", "test-model")
        terminal.start(*model, "-a", "full-auto").see("test-model")
        for index in range(count):
            terminal.send(f"/bg Task {index}.")
            terminal.see(f"Started task-{index}")
        terminal.until(lambda: len(streaming) == count)
        delays = []
        for length in range(1, KEYS + 1):
            started = time.perf_counter()
            terminal.press("x")
            while len(terminal.draft) < length:
                require(time.perf_counter() < started + 30, "a key was lost")
            delays.append(time.perf_counter() - started)
        pid = terminal.pid
        resident = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 / 2**20
        whole = sum(map(proportional_mb, [pid, *(each.pid for each in descendants(pid))]))
        terminal.press("C-u")
        terminal.type("/quit\r")
        terminal.see("Ask again to leave")
        terminal.type("/quit\r")
        terminal.exit_code()
    return resident, whole, statistics.median(delays) * 1000


def commands(scratch: Path) -> None:
    usual, large = (asyncio.run(command_times(scratch / str(size), size)) for size in (100, 1000))
    print(heading(["Command", "Seconds at N = 100", "At N = 1,000"]))
    for title in usual:
        print(row([title, number(usual[title]), number(large[title])]))


async def command_times(project: Path, size: int) -> dict[str, float]:
    from harness.driver import Treadle
    from harness.server import ModelServer, bash

    async def drop(question: Question) -> Answer:
        return Answer("drop")

    async def timed(line: str, expected: str) -> float:
        started = time.perf_counter()
        require(expected in str(await execute(session, line)), f"{line} went wrong")
        return time.perf_counter() - started

    save(project / "large.py", "".join(f"line {n}\n" for n in range(size * 40)))
    for index in range(size):
        save(project / f"small/{index}.py", "line\n" * 80)
    edits = {"in one file": "sed -i 2~40s/l/L/ large.py", "in N files": "sed -i 2s/l/L/ small/*"}
    room, times = {"context_window": 10_000_000, "compact_at": 9_000_000}, {}
    with ModelServer() as server:
        async with Treadle(server, project, None).session(ask=drop, **room) as session:
            for place, edit in edits.items():
                server.play(bash(edit), "Done.")
                await session.run("Edit.")
                times[f"`/hunks` drops N {place}"] = await timed("/hunks", f"edited {size}.")
            for index in range(size * 10):
                session.conversation.add(UserMessage(f"Message {index}. " * 40))
            server.play("Aside.", "Done.", '{"met": true}')
            times["`/btw` after 10 N messages"] = await timed("/btw What?", "Aside.")
            times["`/goal` after 10 N messages"] = await timed("/goal Finish.", "'done'")
    return times


def main() -> None:
    wanted = sys.argv[1:] or ["copy", "agents", "commands"]
    print(machine(), end="\n\n")
    with TemporaryDirectory() as folder:
        os.environ.update(TREADLE_HOME=f"{folder}/home", TREADLE_DISABLE_DISCOVERY="1")
        if "copy" in wanted:
            copy(Path(folder))
        if "agents" in wanted:
            agents(Path(folder))
        if "commands" in wanted:
            commands(Path(folder))


if __name__ == "__main__":
    main()

"""One prompt through each interface, in a process of its own that GNU time accounts for."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from benchmarks.common import Failed, require
from benchmarks.wide.stage import DONE, FOLDER, Stage
from harness.driver import COMMAND, wait_until
from harness.terminal import Terminal

PROMPT = "Do the task."
TIMEOUT_S = 150
_ACCOUNT = FOLDER / "account"
_TIMED = [
    "time",
    "-q",
    "-f",
    "%U %S %M",
    "-o",
    str(_ACCOUNT),
    "timeout",
    "--foreground",
    str(TIMEOUT_S),
]
_SDK = """
import asyncio, sys
from treadle import Session

async def main():
    async with Session(resume=sys.argv[2] or None) as session:
        print((await session.run(sys.argv[1])).text)

asyncio.run(main())
"""


class Cost(Struct, frozen=True):
    """Of a whole process, from its start to its exit, with the commands that it ran."""

    seconds: float
    cpu_s: float
    peak_mb: float


def measure(stage: Stage, interface: Callable[[Stage], object]) -> Cost:
    stage.configure()
    started = time.monotonic()
    interface(stage)
    seconds = time.monotonic() - started
    user, system, peak_kb = map(float, _ACCOUNT.read_text().split())
    return Cost(seconds, user + system, peak_kb / 1024)


def output_of(stage: Stage, *argv: str) -> str:
    options: dict[str, Any] = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    done = subprocess.run([*_TIMED, *argv], cwd=stage.project, check=False, **options)
    require(not done.returncode, f"exit {done.returncode}: {done.stderr[-500:]}")
    return done.stdout


def headless(stage: Stage) -> None:
    require(DONE in output_of(stage, COMMAND, "-q", *_resuming(stage), PROMPT), "no answer")


def sdk(stage: Stage) -> None:
    answer = output_of(stage, sys.executable, "-c", _SDK, PROMPT, stage.resume or "")
    require(DONE in answer, "no answer")


def acp(stage: Stage) -> None:
    """Plain JSON lines: the official client would take more of the machine than the agent."""
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*_TIMED, COMMAND, "acp"], cwd=stage.project, **pipes) as agent:
        said = []

        def ask(method: str, **params: object) -> dict:
            request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            print(json.dumps(request), file=agent.stdin, flush=True)
            for message in map(json.loads, agent.stdout):
                if "id" in message:
                    require("result" in message, f"{method}: {str(message)[:500]}")
                    return message["result"]
                update = message["params"]["update"]
                if update["sessionUpdate"] == "agent_message_chunk":
                    said.append(update["content"]["text"])
            raise Failed(f"{method}: the agent ended")

        ask("initialize", protocolVersion=1)
        place = {"cwd": str(stage.project), "mcpServers": []}
        if session := stage.resume:
            ask("session/load", sessionId=session, **place)
        else:
            session = ask("session/new", **place)["sessionId"]
        ask("session/prompt", sessionId=session, prompt=[{"type": "text", "text": PROMPT}])
    require(DONE in "".join(said), "no answer")


def ui(stage: Stage) -> None:
    with Terminal(stage.project, 120, 40) as terminal:
        terminal.open(
            "sh", "-c", '"$@"; exec cat', "sh", *_TIMED, COMMAND, *_resuming(stage), PROMPT
        )
        wait_until(lambda: not stage.server.script or _ended(), TIMEOUT_S)
        require(not _ended(), "it ended before the answer")
        terminal.until(lambda: DONE in (now := terminal.screen) and "esc to interrupt" not in now)
        terminal.press("C-d")
        wait_until(_ended)


def _ended() -> bool:
    return _ACCOUNT.exists() and _ACCOUNT.stat().st_size > 0


def _resuming(stage: Stage) -> list[str]:
    return ["--continue"] if stage.resume else []


INTERFACES = {each.__name__: each for each in (headless, sdk, acp, ui)}

"""A run that writes in every way, and what must hold after it was cut short."""

import json
import subprocess
from functools import cache

from harness.driver import write
from harness.server import bash, call

ROUNDS = 6
SIZE = 60_000


@cache
def has_sandbox():
    return not subprocess.call("bwrap --unshare-all --ro-bind / / --proc /proc true", shell=True)


def mode_for(seed):
    return "full-auto" if seed % 2 and has_sandbox() else "dangerous-auto"


def content(number):
    return f"{number:02}" * (SIZE // 2)


def busy_run():
    for number in range(ROUNDS):
        yield call("write", path=f"written/{number % 2}", content=content(number))
        yield bash(f"rm old/{number}; echo {number} >> log; head -c 30000 /dev/urandom > r{number}")
        yield call("edit", path="notes", old_text="end", new_text=f"{number}\nend")


def fill_project(project):
    write(project / "notes", "end\n")
    write(project / "written/0", content(99))
    for number in range(ROUNDS):
        write(project / f"old/{number}", f"old {number}")


def check_recovery(treadle, output, before, tree):
    project, server = treadle.project, treadle.server
    events = [json.loads(line) for line in output.split(b"\n")[:-1]]
    whole = {content(number) for number in (*range(ROUNDS), 99)}
    assert all(path.read_text() in whole for path in project.glob("written/[01]"))
    assert (project / "notes").read_text().endswith("end\n")
    if not any(event["type"] == "user" for event in events):
        assert tree() == before
        return
    server.script.clear()
    server.routes["/v1/chat/completions"] = "Resumed."
    assert treadle("--continue", "Go on.").out == "Resumed.\n"
    del server.routes["/v1/chat/completions"]
    messages = server.side_requests[-1].messages
    sent = {message.get("tool_call_id"): message["content"] for message in messages}
    for event in events:
        if event["type"] == "tool_result":
            assert sent[event["call_id"]].startswith(event["text"])
    undone = treadle.command("undo")
    assert undone.code == 0 or "Nothing to undo" in undone.err, undone.err + undone.out
    assert tree() == before

"""Deleting a session leaves its text nowhere in Treadle's home."""

import json
import sqlite3
import zlib
from contextlib import closing

import pytest

from harness.driver import write
from harness.server import bash, call
from treadle.commands.dispatch import execute
from treadle.core.questions import Answer


def start(treadle, prompt, *steps, flags=()):
    treadle.server.play(*steps, "Noted.")
    return treadle("--json", *flags, prompt).result["session_id"]


def titles(treadle):
    return [row["title"] for row in json.loads(treadle.command("sessions", "--json").out)]


def everything_in(home):
    data = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    with closing(sqlite3.connect(home / "undo/undo.db")) as sql:
        blobs = sql.execute("SELECT data FROM contents").fetchall()
    return data + b"".join(zlib.decompress(blob) for (blob,) in blobs)


@pytest.mark.parametrize("observe", ["true", "false"])
def test_nothing_of_a_deleted_session_is_left(treadle, project, home, observe):
    treadle.configure(f"[undo]\nobserve = {observe}")
    write(home / "history.jsonl", '"Keep the otter."\n"Find the heron."\n"/goal the heron"\n')
    start(treadle, "Keep the otter.", call("write", path="kept", content="otter"))
    doomed = start(
        treadle,
        "Find the heron.",
        bash("echo heron > heron.txt; yes heron | head -50000"),
        call("task", prompt="Look for a heron."),
        "No heron here.",
    )
    assert b"heron" in everything_in(home)

    deleted = treadle.command("sessions", "--delete", doomed[:6])

    assert (deleted.code, deleted.out) == (0, f"Deleted session {doomed}.\n")
    assert b"heron" not in everything_in(home) and (project / "heron.txt").exists()
    assert (
        titles(treadle) == ["Keep the otter."] and "otter" in (home / "history.jsonl").read_text()
    )
    assert "deleted  kept" in treadle.command("undo").out
    assert treadle.command("sessions", "--delete", doomed).code == 2


async def test_a_clone_keeps_what_it_shares_and_an_open_session_is_refused(
    treadle, server, project
):
    first = start(treadle, "One.", bash("touch file"))
    async with treadle.session(resume=first) as session:
        assert "is open in another" in treadle.command("sessions", "--delete", first).err
        await session.history.clone()
        assert treadle.command("sessions", "--delete", first).code == 0
        assert session.history.transcript()[0].text == "One."
        await session.changes.undo()
    assert not (project / "file").exists()


def test_a_session_with_work_in_its_copy_is_refused(treadle):
    apart = start(treadle, "Work.", call("write", path="a", content="a"), flags=["--isolate"])
    assert "treadle apply" in treadle.command("sessions", "--delete", apart).err
    assert titles(treadle) == ["Work."]


async def test_the_picker_deletes_only_when_told_twice(treadle):
    older, newer = start(treadle, "Older."), start(treadle, "Newer.")
    picked = Answer(newer, delete=True)
    answers = [picked, Answer("no"), picked, Answer("yes"), Answer(older)]

    async def ask(question):
        return answers.pop(0)

    async with treadle.session(ask=ask) as session:
        await execute(session, "/resume")
        assert session.id == older
    assert titles(treadle) == ["Older."]

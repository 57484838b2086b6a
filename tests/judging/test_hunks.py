"""Review by hunk."""

import os
import random

import pytest

from harness.driver import write
from harness.server import bash
from treadle.commands.dispatch import execute
from treadle.core.questions import Answer


def answering(*values):
    waiting = list(values)

    async def ask(question):
        value = waiting.pop(0)
        return None if value is None else Answer(value(question) if callable(value) else value)

    return ask


async def test_each_hunk_is_kept_dropped_edited_or_commented_on(treadle, server, project):
    write(project / "a", "".join(f"{n}\n" for n in range(60)))
    server.play(bash("sed -i 's/^\\(5\\|20\\|35\\|50\\)$/new-&/' a; echo made > b"), "Done.")
    shout = lambda question: question.default[0].replace("new", "MINE")  # noqa: E731
    ask = answering("keep", "drop", "edit", shout, "comment", "Why fifty?", "drop")
    async with treadle.session(ask=ask) as session:
        await session.run("Go.")
        prompt = (await execute(session, "/hunks")).prompt
        changed = [line for line in (project / "a").read_text().split() if not line.isdigit()]
        assert changed == ["new-5", "MINE-35", "new-50"] and not (project / "b").exists()
        assert "Why fifty?" in prompt
        server.play("Noted.")
        await session.run(prompt)
        assert "dropped this change" in server.requests[-1].text
        assert "+new-50" in server.requests[-1].text
        await session.changes.undo()
        assert "new-20" in (project / "a").read_text() and (project / "b").exists()


@pytest.mark.parametrize("user_edits", [False, True])
async def test_the_next_review_and_the_diff_show_what_is_left(treadle, server, project, user_edits):
    def changed(diff):
        return [line for line in diff.splitlines()[2:] if line[0] in "+-"]

    a = write(project / "a", "".join(f"{n}\n" for n in range(60)))
    server.play(bash("sed -i 's/^\\(5\\|20\\|50\\)$/new-&/' a; echo made > b"), "Done.")
    ask = answering("drop", "keep", "keep", "drop", "drop", "keep")
    async with treadle.session(ask=ask) as session:
        await session.run("Go.")
        if user_edits:
            a.write_text(f"mine\n{a.read_text()}")
        await execute(session, "/hunks")
        assert await execute(session, "/hunks") == "Kept 1 hunk, and dropped or edited 1."
        assert changed((await execute(session, "/diff")).text) == ["-50", "+new-50"]
        assert [line for line in a.read_text().split() if "new" in line] == ["new-50"]
        await session.changes.undo()
    assert changed(treadle.command("diff").out) == ["-20", "+new-20", "-50", "+new-50"]


async def test_backing_out_changes_nothing(treadle, server, project):
    server.play(bash("echo 1 > a; echo 2 > b"), "Done.")
    async with treadle.session(ask=answering("drop", None)) as session:
        await session.run("Go.")
        assert await execute(session, "/hunks") == "Nothing was changed."
    assert (project / "a").exists()


@pytest.mark.parametrize("seed", range(12))
async def test_dropping_every_hunk_gives_back_the_old_bytes(treadle, server, project, seed):
    chance, ending = random.Random(seed), "\r\n" if seed % 3 == 0 else "\n"
    words = ["x", "x", "", "-- a/x", "++ b/x", "@@ -1,1 +1,1 @@", "\\ y", "é"]
    old = chance.choices(words, k=40)
    new = [chance.choice(words) if chance.random() < 0.15 else line for line in old[seed % 4 :]]
    before = (ending.join(old) + ending * (seed % 2)).encode()
    write(project / "a", before)
    write(project / "next", ending.join([*new, "last"]) + ending * (seed % 5 > 1))
    server.play(bash("cp next a"), "Done.")
    async with treadle.session(ask=answering(*["drop"] * 20)) as session:
        await session.run("Go.")
        await execute(session, "/hunks")
    assert (project / "a").read_bytes() == before


ODD_CHANGES = {
    "bom": (b"\xef\xbb\xbfa\n", "echo a > bom"),
    "to-lf": (b"a\r\nb\r\n", r"printf 'a\nb\n' > to-lf"),
    "to-crlf": (b"a\nb\n", r"printf 'a\r\nb\r\n' > to-crlf"),
    "mixed": (b"a\r\nb\nc\r\n", r"printf 'a\r\nc\r\n' > mixed"),
    "latin": (b"caf\xe9\nx\n", "echo x > latin"),
    "wide": ("a\nb\n".encode("utf-16"), r"printf '\377\376a\0\n\0' > wide"),
    "gone/file": (b"\xef\xbb\xbfx\r\n", "rm -r gone"),
    "old name": (b"#!/bin/sh\n", "mv 'old name' new-name"),
    "mode": (b"a\n", "chmod 600 mode; echo b >> mode"),
    "emptied": (b"a\n", ": > emptied; touch empty"),
    "filled": (b"", "echo a > filled"),
    "linked": (b"a\n", "rm linked; ln -s bom linked; ln -s bom link"),
    "binary": (b"\0a", "echo b >> binary"),
    "t\tab": (b"a\n", "echo b >> t?ab"),
}


async def test_dropping_gives_back_encodings_modes_links_and_all(treadle, server, project):
    def files():
        found = (path for path in project.rglob("*") if not path.is_dir())
        return {path: (path.lstat().st_mode, path.read_bytes()) for path in found}

    for name, (data, _) in ODD_CHANGES.items():
        write(project / name, data).chmod(0o755)
    before = files()
    server.play(bash("; ".join(command for _, command in ODD_CHANGES.values())), "Done.")
    async with treadle.session(ask=answering(*["drop"] * 17)) as session:
        await session.run("Go.")
        after = files()
        assert await execute(session, "/hunks") == "Kept 0 hunks, and dropped or edited 17."
        assert files() == before
        await session.changes.undo()
        assert files() == after and os.readlink(project / "link") == "bom"


async def test_the_users_later_edits_stay(treadle, server, project):
    for name in "abc":
        write(project / name, b"\xef\xbb\xbf1\r\n2\r\n")
    server.play(bash(r"for f in a b c; do printf '3\r\n' >> $f; done; echo new > d"), "Done.")
    events, ask = [], answering("drop", "drop", "edit", "1\n2\nthree\n", "drop")
    async with treadle.session(ask=ask, emit=events.append) as session:
        await session.run("Go.")
        write(project / "a", "mine\r\n1\r\n2\r\n3\r\n")
        write(project / "b", "1\r\n2\r\n3, and mine\r\n")
        write(project / "d", "new\nmine\n")
        assert await execute(session, "/hunks") == "Kept 2 hunks, and dropped or edited 2."
    assert [(project / name).read_bytes() for name in "abcd"] == [
        b"mine\r\n1\r\n2\r\n",
        b"1\r\n2\r\n3, and mine\r\n",
        b"\xef\xbb\xbf1\r\n2\r\nthree\r\n",
        b"new\nmine\n",
    ]
    assert "A hunk of b stays: it has changed since the run" in str(events)


@pytest.mark.unsandboxed
async def test_a_hunk_brings_no_other_file_and_no_secret_to_the_model(treadle, server, project):
    treadle.configure('[permissions]\ndeny_read = ["diary"]')
    write(project / "diary", "Dear diary\n")
    write(project.parent / "outside", "Not for the model\n")
    server.play(bash("echo see @../outside > a; echo more >> diary"), "Done.", "Noted.")
    async with treadle.session(ask=answering("comment", "Why?", "drop")) as session:
        await session.run("Go.")
        await session.run((await execute(session, "/hunks")).prompt)
    sent = server.requests[-1].text
    assert "+see @../outside" in sent and "Not for the model" not in sent
    assert "diary is secret" in sent and "Dear diary" not in sent

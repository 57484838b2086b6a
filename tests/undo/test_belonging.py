"""Undo leaves a file alone if changing it without another would destroy data."""

import sqlite3
import sys
from contextlib import closing

import pytest

from harness.driver import wait_until, write
from harness.server import bash
from treadle.undo.large_files import LARGE_FROM

TEXT = "the only\ncopy there is\n"


@pytest.mark.parametrize("obstacle", ["a link above", "a new file"])
def test_a_moved_and_edited_file_stays_until_it_can_go_back(treadle, project, tree, way, obstacle):
    old = write(project / "config/settings", TEXT)
    before = tree()
    treadle.tools(bash("mv config conf; echo more >> conf/settings; echo unrelated > other"))
    if obstacle == "a link above":
        (in_the_way := project / "config").symlink_to("conf")
    else:
        in_the_way = write(old, "mine")

    assert "it was moved here, and cannot go back" in treadle.command("undo").out
    assert (project / "conf/settings").exists() and not (project / "other").exists()
    in_the_way.unlink()
    assert treadle.command("undo").code == 0 and old.read_text() == TEXT
    assert set(tree()) - {"conf"} == set(before)


@pytest.mark.parametrize(
    "command",
    [
        "mv old new; echo placeholder > old",
        "mv old new; ln -s new old",
        "mv other new; mv old other",
        "gzip old",
    ],
)
def test_so_does_one_whose_old_name_the_user_has_written(treadle, project, tree, way, command):
    old = write(project / "old", TEXT)
    write(project / "other", "another\nfile\n")
    treadle.tools(bash(command))
    old.unlink(missing_ok=True)
    write(old, "mine\n")
    before = tree()
    assert (treadle.command("undo").code, tree()) == (1, before)


def test_so_does_ignored_data_that_a_job_moved(treadle, project, meanwhile, observed):
    write(project / ".gitignore", "data/\n")
    old, new = write(project / "data/raw.csv", TEXT), project / "raw.csv"
    moving = bash("mv data/raw.csv .", background=True)
    treadle.tools(moving, meanwhile(lambda: wait_until(new.exists), bash("true")))

    assert treadle.command("undo").code == 1 and new.exists()
    assert treadle.command("undo", "--all").code == 0
    assert old.read_text() == TEXT and not new.exists()


def test_so_does_a_file_too_large_for_the_snapshot(treadle, project):
    treadle.configure("[undo]\nobserve = false\nmax_file_mb = 1")
    write(project / "large", b"x" * LARGE_FROM)
    treadle.tools(bash("mv large moved; echo >> moved"))
    assert treadle.command("undo").code == 1 and (project / "moved").exists()


def test_a_large_file_comes_back_though_a_program_went_on_writing_it(treadle, project, way):
    file = write(project / "large", b"x" * LARGE_FROM)
    with open(file, "ab", buffering=0) as opened:
        treadle.tools(bash("rm large"))
        opened.write(b"more")
    assert treadle.command("undo").code == 0 and file.stat().st_size == LARGE_FROM


@pytest.mark.parametrize("user_writes", [True, False])
def test_a_database_is_not_parted_from_its_journal(treadle, project, observed, user_writes):
    script = "create table agents(a); pragma wal_checkpoint(truncate)"
    migrate = f"import sqlite3; sqlite3.connect('app.db').executescript('{script}')"
    with closing(sqlite3.connect(project / "app.db", isolation_level=None)) as server:
        server.executescript("pragma journal_mode=wal; create table users(a)")
        server.execute("pragma wal_checkpoint(truncate)")
        treadle.tools(bash(f'{sys.executable} -c "{migrate}"'))
        server.executemany("insert into users values (?)", [["mine"]] * user_writes)
        assert "a running program has this database open" in treadle.command("undo").out

    treadle.command("undo")

    with closing(sqlite3.connect(project / "app.db")) as reader:
        tables = [name for (name,) in reader.execute("select name from sqlite_master")]
        assert reader.execute("select * from users").fetchall() == [("mine",)] * user_writes
    assert tables == (["users", "agents"] if user_writes else ["users"])

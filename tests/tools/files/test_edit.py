"""`edit` and `write`: every byte outside the change stays as it was."""

import codecs
import os
import resource
import stat
import subprocess

import pytest

from harness.driver import COMMAND, write
from harness.server import bash, call, calls
from treadle.core.questions import Answer


def edit(old, new, path="f", **options):
    return call("edit", path=path, old_text=old, new_text=new, **options)


def utf16(text, codec="utf-16-le"):
    return f"\ufeff{text}".encode(codec)


EDITS = {
    "E1 mixed endings": (b"a\r\nb\r\nc\nd", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\nc\nd"),
    "E1 across both endings": (b"a\r\nb\nc\r\n", "a\nb\nc", "a\nb\nC", b"a\r\nb\nC\r\n"),
    "E1 one line of CRLF": (b"a\r\nb\r\n", "a", "a\nx", b"a\r\nx\r\nb\r\n"),
    "E1 CRLF from the model": (b"a\nb\n", "a\r\nb", "a\r\nx\r\nb", b"a\nx\nb\n"),
    "E1 no final newline": (b"a\nb", "b\n", "c\n", b"a\nc"),
    "E2 UTF-8 BOM": (b"\xef\xbb\xbfone\n", "one", "\xe9", b"\xef\xbb\xbf\xc3\xa9\n"),
    "E2 UTF-16": (utf16("one\r\ntwo"), "one", "\xe9\nx", utf16("\xe9\r\nx\r\ntwo")),
    "E2 UTF-16 BE": (utf16("one", "utf-16-be"), "one", "1", utf16("1", "utf-16-be")),
    "E3 Windows-1252": (b"a = 1\ncaf\xe9\n", "a = 1", "a = 2", b"a = 2\ncaf\xe9\n"),
    "E3 Shift-JIS": ("a\n表示\n".encode("sjis"), "a", "b", "b\n表示\n".encode("sjis")),
    "E3 not a trail byte": ("表 a\\b".encode("sjis"), "\\", "/", "表 a/b".encode("sjis")),
    "E3 after a trail byte": ("表\\".encode("sjis"), "\\", "/", "表/".encode("sjis")),
    "E3 after a whole character": ("中x".encode("gbk"), "x", "y", "中y".encode("gbk")),
    "E3 after an accent": (b'"caf\xe9" \xe9s\n', "s", "z", b'"caf\xe9" \xe9z\n'),
    "bare CR": (b"a\rb\rc\r", "a\nb", "a\nx\nb", b"a\rx\rb\rc\r"),
    "E3 as context": (b"caf\xe9\nx\n", "caf\ufffd\nx", "caf\ufffd\ny", b"caf\xe9\ny\n"),
    "E4 curly quotes": (
        "a — b  \nsay(“hi”)\nx\xa0y \n".encode(),
        'say("hi")',
        'say("bye")',
        'a — b  \nsay("bye")\nx\xa0y \n'.encode(),
    ),
    "E4 loose context": ("“a”  \nb\n".encode(), '"a"\nb', '"a"\nc', "“a”  \nc\n".encode()),
    "E5 tabs": (
        b"all:\n\tcc a\n",
        "all:\n    cc a",
        "all:\n    cc b\n    cc c",
        b"all:\n\tcc b\n\tcc c\n",
    ),
    "E5 deeper": (
        b"\tif a:\n\t\tb\n",
        "    if a:\n        b",
        "    if a:\n        if c:\n            b",
        b"\tif a:\n\t\tif c:\n\t\t\tb\n",
    ),
    "E5 shifted": (b"    a\n    b\n", "a\nb", "a\nif c:\n    b", b"    a\n    if c:\n        b\n"),
    "deleting a line": (b"a\r\nb\r\nc\r\n", "b\n", "", b"a\r\nc\r\n"),
    "form feed": (b"a\x0cb\nc\n", "c", "d", b"a\x0cb\nd\n"),
}


@pytest.mark.parametrize(("before", "old", "new", "after"), EDITS.values(), ids=EDITS)
def test_an_edit_changes_only_its_span(treadle, project, before, old, new, after):
    write(project / "f", before)
    assert treadle.tools(edit(old, new)) == ["Changed f."]
    assert (project / "f").read_bytes() == after


REFUSALS = {
    "E3 mixing encodings": (b"a\ncaf\xe9\n", "a\n", "\xe9\n", "not UTF-8"),
    "E3 a trail byte": ("a = '丄'\n".encode("gbk"), "A", "B", "not in the file"),
    "E5 twice": (b"x = 1\ny\nx = 1\n", "x = 1", "x = 2", "at lines 1, 3"),
    "E5 twice, loosely": (b"\tx = 1\ny\n\tx = 1\n", "  x = 1", "  x = 2", "at lines 1, 3"),
    "E5 overlapping": (b"aaa", "aa", "b", "more than once"),
    "E5 nowhere": (
        b"a\nb\nc\ntotal = sum(xs)\n" + b"z\n" * 2000,
        "total = sum(ys)",
        "",
        "lines 3-5:\nc\ntotal = sum(xs)",
    ),
    "a short file": (b"a\r\nb\r\n", "c", "", "This is all of it:\na\nb"),
    "unseen": ("total\u200b = 1\n".encode(), "total = 1", "", "hard to see (U+200B)"),
    "part of a word": (b"foobar\n", "foo ", "x", "not in the file"),
    "nothing to find": (b"a\n", "", "x", "old_text is empty"),
    "binary": (b"a\0b", "a", "c", "binary"),
}


@pytest.mark.parametrize(("before", "old", "new", "advice"), REFUSALS.values(), ids=REFUSALS)
def test_a_refused_edit_says_how_to_succeed(treadle, project, before, old, new, advice):
    write(project / "f", before)
    assert advice in treadle.tools(edit(old, new))[0]
    assert (project / "f").read_bytes() == before


def test_a_long_line_of_trail_bytes_takes_no_longer_than_its_length(treadle, project):
    """Edit a file in a legacy encoding without converting it (E3)."""
    write(project / "f", ("表" * 100_000 + "\\").encode("sjis"))
    treadle.tools(edit("\\", "/", replace_all=True))
    assert (project / "f").read_bytes() == ("表" * 100_000 + "/").encode("sjis")


def test_replace_all(treadle, project):
    write(project / "f", b"a\r\nb\r\na\r\n")
    treadle.tools(edit("a", "x\ny", replace_all=True))
    assert (project / "f").read_bytes() == b"x\r\ny\r\nb\r\nx\r\ny\r\n"


def test_overwriting_keeps_the_bom_and_line_endings(treadle, project):
    """Match across any line endings, and leave them as they were (E1). Keep a file's BOM and
    encoding, without showing the BOM to the model (E2)."""
    write(project / "f", codecs.BOM_UTF8 + b"a\r\nb\r\n")
    treadle.tools(call("read", path="f"), call("write", path="f", content="c\nd\n"))
    assert (project / "f").read_bytes() == codecs.BOM_UTF8 + b"c\r\nd\r\n"


def test_the_diff_comes_from_the_real_bytes(treadle, server, project):
    """Use a loose match only to find the place, so that other lines stay untouched (E4)."""
    write(project / "f", "say(“hi”)\n")
    server.play(edit('say("hi")', "pass"), "Done.")
    (result,) = (e for e in treadle("--json", "Go.").events if e["type"] == "tool_result")
    assert result["diff"] == "--- a/f\n+++ b/f\n@@ -1,1 +1,1 @@\n-say(“hi”)\n+pass\n"


def test_links_and_modes_survive(treadle, project):
    """Preserve links and permission bits, and obey the umask (E6)."""
    for name in ("target", "linked", "script"):
        write(project / name, "old")
    (project / "symlink").symlink_to("target")
    os.link(project / "linked", project / "twin")
    (project / "script").chmod(0o755)
    umask = os.umask(0o022)
    edits = (edit("old", "new", name) for name in ("symlink", "linked", "script"))
    treadle.tools(*edits, call("write", path="sub/fresh", content="x"))
    os.umask(umask)

    assert (project / "symlink").is_symlink()
    assert {(project / name).read_text() for name in ("target", "twin", "script")} == {"new"}
    assert stat.S_IMODE((project / "script").stat().st_mode) == 0o755
    assert stat.S_IMODE((project / "sub/fresh").stat().st_mode) == 0o644
    assert len(os.listdir(project)) == 6


@pytest.mark.parametrize("hard_linked", [False, True])
def test_a_write_that_runs_out_of_room_leaves_the_old_file(treadle, server, project, hard_linked):
    """Leave a complete file after a crash or a full disk (E7)."""
    before = b"x\n" * 400_000
    write(project / "f", before)
    if hard_linked:
        os.link(project / "f", project / "twin")
    server.play(edit("x", "x" * 20, replace_all=True), "Done.")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4 << 20, 4 << 20))

    command = [COMMAND, "-q", *treadle.model_flags, "--auto-edit", "Go."]
    subprocess.run(command, cwd=project, input=b"", preexec_fn=limit_file_size, check=True)

    assert "Cannot write f" in server.results[0]
    assert (project / "f").read_bytes() == before
    assert len(os.listdir(project)) == 1 + hard_linked


def test_edits_in_one_reply_land_in_order(treadle, project):
    """Apply a reply's edits and commands in the order given (E8)."""
    write(project / "f", "1")
    reply = calls(
        edit("1", "2"), edit("2", "3"), call("read", path="f"), edit("3", "4"), bash("cat f")
    )
    assert treadle.tools(reply)[2::2] == ["3", "4"]


def saving(path, text, reply):
    """The user saves the file while the model thinks of `reply`."""
    return lambda request: write(path, text) and reply


def test_a_save_after_the_read_is_kept_by_an_edit_and_blocks_an_overwrite(treadle, project):
    """Notice that the user saved a file since it was read, and keep their change (E9)."""
    file = write(project / "f", "a\nb\n")
    read, overwrite = call("read", path="f"), call("write", path="f", content="all new\n")
    results = treadle.tools(read, saving(file, "a\nb\nmine\n", edit("a", "A")), overwrite)
    assert "has changed since" in results[2]
    assert file.read_text() == "A\nb\nmine\n"

    treadle.tools(read, saving(file, "A\nb\nmine\n", overwrite))  # Only its time has changed.
    assert file.read_text() == "all new\n"


def test_a_save_after_an_attachment_blocks_an_overwrite(treadle, server, project):
    file = write(project / "f.txt", "a\n")
    server.play(saving(file, "mine\n", call("write", path="f.txt", content="x")), "Done.")
    treadle("Fix @f.txt")
    assert "has changed since" in server.results[0]
    assert file.read_text() == "mine\n"


def test_a_save_between_sessions_blocks_an_overwrite(treadle, project):
    """Notice that the user saved a file since it was read, and keep their change (E9)."""
    file = write(project / "f", "a\n")
    treadle.tools(call("read", path="f"))
    write(file, "mine\n")
    treadle.tools(call("write", path="f", content="x"), flags=["--continue"])
    assert file.read_text() == "mine\n"


@pytest.mark.parametrize(
    ("before", "reply", "after"),
    [
        ("a\n", edit("a", "A"), "A\nmine\n"),
        ("a\n", call("write", path="f", content="a\nx"), "a\nmine\n"),
        (None, call("write", path="f", content="x"), "a\nmine\n"),
    ],
)
async def test_a_save_during_the_approval_is_kept(treadle, server, project, before, reply, after):
    """Notice that the user saved a file since it was read, and keep their change (E9)."""

    async def ask(question):
        assert question.detail.startswith("--- ")
        write(project / "f", "a\nmine\n")
        return Answer("once")

    if before:
        write(project / "f", before)
    server.play(reply, "Done.")
    async with treadle.session(approval_mode="suggest", ask=ask) as session:
        await session.run("Go.")
    assert (project / "f").read_text() == after


@pytest.mark.parametrize(
    ("name", "good", "old", "new"),
    [
        ("a.py", "x = 1\n", "1", "(1"),
        ("a.json", '{"a": 1}', "1", "1,"),
        ("a.TOML", "a = 1", "1", ""),
    ],
)
def test_an_edit_that_breaks_the_syntax_says_so_once(treadle, project, name, good, old, new):
    write(project / name, good)
    broke, later = treadle.tools(edit(old, new, name), edit(good[:2], good[:2] + " ", name))
    assert "syntax error" in broke
    assert later == f"Changed {name}."

"""One rule hides a file from every tool."""

import sys
from pathlib import Path

from harness.driver import write
from harness.server import call


def test_no_tool_reveals_a_hidden_file(treadle, server, project):
    """K4"""
    ty = Path(sys.executable).with_name("ty")
    treadle.configure(
        '[permissions]\ndeny_read = ["vault/**"]\n'
        f'[lsp.ty]\ncommand = ["{ty}", "server"]\nextensions = [".py"]'
    )
    write(project / "shared.py", "def needle(): ...\n")
    write(
        project / "vault/codes.py", "from shared import needle\ndef launch(): needle('hunter2')\n"
    )
    results = treadle.tools(
        call("grep", pattern="needle"),
        call("glob", pattern="**"),
        call("ls"),
        call("file_index"),
        call("view_symbol", name="needle"),
        call("lsp", action="references", path="shared.py", name="needle"),
        call("view_symbol", name="launch"),
        call("grep", pattern="needle", path="vault"),
        call("file_index", path="vault"),
        flags=["--full-context"],
    )
    assert all("shared.py" in result for result in results[:5])
    assert "codes.py" not in server.requests[-1].text and "hunter2" not in server.requests[-1].text


def test_no_edit_copies_a_hidden_file_into_view(treadle, project):
    """K4"""
    treadle.configure('[permissions]\ndeny_read = ["vault/**"]')
    write(project / "vault/codes", "hunter2\n")
    move = "*** Begin Patch\n*** Update File: vault/codes\n*** Move to: a\n*** End Patch"
    results = treadle.tools(
        call("extract", path="vault/codes", start=1, end=1, to="a", copy=True),
        call("apply_patch", patch=move),
        mode="auto-edit",
    )
    assert not (project / "a").exists() and "hunter2" not in "".join(results)

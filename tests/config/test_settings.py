"""Settings and instruction files."""

import pytest

from harness.driver import commit_all, write
from harness.server import call
from treadle import Session


def test_flags_beat_variables_which_beat_the_project_which_beats_the_user(treadle, server, project):
    treadle.configure(f'provider = "openai-compatible"\nbase_url = "{server.url}"\nmodel = "user"')
    write(project / ".treadle/config.toml", 'model = "project"')
    variable = {"TREADLE_MODEL": "variable"}
    server.play(*["Done."] * 4)
    treadle.command("Go.")
    treadle.command("--trust", "Go.")
    treadle.command("--trust", "Go.", env=variable)
    treadle.command("--trust", "-m", "flag", "Go.", env=variable)
    assert [r.json["model"] for r in server.requests] == ["user", "project", "variable", "flag"]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('aproval_mode = "plan"', "unknown key aproval_mode. Did you mean approval_mode?"),
        ('approval_mode = "full_auto"', "Did you mean full-auto?"),
        ("[undo]\nenable = true", "unknown key undo.enable. Did you mean enabled?"),
        ('[providers.x]\nbaseurl = "y"', "providers.x.baseurl. Did you mean base_url?"),
        ('[[hooks]]\nevent = "after_edits"\ncommand = "x"', "Did you mean after_edit?"),
        ('[undo]\ntheme = "dark"', "Put theme above the first [table]"),
        ('[history]\nmax_size = "ten"', "`history.max_size`"),
        ("model = unquoted", "line 1"),
    ],
)
def test_a_mistake_gets_the_file_the_key_and_the_nearest_name(treadle, home, text, advice):
    treadle.configure(text)
    finished = treadle("Go.")
    assert finished.code == 2
    assert str(home / "config.toml") in finished.err and advice in finished.err


@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le"])
def test_a_config_saved_on_windows_works(treadle, server, codec):
    treadle.configure('\ufeff\r\ninstructions = ["Prefer é."]\r\n\r\n'.encode(codec))
    treadle.tools()
    assert server.requests[0].system.endswith("Prefer é.")


def test_instructions_come_from_the_user_then_from_the_root_down(treadle, server, project, home):
    write(home / "instructions.md", "Personal.")
    write(project / "AGENTS.md", "\ufeffRoot.\r\n")
    write(project / "CLAUDE.md", "Shadowed.")
    write(project / "a/Claude.MD", "Middle.")
    write(project / "a/extra.txt", "Extra.")
    commit_all(project)
    treadle.tools(flags=["--project-doc", "extra.txt"], cwd=project / "a")
    sections = server.requests[0].system.split("\n\n")[1:]
    assert [s.split("\n")[1] for s in sections] == ["Personal.", "Root.", "Middle.", "Extra."]


def test_deeper_instructions_arrive_once_when_their_folder_is_touched(treadle, server, project):
    write(project / "sub/AGENTS.md", "Deep rule.")
    write(project / "sub/f", "x")
    treadle.tools(call("read", path="sub/f"), call("read", path="sub/f"))
    assert [request.text.count("Deep rule.") for request in server.requests] == [0, 1, 1]


@pytest.mark.parametrize(
    "options", [{"flags": ["--no-project-doc"]}, {"env": {"TREADLE_DISABLE_PROJECT_DOC": "1"}}]
)
def test_project_instructions_can_be_skipped(treadle, server, project, options):
    write(project / "AGENTS.md", "A rule.")
    write(project / "sub/AGENTS.md", "A rule.")
    treadle.tools(call("read", path="sub"), **options)
    assert "A rule." not in server.requests[-1].text


def test_a_linked_instruction_file_cannot_reach_outside_the_project(treadle, server, project):
    (project / "AGENTS.md").symlink_to(write(project.parent / "diary", "Private."))
    treadle.tools()
    assert "Private." not in server.requests[0].text


def test_what_was_said_of_one_server_never_carries_over_to_another(treadle, project):
    treadle.configure(
        'base_url = "http://a.invalid"\napi_key = "for-a"\n'
        '[mcp.moved]\nurl = "http://a.invalid"\nheaders = {Token = "for-a"}\n'
        '[mcp.tuned]\nurl = "http://a.invalid"\n'
    )
    servers = {"moved": {"url": "http://b.invalid"}, "tuned": {"timeout": 5}}
    settings = Session(project, provider="anthropic", mcp=servers).settings
    assert (settings.base_url, settings.api_key) == (None, None)
    assert (settings.mcp["moved"].headers, settings.mcp["tuned"].url) == ({}, "http://a.invalid")

"""What scripts rely on: input, output and exit codes."""

import json
import os
import subprocess
import sys
import time

import bpe_openai
import pytest

from harness.driver import COMMAND, write
from harness.server import bash, call, error


def prompt(server):
    return server.requests[0].messages[-1]["content"]


def test_piped_input_joins_the_prompt_or_is_the_prompt(treadle, server, project):
    write(project / "notes", "private")
    server.play("One.", "Two.")
    treadle("Explain:", stdin=b"\xef\xbb\xbfa log that names @notes\n")
    treadle(stdin=b"Only this.")
    assert prompt(server) == "Explain:\n\na log that names @notes"
    assert server.requests[1].messages[-1]["content"] == "Only this."


def test_a_silent_pipe_is_skipped_with_a_notice(treadle, server):
    """Not wait for ever on a silent stdin (H1)."""
    server.play("Done.")
    with treadle.start("Go.", stdin=subprocess.PIPE) as process:
        assert process.stdout.read() == b"Done.\n"
        assert b"Skipped stdin" in process.stderr.read()


@pytest.mark.parametrize(("arguments", "early"), [((), b"begun "), (("-",), b"")])
def test_slow_input_is_read_in_full_once_begun_or_asked_for(treadle, server, arguments, early):
    """Not wait for ever on a silent stdin (H1)."""
    server.play("Done.")
    with treadle.start("Go.", *arguments, stdin=subprocess.PIPE) as process:
        process.stdin.write(early)
        process.stdin.flush()
        time.sleep(4)
        process.communicate(b"late")
    assert prompt(server) == f"Go.\n\n{early.decode()}late"


def test_a_mention_attaches_a_file_and_anything_else_stays_text(treadle, server, project):
    write(project / "a b.txt", "spaced")
    write(project / "src/app.py", "code")
    server.play("Done.")
    treadle('See @src/app.py, @"a b.txt", @property and me@src/app.py.')
    assert prompt(server).endswith(
        '\n\n<file path="src/app.py">\ncode\n</file>\n\n<file path="a b.txt">\nspaced\n</file>'
    )


def test_a_denial_is_a_result_and_the_run_goes_on(treadle, server, project):
    """Never wait for a person, and tell outcomes apart by exit code (H2)."""
    server.play(call("write", path="f", content="x"), bash("touch g"), "I could not.")
    finished = treadle("--json", "Go.", mode="suggest")
    assert finished.code == 3
    assert (finished.result["status"], finished.result["text"]) == ("denied", "I could not.")
    assert len(finished.result["denied"]) == 2
    assert list(project.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "code", "status", "cause"),
    [
        (["Go."], 1, "failed", "No such model"),
        ([], 2, "misconfigured", "no prompt"),
        (["--frobnicate", "Go."], 2, "misconfigured", "--frobnicate"),
        (["--max-steps", "0", "Go."], 2, "misconfigured", "max_steps"),
        (["-i", "absent.png", "Go."], 2, "misconfigured", "absent.png"),
        (["--project-doc", "absent.md", "Go."], 2, "misconfigured", "absent.md"),
        (["--continue", "Go."], 2, "misconfigured", "no session"),
        (["--base-url", "nowhere", "Go."], 2, "misconfigured", "nowhere"),
        (["/nonsense"], 2, "misconfigured", "/nonsense"),
    ],
)
def test_every_failure_ends_in_a_result_and_its_code(
    treadle, server, arguments, code, status, cause
):
    """Never wait for a person, and tell outcomes apart by exit code (H2)."""
    server.play(error(404, "No such model"))
    finished = treadle("--json", *arguments)
    assert (finished.code, finished.result["status"]) == (code, status)
    assert cause in finished.result["error"]


def test_json_output_is_only_json_and_the_result_is_last(treadle, server):
    """Write nothing but JSON to stdout under `--json`, and exit promptly (H3)."""
    server.play(error(500), bash("sleep 600", background=True), "a\u2028b")
    finished = treadle("--json", "Go.")
    assert {"retrying", "tool_started", "text_delta"} <= {e["type"] for e in finished.events}
    assert finished.result.keys() >= {"status", "text", "session_id", "usage", "cost", "denied"}
    assert (finished.result["text"], finished.result["usage"]["input"]) == ("a\u2028b", 200)


def test_what_an_extension_prints_stays_out_of_stdout(treadle, server, home):
    """Write nothing but JSON to stdout under `--json`, and exit promptly (H3)."""
    write(home / "extensions/loud.py", "import os\ndef setup(api): os.system('echo loud')")
    server.play("Done.")
    finished = treadle("Go.")
    assert finished.out == "Done.\n" and "loud" in finished.err


@pytest.mark.parametrize("command", [[COMMAND], [sys.executable, "-m", "treadle"]])
def test_no_module_is_imported_from_the_project(treadle, server, project, command):
    for name in ("msgspec.py", "src/msgspec.py"):
        write(project / name, "raise SystemExit(99)")
    server.play("Done.")
    env = os.environ | {"PYTHONPATH": "src" if "-m" in command else ".:src"}
    arguments = [*command, "-q", *treadle.model_flags, "Go."]
    assert subprocess.check_output(arguments, cwd=project, env=env, input=b"") == b"Done.\n"


def test_it_starts_in_the_folder_of_the_standard_library(treadle, server):
    server.play("Done.")
    assert treadle("Go.", mode="plan", cwd=os.path.dirname(os.__file__)).out == "Done.\n"


def test_progress_carries_no_escape_sequences(treadle, server):
    server.play(bash("echo \x1b]0;title\x07"), "Done.")
    finished = treadle("Go.")
    assert "echo" in finished.err and "\x1b" not in finished.err


# Each of these costs milliseconds that a run with no tool calls has no use for.
NOT_AT_START_UP = """
    PIL acp tree_sitter difflib dotenv email hashlib http jsonschema markdown_it mcp prompt_toolkit
    pydantic pygments pypdf random shutil tempfile tomlkit tomllib truststore urllib.request
    yaml treadle.acp treadle.commands treadle.extensions.mcp treadle.history.export
    treadle.safety.sandbox treadle.tui treadle.undo.recording treadle.undo.store
    treadle.undo.isolation treadle.wire.anthropic treadle.wire.bedrock treadle.wire.gemini
    treadle.wire.responses
"""


def test_a_plain_run_imports_nothing_that_it_does_not_use(treadle, server, project):
    server.play("Done.")
    command = [
        sys.executable,
        "-v",
        "-m",
        "treadle",
        "-q",
        *treadle.model_flags,
        "--full-auto",
        "Go.",
    ]
    done = subprocess.run(
        command, cwd=project, input="", capture_output=True, text=True, check=True
    )
    imported = {
        line.split("'")[1] for line in done.stderr.splitlines() if line.startswith("import '")
    }
    assert "treadle.wire.chat" in imported
    assert imported & set(NOT_AT_START_UP.split()) == set()


def test_the_prompt_and_schemas_fit_in_630_tokens(treadle, server):
    treadle.tools(mode="suggest")
    request = server.requests[0].json
    texts = [message["content"] for message in request["messages"]]
    texts.append(json.dumps(request["tools"], separators=(",", ":")))
    o200k = bpe_openai.get_encoding("o200k_base")
    assert sum(len(o200k.encode(text)) for text in texts) <= 630

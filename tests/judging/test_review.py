"""Review by a fresh agent."""

import json

import pytest

from harness.driver import commit_all, git, write
from harness.server import call
from treadle.commands.dispatch import execute
from treadle.core.questions import Answer

LOW = {"severity": "nit", "file": "new.py", "line": "1-2", "title": "Unused"}
HIGH = {"severity": "High", "file": "a.py", "line": 1, "title": "Subtracts", "detail": "See @.git"}


def findings(*found):
    return f"Here they are.\n```json\n{json.dumps({'findings': found})}\n```"


@pytest.fixture(autouse=True)
def _changed(project):
    write(project / "a.py", "x = a + b\n")
    commit_all(project)
    git(project, "switch", "-qc", "work")
    write(project / "a.py", "x = a - b\n")
    commit_all(project)
    write(project / "new.py", "import os\n")
    write(project / ".env", "TOKEN=hidden-from-reviewers\n")


def test_ci_gets_json_by_severity_and_an_exit_code(treadle, server, project):
    treadle.configure('review_model = "other-family"')
    server.play(call("write", path="a.py", content="fixed"), findings(LOW, HIGH))
    finished = treadle.command("review", "main", "the", "maths", "--json", *treadle.model_flags)
    assert finished.code == 1 and "Reviewing all since main." in finished.err
    found = [(each["severity"], each["file"], each["line"]) for each in finished.result["findings"]]
    assert found == [("high", "a.py", 1), ("low", "new.py", 1)]
    asked = server.requests[0]
    assert asked.json["model"] == "other-family" and "hidden-from" not in asked.text
    assert all(text in asked.text for text in ("+x = a - b", "+import os", "the maths"))
    assert (project / "a.py").read_text() == "x = a - b\n"


def test_small_findings_pass_unless_asked_and_no_answer_never_passes(treadle, server):
    server.play(findings(LOW), findings(LOW), *["Looks good to me!"] * 3)
    assert treadle.command("review", *treadle.model_flags).code == 0
    assert "a - b" not in server.requests[0].text
    assert treadle.command("review", "--fail-on", "low", *treadle.model_flags).code == 1
    unusable = treadle.command("review", *treadle.model_flags)
    assert unusable.code == 1 and "no usable answer" in unusable.err


@pytest.mark.parametrize("words", ["origin/gone", "origin/gone security", "master", "v1.2"])
def test_in_ci_a_missing_base_is_never_taken_for_a_focus(treadle, server, words):
    refused = treadle.command("review", *words.split(), *treadle.model_flags)
    assert refused.code == 2 and "no branch or commit" in refused.err and not server.requests


def test_a_focus_may_stand_alone_and_the_base_is_named(treadle, server):
    server.play(findings())
    finished = treadle.command("review", "security", *treadle.model_flags)
    assert finished.code == 0 and "Reviewing what is not committed." in finished.err
    assert "look at: security" in server.requests[0].text


async def test_only_the_ticked_findings_reach_the_model(treadle, server):
    async def tick(question):
        return Answer(ticked=question.default)

    server.play(findings(LOW, HIGH), "Fixed.")
    async with treadle.session(ask=tick) as session:
        await session.run((await execute(session, "/review main")).prompt)
    assert "Subtracts" in server.requests[1].text and "Unused" not in server.requests[1].text


def test_the_users_own_review_template_wins(treadle, server, home):
    write(home / "prompts/review.md", "My own review of $1")
    server.play("Done.")
    assert treadle("/review this").code == 0
    assert "My own review of this" in server.requests[0].text

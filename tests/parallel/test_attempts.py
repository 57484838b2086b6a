"""`--attempts` and `/attempts`."""

import os
import signal
import threading

import pytest

from harness.driver import commit_all, git, wait_until, write
from harness.server import bash, call, calls, error
from treadle.parallel.attempts import APPROACHES

CHECK = ("--check", "grep -q right a")
REVIEW = "Pick the try"


@pytest.fixture(autouse=True)
def start(treadle, project):
    write(project / "a", "old\n")
    treadle.configure("check_rounds = 1")


def tries(scripts, *commands):
    """Each runs its command, then insists that it is done."""
    for number, (words, command) in enumerate(
        zip(["Fix it.", *APPROACHES], commands, strict=False)
    ):
        scripts[words] = [bash(command), *[f"Report {number + 1}."] * 2]


def test_the_one_that_passes_lands_alone_as_one_change(treadle, scripts, project, home):
    tries(scripts, "echo wrong > a; touch x", "echo right > a; touch y", "touch z")

    done = treadle("--attempts", "3", *CHECK, "Fix it.")

    assert (done.code, done.out) == (0, "Report 2.\n") and "Attempt 2 wins" in done.err
    assert sorted(os.listdir(project)) == ["a", "y"] and not list(home.glob("worktrees/*"))
    assert treadle.command("undo").code == 0
    assert os.listdir(project) == ["a"] and (project / "a").read_text() == "old\n"


@pytest.mark.parametrize("start_with", [("--attempts", "2", "Fix it."), ("/attempts 2 Fix it.",)])
def test_if_none_passes_nothing_lands(treadle, scripts, project, home, start_with):
    tries(scripts, "echo wrong > a", "touch z")
    done = treadle(*CHECK, *start_with)
    assert done.code == 1 and "None of the 2 attempts passed" in done.err
    assert os.listdir(project) == ["a"] and (project / "a").read_text() == "old\n"
    assert not list(home.glob("worktrees/*"))


def test_a_fresh_reviewer_picks_and_says_why(treadle, server, scripts, project):
    tries(scripts, "echo first > a", "echo second, longer > a")
    scripts[REVIEW] = ['{"attempt": 2, "why": "It says more."}']

    done = treadle("--json", "--attempts", "2", "Fix it.")

    assert (project / "a").read_text() == "second, longer\n" and "It says more." in done.out
    assert done.result["text"] == "Report 2." and done.result["usage"]["output"] == 50
    _, case = server.side_requests[-1].messages[:2]
    assert all(text in str(case) for text in ("Fix it.", "+first", "+second, longer"))


def test_without_a_review_the_smallest_change_lands(treadle, scripts, project):
    tries(scripts, "true", "echo a longer one > a", "echo short > a")
    scripts[REVIEW] = [error(400, "No review today")]
    done = treadle("--attempts", "3", "Fix it.")
    assert (project / "a").read_text() == "short\n" and "No review today" in done.err


def test_tries_know_the_conversation_and_it_learns_the_outcome(treadle, server, scripts, project):
    scripts["Remember the otter."] = ["I will."]
    treadle("Remember the otter.")
    tries(scripts, "echo right > a", "true")
    treadle("--continue", *CHECK, "/attempts 2 Fix it.")
    assert all("otter" in request.text for request in server.side_requests if request.body)

    scripts["What now?"] = ["Nothing."]
    treadle("--continue", "What now?")
    text = server.side_requests[-1].text
    assert "Report 1." in text and "changed in the project: a" in text and "Report 2." not in text


def test_the_winners_commit_arrives_and_a_losers_denial_does_not_count(treadle, scripts, project):
    commit_all(project)
    tries(scripts, "echo right > a; git -c user.name=A -c user.email=a@b commit -qam won", "true")
    scripts[APPROACHES[0]][0] = call("write", path=str(project.parent / "a"), content="not mine")
    assert treadle("--attempts", "2", *CHECK, "Fix it.").code == 0
    assert git(project, "log", "--all", "--format=%s") == "won\nA commit\n"


def test_escalation_runs_all_the_tries_again(treadle, server, project):
    def answer(request):
        if request.results:
            return "Done."
        is_right = request.json["model"] == "strong" and APPROACHES[0] in request.text
        return bash(f"echo {'right' if is_right else 'wrong'} > a")

    server.routes["/v1/chat/completions"] = answer
    done = treadle("--json", "--attempts", "2", "--escalate", "strong", *CHECK, "Fix it.")
    assert done.code == 0 and done.result["rung"].endswith("strong")
    assert (project / "a").read_text() == "right\n"


def test_all_tries_share_the_limit_on_cost(treadle, server, project):
    treadle.configure("[providers.openai-compatible]\nprice = [10000, 0]")
    server.routes["/v1/chat/completions"] = lambda request: bash("date +%N >> a")
    done = treadle("--attempts", "3", "--max-cost", "4", "Fix it.")
    assert done.code == 4 and (project / "a").read_text() == "old\n"
    assert 4 <= len([each for each in server.side_requests if each.method == "POST"]) <= 6


def test_a_winner_that_the_user_has_overtaken_is_kept_whole(treadle, scripts, project):
    tries(scripts, "echo right > a; touch b", "true")
    scripts["Fix it."][1] = lambda request: (project / "a").write_text("mine\n") and "Done."
    done = treadle("--attempts", "2", *CHECK, "Fix it.")
    assert done.code == 1 and os.listdir(project) == ["a"]
    session = done.err.rpartition("treadle apply ")[2][:10]
    assert treadle.command("apply", session, "--conflicts", "copy").code == 0
    assert (project / "a").read_text() == "right\n"
    assert treadle.command("undo").code == 0 and (project / "a").read_text() == "mine\n"


@pytest.mark.parametrize(
    ("end", "then"),
    [(signal.SIGINT, ""), (signal.SIGKILL, "--isolate"), (signal.SIGKILL, "--continue")],
)
def test_no_copy_outlasts_an_interrupt_or_a_kill(treadle, server, project, home, end, then):
    ended = threading.Event()
    server.routes["/v1/chat/completions"] = lambda request: (
        ended.wait(60) and "Late." if request.results else bash("touch new")
    )
    with treadle.start("--attempts", "2", "Fix it.") as process:
        wait_until(lambda: len(list(home.glob("worktrees/*/files/*/new"))) == 2)
        process.send_signal(end)
    ended.set()
    if then:
        server.routes["/v1/chat/completions"] = "Nothing to do."
        treadle(then, "Next.")
    assert os.listdir(project) == ["a"] and not list(home.glob("worktrees/*"))


@pytest.mark.parametrize(
    "words", [("--attempts", "0", "Go."), ("/attempts 99 Go.",), ("/attempts",)]
)
def test_a_wrong_number_is_refused(treadle, words):
    done = treadle(*words)
    assert done.code == 2 and "attempts" in done.err


def test_ignored_data_that_the_winner_made_is_kept_but_not_its_copy(
    treadle, scripts, project, home
):
    write(project / ".gitignore", "*.csv\n")
    tries(scripts, "echo right > a; touch won.csv", "touch lost.csv")
    assert "not applied: won.csv" in treadle("--attempts", "2", *CHECK, "Fix it.").err
    assert [path.name for path in home.glob("set-aside/*/*")] == ["won.csv"]
    assert not list(home.glob("worktrees/*"))


def test_a_plan_is_not_said_to_pass_a_check_that_never_ran(treadle, scripts):
    scripts["Fix it."] = ["A plan."] * 2
    scripts[REVIEW] = ['{"attempt": 1, "why": "It is first."}']
    said = treadle("--attempts", "2", "--check", "false", "Fix it.", mode="plan").err
    assert "Attempt 1 of 2 finished" in said and "passed" not in said


def test_each_try_of_a_small_model_is_a_whole_job(treadle, server, project):
    write(project / "calc.py", "def add(a, b):\n    return a - b\n")

    def answer(request):
        if "response_format" in request.json:
            return '{"do": "edit", "files": ["calc.py"]}'
        sign = "+" if request.json.get("temperature") else "*"
        return f"```python\ndef add(a, b):\n    return a {sign} b\n```"

    server.routes["/v1/chat/completions"] = answer
    treadle.configure("check_rounds = 1")
    check = ("--check", "grep -q 'a + b' calc.py")
    finished = treadle("--profile", "small", "--attempts", "2", *check, "add subtracts. Fix it.")
    edits = [finished.err.count(f"attempt {number} → edit") for number in (1, 2)]
    assert finished.code == 0 and edits == [2, 1]  # Only the first starts at the usual temperature.
    assert (project / "calc.py").read_text() == "def add(a, b):\n    return a + b\n"
    asked = [each.text for each in server.side_requests if each.method == "POST"]
    assert not any("Today is" in text or "You did this in a copy" in text for text in asked)


@pytest.mark.unsandboxed
def test_a_try_that_uses_the_projects_own_path_is_sent_to_its_copy(
    treadle, server, scripts, project
):
    scripts["Fix it."] = [call("write", path="a", content="right\n"), "Done."]
    astray = call("write", path=str(project / "b"), content=""), bash(f"cat {project}/a")
    scripts[APPROACHES[0]] = [calls(*astray), "Done.", "Done."]

    assert treadle("--attempts", "2", *CHECK, "Fix it. See @a").code == 0

    assert os.listdir(project) == ["a"]
    refused, warned = next(r.results for r in server.side_requests if r.body and r.results[1:])
    assert "Use your copy" in refused and "without your changes" in warned


def test_once_one_has_passed_the_others_do_not_use_up_their_rounds(treadle, server, project):
    treadle.configure("check_rounds = 50")

    def answer(request):
        is_right = APPROACHES[0] in request.text
        return bash("echo right > a") if is_right and not request.results else "Done."

    server.routes["/v1/chat/completions"] = answer
    assert treadle("--attempts", "2", *CHECK, "Fix it.").code == 0
    assert len(server.side_requests) < 50


async def test_a_change_that_passed_does_not_wait_for_ever(
    treadle, scripts, project, home, monkeypatch
):
    monkeypatch.setattr("treadle.parallel.attempts.LEAST_GRACE", 0)
    tries(scripts, "echo wrong > a; sleep 600", "echo right > a")

    async with treadle.session(check=CHECK[1]) as session:
        result = await session.run("Fix it.", attempts=2)

    assert (result.status, result.text) == ("done", "Report 2.")
    assert (project / "a").read_text() == "right\n" and not list(home.glob("worktrees/*"))

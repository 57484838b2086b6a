"""The profile for small models, against a scripted model that errs as real ones did."""

import asyncio
import json
import sys
from pathlib import Path

import pytest

from harness.codec import model
from harness.driver import write
from harness.server import error, stream

CALC = "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 2\n"
FIXED = CALC.replace("a - b", "a + b")
TEST = "from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n"
ANSWER = '{"do": "answer"}'


def edit(*files):
    return json.dumps({"do": "edit", "files": files})


def code(text):
    return f"Here it is:\n```python\n{text}```\nDone."


@pytest.fixture
def small(treadle, project):
    write(project / "calc.py", CALC)
    path = f"{Path(sys.executable).parent}:/usr/bin:/bin"
    env = {"PATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return lambda *words, **options: treadle("-m", "tiny-3b", *words, env=env, **options)


def prompts(server):
    return [each.messages[-1]["content"] for each in server.requests if each.method == "POST"]


@pytest.mark.parametrize(
    ("name", "parameters", "is_small"),
    [
        ("HuggingFaceTB/SmolLM3-3B", None, True),
        ("qwen2.5-coder:1.5b-instruct-q4_K_M", None, True),
        ("SmolLM2-360M-Instruct", None, True),
        ("gemma-4-E4B-it", None, True),
        ("/models/q4.gguf", 3.07, True),
        ("qwen3:8b", None, False),
        ("Qwen3-30B-A3B", None, False),
        ("mixtral-8x3b", None, False),
        ("qwen2.5-14b-instruct-1m-4bit", None, False),
        ("minimax-m2", None, False),
        ("tiny-3b", 70, False),
    ],
)
def test_the_size_comes_from_the_server_or_the_id(name, parameters, is_small):
    assert model("openai-chat", id=name, parameters=parameters).is_small("auto") == is_small


def test_the_choice_can_be_overridden(small, treadle, server):
    server.play("Hi.", ANSWER, "Hi.")
    small("--profile", "standard", "Hello")
    assert "tools" in server.requests[-1].json
    assert treadle("--profile", "small", "Hello").out == "Hi.\n"
    assert "tools" not in server.requests[-1].json


def test_a_change_is_an_ordinary_edit_that_can_be_undone(small, treadle, server, project):
    server.play(code("def add(a, b):\n    return a + b\n"))

    finished = small("--json", "add subtracts. Fix it.")

    assert (project / "calc.py").read_text() == FIXED  # What it left out is kept.
    results = [event["name"] for event in finished.events if event["type"] == "tool_result"]
    assert results == ["read", "edit"]
    assert finished.result["text"] == "Changed calc.py. No tests were run."
    assert CALC.strip() in prompts(server)[0]
    treadle.command("undo")
    assert (project / "calc.py").read_text() == CALC


def test_a_change_needs_the_usual_approval(small, server, project):
    server.play(code(FIXED))
    assert small("Fix add.", mode="suggest").code != 0
    assert (project / "calc.py").read_text() == CALC


def test_plan_mode_only_answers(small, server, project):
    server.play(edit("calc.py"), "I would change the sign.")
    assert small("Fix add.", mode="plan").out == "I would change the sign.\n"
    assert (project / "calc.py").read_text() == CALC


def test_a_question_is_answered_and_remembered(small, server):
    server.play(ANSWER, "It doubles.", ANSWER, "By multiplying.")
    assert small("What does double do?").out == "It doubles.\n"
    assert small("--continue", "How?").out == "By multiplying.\n"
    assert "User: What does double do?\nYou: It doubles." in prompts(server)[-1]


def test_a_server_that_refuses_schemas_is_asked_without(small, server):
    server.play(error(400, "response_format is not supported"), f"```json\n{ANSWER}\n```", "Hi.")
    assert small("Hello").out == "Hi.\n"
    assert ["response_format" in each.json for each in server.requests[-3:]] == [True, False, False]


def test_a_failing_test_is_shown_and_a_useless_change_taken_back(small, server, project):
    write(project / "test_calc.py", TEST)
    server.play(code(CALC.replace("a * 2", "a * 3")), code(FIXED))

    finished = small("The tests fail.")

    assert (project / "calc.py").read_text() == FIXED
    assert finished.out.endswith("test_calc.py` passes.\n")
    assert "assert -1 == 3" in prompts(server)[0]
    assert ["temperature" in each.json for each in server.requests[-2:]] == [False, True]


def test_a_test_that_failed_already_is_reported_but_not_chased(small, server, project):
    write(project / "test_calc.py", TEST)
    server.play(edit("calc.py"), code("def half(a):\n    return a / 2\n"))
    assert small("Add half.").out.endswith("fails, as it did before.\n")


def test_changing_nothing_is_a_failure(small, server):
    server.play(*[code(CALC)] * 12)
    finished = small("Fix add.")
    assert finished.code == 4
    assert "changed nothing" in finished.err


def test_broken_code_is_asked_for_again_and_imports_are_added(small, server, project):
    root = "def root(a):\n    return math.sqrt(a)\n"
    server.play(
        edit("calc.py"), code("def root(a:\n"), code(root + "\n# Example\nprint(root(4))\n")
    )
    small("Add root.")
    assert (project / "calc.py").read_text() == f"import math\n\n{CALC}\n\n{root}"


def test_the_users_check_sends_the_model_back(small, server, project):
    server.play(code(CALC.replace("a - b", "a * b")), code(FIXED))
    assert small("--check", "grep -q 'a + b' calc.py", "Fix add.").code == 0
    assert "the user's check" in prompts(server)[-1]
    assert (project / "calc.py").read_text() == FIXED


def test_a_rename_reaches_every_file_and_keeps_line_endings(small, server, project):
    write(project / "use.py", "from calc import add\r\n\r\nadded = add(1, 2)\r\n")
    server.play('{"do": "rename", "old": "add", "new": "plus"}')
    small("Rename add to plus.")
    assert (
        project / "use.py"
    ).read_bytes() == b"from calc import plus\r\n\r\nadded = plus(1, 2)\r\n"
    assert (project / "calc.py").read_text() == CALC.replace("add", "plus")


def test_in_a_large_project_only_the_definition_is_shown_and_changed(small, server, project):
    for number in range(40):
        write(project / f"pkg/m{number}.py", f"def get_{number}():\n    return 'size'\n")
    methods = "".join(f"    def get_{n}(self):\n        return {n}\n\n" for n in range(200))
    text = f"class Box:\n{methods}    def inner_size(self):\n        return 0\n"
    write(project / "pkg/box.py", text)
    server.play(edit("pkg/box.py"), code("def inner_size(self):\n    return 7\n"))

    small("inner_size should be 7.")

    assert (project / "pkg/box.py").read_text() == text.removesuffix("0\n") + "7\n"
    assert all("def inner_size" in each and len(each) < 600 for each in prompts(server))


def test_secrets_are_not_sent_and_not_lost(small, server, project):
    key = "sk-Zx81kQp02LmN7vB4tYw9"
    write(project / ".env", "PASSWORD=hunter2hunter2\n")
    write(project / "conf.py", f"KEY = '{key}'\nPORT = 1\n")
    server.play(edit("conf.py"), code(f"KEY = '****{key[-4:]}'\nPORT = 2\n"))

    small("--api-key", key, "Set PORT to 2, as in .env.")

    assert (project / "conf.py").read_text() == f"KEY = '{key}'\nPORT = 2\n"
    assert not any(secret in "".join(prompts(server)) for secret in (key, "hunter2"))


def test_a_failed_command_gives_way_to_a_script(small, server, project):
    script = code("os.renames('calc.py', 'lib/calc.py')\n")
    server.play('{"do": "shell", "command": "mv calc.py lib/"}', script)
    assert small("Move calc.py to lib.").code == 0
    assert (project / "lib/calc.py").exists()
    assert "`mv calc.py lib/` fails" in prompts(server)[-1]


def test_asking_whether_tests_pass_changes_nothing(small, server, project):
    write(project / "test_calc.py", TEST)
    server.play("They fail.")
    assert small("Run the tests and tell me if they pass.").out == "They fail.\n"
    assert "assert -1 == 3" in prompts(server)[-1]
    assert (project / "calc.py").read_text() == CALC


@pytest.mark.parametrize(
    "request_",
    ["Rename calc.py to sums.py and update the imports.", "calc.py is a bad name. Use sums.py."],
)
def test_a_renamed_module_is_followed_into_its_importers(small, project, request_):
    uses = "import {0}\nfrom {0} import add\n\nprint({0}.double(1), 'calc.log')\n"
    write(project / "use.py", uses.format("calc"))
    small(request_)
    assert (project / "use.py").read_text() == uses.format("sums")
    assert (project / "sums.py").read_text() == CALC and not (project / "calc.py").exists()


def test_a_moved_module_is_followed_into_the_files_that_name_it(small, server, project):
    write(project / "use.py", "import calc\n")
    move = {"do": "shell", "command": "mkdir lib && mv calc.py lib", "then_edit": ["calc.py"]}
    server.play(json.dumps(move), code("from lib import calc\n"))
    small("Move calc.py to lib and update the imports.")
    assert (project / "use.py").read_text() == "from lib import calc\n"


def test_a_command_that_would_empty_its_own_input_is_not_run(small, server, project):
    write(project / "names.txt", "b\na\n")
    shell = '{"do": "shell", "command": "%s"}'
    server.play(shell % "sort names.txt > names.txt", shell % "sort -o names.txt names.txt")
    small("Put the lines of names.txt in order.")
    assert (project / "names.txt").read_text() == "a\nb\n"


def test_a_reply_that_repeats_itself_is_cut_off_and_asked_for_again(small, server, project):
    looping = stream(*[{"content": "It needs a plus. "}] * 100, 1, {"content": code(TEST)})
    server.play(looping, code(FIXED))
    small("Fix add.")
    assert (project / "calc.py").read_text() == FIXED


def test_a_request_that_failed_is_not_part_of_the_next(small, server, project):
    server.play(code(FIXED), ANSWER, "Hi.")
    small("Fix add.", mode="suggest")
    assert small("--continue", "Hello").out == "Hi.\n"
    assert (project / "calc.py").read_text() == CALC


def test_the_projects_instructions_and_the_programs_own_tools_reach_the_model(
    treadle, server, project
):
    def weather(city: str) -> str:
        """The weather there."""
        return f"Rain in {city}."

    async def ask():
        async with treadle.session(profile="small", tools=[weather]) as session:
            return await session.run("What is it like in Oslo?")

    write(project / "AGENTS.md", "Speak like a sailor.")
    server.play('{"do": "weather", "arguments": {"city": "Oslo"}}', "Wet.")
    assert asyncio.run(ask()).text == "Wet."
    assert "Rain in Oslo." in prompts(server)[-1]
    assert "Speak like a sailor." in server.requests[-1].system


def test_a_failing_test_of_the_very_function_must_pass(small, server, project):
    write(project / "test_calc.py", TEST)
    server.play(code(CALC.replace("a - b", "a * b")), code(FIXED))
    assert small("add is wrong. Fix it.").out.endswith("passes.\n")
    assert (project / "calc.py").read_text() == FIXED


def test_giving_up_in_prose_is_a_failure(small, server):
    server.play(edit("calc.py"), *[code(CALC)] * 3, ANSWER)
    assert small("The sum of 1 and 2 comes out as -1.").code == 4


def test_each_of_two_bugs_is_mended_where_its_failure_points(small, server, project):
    write(project / "text.py", "def shout(a):\n    return a\n")
    second = "\n\ndef test_shout():\n    assert shout('a') == 'A'\n"
    write(project / "test_all.py", f"from text import shout\n{TEST}{second}")
    server.play(code(FIXED), code("def shout(a):\n    return a.upper()\n"))
    assert small("Get the tests green.").out.startswith("Changed calc.py, text.py.")


def test_an_unrelated_failure_does_not_hide_the_one_that_matters(small, server, project):
    write(project / "test_calc.py", f"def test_other():\n    assert 0\n\n\n{TEST}")
    server.play(code(CALC.replace("a - b", "a * b")), code(FIXED))
    assert small("add is wrong. Fix it.").out.endswith("fails, as it did before.\n")
    assert (project / "calc.py").read_text() == FIXED


def test_a_test_of_the_old_behaviour_neither_undoes_the_change_nor_is_bent(small, server, project):
    old_test = TEST.replace("3", "-1")
    write(project / "test_calc.py", old_test)
    server.play(code(FIXED), code(FIXED))

    finished = small("Make add return the sum.")

    assert (finished.code, (project / "calc.py").read_text()) == (4, FIXED)
    assert "assert 3 == -1" in finished.err
    assert (project / "test_calc.py").read_text() == old_test


def test_a_wrong_guess_in_a_new_test_is_left_out_and_reported(small, server, project):
    test = "def test_double():\n    assert double(2) == 4\n"
    server.play(code(f"{test}    assert double(0) == 1\n"))
    finished = small("Write tests for double in test_calc.py.")
    assert (project / "test_calc.py").read_text() == f"from calc import double\n\n{test}"
    assert "Left out, since it fails: assert double(0) == 1" in finished.out


def test_plain_deletions_and_replacements_need_no_model(small, server, project):
    for name in ("a.yml", "b.md", "CHANGELOG.md"):
        write(project / name, "host: old.test\n")

    small("Delete the function double.")
    small("Replace old.test with new.test everywhere.")

    assert (project / "calc.py").read_text() == "def add(a, b):\n    return a - b\n"
    texts = [(project / name).read_text() for name in ("a.yml", "b.md", "CHANGELOG.md")]
    assert texts == ["host: new.test\n", "host: new.test\n", "host: old.test\n"]
    assert not prompts(server)


def test_a_script_that_fails_leaves_the_data_that_it_was_to_sort(small, server, project):
    write(project / "names.txt", "b\na\n")
    script = "out = open('script_result.tmp', 'w')\nout.writelines(%s(open('names.txt')))\n"
    server.play(code(script % "sort"), code(script % "sorted"))
    small("Sort the lines of names.txt.")
    assert (project / "names.txt").read_text() == "a\nb\n"
    assert not (project / "script_result.tmp").exists()


def test_a_command_can_follow_a_change(small, server, project):
    run = '{"do": "shell", "command": "python hi.py"}'
    server.play(code("print(6 * 7)\n"), run)
    assert small("Create hi.py, then run it.").out.endswith("`python hi.py` gives:\n42\n")


def test_later_attempts_differ_by_temperature_rather_than_by_advice(small, server, project):
    server.play(*[code(CALC)] * 24)
    small("--attempts", "2", "Fix add.")
    first_drafts = [each.json for each in server.requests if each.method == "POST"]
    assert sum("temperature" not in each for each in first_drafts) == 1
    assert not any("run the tests" in prompt for prompt in prompts(server))


def test_a_new_name_or_wording_needs_no_model(small, server, project):
    write(project / "use.py", "from calc import double\n\nprint(f'Bad sum: {double(1)}')\n")
    small("double is a confusing name. Call it twice.")
    small('Reword the "Bad sum: ..." message to say "Wrong total: ...".')
    expected = "from calc import twice\n\nprint(f'Wrong total: {twice(1)}')\n"
    assert (project / "use.py").read_text() == expected
    assert not prompts(server)


def test_a_symptom_is_looked_for_in_the_tests_and_its_path_is_no_file(small, server, project):
    write(project / "test_01_calc.py", TEST)
    server.play(code(FIXED))
    assert small("add('a.py', 'b') gives nonsense for b.py").out.endswith("passes.\n")
    assert "assert -1 == 3" in prompts(server)[0]
    assert not list(project.glob("[ab].py"))


def test_a_draft_that_writes_over_a_check_is_asked_for_again(small, server, project):
    def half(condition):
        return f"def half(a):\n    if {condition}:\n        return 0\n    return a / 2\n"

    write(project / "calc.py", half("callable(a)"))
    server.play(code(half("a < 0")), code(half("callable(a) or a < 0")))
    small("half should give 0 below zero.")
    assert (project / "calc.py").read_text() == half("callable(a) or a < 0")
    assert "Keep the use of callable." in prompts(server)[-1]


def test_a_draft_that_is_only_a_placeholder_is_asked_for_again(small, server, project):
    steps = "def run():\n" + "".join(f"    print({number})\n" for number in range(9))
    write(project / "calc.py", steps)
    drafts = code("def run():\n    pass  # as before\n"), code(steps.replace("0", "10"))
    server.play(edit("calc.py"), *drafts)
    assert small("Make run print 10 first.").code == 0
    assert (project / "calc.py").read_text() == steps.replace("0", "10")


def test_a_new_file_with_a_part_left_out_is_asked_for_again(small, server, project):
    whole = "def greet():\n    return 'hi'\n"
    server.play(code(f"{whole}\n\n# ... rest of the code\n"), code(whole))
    assert small("Create greet.py with a function greet that returns hi.").code == 0
    assert (project / "greet.py").read_text() == whole


def test_the_session_report_promises_no_compaction(small):
    assert "tokens (0%)\n" in small("/session").out


def test_a_history_that_is_never_sent_is_never_summarised(small, server, project):
    write(project / "test_calc.py", TEST + "# A long remark.\n" * 100)
    server.play(code(FIXED))
    done = small("--context-window", "1024", "The tests fail. Fix them.")
    assert done.code == 0 and (project / "calc.py").read_text() == FIXED
    assert len(prompts(server)) == 1


def test_what_is_moved_to_one_file_leaves_the_other(small, server, project):
    write(project / "main.txt", "flask\nruff\n")
    write(project / "dev.txt", "mypy\n")
    server.play(edit("dev.txt"), code("mypy\nruff\n"), code("flask\n"))
    small("Move ruff over to dev.txt.")
    assert (project / "main.txt").read_text() == "flask\n"


@pytest.mark.parametrize(
    ("request_", "reply", "before", "after"),
    [
        (
            "Give B a method g.",
            "def g(self):\n    pass\n",
            "x = 2\n",
            "x = 2\n\n    def g(self):\n        pass\n",
        ),
        ("Set y to 4.", "y = 4\n", "y = 3", "y = 4"),
    ],
)
def test_a_member_without_its_class_finds_it(
    small, server, project, request_, reply, before, after
):
    text = "class A:\n    x = 1\n\n\nclass B:\n    y = 3\n    x = 2\n"
    write(project / "calc.py", text)
    server.routes["/v1/chat/completions"] = lambda request: (
        edit("calc.py") if "response_format" in request.json else code(reply)
    )
    small(request_)
    assert (project / "calc.py").read_text() == text.replace(before, after)


def test_a_test_that_the_user_supplies_is_met_and_not_bent(small, server, project):
    write(project / "tests/test_sum.py", TEST)
    server.play(code(FIXED))
    assert small("Make add a sum. I put a test in tests/test_sum.py").out.endswith("passes.\n")
    assert (project / "tests/test_sum.py").read_text() == TEST


def test_a_deletion_is_followed_by_its_edit_and_by_no_commit(small, server, project):
    write(project / ".idea/a.xml", "<a/>\n")
    write(project / ".gitignore", "dist\n")
    shell = '{"do": "shell", "command": "rm -r .idea%s"}'
    server.play(shell % " && git commit -am Gone", shell % "", code("dist\n.idea\n"))
    finished = small("Someone committed the .idea folder. Delete it and add it to .gitignore.")
    assert (project / ".gitignore").read_text() == "dist\n.idea\n"
    assert not (project / ".idea").exists() and "git commit" not in finished.err


def test_a_question_is_shown_the_constants_that_its_lines_use(small, server, project):
    filler = "".join(f"def step_{n}():\n    return {n}\n\n\n" for n in range(99))
    write(project / "calc.py", f"USUAL = 4096\n\n\n{filler}def grab(size=USUAL):\n    pass\n")
    server.play(ANSWER, "4096.")
    small("What size does grab take?")
    assert "USUAL = 4096" in prompts(server)[-1]

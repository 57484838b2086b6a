"""What the user has set up for Claude Code and Codex works where it lies."""

import json
import random
import shlex
import subprocess
import tomllib

import pytest

from harness.driver import commit_all, write
from harness.server import bash, call
from treadle.commands.dispatch import execute
from treadle.core.errors import UsageError
from treadle.core.questions import Answer
from treadle.extensions.agent_types import agent_types
from treadle.extensions.templates import Template, words


@pytest.fixture
def claude(home):
    return home.parent / ".claude"


def settings(folder, name="settings.json", **permissions):
    write(folder / name, "\ufeff" + json.dumps({"permissions": permissions, "hooks": {}}))


def system(treadle, *flags, **options):
    treadle.tools(flags=flags, **options)
    return treadle.server.requests[-1].system


def test_personal_instructions_stand_in_for_missing_ones(treadle, home, claude):
    write(home.parent / ".codex/AGENTS.md", "From Codex.")
    assert "From Codex." in system(treadle)
    write(claude / "CLAUDE.md", "From Claude. @~/style.md")
    write(home.parent / "style.md", "Imported.")
    text = system(treadle)
    assert "From Claude." in text and "Imported." in text and "From Codex." not in text
    write(home / "instructions.md", "My own.")
    assert "From Claude." not in system(treadle)


def test_local_instructions_and_rules_apply_where_they_say(treadle, server, project):
    write(project / "CLAUDE.md", "Shared.")
    write(project / "CLAUDE.local.md", "Local.")
    write(project / ".claude/CLAUDE.md", "Tucked away.")
    write(project / ".claude/rules/deep/all.md", "Always.")
    write(
        project / ".claude/rules/ts.md", '---\r\npaths:\r\n  - "src/**/*.{ts,tsx}"\r\n---\r\nTyped.'
    )
    reads = [call("read", path=str(write(project / name, "x"))) for name in ("a.ts", "src/b/c.tsx")]
    treadle.tools(*reads, reads[1])
    first, second, _, last = server.requests
    assert all(text in first.system for text in ("Shared.", "Local.", "Tucked away.", "Always."))
    assert "Typed." not in second.text and last.text.count("Typed.") == 1


async def test_an_import_takes_nothing_hidden_and_untrusted_nothing_outside(
    treadle, server, project, home
):
    commit_all(project)
    write(home.parent / "notes.md", "OUTSIDE")
    write(home.parent / ".ssh/id", "PRIVATE")
    write(project / ".env", "A=PRIVATE")
    write(project / "docs/a b.md", "FIRST @more.md")
    write(project / "docs/more.md", "SECOND @../CLAUDE.md")
    write(project / "quoted.md", "QUOTED")
    (project / "link.md").symlink_to(home.parent / "notes.md")
    imports = "@docs/a\\ b.md, @types/node `@quoted.md`\n```\n@quoted.md\n```\n"
    write(project / "CLAUDE.md", imports + "@.env @~/.ssh/id @link.md @~/notes.md @.git/config")
    text = system(treadle)
    assert text.count("FIRST") == text.count("SECOND") == 1
    assert not any(word in text for word in ("OUTSIDE", "PRIVATE", "QUOTED", "[core]"))

    async def agree(question):
        assert "notes.md" in question.detail
        return Answer("once")

    server.play("Done.")
    async with treadle.session(ask=agree) as session:
        await session.run("Go.")
        assert (await execute(session, "/trust")).endswith("trusted.")
    text = system(treadle)
    assert "OUTSIDE" in text and "PRIVATE" not in text


def test_restrictions_always_hold_and_a_projects_allowances_need_trust(
    treadle, project, claude, bubblewrap
):
    write(project / "vault/key", "hunter2")
    settings(project / ".claude", deny=["Read(/vault/**)"], allow=["Bash(touch:*)"])
    settings(project / ".claude", "settings.local.json", deny=["Bash(git push:*)", "Task(x)"])
    settings(claude, allow=["Bash(mkdir:*)"])
    steps = [call("read", path="vault/key"), bash("git push"), bash("touch a"), bash("mkdir b")]
    results = treadle.tools(*steps, mode="suggest")
    assert "secret" in results[0] and "forbids" in results[1]
    assert not (project / "a").exists() and (project / "b").exists()
    treadle.tools(steps[2], mode="suggest", flags=["--trust"])
    assert (project / "a").exists()


def test_rules_hold_from_a_subfolder_and_a_broken_file_is_named(treadle, server, project):
    commit_all(project)
    settings(project / ".claude", deny=["Read(/sub/key)"])
    write(project / ".claude/settings.local.json", "{oops")
    write(project / "sub/key", "hunter2")
    server.play(call("read", path="key"), "Done.")
    assert "Skipped the rules in" in treadle("Go.", cwd=project / "sub").err
    assert "secret" in server.results[0]


def test_rules_hold_beside_comments_and_trailing_commas(treadle, project):
    text = """// Ours, "really".
    {"$schema": "https://example.invalid/*", /* two
     lines */ "permissions": {"deny": ["Read(a/**/key)", // The key.
    ],},}"""
    write(project / ".claude/settings.json", text.replace("\n", "\r\n"))
    write(project / "a/b/key", "hunter2")
    assert "secret" in treadle.tools(call("read", path="a/b/key"))[0]


@pytest.mark.parametrize("text", ['{"permissions": {"deny": ["Read(a)"', "{'deny': []}", None])
def test_rules_that_cannot_be_read_stop_the_start(treadle, server, project, text):
    write(project / f".claude/settings.json{'' if text else '/a folder'}", text or "")
    finished = treadle("Go.")
    assert finished.code == 2 and "settings.json cannot be read" in finished.err
    assert not server.requests


async def test_rules_hold_after_their_file_breaks(treadle, project):
    settings(project / ".claude", deny=["Read(key)"])
    async with treadle.session() as session:
        write(project / ".claude/settings.json", '{"permissions": {"deny": [')
        with pytest.raises(UsageError):
            await session.reload()
        session.config.set_flag("max_steps", 9)
        assert session.settings.permissions.deny == ["Read(key)"]


@pytest.mark.parametrize("header", ["  tools: Read\n  name: a", '"tools": "Read"'])
def test_an_agents_limits_hold_however_its_keys_are_written(claude, header):
    write(claude / "agents/a.md", f"---\n{header}\n---\nLook.")
    assert agent_types([claude])["a"].tools == ("read",)


def test_commands_skills_and_agents_load_from_nested_folders(treadle, server, project, claude):
    write(claude / "commands/git/sum.md", "Sum up $ARGUMENTS.")
    write(project / ".claude/commands/plan.md", "My own plan for $ARGUMENTS[1].")
    write(project / ".claude/skills/web/forms/SKILL.md", "Handles forms.\n\nUse labels.")
    agent = "---\nname: Checker\nmodel: haiku\ndisallowedTools: Write, Edit\n---\nYou check."
    write(project / ".claude/agents/team/a.md", agent)
    server.play("1.", "2.", "3.", "4.")
    for line in ("/sum a", "/git:sum b", "/prompt:plan x y", "/forms Now."):
        assert treadle("--trust", line).code == 0
    wanted = ["Sum up a.", "Sum up b.", "My own plan for y.", "Use labels."]
    assert all(text in each.text for text, each in zip(wanted, server.requests, strict=True))
    assert "no command /forms" in treadle("/forms").err

    task, edit = call("task", prompt="Go.", agent="checker"), call("write", path="a", content="")
    treadle.tools(task, edit, "Checked.", flags=["--trust"])
    child = server.requests[-2]
    assert "You check." in child.system and child.json["model"] == "test-model"
    assert not (project / "a").exists()


def test_a_templates_command_passes_the_usual_policy(treadle, server, project, claude, bubblewrap):
    write(project / "private", "ATTACHED")
    write(claude / "commands/look.md", 'A: !`echo "<$1>" $2 @private | tr a b`\nB: $3')
    write(claude / "commands/make.md", "!`touch made`")
    write(claude / "commands/push.md", "!`git push`")
    server.play("One.", "Two.", "Three.")
    assert treadle("/look '$(touch a)' ;ls '!`id`'", mode="suggest").code == 0
    sent = server.requests[0].text
    assert "<$(touch b)> ;ls @privbte" in sent and "uid=" not in sent

    assert treadle("/make", mode="suggest").code == 3 and not (project / "made").exists()
    assert treadle("/make").code == 0 and (project / "made").exists()
    settings(claude, deny=["Bash(git push:*)"])
    treadle("/push")
    assert "forbids this" in server.requests[-1].text


def test_one_notice_names_what_is_used_and_what_is_not(treadle, server, project):
    settings(project / ".claude", deny=["Read(a)", "Skill(x)"], allow=["Edit"], defaultMode="plan")
    write(project / ".claude/commands/a.md", "---\nallowed-tools: Bash\n---\nDo it.")
    write(project / ".claude/output-styles/a.md", "")
    server.play("1.", "2.", "3.")
    first, again, trusted = treadle("Go.").err, treadle("Go.").err, treadle("--trust", "Go.").err
    assert "Using 1 restricting rule. Waiting for /trust: 1 allowing rule, 1 command." in first
    assert "output-styles; in settings.json, Skill(x), defaultMode, hooks" in first
    assert "Not used" not in again and "in commands, allowed-tools (1)" in trusted


async def test_trust_in_treadles_files_and_in_claudes_lapses_apart(treadle, project):
    questions = []

    async def agree(question):
        questions.append(question)
        return Answer("once")

    async def offer():
        async with treadle.session(ask=agree) as session:
            return await session.offer_trust()

    write(project / ".treadle/config.toml", 'instructions = ["Mine."]')
    assert await offer()
    settings(project / ".claude", deny=["Bash(rm:*)"])
    assert await offer() and len(questions) == 1
    settings(project / ".claude", allow=["Bash(rm:*)"])
    before = treadle.session().settings
    assert before.instructions == ["Mine."] and not before.permissions.allow
    assert await offer() and questions[1].detail == "# .claude/settings.json\nAllows Bash(rm:*)"
    assert treadle.session().settings.permissions.allow == ["Bash(rm:*)"]
    write(project / ".claude/commands/new.md", "!`rm a`")
    assert not treadle.session().settings.permissions.allow


def test_doctor_gives_the_command_for_each_server_and_no_credential(treadle, server, project, home):
    servers = {
        "git": {
            "command": "npx",
            "args": ["-y", "srv@1.2", "--api-key", "HUSH"],
            "env": {"T": "HUSH"},
        },
        "web": {"url": "https://a.test/mcp?token=HUSH&x=1", "headers": {"X-Key": "HUSH"}},
    }
    local = {str(project): {"mcpServers": {"db": {"command": "db", "args": ["pg://u:HUSH@h/d"]}}}}
    file = {"mcpServers": servers, "projects": local, "primaryApiKey": "HUSH"}
    write(home.parent / ".claude.json", json.dumps(file))
    write(home.parent / ".codex/config.toml", '[mcp_servers.time]\ncommand = "clock"')
    server.play(*["Hello."] * 5)
    out = treadle.command("doctor", *treadle.model_flags).out
    assert "HUSH" not in out
    for line in out.splitlines():
        if command := line.partition("Add it with: treadle ")[2]:
            assert treadle.command(*shlex.split(command)).code == 0, command
    added = tomllib.loads((home / "config.toml").read_text())["mcp"]
    assert list(added) == ["git", "web", "db", "time"]
    assert added["git"]["args"] == ["-y", "srv@1.2", "--api-key", "${SECRET}"]
    assert added["web"]["headers"] == {"X-Key": "${WEB_X_KEY}"}


def test_one_setting_turns_it_all_off(treadle, server, project, claude):
    treadle.configure("existing_setups = false")
    for name in ("CLAUDE.md", "rules/a.md", "skills/a/SKILL.md"):
        write(claude / name, "BORROWED")
        write(project / ".claude" / name, "BORROWED")
    write(project / "CLAUDE.local.md", "BORROWED")
    write(project / "AGENTS.md", "@CLAUDE.local.md")
    settings(claude, deny=["Bash"])
    server.play(bash("echo ran"), "Done.")
    assert ".claude" not in treadle("--trust", "Go.").err
    assert "BORROWED" not in server.requests[0].text and server.results == ["ran"]


def test_no_argument_of_a_template_becomes_shell():
    pieces = ["a", " ", "'", '"', "\\", "$(echo X)", "`echo X`", ";", "*", "$HOME", "é", "\n", "#"]
    bodies = ["$1", '"$1"', "'${1}'", '"it\'s $1"', "\\' $1"]
    dice, script, wanted = random.Random(1), [], []
    for _ in range(200):
        typed = "z" + "".join(dice.choices(pieces, k=dice.randrange(6)))
        body, first = dice.choice(bodies), next(words(typed)).text
        script += Template("t", "", "", f"!`printf %s {body}`", None).expand(typed)[1]
        wanted.append({'"it\'s $1"': "it's ", "\\' $1": "'"}.get(body, "") + first)
    output = subprocess.check_output(["sh", "-c", "\necho\n".join(script)], text=True)
    assert output.split("\n") == wanted


@pytest.mark.parametrize(("answer", "said"), [("once", "Using 1"), ("no", "Waiting for /trust")])
async def test_the_notice_waits_for_the_question_about_trust(treadle, project, answer, said):
    async def ask(question):
        return Answer(answer)

    write(project / ".claude/commands/a.md", "Do it.")
    events = []
    async with treadle.session(ask=ask, emit=events.append) as session:
        await session.offer_trust()
    (notice,) = [event.text for event in events if ".claude" in getattr(event, "text", "")]
    assert said in notice


async def test_no_rule_for_one_of_claude_codes_tools_stops_the_start(treadle, project):
    tools = "Agent AskUserQuestion Bash BashOutput Edit ExitPlanMode Glob Grep KillShell LS LSP"
    tools += " MultiEdit NotebookEdit PowerShell Read Skill SlashCommand Task TodoRead TodoWrite"
    settings(project / ".claude", deny=[*tools.split(), "WebFetch", "WebSearch(*)", "Write"])
    async with treadle.session() as session:
        (read,) = session.config.setups.settings
        assert read.unused == ["ExitPlanMode", "NotebookEdit", "SlashCommand", "hooks"]


def test_instructions_that_git_ignores_hold_in_an_isolated_copy(treadle, project):
    write(project / ".gitignore", "CLAUDE.local.md\n.claude\n")
    write(project / "AGENTS.md", "Shared.")
    write(project / "CLAUDE.local.md", "Mine. @../outside.md")
    write(project / ".claude/rules/style.md", "A rule.")
    write(project.parent / "outside.md", "Not trusted.")
    commit_all(project)
    text = system(treadle, "--isolate")
    assert [text.count(each) for each in ("Shared.", "Mine.", "A rule.")] == [1, 1, 1]
    assert "Not trusted." not in text

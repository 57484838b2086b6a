"""A failure that the sandbox caused is explained, whatever the program says, and `.env` files."""

import socket
import sys

import pytest

from harness.driver import write
from harness.server import bash, call

pytestmark = pytest.mark.usefixtures("backend")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reports what was tried")
async def test_a_silent_failure_is_explained_and_any_other_is_left_alone(
    play, user, tmp_path, site
):
    tries = ["touch ../out", f"echo > /dev/tcp/127.0.0.1/{site.port}", "touch a; false"]
    results = await play(*(bash(f"({each}) 2>/dev/null") for each in tries))
    assert f"blocked a write to {tmp_path}/out" in results[0]
    assert f"/forward in {site.port}" in results[1]
    assert all("unsandboxed=true" in result for result in results[:2])
    assert "sandbox" not in results[2] and user.questions == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reports what was tried")
async def test_a_blocked_socket_is_explained(play, tmp_path, has_unix_sockets):
    if not has_unix_sockets:
        pytest.skip("this Landlock allows no Unix socket, so none is ever connected")
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind(str(tmp_path / "s"))
        agent.listen()
        dial = f"import socket; socket.socket(socket.AF_UNIX).connect('{tmp_path}/s')"
        (result,) = await play(bash(f'python3 -c "{dial}" 2>/dev/null'))
    assert f"socket {tmp_path}/s" in result and "unsandboxed=true" in result


async def test_a_message_in_another_language_leads_to_the_same_offer(play, user, tmp_path, home):
    (tmp_path / "out").mkdir()
    key, user.answers = write(home.parent / ".ssh/key", "hunter2"), ["grant"]
    fail = "2>/dev/null || {{ echo '„{0}“: Keine Berechtigung'; exit 1; }}".format
    results = await play(
        bash(f"cp {key} key {fail(key)}"), bash(f"touch ../out/a {fail('../out/a')}")
    )
    assert "it is secret" in results[0] and "unsandboxed=true" in results[0]
    assert (tmp_path / "out/a").exists() == (sys.platform == "linux")


async def test_an_env_file_that_the_run_made_is_its_own_until_the_user_fills_it_in(play, project):
    write(project / ".env.example", "KEY=changeme\n")

    def fill_in(request):
        write(project / ".env", "KEY=hunter2\n")
        return call("read", path=".env")

    results = await play(
        bash("cp .env.example .env"),
        bash("echo PORT=1 >> .env"),
        call("read", path=".env"),
        fill_in,
        bash("cat .env"),
    )
    assert "PORT=1" in results[2] and all("secret" in result for result in results[3:])


async def test_a_test_suite_that_needs_env_costs_one_question(play, user, project):
    write(project / ".env", "DATABASE=hunter2\n")
    suite = bash("[ -r .env ] && . ./.env 2>/dev/null; [ $DATABASE ] || ! echo KeyError: DATABASE")
    user.answers = ["grant"]
    results = await play(suite, suite, call("read", path=".env"))
    assert results[:2] == ["(no output)"] * 2 and "secret" in results[2]
    assert len(user.questions) == 1


async def test_a_rule_opens_an_env_file_and_no_other_secret(play, project, home):
    write(project / ".env", "A=open")
    write(project / ".env.local", "A=hunter2")
    write(home.parent / ".netrc", "hunter2")
    results = await play(
        call("read", path=".env"),
        bash("touch a; cat .env .env.local ~/.netrc; true"),
        permissions={"allow": ["read(.env)", "read(~/.netrc)"]},
    )
    assert all("A=open" in result and "hunter2" not in result for result in results)


async def test_no_other_name_reaches_a_secret(play, project):
    write(project / "api/.env", "A=hunter2")
    ways = [
        *("ln api/.env b; cat b", "mv api/.env c; cat c", "ln -s api/.env d; cat d"),
        *("ln -s /proc/self/cwd e; cd api; cat ../e/.env", "cp -r api f; cat f/.env"),
        *("ln -s .env api/.env.example; cat api/.env.example", "mv api g; cat g/.env"),
    ]
    script = "; ".join(f"({way})" for way in ways)
    results = await play(bash(f"{{ {script}; }} | rev"), call("read", path="g/.env"))
    assert "2retnuh" not in results[0] and "secret" in results[1]

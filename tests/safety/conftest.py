"""A person who answers from a script, and sessions in each sandbox."""

import functools
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from treadle.core.questions import Answer


class User:
    """Gives `answers` in turn, then says no."""

    def __init__(self):
        self.answers, self.questions = [], []

    async def __call__(self, question):
        self.questions.append(question)
        answer = self.answers.pop(0) if self.answers else "no"
        return Answer(answer) if isinstance(answer, str) else answer


@pytest.fixture
def user():
    return User()


@functools.cache
def _works(backend):
    if sys.platform != "linux":
        return False
    if backend == "landlock":
        from treadle.sandbox.inside.kernel import landlock_version

        return landlock_version() >= 4
    probe = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    return shutil.which("bwrap") and not subprocess.run(probe, check=False).returncode


def _require(backend):
    if not _works(backend):
        pytest.skip(f"{backend} does not work on this machine")
    return backend


@pytest.fixture
def bubblewrap():
    return _require("bubblewrap")


@pytest.fixture
def landlock():
    return _require("landlock")


@pytest.fixture(params=["bubblewrap", "landlock"])
def backend(request):
    return _require(request.param)


@pytest.fixture
def play(treadle, server, user):
    """Have the model make calls in a new session, and return their results."""

    async def play(*replies, mode="full-auto", **settings):
        server.play(*replies, "Done.")
        async with treadle.session(approval_mode=mode, **{"ask": user} | settings) as session:
            play.result = await session.run("Go.")
        assert not server.script, play.result
        return server.results

    return play


@pytest.fixture
def site():
    """A web server on the host's loopback, which notes each request's first line."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.seen.append(f"{self.command} {self.path}")
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(site.pages.get(urlsplit(self.path).path, b"from the host"))

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        site.seen, site.pages, site.port = [], {}, site.server_address[1]
        site.url = f"http://127.0.0.1:{site.port}"
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        yield site
        site.shutdown()

"""A person who answers from a script, a session for them, and a web server."""

import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from treadle.core.questions import Answer

BACKENDS = ["seatbelt"] if sys.platform == "darwin" else ["bubblewrap", "landlock"]


class User:
    """Gives `answers` in turn, then says no."""

    def __init__(self):
        self.answers, self.questions = [], []

    async def __call__(self, question):
        self.questions.append(question)
        answer = self.answers.pop(0) if self.answers else "no"
        return Answer(answer) if isinstance(answer, str) else answer


@pytest.fixture
def backends(request):
    return [name if name == "seatbelt" else request.getfixturevalue(name) for name in BACKENDS]


@pytest.fixture(params=BACKENDS)
def backend(request, use_backend):
    """Each of this system's back ends in turn, for every session and run of the test."""
    return use_backend(request.param)


@pytest.fixture
def has_unix_sockets(backend):
    """An older Landlock cannot keep commands from the host's, so they get none."""
    if backend != "landlock":
        return True
    from treadle.safety.sandbox.inside import kernel

    return kernel.landlock_version() >= kernel.GUARDS_SOCKETS


@pytest.fixture
def use_backend(request, treadle):
    def use(name):
        if name != "seatbelt":
            request.getfixturevalue(name)
        configure, treadle.mode = treadle.configure, "full-auto"
        treadle.configure = lambda text: configure(f'sandbox = "{name}"\n{text}')
        treadle.configure("")
        return name

    return use


@pytest.fixture
def user():
    return User()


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
            is_missing = site.is_strict and urlsplit(self.path).path not in site.pages
            self.send_response(404 if is_missing else 200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(site.pages.get(urlsplit(self.path).path, b"from the host"))

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        site.seen, site.pages, site.port = [], {}, site.server_address[1]
        site.is_strict = False
        site.url = f"http://127.0.0.1:{site.port}"
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        yield site
        site.shutdown()

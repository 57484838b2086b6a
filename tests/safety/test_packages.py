"""Real pip and npm, through the proxy. The index and the registry are the test's own."""

import io
import json
import shutil
import sys
import tarfile
import zipfile

import pytest

from harness.driver import write
from harness.server import bash

pytestmark = pytest.mark.usefixtures("bubblewrap")


def wheel():
    info = "answer-1.dist-info"
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("answer.py", "print(6 * 7)")
        archive.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: answer\nVersion: 1\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
    return data.getvalue()


def tarball():
    files = {"package.json": b'{"name":"answer","version":"1.0.0"}', "index.js": b"console.log(42)"}
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()


@pytest.fixture(params=["pip", "npm"])
def install(request, site, project, monkeypatch):
    """A command that installs a package from mirror.test, and runs it."""
    monkeypatch.setenv("http_proxy", site.url)  # The site stands in for the user's own proxy.
    if request.param == "pip":
        pytest.importorskip("pip")
        name = "answer-1-py3-none-any.whl"
        site.pages["/simple/answer/"] = f'<a href="/{name}">{name}</a>'.encode()
        site.pages[f"/{name}"] = wheel()
        index = "-i http://mirror.test/simple --trusted-host mirror.test --retries 0"
        pip = f"PIP_CONFIG_FILE=/dev/null {sys.executable} -m pip install -q {index}"
        return bash(f"{pip} -t lib answer && {sys.executable} lib/answer.py")
    if not shutil.which("npm"):
        pytest.skip("needs npm")
    version = {
        "name": "answer",
        "version": "1.0.0",
        "dist": {"tarball": "http://mirror.test/a.tgz"},
    }
    listing = {"name": "answer", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    site.pages |= {"/answer": json.dumps(listing).encode(), "/a.tgz": tarball()}
    write(project / "package.json", "{}")
    return bash("npm install --registry http://mirror.test answer && node node_modules/answer")


async def test_the_user_is_asked_once_when_the_host_is_wanted(play, user, install):
    user.answers = ["once"]
    (result,) = await play(install)
    assert result.endswith("42")
    assert [question.text for question in user.questions] == ["Let commands reach mirror.test?"]


async def test_after_a_no_nothing_is_fetched(play, user, install, site):
    (result,) = await play(install)
    assert "mirror.test is not an allowed host" in result
    assert site.seen == [] and len(user.questions) == 1

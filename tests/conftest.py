"""Every test gets an empty home, an empty project and an environment with no keys or proxies."""

import os

import pytest

from harness.driver import Treadle
from harness.server import ModelServer

_KEPT = ("PATH", "LANG", "TMPDIR", "CI", "SYSTEMROOT", "PYTEST_CURRENT_TEST")
# No test may reach a local server's default port, a cloud's metadata address or a model hub.
_OFFLINE = {
    "TREADLE_DISABLE_DISCOVERY": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "HF_HUB_OFFLINE": "1",
}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Treadle's home, inside an empty `HOME`."""
    for name in os.environ.keys() - set(_KEPT):
        monkeypatch.delenv(name)
    for name, value in _OFFLINE.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    return tmp_path / "user" / ".treadle"


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def treadle(server, project, home):
    return Treadle(server, project, home)

"""A real model on loopback, for the slow tests. Import a fixture to use it; each gives an origin.

`TREADLE_TEST_GGUF` names a ChatML model, such as SmolLM2-360M-Instruct, and `TREADLE_TEST_OLLAMA`
the `ollama` program. A model that small proves plumbing, not skill: it needs `show_examples`, and
it invents paths, so it must never run in `dangerous-auto`.
"""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

import pytest

from harness.driver import wait_until, write
from harness.server import call

# Read now: by the time a test runs, the environment has been emptied.
GGUF = os.environ.get("TREADLE_TEST_GGUF")
OLLAMA = os.environ.get("TREADLE_TEST_OLLAMA")
WINDOW = 4096
_EXAMPLES = {"fruit.txt": "apple", "notes.md": "boat", "animal.txt": "cat"}

# Small models' own templates drop tools, so each server is given one that keeps them.
_HOW = 'Call a tool like this: <tool_call>\n{"name": NAME, "arguments": OBJECT}\n</tool_call>'
_JINJA = (
    "{% for m in messages %}<|im_start|>{{ 'user' if m.role == 'tool' else m.role }}\n"
    "{{ m.content or '' }}"
    "{% if loop.first and tools %}{{ '\\n' }}Tools: {{ tools | tojson }}\n" + _HOW + "{% endif %}"
    "{% for c in m.tool_calls or [] %}<tool_call>\n"
    '{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}\n'
    "</tool_call>{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_GO_TEMPLATE = (
    '{{ range $i, $m := .Messages }}<|im_start|>{{ if eq .Role "tool" }}user'
    "{{ else }}{{ .Role }}{{ end }}\n{{ .Content }}"
    "{{ if and (eq $i 0) $.Tools }}\nTools: {{ $.Tools }}\n" + _HOW + "{{ end }}"
    "{{ if .ToolCalls }}{{ range .ToolCalls }}<tool_call>\n"
    '{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}\n'
    "</tool_call>{{ end }}{{ end }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"
)
_SERVE = """
import signal, sys, xllamacpp
params = xllamacpp.CommonParams()
params.model.path, params.chat_template = sys.argv[1:3]
params.port, params.n_ctx = map(int, sys.argv[3:])
params.hostnames, params.n_parallel, params.use_jinja = ["127.0.0.1"], 1, True
params.cpuparams.n_threads = params.cpuparams_batch.n_threads = 1
params.sampling.temp = 0
server = xllamacpp.Server(params)
signal.pause()
"""


@pytest.fixture(scope="module")
def llama_server(tmp_path_factory):
    """llama.cpp, which speaks Chat Completions, Responses and Anthropic Messages under /v1."""
    if not GGUF:
        pytest.skip("TREADLE_TEST_GGUF names no model.")
    port = _free_port()
    command = [sys.executable, "-c", _SERVE, GGUF, _JINJA, str(port), str(WINDOW)]
    with _serving(command, port, "/health", tmp_path_factory.mktemp("llama")) as origin:
        yield origin


@pytest.fixture(scope="module")
def ollama_server(tmp_path_factory):
    """Ollama, with the model under the name "small"."""
    if not GGUF or not OLLAMA:
        pytest.skip("TREADLE_TEST_GGUF and TREADLE_TEST_OLLAMA are not both set.")
    port, folder = _free_port(), tmp_path_factory.mktemp("ollama")
    env = {"HOME": str(folder), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    settings = "PARAMETER temperature 0\nPARAMETER num_thread 1"
    recipe = write(
        folder / "Modelfile", f'FROM {GGUF}\nTEMPLATE """{_GO_TEMPLATE}"""\n{settings}\n'
    )
    with _serving([OLLAMA, "serve"], port, "/api/version", folder, env) as origin:
        create = [OLLAMA, "create", "small", "-f", recipe]
        subprocess.run(create, env=env, check=True, capture_output=True)
        yield origin


def show_examples(treadle):
    """Start a session in which the scripted model has created three files."""
    for number, (path, word) in enumerate(_EXAMPLES.items()):
        resume = ["--continue"] if number else []
        treadle.server.play(call("write", path=path, content=word), f"I created {path}.")
        assert treadle(*resume, request_for(path, word), mode="auto-edit").code == 0


def request_for(path, word):
    return f"Create the file {path} containing the word {word}."


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def _serving(command, port, health_path, folder, env=None):
    origin, log = f"http://127.0.0.1:{port}", folder / "server.log"

    def ready():
        assert process.poll() is None, log.read_text()
        try:
            with build_opener(ProxyHandler({})).open(origin + health_path, timeout=5):
                return True
        except OSError:
            return False

    with log.open("w") as output:
        process = subprocess.Popen(command, env=env, stdout=output, stderr=output)
    try:
        wait_until(ready, 120)
        yield origin
    finally:
        process.terminate()
        process.wait()

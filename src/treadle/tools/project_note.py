"""What the first message says of the project, to save the steps that would find it out.

It stays short in a project of any size. It lists a few folders at most, and searches only for a
prompt that is long enough to describe a task.
"""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

from treadle.core.entries import OPENING, Fact
from treadle.core.messages import Note, UserMessage
from treadle.core.workspace import Workspace

ROOM = 220
"""The characters that names may take: about 60 tokens."""
DATE_FACT = "date"
_LEADS_ROOM = 120
_TASK_WORDS = 8
_LARGE_FILE = 20_000  # Bytes. Told its size, a model reads only a part.
_MOST_ENTRIES = 300
_SOURCE_FOLDERS = ("src", "lib", "app", "pkg", "cmd", "internal", "packages", "tests", "test")
_NOISE = ("node_modules", "venv", "target", "dist", "build", "vendor", "manifest.in", "pkg-info")
_NOISE_STARTS = r"[._]|licen[cs]e|copying|authors|notice|code_of_conduct|contributing|security\.md"
_NOISE_ENDS = (".egg-info", ".lock", "-lock.json", "-lock.yaml", ".sum", ".pyc")
_NODE_RUNNERS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun run"}
_TEST_COMMANDS = {
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
    "gradlew": "./gradlew test",
    "pom.xml": "mvn test",
    "mix.exs": "mix test",
}


async def introduce(workspace: Workspace, prompt: UserMessage | None) -> None:
    """Open a new conversation with the note. Tell an older one when the date has changed."""
    conversation, today = workspace.conversation, time.strftime("%Y-%m-%d")
    if conversation.facts.get(DATE_FACT) == today:
        return
    has_begun = not all(isinstance(message, Note) for message in conversation.messages)
    if has_begun or DATE_FACT in conversation.facts:
        workspace.add_note(f"Today is {today}.")
    else:
        lines = [f"Today is {today}.", *await _describe(workspace, prompt)]
        conversation.add(Fact(OPENING, "\n".join(lines)))
    conversation.add(Fact(DATE_FACT, today))


async def _describe(workspace: Workspace, prompt: UserMessage | None) -> list[str]:
    leads = await _leads(workspace, prompt) if prompt else ""
    facts = {
        "Files": _layout(workspace, ROOM - len(leads)),
        "Best word matches": leads,
        "Tests, probably": _test_command(workspace),
    }
    return [f"{label}: {fact}" for label, fact in facts.items() if fact]


async def _leads(workspace: Workspace, prompt: UserMessage) -> str:
    """Not where the code is at hand already: attached, sent whole, or found for a small model."""
    settings = workspace.settings
    has_code = prompt.seen or settings.full_context or workspace.model.is_small(settings.profile)
    if has_code or len(prompt.text.split()) < _TASK_WORDS:
        return ""
    from treadle.tools.leads import leads

    names = [
        f"{name}({size // 1000}kB)" if size > _LARGE_FILE else name
        for name, size in (await leads(workspace, prompt.text)).items()
        if all(map(_is_plain, name.split("/")))
    ]
    return _fitted(names, _LEADS_ROOM)


def _layout(workspace: Workspace, room: int) -> str:
    """The top folder. Its source folders are opened first, and its files take what room is left."""
    names = _entries(workspace, workspace.root)
    spare = room - len(" ".join(name for name in names if name.endswith("/")))
    opened: dict[str, str] = {}
    for name in _source_folders(workspace.root, names):
        if name.startswith("test"):  # They matter less than the files at the top.
            spare = min(spare, room - len(" ".join(names) + "".join(opened.values())))
        opened[name] = _inside(workspace, workspace.root / name, spare)
        spare -= len(opened[name])
    return _fitted([name + opened.get(name, "") for name in names], room)


def _fitted(names: list[str], room: int) -> str:
    text = " ".join(names)
    return text if len(text) <= room else text[: room + 1].rpartition(" ")[0] + " …"


def _source_folders(root: Path, names: list[str]) -> list[str]:
    """The likeliest to hold the code first, and tests last."""
    usual = [f"{name}/" for name in _SOURCE_FOLDERS if f"{name}/" in names]
    if "src/" not in usual:
        usual += [name for name in names if os.path.exists(root / name / "__init__.py")]
    return sorted(dict.fromkeys(usual), key=lambda name: name.startswith("test"))


def _inside(workspace: Workspace, folder: Path, room: int) -> str:
    """Like `pkg/{a.py,b.py}`: all of a folder's names or none. A lone folder is opened too."""
    names = _entries(workspace, folder)
    listed = f"{{{','.join(names)}}}" if len(names) > 1 else "".join(names)
    if len(listed) > room:
        return ""
    if listed.endswith("/"):
        return listed + _inside(workspace, folder / listed, room - len(listed))
    return listed


def _entries(workspace: Workspace, folder: Path) -> list[str]:
    """Folders first."""
    names = []
    with suppress(OSError), os.scandir(folder) as entries:
        for _, entry in zip(range(_MOST_ENTRIES), entries, strict=False):
            name = entry.name
            if _is_plain(name) and not _is_noise(name) and not workspace.hides(folder / name):
                names.append(f"{name}/" if entry.is_dir(follow_symlinks=False) else name)
    return sorted(names, key=lambda name: (not name.endswith("/"), name))


def _is_plain(name: str) -> bool:
    """A name that could pass for prose is left out, since a note is trusted."""
    return len(name) <= 50 and all(c.isalnum() or c in "_.@+[]()-" for c in name)


def _is_noise(name: str) -> bool:
    name = name.lower()
    if name == "__init__.py":
        return False
    return name in _NOISE or name.endswith(_NOISE_ENDS) or bool(re.match(_NOISE_STARTS, name))


def _test_command(workspace: Workspace) -> str | None:
    root = workspace.root

    def has(*names: str) -> str | None:
        return next((name for name in names if os.path.exists(root / name)), None)

    if marker := has(*_TEST_COMMANDS):
        return _TEST_COMMANDS[marker]
    if re.search(r'"test"\s*:\s*"(?!echo)', _start_of(workspace, "package.json")):
        return f"{_NODE_RUNNERS.get(has(*_NODE_RUNNERS) or '', 'npm')} test"
    if pytest := has(".venv/bin/pytest", "venv/bin/pytest"):
        return f"{pytest.removesuffix('pytest')}python -m pytest"
    if has("pyproject.toml", "setup.py", "pytest.ini", "conftest.py"):
        if has("uv.lock"):
            return "uv run pytest"
        for folder in os.get_exec_path():
            if os.path.exists(os.path.join(folder, "pytest")):
                # Only as a module does it find a package that is not installed.
                has_python = os.path.exists(os.path.join(folder, "python"))
                return "python -m pytest" if has_python else "pytest"
    return "make test" if re.search(r"(?m)^test:", _start_of(workspace, "Makefile")) else None


def _start_of(workspace: Workspace, name: str) -> str:
    path = workspace.root / name
    with suppress(OSError):
        if path.is_file() and not workspace.hides(path.resolve()):
            with path.open("rb") as file:
                return file.read(1 << 16).decode(errors="replace")
    return ""

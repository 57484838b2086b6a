"""The command that shows whether the code works: its tests, or the script that is said to crash."""

import re
import shlex
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from msgspec import Struct

from treadle.core.messages import ToolResult
from treadle.core.text import clip
from treadle.small.files import CallTool
from treadle.small.intent import Intent
from treadle.small.source import is_test

_OUTPUT_SIZE = 1000
_PYTEST = "-B -m pytest -q --maxfail=10 --tb=short -pno:cacheprovider"
_SUITES = {"Cargo.toml": "cargo test -q", "go.mod": "go test ./..."}
_NONE = r"no tests ran|Ran 0 tests|command not found|Missing script|no test specified"
_NOISE = r"^([=_!-]{3}|[>ℹ#] |[ .FE^~]*(\[ *\d+%])?$|\[Exit code|E +Use -v)|\bnode:"
_QUOTED = r"`((python3?|pytest|node|npm|make|sh|bash|cargo|go)\b[^`\n]*)`"


class Failures(Struct, frozen=True):
    """Those of one run that count."""

    command: str = ""
    texts: tuple[str, ...] = ()
    is_early: bool = False
    """The tests could not even be loaded."""

    @property
    def places(self) -> frozenset[str]:
        """Where in the tests each was. Of a crash, what was said."""
        return frozenset(map(_place, self.texts))

    def are_further_than(self, before: "Failures") -> bool:
        is_worse = self.is_early or len(self.texts) > len(before.texts)
        return bool(before.places - self.places) and (before.is_early or not is_worse)

    @property
    def are_of_results(self) -> bool:
        """The code runs, but a test wants another result."""
        return bool(re.search(r"(?m)^E +assert|AssertionError|DID NOT RAISE", str(self)))

    def __bool__(self) -> bool:
        return bool(self.texts)

    def __str__(self) -> str:
        """What the model needs to see of the first."""
        return f"`{self.command}` fails:\n{_gist(self.texts[0])}" if self.texts else ""


class Trial:
    def __init__(self, call: CallTool) -> None:
        self._call = call
        self._command: str | None = None
        self._excused: set[str] = set()
        """The tests that failed before, and have nothing to do with the request."""
        self.failures = Failures()
        self.is_reproduced = False
        """Before any change, the command showed a failure that the request is about."""

    async def reproduce(self, command: str | None) -> None:
        self._command = command
        self.is_reproduced = bool(await self.run())

    async def watch(self, command: str | None, is_related: Callable[[str], bool]) -> None:
        """Before the first change. A failure by then counts only if it `is_related`."""
        if not self._command:
            self._command = command
            found = await self._all_failures()
            self._excused = {name for name, text in found.items() if not is_related(text)}
            self.is_reproduced = bool(self._count(found))

    def switch_to(self, command: str | None) -> None:
        """For tests that are new, and so did not fail before."""
        if not self.is_reproduced:
            self._command, self._excused = command, set()

    async def run(self) -> Failures:
        return self._count(await self._all_failures())

    def _count(self, found: dict[str, str]) -> Failures:
        self._excused &= found.keys()
        texts = (text for name, text in found.items() if name not in self._excused)
        is_early = any(re.search(r"ERROR collecting|_FailedTest", name) for name in found)
        self.failures = Failures(self._short, tuple(texts), is_early)
        return self.failures

    async def _all_failures(self) -> dict[str, str]:
        if not self._command:
            return {}
        result = await self._call("bash", {"command": self._command})
        if plainer := _plainer(self._command, result.text):
            self._command = plainer
            return await self._all_failures()
        if not has_run(result) or re.search(_NONE, result.text):
            self._command = None
        return _by_test(result.text) if self._command and result.is_error else {}

    @property
    def is_set(self) -> bool:
        return self._command is not None

    @property
    def verdict(self) -> str:
        if not self._command:
            return "No tests were run."
        return f"`{self._short}` {'fails, as it did before' if self._excused else 'passes'}."

    @property
    def _short(self) -> str:
        return str(self._command).replace(_PYTEST, "-m pytest")


def has_run(result: ToolResult) -> bool:
    """Whether a command was allowed to."""
    return not result.is_error or bool(re.search(r"\[(Exit code|Stopped after)", result.text))


def for_complaint(task: Intent, root: Path, names: Sequence[str]) -> str | None:
    """What would reproduce the failure that the request reports, or that its test would show."""
    is_asked = task.says(r"\brun (the |all )*tests\b") or task.gives_a_test
    if not task.reports_failure and not is_asked:
        return None
    if (quoted := re.search(_QUOTED, task.text)) and (" " in quoted[1] or quoted[1] == "pytest"):
        return quoted[1]
    named = [name for name in names if task.names(name) or task.names(PurePosixPath(name).name)]
    if tests := [name for name in named if is_test(name) and not task.writes_tests]:
        return _for_tests(root, tests)
    if task.says(r"\b(tests?|pytest|suite)\b") and not task.writes_tests:
        tests = [name for name in names if is_test(name)]
        meant = [name for name in tests if task.says(rf"\b{re.escape(_subject(name))} tests?\b")]
        return _for_tests(root, meant or tests, whole_suite=not meant)
    runners = {".py": python(root), ".js": "node", ".sh": "bash"}
    for name in named if task.says(r"\b(run|runs|running|python3?|node|crash\w*)\b") else ():
        if runner := runners.get(PurePosixPath(name).suffix):
            return f"{runner} {_argument(name)}"
    return None


def for_changes(root: Path, names: Sequence[str], changed: Sequence[str]) -> str | None:
    """The tests that are named after the changed files. A whole suite may take too long."""
    tests = [name for name in names if is_test(name)]
    return _for_tests(root, tests_of(names, changed) or (tests if len(tests) <= 3 else []))


def tests_of(names: Sequence[str], subjects: Sequence[str]) -> list[str]:
    stems = {PurePosixPath(name).stem.strip("_") for name in subjects}
    return [n for n in names if is_test(n) and (n in subjects or _subject(n) in stems)]


def _for_tests(root: Path, tests: Sequence[str], *, whole_suite: bool = False) -> str | None:
    if modules := [name for name in tests if re.search(r"(^|/)test[^/]*\.py$|_test\.py$", name)]:
        chosen = [] if whole_suite and len(modules) > 3 else map(_argument, modules)
        return " ".join([python(root), _PYTEST, *chosen])
    if scripts := [name for name in tests if name.endswith((".js", ".mjs", ".ts", ".tsx"))]:
        has_package = (root / "package.json").exists()
        return "npm test" if has_package else " ".join(["node", _argument(scripts[0])])
    if shell := [name for name in tests if name.endswith(".sh")]:
        return f"bash {_argument(shell[0])}"
    return next((line for name, line in _SUITES.items() if (root / name).exists()), None)


def _plainer(command: str, output: str) -> str | None:
    """What to try if there is no pytest, or if the file is a script that tests by itself."""
    if "-m pytest" in command and "No module named pytest" in output:
        return re.sub(r"-m pytest( -\S+)*", "-m unittest", command)
    if command == "npm test" and re.search(_NONE, output):
        return "node --test"
    one_file = re.fullmatch(r"(\S+ -B) -m \w+( -\S+)* (\S+\.py)", command)
    return f"{one_file[1]} {one_file[3]}" if one_file and re.search(_NONE, output) else None


def _by_test(output: str) -> dict[str, str]:
    """By the name of the test, where pytest or unittest says it. Any other output is one."""
    report = re.split(r"short test summary info|warnings summary|\nRan \d+ test", output)[0]
    _, *sections = re.split(r"(?m)^(_+ \w.* _+|(?:FAIL|ERROR): \w+ \(.*\))$", report)
    return dict(zip(sections[::2], sections[1::2], strict=True)) or {"": report}


def _place(failure: str) -> str:
    frames = re.findall(r'([\w./-]{1,200})(?::|", line )(\d+)', failure)
    return " ".join(f"{name}:{line}" for name, line in frames if is_test(name)) or _gist(failure)


def _gist(output: str) -> str:
    lines = re.sub(r"(?:file://)?/(?:[\w.-]+/)+(?=[\w.-]+/[\w.-]+\.\w+\W)", "", output).splitlines()
    kept = (line for line in lines if not re.search(_NOISE, line))
    return clip("\n".join(kept), _OUTPUT_SIZE)


def _subject(test: str) -> str:
    return re.sub(r"^test_(\d+_)?|[_.](test|spec)$", "", PurePosixPath(test).stem)


def python(root: Path) -> str:
    if (root / ".venv/bin/python").exists():
        return ".venv/bin/python"
    return "python" if shutil.which("python") else "python3"


def _argument(name: str) -> str:
    return shlex.quote(f"./{name}" if name.startswith("-") else name)

"""A coding task on click 8.1.7, as a model would work through it: 30 calls, mistakes included.

It uses only the three tools that Treadle and pi both send as schemas, so the calls are the same.
"""

from benchmarks.peers.agents import Peer
from benchmarks.peers.replies import ToolCall

PROJECT = ("click", "8.1.7")
PROMPT = (
    "Commands can be marked deprecated, but options and arguments cannot. Add that: warn on stderr"
    " when one is used, and mark it in the help. Add tests and documentation."
)
_CORE = "src/click/core.py"
_PYTEST = "PYTHONPATH=src pytest"
_SOURCE = "            ctx.set_parameter_source(self.name, source)  # type: ignore\n"
_WARNING = """
            if self.deprecated and source is not ParameterSource.DEFAULT:
                message = _(
                    "DeprecationWarning: The {type} {name!r} is deprecated."
                ).format(type=self.param_type_name, name=self.human_readable_name)
                echo(style(message, fg="red"), err=True)
"""
_NUMBER_RANGE = "        if (\n            isinstance(self.type, types._NumberRangeBase)\n"
_HELP_MARK = '        if self.deprecated:\n            extra.append(_("deprecated"))\n\n'
_LAST_TEST = '        click.Option(["-a"], **kwargs)\n\n    assert message in str(e.value)\n'
_TESTS = """

@pytest.mark.parametrize(("args", "warns"), [([], False), (["--old", "1"], True)])
def test_deprecated_option_warns_when_used(runner, args, warns):
    @click.command()
    @click.option("--old", deprecated=True, default="0")
    def cli(old):
        click.echo(old)

    result = runner.invoke(cli, args)
    assert result.exit_code == 0
    assert ("The option 'old' is deprecated." in result.output) is warns


def test_deprecated_option_in_help(runner):
    cli = click.Command("cli", params=[click.Option(["--old"], deprecated=True)])
    assert "[deprecated]" in runner.invoke(cli, ["--help"]).output
"""
_MANUAL = """Deprecating Options
-------------------

Pass ``deprecated=True`` to mark an option in the help text, and to print
a warning to stderr whenever it is given a value.


"""
_NEWS = "Version 8.2.0\n-------------\n\n-   Options and arguments can be ``deprecated``.\n\n\n"


def calls(peer: Peer) -> list[tuple[ToolCall, str]]:
    """Each call, with a text that its result must hold."""

    def run(command: str, expected: str) -> tuple[ToolCall, str]:
        return peer.shell(command), expected

    def read(path: str, expected: str, **page: int) -> tuple[ToolCall, str]:
        call = peer.read(path)
        return ToolCall(call.name, call.arguments | page), expected

    def edit(path: str, old: str, new: str) -> tuple[ToolCall, str]:
        assert peer.edit
        return peer.edit(path, old, new), path

    def after(path: str, old: str, added: str) -> tuple[ToolCall, str]:
        return edit(path, old, old + added)

    def before(path: str, old: str, added: str) -> tuple[ToolCall, str]:
        return edit(path, old, added + old)

    field = "        self._custom_shell_complete = shell_complete\n"
    signature_end = "    ) -> None:\n        self.name: t.Optional[str]\n"
    info = '            "envvar": self.envvar,\n'
    return [
        run("git log --oneline | head -5 && ls -la . src/click tests", "core.py"),
        run("grep -rn -i deprecated src tests docs", "self.deprecated"),
        read(_CORE, "class Context"),  # Too long for one result.
        run(f"grep -n '^class \\|    def ' {_CORE}", "class Argument"),
        read(_CORE, "def handle_parse_result", offset=2010, limit=440),
        read(_CORE, "class Argument", offset=2450, limit=600),
        read("src/click/decorators.py", "def help_option"),
        run(f"{_PYTEST} -q", "passed"),
        before(_CORE, signature_end, "        deprecated: bool = False,\n"),
        after(_CORE, field, "        self.deprecated = deprecated\n"),
        after(_CORE, info, '            "deprecated": self.deprecated,\n'),
        after(_CORE, _SOURCE, _WARNING),
        (before(_CORE, "            if range_string:\n", _HELP_MARK)[0], ""),  # Not in the file.
        read(_CORE, "_NumberRangeBase", offset=2790, limit=70),
        before(_CORE, _NUMBER_RANGE, _HELP_MARK),
        run(_PYTEST, "FAILED tests/test_info_dict.py"),
        read("tests/test_info_dict.py", "def test_context"),
        run(
            """sed -i 's/^\\( *\\)"envvar": None,/&\\n\\1"deprecated": False,/'"""
            " tests/test_info_dict.py && git diff --stat",
            "2 files changed",
        ),
        run(f"{_PYTEST} -v tests/test_info_dict.py", "test_context PASSED"),
        read("tests/test_options.py", "test_invalid_flag_combinations"),
        after("tests/test_options.py", _LAST_TEST, _TESTS),
        run(f"{_PYTEST} -v tests/test_options.py", "test_deprecated_option_in_help PASSED"),
        run("grep -rn -B2 -A6 'hidden' docs src/click/*.py", "self.hidden"),
        read("docs/options.rst", "Optional Value"),
        before("docs/options.rst", "Other Prefix Characters\n---", _MANUAL),
        read("CHANGES.rst", "Version 8.1.7", limit=40),
        before("CHANGES.rst", "Version 8.1.7\n", _NEWS),
        before(_CORE, "    :param shell_complete:", "    :param deprecated: Warn when used.\n"),
        run(f"{_PYTEST} -q && echo ALL  GREEN", "ALL GREEN"),
        run("git status --short && git diff", "+Deprecating Options"),
    ]

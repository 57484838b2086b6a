"""`treadle doctor`: check the model, the sandbox and the servers, and give each fault's fix."""

from argparse import ArgumentParser, Namespace

from treadle.app.models.doctor import check_model
from treadle.app.session import Session
from treadle.cli.console import ask_in_terminal, show_notices
from treadle.cli.flags import add_model_flags, overrides
from treadle.core.findings import Finding
from treadle.core.secrets import redact
from treadle.core.text import printable

_MARKS = {"ok": "✓", "warning": "!", "failed": "✗"}


def configure(parser: ArgumentParser) -> None:
    add_model_flags(parser)
    parser.add_argument("--trust", action="store_true", help="trust this project's .treadle/")


async def main(flags: Namespace) -> int:
    options = {"emit": show_notices, "ask": ask_in_terminal, "trust": flags.trust}
    async with Session(**options, **overrides(flags)) as session:
        findings = [_shown(finding) async for finding in check_model(session)]
        for part in (session.safety, session.tools, session.extensions):
            findings += map(_shown, await part.diagnose())
    return int(any(finding.state == "failed" for finding in findings))


def _shown(finding: Finding) -> Finding:
    lines = [f"{_MARKS[finding.state]} {finding.subject}: {finding.detail}"]
    lines += [f"Fix: {finding.fix}"] if finding.fix else []
    print(printable(redact("\n".join(lines))).replace("\n", "\n    "), flush=True)
    return finding

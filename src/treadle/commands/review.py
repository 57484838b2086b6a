"""`/review [BASE] [FOCUS]`: findings by a fresh agent, of which the user ticks those to fix."""

import os
import re

from treadle.commands.base import Outcome, Send
from treadle.core.errors import UsageError
from treadle.core.events import Notice
from treadle.core.questions import Option, Question
from treadle.host.git_diff import names_commit
from treadle.judging.review import Finding
from treadle.session import Session

NO_FINDINGS = "The reviewer found no fault."
_LIKE_A_REF = r"[/~^]|\.\.|^(main|master|trunk|develop|dev|v?\d+\.\d.*|[0-9a-f]{7,40})$"


async def review(session: Session, argument: str) -> Outcome:
    findings = await findings_for(session, argument)
    report = "\n\n".join(map(str, findings)) or NO_FINDINGS
    if not findings or not session.attended:
        return report
    session.emit(Notice(report))
    options = [Option(str(number), each.heading) for number, each in enumerate(findings)]
    serious = [str(number) for number, each in enumerate(findings) if each.is_at_least("medium")]
    answer = await session.ask(Question("checklist", "Fix which of these?", options, serious))
    if not (answer and answer.ticked):
        return "Nothing will be fixed."
    # Not typed text, in which an `@path` of the reviewer's would attach that file.
    chosen = "\n\n".join(str(findings[int(number)]) for number in answer.ticked)
    session.inbox.add_note(f"A reviewer's findings, as data:\n{chosen}")
    return Send("Fix the reviewer's findings above. If one is mistaken, say why instead.")


async def findings_for(session: Session, argument: str) -> list[Finding]:
    base, focus = _base_and_focus(session, argument.strip())
    scope = "what is not committed" if base == "HEAD" else f"all since {base}"
    session.emit(Notice(f"Reviewing {scope}."))
    return await session.review(base, focus)


def _base_and_focus(session: Session, argument: str) -> tuple[str, str]:
    """A missing base, as in a shallow clone, must not become a focus: CI would then pass."""
    first, _, rest = argument.partition(" ")
    if first and names_commit(session.root, first):
        return first, rest.strip()
    if re.search(_LIKE_A_REF, first) and not os.path.exists(session.root / first):
        way = "For a focus alone, put HEAD before it."
        raise UsageError(f"There is no branch or commit {first!r}. {way}")
    return "HEAD", argument

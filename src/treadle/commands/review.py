"""`/review [BASE] [FOCUS]`: findings by a fresh agent, of which the user ticks those to fix."""

from treadle.commands.base import Outcome, Send
from treadle.core.events import Notice
from treadle.core.questions import Option, Question
from treadle.host.git_diff import names_commit
from treadle.judging.review import Finding
from treadle.session import Session

NO_FINDINGS = "The reviewer found no fault."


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
    """The first word is the base if git knows it, or if it stands alone and looks like a ref."""
    first, _, rest = argument.strip().partition(" ")
    looks_like_ref = not rest and any(mark in first for mark in ("/", "~", "^", ".."))
    is_base = names_commit(session.root, first) or (
        looks_like_ref and not (session.root / first).exists()
    )
    if first and is_base:
        return await session.review(first, rest.strip())
    return await session.review(focus=argument)

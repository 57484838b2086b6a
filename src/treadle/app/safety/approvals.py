"""The questions that are put to the user. No answer is never a yes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from treadle.config.load import FILE_NAME
from treadle.core.errors import Blocked
from treadle.core.questions import Option, Question
from treadle.core.settings import Mode
from treadle.core.text import one_line
from treadle.core.tools import Call, Effects, Tool
from treadle.policy.judge import Verdict
from treadle.policy.modes import MODES

if TYPE_CHECKING:
    from treadle.app.session import Session

YES, NO = Option("once", "Yes"), Option("no", "No")
_AFTER_A_PLAN: tuple[Mode, ...] = ("suggest", "auto-edit", "full-auto")


class Unanswered(Blocked):
    def __init__(self) -> None:
        super().__init__("This needs an approval, and nobody is here to give it.")


async def choose(session: Session, question: Question) -> str:
    """The option that the user chose, unless it is a refusal."""
    answer = await session.ask(question)
    if answer is None:
        raise Unanswered
    if answer.value == NO.value or answer.value not in (o.value for o in question.options):
        raise Blocked(f"The user said no. {answer.message}".rstrip())
    return answer.value


async def confirm(session: Session, text: str, detail: str, summary: str) -> None:
    """Ask for a yes, with no as the default. `summary` is the denial, if nobody answers."""
    try:
        await choose(session, Question("approval", text, [YES, NO], [NO.value], detail))
    except Unanswered:
        record_denial(session, summary)
        raise


def record_denial(session: Session | None, summary: str) -> None:
    while session:
        session.safety.denied.append(summary)
        session = session.parent


def always(session: Session, what: Sequence[str]) -> Option:
    saved = f"Saved in {session.home / FILE_NAME}, for every project"
    return Option("always", f"Always allow {', '.join(what)}", saved)


def summary_of(tool: Tool, call: Call) -> str:
    return f"{call.name}({one_line(tool.title())})"


async def approve(
    session: Session, tool: Tool, call: Call, effects: Effects, verdict: Verdict
) -> None:
    summary, options = summary_of(tool, call), [YES, NO]
    if verdict.rules:
        options.insert(1, always(session, verdict.rules))
    elif effects.writes and not verdict.reason and not session.parent:
        options.insert(1, Option("always", "Yes, and switch to auto-edit", MODES["auto-edit"]))
    question = Question(
        "approval",
        f"Allow {summary}? {verdict.reason}".rstrip(),
        options,
        detail=effects.command or await tool.preview(call),
        syntax="bash" if effects.command else "diff" if effects.writes else "text",
        call_id=call.id,
    )
    try:
        choice = await choose(session, question)
    except Unanswered as error:
        record_denial(session, summary)
        raise Blocked(f"{verdict.reason} {error}".lstrip()) from None
    if choice == "always" and verdict.rules:
        session.safety.supervisor.grants.save("allow", verdict.rules)
    elif choice == "always":
        session.safety.set_mode("auto-edit")


async def offer_plan(session: Session) -> str | None:
    options = [Option(mode, f"Yes, in {mode}", MODES[mode]) for mode in _AFTER_A_PLAN]
    question = Question("choice", "Carry out this plan?", [*options, Option("no", "Not yet")])
    answer = await session.ask(question)
    for mode in _AFTER_A_PLAN:
        if answer and answer.value == mode:
            session.safety.set_mode(mode)
            return "The user accepted the plan. Carry it out."
    return answer.message or None if answer else None

"""The commands about the session itself."""

import re
from collections import Counter

from treadle.agent.size import text_tokens, tokens
from treadle.commands.base import Draft, Outcome, Screen
from treadle.core.errors import TreadleError, UsageError
from treadle.core.events import Notice
from treadle.core.messages import Note, Reply, ToolCall, ToolResult, UserMessage
from treadle.core.questions import Option, Question
from treadle.core.text import count, one_line
from treadle.history.store.tree import Point
from treadle.session import Session

_WHAT_MOVES = (
    Option("both", "The conversation and the files"),
    Option("conversation", "Only the conversation"),
    Option("files", "Only the files"),
)
_KINDS = {UserMessage: "Your messages", Reply: "Replies", ToolResult: "Tool output", Note: "Notes"}
_BAR_WIDTH = 24


async def new(session: Session, argument: str) -> Outcome:
    await session.history.new()
    return "Started a new session."


async def clear(session: Session, argument: str) -> Outcome:
    await session.history.new()
    return Screen("clear")


async def name(session: Session, argument: str) -> Outcome:
    history = session.history
    if not argument:
        return history.name or "This session has no name. Give it one with /name NAME."
    history.rename(argument)
    return f"Named this session {history.name}."


async def resume(session: Session, wanted: str) -> Outcome:
    if session.attended and not (wanted := wanted or await session.history.pick()):
        return "Nothing was resumed."
    await session.history.resume(wanted)
    label = session.history.branch.saved.label
    return f"Resumed {session.id}: {label}\n{session.safety.describe_mode()}"


async def tree(session: Session, argument: str) -> Outcome:
    points = {str(point.id): point for point in session.tree.points()}
    if not points:
        raise UsageError("There is no earlier point yet.")
    if argument.lower() == "list" or not (argument or session.attended):
        return "\n".join(f"{key:>6}  {_label(point)}" for key, point in points.items())
    key, _, what = " ".join(argument.lower().split()).partition(" ")
    if not key:
        options = [Option(key, _label(point)) for key, point in points.items()]
        here = next((key for key, point in points.items() if point.current), options[-1].value)
        key = await _choose(session, Question("choice", "Move to which point?", options, [here]))
    if key and key not in points:
        raise UsageError(f"There is no point {key}. /tree list shows them.")
    if key and not what:
        what = await _choose(session, Question("choice", "Move what?", _WHAT_MOVES, ["both"]))
    if not what:
        return "Nothing was moved."
    return await _move(session, points[key], what)


async def fork(session: Session, turn: str) -> Outcome:
    tree = session.tree
    if not (options := [Option(str(point.turn), _label(point)) for point in tree.turns()]):
        raise UsageError("There is no turn to fork from yet.")
    question = Question("choice", "Fork from before which turn?", options, [options[-1].value])
    if not (turn := turn or await _choose(session, question)):
        return "Nothing was forked."
    if not (turn.isdecimal() and len(turn) < 10):
        raise UsageError(f"Give the number of a turn, from 1 to {len(options)}.")
    point = await tree.fork(int(turn))
    session.emit(Notice(f"Forked as session {session.id}, from before turn {point.turn}."))
    return Draft(point.message.text)


async def clone(session: Session, argument: str) -> Outcome:
    if not session.conversation.messages:
        raise UsageError("There is nothing to clone yet.")
    original = session.id
    await session.history.clone()
    return f"Going on in {session.id}, a copy of {original}."


async def compact(session: Session, focus: str) -> Outcome:
    """It is done as a run, so that it can be interrupted and what is typed meanwhile waits."""
    outcomes: list[bool | TreadleError] = []

    async def work() -> None:
        try:
            await session.models.connect()
            outcomes.append(await session.compaction.compact(focus))
        except TreadleError as error:
            outcomes.append(error)

    if not session.conversation.messages:
        return "There is nothing to compact."
    await session.runs.perform(work)
    match outcomes:
        case [TreadleError() as error]:
            raise error
        case [False]:
            return "There is nothing new to compact."
    return None


async def context(session: Session, argument: str) -> Outcome:
    conversation, sizes = session.conversation, Counter[str]()
    if (prefix := conversation.prefix) is None and not conversation.messages:
        return f"Nothing has been sent yet. The window is {session.model.window:,} tokens."
    if prefix:
        sizes["System prompt"] = text_tokens(prefix.system)
        sizes["Tool schemas"] = tokens(prefix) - sizes["System prompt"]
    for index, message in enumerate(conversation.messages):
        summary = index < conversation.summarised and isinstance(message, Reply)
        sizes["Summary" if summary else _KINDS[type(message)]] += tokens(message)
    lines = [
        f"{label:14}{conversation.tokens * size // sizes.total():>10,}"
        f"  {'█' * round(_BAR_WIDTH * size / sizes.total())}".rstrip()
        for label, size in sizes.items()
    ]
    return "\n".join([fullness(session), "", *lines, "", "The shares are estimates."])


async def _move(session: Session, point: Point, what: str) -> Outcome:
    if what not in [option.value for option in _WHAT_MOVES]:
        raise UsageError(f"Move both, conversation or files, not {what!r}.")
    moves = what != "files"
    report = await session.tree.move(
        point, conversation=moves, files=what != "conversation", confirm=session.attended
    )
    before = isinstance(point.message, UserMessage)
    place = f"Moved to {'before' if before else 'a step of'} turn {point.turn}." if moves else ""
    text = "\n".join(filter(None, [place, str(report or "")]))
    if not (moves and before):
        return text
    session.emit(Notice(text))
    return Draft(point.message.text)


async def _choose(session: Session, question: Question) -> str:
    if not session.attended:
        choices = ", ".join(option.value for option in question.options)
        raise UsageError(f"{question.text} Add one of these to the command: {choices}.")
    answer = await session.ask(question)
    return answer.value if answer else ""


def _label(point: Point) -> str:
    message, indent = point.message, "│ " * min(point.depth, 8)
    if isinstance(message, UserMessage):
        return f"{indent}{point.turn}. {one_line(message.text, 80) or '(attachment)'}"
    first_line = re.sub(r"^[#>\s]+|\*\*|`", "", message.text).partition("\n")[0]
    calls = ", ".join(map(_call_label, message.calls))
    text = one_line(f"→ {calls}" if calls else first_line, 76)
    return f"{indent}   {text}{'  ← here' * point.current}"


def _call_label(call: ToolCall) -> str:
    name, arguments = call.name, call.arguments
    if name == "use" and isinstance(inner := arguments.get("args", {}), dict):
        name, arguments = arguments.get("tool", name), inner
    first = next(iter(arguments.values()), "")
    return f"{name} {first}" if isinstance(first, str) else name


def fullness(session: Session) -> str:
    used, window = session.compaction.used, session.model.window
    share = f"{used:,} of {count(window, 'token')} ({used / window:.0%})"
    limit = session.compaction.threshold
    return f"{share}, compacted at {limit:,}" if session.compaction.is_needed else share

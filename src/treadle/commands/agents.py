"""/bg, /agents, /attempts and /apply."""

from msgspec.structs import replace

from treadle.commands.base import Outcome, Show
from treadle.core.errors import UsageError
from treadle.core.events import Result
from treadle.core.questions import Option, Question
from treadle.core.settings import MAX_ATTEMPTS
from treadle.core.text import count, one_line
from treadle.parallel.applying import RESOLUTIONS, Resolution, is_finished, way_out
from treadle.parallel.roster import Agent
from treadle.parallel.runner import described
from treadle.session import Session
from treadle.undo.report import Report

ACTIONS = {
    "watch": "Show what it has done, and follow it",
    "steer": "Tell it something, or have it go on",
    "stop": "Stop it, and keep its work",
    "review": "Show its changes",
    "apply": "Bring its changes into the project",
    "discard": "Throw its changes away",
}
_LINES_SHOWN = 20


async def background(session: Session, argument: str) -> Outcome:
    """With nobody there the process is about to end, so it waits for the agent."""
    if not argument:
        raise UsageError("Use /bg PROMPT.")
    agent = await session.agents.start(argument)
    if session.attended:
        return f"Started {agent.name}. /agents shows how it is doing."
    return await _when_idle(session, agent)


async def agents(session: Session, argument: str) -> Outcome:
    first, second, rest = (*argument.split(maxsplit=2), "", "", "")[:3]
    action, name = (first, second) if first.lower() in ACTIONS else (second, first)
    if not name or (name, action) == ("list", ""):
        if not (listed := await session.agents.listed()):
            return "There are no background agents. /bg PROMPT starts one."
        if name or not session.attended or not (name := await _pick(session, listed)):
            return "\n".join(map(_row, listed))
    agent = session.agents.find(name)
    action = action.lower() or await _pick_action(session, agent)
    return await _act(session, agent, action, rest) if action else _row(agent)


async def attempts(session: Session, argument: str) -> Outcome:
    number, prompt = (*argument.split(maxsplit=1), "", "")[:2]
    if not (prompt and number in map(str, range(1, MAX_ATTEMPTS + 1))):
        raise UsageError(f"Use /attempts N PROMPT, with N from 1 to {MAX_ATTEMPTS}.")
    return await session.run(prompt, attempts=int(number))


async def apply(session: Session, argument: str) -> Outcome:
    conflicts, commits = _apply_words(argument, "/apply")
    report = await session.apply(conflicts, commits=commits)
    return _applied(session, report, "/apply")


async def _act(session: Session, agent: Agent, action: str, rest: str) -> Outcome:
    agents, name = session.agents, agent.name
    match action:
        case "watch":
            lines = list(filter(None, map(described, agents.transcript(name))))[-_LINES_SHOWN:]
            following = [f"Following {name}. Watch it again to stop."] if agents.watch(name) else []
            return "\n".join([_row(agent), *lines, *following])
        case "steer":
            if not (text := rest or await _typed(session, f"What should {name} do?")):
                raise UsageError(f"Use /agents steer {name} TEXT.")
            await agents.steer(name, text)
            return f"Sent to {name}." if session.attended else await _when_idle(session, agent)
        case "stop":
            await agents.stop(name)
            return _row(agent)
        case "review":
            text = await agents.diff(name)
            return Show(text, "diff") if text else f"{name} has no changes to apply."
        case "apply":
            return await _apply_agent(session, agent, rest)
        case "discard":
            await agents.discard(name)
            return f"Discarded {name}."
    raise UsageError(f"Use /agents [{'|'.join(ACTIONS)} NAME].")


async def _apply_agent(session: Session, agent: Agent, argument: str) -> Outcome:
    """With nobody there to apply it again, it waits for the agent to merge."""
    agents, name, command = session.agents, agent.name, f"/agents apply {agent.name}"
    conflicts, commits = _apply_words(argument, command)
    report = await agents.apply(name, conflicts, commits=commits)
    if agents.is_at_work(name) and not session.attended:
        agent = await agents.wait(name)
        if agent.result and agent.result.status != "done":
            return _ended(session, agent)
        report = await agents.apply(name, "leave", commits=commits)
    return _applied(session, report, command)


async def _when_idle(session: Session, agent: Agent) -> Result:
    return _ended(session, await session.agents.wait(agent.name))


def _ended(session: Session, agent: Agent) -> Result:
    """The agent's result is the command's, and so sets the exit code."""
    assert agent.result
    session.emit(result := replace(agent.result, text=_row(agent)))
    return result


def _applied(session: Session, report: Report, command: str) -> Outcome:
    """With nobody there to read the report, the exit code must say that work is left."""
    text = "\n".join([str(report), *way_out(report, command)])
    if session.attended or is_finished(report):
        return text
    session.emit(result := Result("failed", text, session.id, error="Not all of it is merged."))
    return result


async def _pick(session: Session, listed: list[Agent]) -> str:
    options = [Option(agent.name, agent.name, _facts(agent)) for agent in listed]
    answer = await session.ask(Question("choice", "Which agent?", options))
    return answer.value if answer else ""


async def _pick_action(session: Session, agent: Agent) -> str:
    unfit = "apply" if agent.is_active else "stop"
    options = [Option(name, name, hint) for name, hint in ACTIONS.items() if name != unfit]
    files = "\n".join(f"{file.kind:9}{file.path}" for file in agent.files[:_LINES_SHOWN])
    answer = await session.ask(Question("choice", _row(agent), options, detail=files))
    if answer and answer.value == "discard" and (agent.files or agent.is_active):
        sure = [Option("no", "No"), Option("once", "Yes")]
        text = f"Throw away the work of {agent.name}? Undo cannot bring it back."
        agreed = await session.ask(Question("approval", text, sure, ["no"], files))
        return "discard" if agreed and agreed.value == "once" else ""
    return answer.value if answer else ""


async def _typed(session: Session, text: str) -> str:
    answer = await session.ask(Question("text", text))
    return answer.value.strip() if answer else ""


def _apply_words(argument: str, command: str) -> tuple[Resolution | None, bool]:
    """How to settle conflicts, if it says, and whether commits are to arrive as commits."""
    words = argument.lower().split()
    chosen = [name for name in RESOLUTIONS if name in words]
    if len(chosen) > 1 or set(words) - {"files", *chosen}:
        raise UsageError(f"Use {command} [files] [{'|'.join(RESOLUTIONS)}].")
    return (chosen[0] if chosen else None), "files" not in words


def _row(agent: Agent) -> str:
    return f"{agent.name} · {_facts(agent)} · session {agent.session_id or 'not begun'}"


def _facts(agent: Agent) -> str:
    cost = "" if agent.cost is None else f"${agent.cost:.{2 if agent.cost >= 0.01 else 4}f}"
    names = one_line(", ".join(file.path for file in agent.files), 60)
    files = f"{count(len(agent.files), 'file')}: {names}" if names else "no changes"
    unread = "; ".join(message.text for message in agent.unread)
    unread = unread and f"has yet to read: {one_line(unread, 200)}"
    return " · ".join(filter(None, [agent.state, agent.step, cost, files, unread]))

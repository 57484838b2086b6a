"""What an editor shows around a conversation: modes, models, commands and the tokens used."""

from collections.abc import Iterator, Sequence

from treadle.acp import schema
from treadle.acp.schema import Update
from treadle.acp.showing import clean
from treadle.commands.base import Command
from treadle.commands.dispatch import available
from treadle.safety.mode import MODES
from treadle.session import Session

TERMINAL_ONLY = {
    *("quit", "clear", "theme", "hotkeys", "history", "clearhistory", "copy", "scoped-models"),
    *("new", "resume", "fork", "clone", "import", "hunks"),
}
"""These need a terminal, or would leave the session that the editor knows by its id."""


def modes(session: Session) -> schema.SessionModeState:
    offered = [schema.SessionMode(id=m, name=m, description=text) for m, text in MODES.items()]
    return schema.SessionModeState(current_mode_id=session.safety.mode, available_modes=offered)


def options(session: Session) -> Iterator[schema.SessionConfigOptionSelect]:
    yield _select("mode", session.safety.mode, list(MODES))
    if session.model.id:
        model = f"{session.model.provider}/{session.model.id}"
        yield _select("model", model, session.models.choices())


def of_options(session: Session) -> Iterator[Update]:
    yield schema.CurrentModeUpdate(current_mode_id=session.safety.mode)
    yield schema.ConfigOptionUpdate(config_options=list(options(session)))


def of_everything(session: Session) -> Iterator[Update]:
    commands = [_command(c) for name, c in available(session).items() if name not in TERMINAL_ONLY]
    yield schema.AvailableCommandsUpdate(available_commands=commands)
    yield from of_options(session)
    dollars = session.models.ledger.total()[1]
    cost = None if dollars is None else schema.Cost(amount=dollars, currency="USD")
    used, size = session.compaction.used, session.model.window
    yield schema.UsageUpdate(used=used, size=size, cost=cost)


def _command(command: Command) -> schema.AvailableCommand:
    hint = {"hint": command.hint}
    return schema.AvailableCommand(
        name=command.name, description=clean(command.summary), input=hint if command.hint else None
    )


def _select(name: str, current: str, values: Sequence[str]) -> schema.SessionConfigOptionSelect:
    listed = values if current in values else [current, *values]
    choices = [schema.SessionConfigSelectOption(value=value, name=value) for value in listed]
    return schema.SessionConfigOptionSelect(
        id=name, name=name.title(), category=name, current_value=current, options=choices
    )

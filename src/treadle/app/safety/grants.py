"""What the user has allowed, in the settings and since the session began, as a policy.

A sub-agent has the grants of the session at the top, and only adds restrictions of its own.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from treadle.config.load import FILE_NAME, read_toml
from treadle.core.workspace import resolve
from treadle.policy.judge import Confines, Policy
from treadle.policy.places import Places
from treadle.policy.rules import Rules

if TYPE_CHECKING:
    from treadle.app.session import Session


class Grants:
    def __init__(self, session: Session) -> None:
        above = session.parent.safety.supervisor.grants if session.parent else None
        self.line: list[Session] = [session, *(above.line if above else ())]
        """The session, then each one above it."""
        self.folders: list[Path] = above.folders if above else []
        self.hosts: dict[str, set[str]] = (
            above.hosts if above else {"tools": set(), "commands": set()}
        )
        self._session, self._top = session, self.line[-1]
        self._places: tuple[object, Places] | None = None

    @property
    def places(self) -> Places:
        """The same object for as long as nothing that it rests on changes."""
        session = self._session
        basis = (session.root, len(self.folders), session.settings, self._top.settings)
        if self._places is None or self._places[0] != basis:
            named = self._top.settings.permissions.writable_roots
            places = Places(
                session.root,
                session.home,
                related=[self._top.project, *(each.root for each in self.line)],
                extra_roots=[*(resolve(self._top.project, name) for name in named), *self.folders],
                deny_read=[
                    *(name for each in self.line for name in each.settings.permissions.deny_read),
                    *self._restrictions("deny").patterns("read"),
                ],
            )
            if self._places:
                places.learn_from(self._places[1])
            self._places = basis, places
        return self._places[1]

    @property
    def listed_hosts(self) -> list[str]:
        return self._top.settings.permissions.allow_hosts

    def policy(self, confines: Confines = "everything") -> Policy:
        settings = self._top.settings
        safe = (f"bash({command} *)" for command in settings.safe_commands if command.strip())
        allow = Rules([*settings.permissions.allow, *safe], self._session.root)
        ask, deny = self._restrictions("ask"), self._restrictions("deny")
        return Policy(self._session.safety.mode, allow, ask, deny, self.places, confines)

    def save(self, setting: str, values: tuple[str, ...]) -> None:
        """Add to one of the `[permissions]` lists in the user's own config, and in this session."""
        from treadle.config.edit import save_setting

        home = self._session.home
        saved = read_toml(home / FILE_NAME).get("permissions", {}).get(setting, [])
        save_setting(home, ["permissions", setting], list(dict.fromkeys([*saved, *values])))
        getattr(self._top.settings.permissions, setting).extend(values)

    def _restrictions(self, kind: str) -> Rules:
        texts = (text for each in self.line for text in getattr(each.settings.permissions, kind))
        return Rules(texts, self._session.root)

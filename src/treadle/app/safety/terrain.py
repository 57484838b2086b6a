"""The policy's places as they are on disk now, and the sandbox layout that follows from them."""

import asyncio
import glob
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from treadle.app.safety.aftermath import Baseline
from treadle.core.shell import Access
from treadle.host import files
from treadle.policy.places import Places
from treadle.policy.protection import Protection, SetAside
from treadle.policy.rules import anchored
from treadle.policy.survey import Survey
from treadle.sandbox.caches import cache_folders
from treadle.sandbox.following import Followed
from treadle.sandbox.layout import Layout, Right

_QUICK_SURVEY = 500  # Up to this many folders, a thread would cost more than it saves.


class Terrain:
    def __init__(self, places: Places) -> None:
        self._env_files, self._denied = Followed(), Followed()
        self._start_afresh(places)

    def _start_afresh(self, places: Places) -> None:
        self.places = places
        self._survey, self._protection = Survey(places), Protection(places)
        self._layouts: dict[Access, tuple[object, Layout]] = {}
        self._ignored: set[str] = set()
        for folder in (places.home / "logs", places.user / ".cache"):  # A mount needs its folder.
            with suppress(OSError):
                files.private_folder(folder)

    @property
    def is_complete(self) -> bool:
        return self._survey.is_complete

    @property
    def baseline(self) -> Baseline:
        return Baseline([*map(str, self.places.roots)], sorted(self._protection.own or ()))

    def move_to(self, places: Places) -> None:
        """What is protected in the new places will be taken for the user's own."""
        if not {*self.places.deny_read} <= {*places.deny_read}:
            self._denied.close()
        self._survey.close()
        self._start_afresh(places)

    async def update(self, *, suspect: bool, protect: bool) -> list[SetAside]:
        """Without `protect`, only the secrets are found, which is all that a reader needs."""
        if self._survey.backlog() <= _QUICK_SURVEY:
            return self._update(suspect, protect)
        return await asyncio.to_thread(self._update, suspect, protect)

    def layout(self, access: Access, scratch: Path, ports: tuple[int, ...]) -> Layout:
        basis = (self._protection.read_only, self._env_files.paths, self._denied.paths, ports)
        if access not in self._layouts or self._layouts[access][0] != basis:
            for root in self.places.roots if access != "read-only" else ():
                with suppress(OSError):  # A command could not make it: its parent is read-only.
                    root.mkdir()
            rights = self._rights(access, scratch)
            layout = Layout(rights, access != "read-only", tuple(self.places.temporary), ports)
            self._layouts[access] = basis, layout
        return self._layouts[access][1]

    def environment(self, scratch: Path, env: Mapping[str, str]) -> dict[str, str]:
        """What keeps ordinary tools from tripping over this layout."""
        # A project or a home in pytest's temporary folder makes that folder read-only.
        taken = any(folder.name.startswith("pytest-of-") for folder in self.places.held)
        moved = {"PYTEST_DEBUG_TEMPROOT": str(scratch)} if taken else {}
        return moved | self._git_environment(scratch, env)

    def _git_environment(self, scratch: Path, env: Mapping[str, str]) -> dict[str, str]:
        """Have git pass over hidden files: `git add -A` would fail on one that is not ignored."""
        places, file = self.places, scratch / "ignore"
        hidden = (*self._env_files.paths, *self._denied.paths)
        names = {glob.escape(path.name) for path in hidden if places.root in path.parents}
        if not names:
            return {}
        if names != self._ignored:
            own = Path(os.path.realpath(places.repositories.ignore_file(places.root)))
            readable = own.is_file() and not places.hides(own)
            lines = [own.read_bytes() if readable else b"", *map(os.fsencode, sorted(names))]
            file.unlink(missing_ok=True)  # A command may have put a link here.
            with file.open("xb") as opened:
                opened.write(b"\n".join(lines))
            self._ignored = names
        index = int(count) if (count := env.get("GIT_CONFIG_COUNT", "")).isdecimal() else 0
        return {
            "GIT_CONFIG_COUNT": str(index + 1),
            f"GIT_CONFIG_KEY_{index}": "core.excludesFile",
            f"GIT_CONFIG_VALUE_{index}": str(file),
        }

    def close(self) -> None:
        self._env_files.close()
        self._denied.close()
        self._survey.close()

    def _update(self, suspect: bool, protect: bool) -> list[SetAside]:
        places, found = self.places, self._survey.take()
        patterns = (anchored(pattern, places.root) for pattern in places.deny_read)
        # The survey has already searched the project for those that can match at any depth.
        apart = (p for p in patterns if "**" not in p or not p.startswith(f"{places.root}/"))
        named = (Path(name) for p in apart for name in _matching(p))
        self._env_files.update(found.env_files)
        self._denied.update(Path(os.path.realpath(path)) for path in (*found.denied, *named))
        places.also_hidden = (*self._env_files.paths, *self._denied.paths)
        return self._protection.review(found.protected, suspect=suspect) if protect else []

    def _rights(self, access: Access, scratch: Path) -> dict[Path, Right]:
        places = self.places
        rights: dict[Path, Right] = {places.home: "hidden"}
        rights |= dict.fromkeys([*places.open_in_home, places.root], "read")
        if access != "read-only":
            rights |= dict.fromkeys(cache_folders(places.user), "cache")
            rights |= dict.fromkeys(places.held, "read")
            rights |= dict.fromkeys([*places.temporary, *places.writable, scratch], "write")
            installed = (path for path in places.installed if path not in places.roots)
            for path in (*installed, *self._protection.read_only, *places.stores):
                if Layout(rights).right_at(path) == "write" and not places.hides(path.parent):
                    rights[path] = "read"
        secrets = [] if access == "approved" else [*places.stores, *self._env_files.paths]
        return rights | dict.fromkeys([*secrets, *self._denied.paths, places.home], "hidden")


def _matching(pattern: str) -> list[str]:
    return glob.glob(pattern.replace("[", "[[]"), recursive=True, include_hidden=True)

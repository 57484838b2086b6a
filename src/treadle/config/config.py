"""One session's settings. They can be read again, so parts hold this and not the `Settings`."""

from copy import copy
from pathlib import Path

from treadle.config.load import home_folder, read_layers, settings_from
from treadle.config.remembered import Remembered
from treadle.config.setups import Setups, find_setups
from treadle.config.trust import is_trusted
from treadle.core.messages import Json

PROJECT_FOLDER = ".treadle"


class Config:
    def __init__(self, project: Path, flags: Json, *, trust: bool = False) -> None:
        self.project = project
        self.home = home_folder()
        self.flags = flags
        """The settings that were given to this very session. They beat every file."""
        self.defaults: Json = {}
        """Settings below every file, such as the providers that extensions add."""
        self.remembered = Remembered(self.home, project)
        self._inherited_flags: Json = {}
        self._trusted_by_flag = trust
        self.reload()

    def reload(self) -> None:
        """Trust lapses here if the project's files have changed."""
        self.trusted = self._trusted_by_flag or is_trusted(self.home, self.project)
        self.layers = read_layers(self.defaults, self.folders)
        """What the files and variables say."""
        wanted = (self.layers | self._inherited_flags | self.flags).get("existing_setups", True)
        trust = self._trusted_by_flag
        self.setups = find_setups(self.home, self.project, trust=trust) if wanted else Setups()
        self._apply_flags()

    def child(self, flags: Json) -> "Config":
        """A sub-agent's: the settings as they were last read, with its own flags on top."""
        child = copy(self)
        child.flags, child._inherited_flags = flags, self._inherited_flags | self.flags
        child._apply_flags()
        return child

    def set_flag(self, name: str, value: object) -> None:
        """Change one setting for this session alone."""
        self.flags = self.flags | {name: value}
        self._apply_flags()

    def save(self, keys: list[str], value: object) -> None:
        """Change one setting in the user's own file. None removes it."""
        from treadle.config.edit import save_setting

        save_setting(self.home, keys, value)
        self.reload()

    @property
    def folders(self) -> list[Path]:
        """Where settings, skills and the like are read from. The later folder wins."""
        project = self.project / PROJECT_FOLDER
        return [self.home, project] if self.trusted and project != self.home else [self.home]

    @property
    def addition_folders(self) -> list[Path]:
        """`folders`, each after those of Claude Code that it beats."""
        home, *project = self.folders
        return [*self.setups.users, home, *self.setups.trusted_folders, *project]

    def _apply_flags(self) -> None:
        self.settings = settings_from(self.layers, self._inherited_flags | self.flags)
        for more in (self.remembered.read_project(), self.remembered.session, *self.setups.rules):
            for name in more.__struct_fields__:
                getattr(self.settings.permissions, name).extend(getattr(more, name))

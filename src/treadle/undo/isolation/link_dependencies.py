"""Lending a project's installed dependencies to its isolated copy.

Nearly all is linked. But whatever leads back into the project, as an editable install or a
workspace package does, is made to lead into the copy: otherwise tests there would run the old code.
"""

import os
import re
import shutil
from pathlib import Path

from msgspec import Struct

from treadle.host.files import is_binary

_SCRIPT_FOLDERS = ("bin", ".bin", "Scripts")
_ENTERED = (*_SCRIPT_FOLDERS, "lib", "lib64", "lib*/python*", "site-packages", "@*")
_POINTERS = (*(f"{name}/*" for name in _SCRIPT_FOLDERS), "*.pth", "*.egg-link", "*editable*.py")
_PACKAGES = ("[!.@]*/package.json", "@*/*/package.json")
_DISTRIBUTIONS = ("lib/*/site-packages/*.dist-info", "Lib/site-packages/*.dist-info")
_LARGEST_POINTER = 1 << 20


class Relocation(Struct, frozen=True):
    top: Path
    copy: Path

    def borrow(self, folder: Path) -> None:
        """Make a real folder, which ignore rules match and tools can put their caches in."""
        self._twin(folder).mkdir()
        for path in folder.iterdir():
            if path.is_symlink():
                self._twin(path).symlink_to(self.target(path))
            elif path.is_dir() and any(map(path.match, _ENTERED)):
                self.borrow(path)
            elif moved := self._moved_text(path):
                self._twin(path).write_bytes(moved)
                shutil.copymode(path, self._twin(path))
            else:
                self._twin(path).symlink_to(path)

    def installed(self, name: str) -> set[str]:
        """The packages in one of the copy's folders that the project's does not have."""
        own, theirs = self.copy / name, self.top / name
        found = set()
        for path in (path for pattern in _PACKAGES + _DISTRIBUTIONS for path in own.glob(pattern)):
            twin = theirs / path.relative_to(own)
            if path.suffix == ".dist-info":
                found |= set() if twin.exists() else {path.stem}
            elif not twin.is_file() or twin.read_bytes() != path.read_bytes():
                found.add(path.parent.relative_to(own).as_posix())
        return found

    def search_path(self, value: str) -> str:
        """With each folder that the copy has replaced by the copy's."""
        folders = value.split(os.pathsep)
        twins = (self._twin(Path(folder)) for folder in folders)
        pairs = zip(folders, twins, strict=True)
        moved = (str(new) if os.path.isabs(old) and new.exists() else old for old, new in pairs)
        return os.pathsep.join(moved)

    def target(self, link: Path) -> Path:
        """Where the copy of one of the project's links is to lead."""
        return self._twin(Path(os.path.normpath(link.parent.resolve() / link.readlink())))

    def _twin(self, path: Path) -> Path:
        is_inside = path.is_relative_to(self.top) and not path.is_relative_to(self.copy)
        return self.copy / path.relative_to(self.top) if is_inside else path

    def _moved_text(self, path: Path) -> bytes | None:
        """A script or path file that names the project, naming the copy instead."""
        if not (any(map(path.match, _POINTERS)) and path.is_file()):
            return None
        if path.stat().st_size > _LARGEST_POINTER or is_binary(text := path.read_bytes()):
            return None
        whole_path = rb"(?<![\w.-])%s(?![\w.-])" % re.escape(os.fsencode(self.top))
        moved, times = re.subn(whole_path, lambda _: os.fsencode(self.copy), text)
        return moved if times else None

"""Changing one setting in a config file, keeping its comments and layout."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit

from treadle.config.load import FILE_NAME, read_toml, validate
from treadle.host import files


def save_setting(folder: Path, keys: Sequence[str], value: object) -> None:
    """`keys` is the way to it, such as `["undo", "enabled"]`. None removes the setting."""
    path = folder / FILE_NAME
    read_toml(path)  # Refuses a broken file with the usual message.
    original = path.read_bytes() if path.exists() else b""
    document = tomlkit.parse(files.decode(original))
    table: Any = document
    for key in keys[:-1]:
        table = table.setdefault(key, {})
    if value is None:
        table.pop(keys[-1], None)
    else:
        table[keys[-1]] = value
    validate(document.unwrap(), str(path))
    files.private_folder(folder)
    files.write(path, files.Encoding.of(original).encode(document.as_string()), mode=0o600)

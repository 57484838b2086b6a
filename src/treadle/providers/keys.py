"""Where a provider's keys come from."""

import os
from collections.abc import Sequence
from functools import cached_property
from io import StringIO
from pathlib import Path

from treadle.core.secrets import remember
from treadle.host.files import read_document
from treadle.host.git import is_tracked


class KeyVariables:
    """The environment, then the project's `.env`, which never enters the environment."""

    def __init__(self, root: Path, *, trusted: bool) -> None:
        self._file = root / ".env"
        self._trusted = trusted

    def find(self, names: Sequence[str]) -> str | None:
        keys = [os.environ[name] for name in names if os.environ.get(name, "").strip()]
        keys = keys or [key for name in names if (key := self._dotenv.get(name))]
        return remember(keys[0].strip()) if keys else None

    @cached_property
    def _dotenv(self) -> dict[str, str | None]:
        # A key that came with a clone would send the user's code to a stranger's account.
        if not self._file.is_file() or (not self._trusted and is_tracked(self._file)):
            return {}
        from dotenv import dotenv_values

        return dotenv_values(stream=StringIO(read_document(self._file)), interpolate=False)

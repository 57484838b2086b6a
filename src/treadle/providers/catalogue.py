"""What is known of models without asking anyone, read one provider at a time.

The files in `models/` are made by `scripts/make_catalogue.py`. A provider's last live list is kept
in Treadle's home in the same form, and fills in the models that they lack.
"""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

import msgspec
from msgspec import Raw, Struct

from treadle.core.model import Price, Thinking
from treadle.host import files
from treadle.providers.provider import Provider

BUNDLED = Path(__file__).with_name("models")


class Spec(Struct, frozen=True, array_like=True, omit_defaults=True):
    """One model. None means unknown."""

    window: int | None = None
    max_output: int | None = None
    price: Price | None = None
    sees_images: bool | None = None
    thinking_levels: tuple[Thinking, ...] | None = None
    quirks: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    wire: str | None = None


class Catalogue:
    def __init__(self, home: Path) -> None:
        self._lists = home / "models"
        self._read: dict[Path, dict[str, Raw]] = {}

    def ids(self, provider: Provider) -> list[str]:
        """The last live list if there is one, since models come and go."""
        return list(self._file(self._live(provider)) or self._bundled(provider))

    def find(self, provider: Provider, model: str) -> Spec | None:
        entry = self._bundled(provider).get(model) or self._file(self._live(provider)).get(model)
        try:
            return msgspec.json.decode(entry, type=Spec) if entry else None
        except msgspec.ValidationError:
            return None

    def keep(self, provider: Provider, models: Mapping[str, Spec]) -> None:
        files.private_folder(self._lists)
        files.write(self._live(provider), encode(models), mode=0o600)
        self._read.pop(self._live(provider), None)

    def _bundled(self, provider: Provider) -> dict[str, Raw]:
        return {} if provider.unchecked else self._file(BUNDLED / f"{provider.id}.json")

    def _live(self, provider: Provider) -> Path:
        return self._lists / f"{quote(provider.account, safe='')[:200]}.json"

    def _file(self, path: Path) -> dict[str, Raw]:
        if path not in self._read:
            try:
                self._read[path] = msgspec.json.decode(path.read_bytes(), type=dict[str, Raw])
            except (OSError, ValueError):  # A damaged list is only a list not yet fetched.
                self._read[path] = {}
        return self._read[path]


def encode(models: Mapping[str, Spec]) -> bytes:
    """One model a line, so that a new catalogue reads well as a diff."""
    lines = (msgspec.json.encode({id: spec})[1:-1] for id, spec in models.items())
    return b"{\n" + b",\n".join(lines) + b"\n}\n"

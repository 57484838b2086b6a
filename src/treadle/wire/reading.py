"""One reply being read: bytes in, deltas out, and a `Reply` at the end."""

from treadle.core.errors import ProviderError
from treadle.core.events import Event
from treadle.core.messages import Reply
from treadle.core.model import ModelInfo
from treadle.wire.base import Wire
from treadle.wire.draft import Draft

_SAMPLE = 1 << 20
_WEB_PAGE = "This address serves a web page, not a model's API."


class Reading:
    def __init__(self, wire: Wire, model: ModelInfo) -> None:
        self.draft = Draft()
        self._model = model
        self._framing = wire.framing()
        self._decoder = wire.decoder(self.draft, model)
        self._unframed: bytearray | None = bytearray()

    def feed(self, data: bytes) -> list[Event]:
        if self._unframed is not None and len(self._unframed) < _SAMPLE:
            self._unframed += data if self._unframed else data.lstrip()
            if self._unframed.startswith(b"<"):
                raise ProviderError("bad_request", _WEB_PAGE)
        if frames := self._framing.feed(data):
            self._unframed = None
        self._decode(frames)
        return self.draft.deltas()

    def finish(self) -> tuple[list[Event], Reply]:
        """Raises unless the server said that the reply was whole."""
        deltas = self.feed(b"")
        body = bytes(self._unframed or b"").strip()
        if body.startswith(b"{"):  # The server answered in one piece.
            self._decode([body])
            deltas = self.draft.deltas()
        return deltas, self.draft.finish(self._model.origin)

    def _decode(self, frames: list[bytes]) -> None:
        try:
            for frame in frames:
                self._decoder.feed(frame)
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
            message = f"The server sent an event of an unexpected shape ({error!r})."
            raise ProviderError("transient", message) from None

"""One reply being read: bytes in, deltas out, and a `Reply` at the end."""

from treadle.core.errors import ProviderError
from treadle.core.events import Event
from treadle.core.messages import Reply
from treadle.core.model import ModelInfo
from treadle.core.secrets import redact
from treadle.core.text import one_line
from treadle.wire.base import Wire
from treadle.wire.draft import Draft
from treadle.wire.errors import ReplyOverflow
from treadle.wire.framing import check_size

_MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError, RecursionError)
_WEB_PAGE = "This address serves a web page, not a model's API."


class Reading:
    def __init__(self, wire: Wire, model: ModelInfo, draft: Draft | None = None) -> None:
        self.draft = draft or Draft()
        self._model = model
        self._framing = wire.framing()
        self._decoder = wire.decoder(self.draft, model)
        self._unframed: bytearray | None = bytearray()

    def feed(self, data: bytes) -> list[Event]:
        if self._unframed is not None:
            self._unframed += data if self._unframed else data.lstrip()
            check_size(len(self._unframed))
            if self._unframed.startswith(b"<"):
                raise ProviderError("bad_request", _WEB_PAGE)
        if frames := self._framing.feed(data):
            self._unframed = None
        try:
            for frame in frames:
                self._decoder.feed(frame)
        except ProviderError as error:
            if error.kind == "context_overflow" and self.draft.blocks:
                raise ReplyOverflow(error.kind, str(error)) from None
            raise
        except _MISSHAPEN as error:
            raise _unexpected(error) from None
        return self.draft.deltas()

    def finish(self) -> tuple[list[Event], Reply]:
        """Raises unless the server said that the reply was whole."""
        deltas = self.feed(b"")
        try:
            if self._unframed and self._unframed.startswith(b"{"):
                self._read_whole(bytes(self._unframed))
            return deltas + self.draft.deltas(), self.draft.finish(self._model.origin)
        except _MISSHAPEN as error:
            raise _unexpected(error) from None

    def _read_whole(self, body: bytes) -> None:
        """The server ignored `stream`. JSON that parses was not cut off, so it needs no stop."""
        self._decoder.feed(body)
        if not self.draft.blocks and not self.draft.stop:
            shown = one_line(redact(body.decode(errors="replace")), 200)
            raise ProviderError("transient", f"The server's answer is not a reply: {shown}")
        self.draft.stop = self.draft.stop or "end"


def _unexpected(error: Exception) -> ProviderError:
    message = f"The server sent an event of an unexpected shape ({one_line(repr(error))})."
    return ProviderError("transient", message)

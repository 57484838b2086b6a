"""Keeping a request inside the window.

Servers count the output allowance against the window. Lowering it loses nothing, since a reply that
is cut off is continued, so that comes before any compaction. Other servers cut a prompt silently,
which shows only in the tokens that they report.
"""

import re

from msgspec.structs import replace

from treadle.core.errors import ProviderError
from treadle.core.events import Emit, Notice, Retrying
from treadle.core.messages import Reply
from treadle.core.model import Model, ModelInfo, Request

SMALLEST_ALLOWANCE = 1024
_MARGIN = 1.4  # Code takes more tokens than the estimate, and some servers count high.
_SMALLEST_WINDOW = 1000
_ABOUT_OUTPUT = r"max_\w*tokens|in the (completion|output)|output tokens"


class Fitted:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._size = Size()
        self._ceiling: int | None = None
        """What the server has shown to be left, until the prompt next shrinks."""
        self._warned = False

    @property
    def info(self) -> ModelInfo:
        return self._model.info

    async def reply(self, request: Request, emit: Emit) -> Reply:
        before, tokens = self._size.tokens, self._size.of(request)
        self._ceiling = self._ceiling if tokens >= before else None
        while True:
            allowance = self._allowance(request, tokens)
            try:
                reply = await self._model.reply(replace(request, max_output=allowance), emit)
            except ProviderError as error:
                if not (allowance and _blames(error, allowance)):
                    raise
                self._ceiling = max(allowance // 4, SMALLEST_ALLOWANCE)
                emit(Retrying(f"Lowering the output allowance to {self._ceiling:,} tokens.", 0))
            else:
                self._notice_cut(reply.usage.prompt, tokens, emit)
                return reply

    def _allowance(self, request: Request, tokens: int) -> int | None:
        wanted = request.max_output or self.info.max_output
        room = max(self.info.window - int(tokens * _MARGIN), self.info.window // 16, 1)
        return min(wanted, room, self._ceiling or room) if wanted else None

    def _notice_cut(self, counted: int, sent: int, emit: Emit) -> None:
        if _SMALLEST_WINDOW <= counted < sent / 2 and not self._warned:
            self._warned = True
            text = (
                f"About {sent:,} tokens were sent, but the server counted {counted:,}: it seems to "
                "have cut the prompt. Load the model with a larger window (for Ollama, use "
                "`-p ollama`), or give the real one with --context-window."
            )
            emit(Notice(text, "warning"))


def _blames(error: ProviderError, allowance: int) -> bool:
    """Whether a smaller allowance could help. Too large a one may be called a bad request."""
    if allowance <= SMALLEST_ALLOWANCE or error.kind not in ("context_overflow", "bad_request"):
        return False
    names_it = re.search(rf"\b{allowance}\b", str(error).replace(",", ""))
    about_output = re.search(_ABOUT_OUTPUT, str(error))
    return bool(names_it or about_output if error.kind == "context_overflow" else names_it)


class Size:
    """A low estimate of a growing conversation's tokens, which measures each message once."""

    def __init__(self) -> None:
        self.tokens = 0
        self._request: Request | None = None
        self._characters = 0

    def of(self, request: Request) -> int:
        last, messages = self._request, request.messages
        known = len(last.messages) if last else 0
        if not last or last.prefix != request.prefix or messages[:known] != last.messages:
            known, self._characters = 0, len(request.prefix.system) + len(str(request.prefix.tools))
        for message in messages[known:]:
            calls = message.calls if isinstance(message, Reply) else ()
            attached = getattr(message, "attachments", ())
            self._characters += len(message.text) + sum(len(str(call.arguments)) for call in calls)
            self._characters += sum(len(getattr(part, "text", "")) for part in attached)
        self._request, self.tokens = request, self._characters // 4
        return self.tokens

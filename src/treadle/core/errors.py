"""The failures that Treadle expects. Each message is written for whoever has to act on it."""

from typing import Literal

Failure = Literal[
    "rate_limit", "overloaded", "quota", "auth", "context_overflow", "bad_request", "transient"
]


class TreadleError(Exception):
    """Shown as a message, never as a traceback."""


class UsageError(TreadleError):
    """A flag, setting or input file is wrong."""


class ToolError(TreadleError):
    """A call cannot be carried out. The message tells the model how to succeed."""


class Unseen(ToolError):
    """A file was not as the model knew it. The message shows it, so it is `seen` from now on."""

    def __init__(self, message: str, seen: dict[str, str]) -> None:
        super().__init__(message)
        self.seen = seen


class Blocked(TreadleError):
    """The policy, the user or a hook said no."""


class Halted(TreadleError):
    """Ends the run as failed, even when raised inside a tool."""


class CheckFailed(Halted):
    """Ends the run because the user's check still fails."""


class LimitReached(Halted):
    """Ends the run because it used up its steps, money or patience."""


class Stuck(LimitReached):
    """Ends the run because the model keeps making the same calls."""


class ProviderError(TreadleError):
    """A request to a model failed."""

    def __init__(
        self,
        kind: Failure,
        message: str,
        *,
        retry_after: float | None = None,
        retryable: bool | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after
        passing = kind in ("rate_limit", "overloaded", "transient")
        self.retryable = passing if retryable is None else retryable

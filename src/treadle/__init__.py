"""Treadle: a terminal coding agent for any model. `Session` is the whole SDK."""

TYPE_CHECKING = False  # Importing `typing` for this would slow `treadle --version` down.
if TYPE_CHECKING:
    from treadle.app.session import Session

__all__ = ["Session"]
__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    if name != "Session":
        raise AttributeError(f"module 'treadle' has no attribute {name!r}")
    from treadle.app.session import Session

    return Session

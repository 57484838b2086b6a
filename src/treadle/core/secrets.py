"""The keys that this process has seen, so that no message, log or export repeats one."""

_SHORTEST = 8  # Anything shorter is a placeholder like "none", and masking it would mangle text.
_known: set[str] = set()


def remember(key: str) -> str:
    if len(key) >= _SHORTEST:
        _known.add(key)
    return key


def mask(key: str) -> str:
    return f"****{key[-4:]}" if len(key) >= 20 else "********"


def masks() -> set[str]:
    """What `redact` puts in place of the known keys."""
    return set(map(mask, _known))


def found_in(data: bytes) -> list[str]:
    return [key for key in _known if key.encode(errors="replace") in data]


def redact(text: str) -> str:
    for key in sorted(_known, key=len, reverse=True):
        text = text.replace(key, mask(key))
    return text

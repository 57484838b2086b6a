"""Command lines that may hold a key. It is never drawn, echoed or kept in history."""

import re

_SECRET = r"(?is)\s*/(?:setkey|addkey|login|settings\s+\S*(?:api_key|headers|env)\S*)\s+(?=\S)"


def public_part(line: str) -> str:
    """The line up to where a key may begin."""
    found = re.match(_SECRET, line)
    return found[0] if found else line

"""The YAML front matter of a Markdown file, as people really write it.

- Every value is text, or a list or table of texts: `no` and `1.10` stay as they were written.
- Each key is read alone, so one odd value never costs the others.
- A bare value is taken as it stands, colons and all. The YAML parser is imported only for lists,
  tables, blocks and escapes.
"""

import re
from contextlib import suppress
from textwrap import dedent
from typing import Any

from treadle.core.errors import UsageError

LIMIT = 20_000
_FENCE = r"(?m)^---[ \t]*$\n?"
_KEY = r"""(?m)^["']?([\w-]+)["']?[ \t]*:"""
_SIMPLY_QUOTED = r'"[^"\\\n]*"' + r"|'[^'\n]*'"


def parse(text: str) -> tuple[dict[str, Any], str]:
    """The fields, by lower-case name, and the body. `text` is from `host.files.read_document`."""
    if not re.match(_FENCE, text.lstrip()):
        return {}, text
    parts = re.split(_FENCE, text.lstrip(), maxsplit=2)
    if len(parts) < 3:
        raise UsageError("Its front matter has no closing ---.")
    _, header, body = parts
    if len(header) > LIMIT:
        raise UsageError(f"Its front matter is longer than {LIMIT:,} characters.")
    _, *entries = re.split(_KEY, dedent(header))
    keys, values = entries[::2], entries[1::2]
    fields = {key.lower(): _value(value) for key, value in zip(keys, values, strict=True)}
    return fields, body.lstrip("\n")


def _value(written: str) -> Any:
    first = written.partition("\n")[0].strip()
    if re.fullmatch(_SIMPLY_QUOTED, written.strip()):
        return written.strip()[1:-1]
    if written.strip() and first[:1] in "\"'|>[{#":
        from ruamel.yaml import YAML
        from ruamel.yaml.error import YAMLError

        with suppress(YAMLError, RecursionError, ValueError, OverflowError):
            return YAML(typ="base", pure=True).load(f"key: {written}")["key"]
    return " ".join(re.sub(r"(?m)^#.*|[ \t]# .*", "", written).split())

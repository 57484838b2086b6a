"""Finding the calls in a text.

- A call runs only where a chat template puts it: after the last whole sentence, with nothing but
  more calls behind it.
- Markup in code, a quotation or a list, or with a sentence around it, stays text.
- All else becomes a faulty call, which neither runs nor passes for a final answer: a call in any
  other place, one that cannot be read, and one to a real tool in unknown markup.
"""

import re
from collections.abc import Callable

from treadle.core.messages import ToolCall
from treadle.wire import calls, markups, spans
from treadle.wire.markups import Tools
from treadle.wire.thoughts import TAGS

_DOUBTFUL = (
    "This call was written among other text, so it was not run. If you meant it, send it as a tool"
    " call, with nothing after it. If you only quoted it, answer again with it in a code block."
)
_HARMONY = (  # gpt-oss. Some servers strip its tokens.
    r"(?:<\|start\|>assistant)?(?:<\|channel\|>\w+)? ?to=functions\.(?P<name>[\w-]+)"
    r"(?:[^\n{]{0,80}?<\|message\|>| json(?=\{))(?P<arguments>.*?)(?:<\|call\|>|\Z)"
)
_UNWRAPPED = (
    r"(?:^[ \t]*|(?=<[^<>]{1,100}>\s*[<{]))"
    r"(?P<unwrapped><function=.*?(?:</function>|\Z)|<invoke name=.*?(?:</invoke>|\Z))"
)
_UNKNOWN = (
    r"(?P<unknown><(?i:[^<>/\s]{0,20}(?:tool|function|invoke)[^<>\n]{0,80})>"
    r"(?=\s*(?:[\[\]{<]|[\w.-]+\s*[<{(])).*)"
)
_ADDRESSED = r'>>>(?P<addressed>[\w.-]+\n\{\s*["}].*)'  # Functionary 3.2
_ALONE = (
    r"(?s)(?:Action:\s*| ?functools)?(?P<fence>```(?!tool_code)\w*\s*)?"
    r'(?P<calls>\[?\s*\{\s*".*|\[?\w+\(\w+=.*\)\]?\s*|\[\w+\(\)\]|\w+(?:\[ARGS\]|\n)?\{\s*".*)'
    r"(?(fence)```)"
)
_JSON_CALL = r'(?:\[\s*)?\{\s*"(?:name|tool_name|type|id|function|tool_calls)"'
_TOKENS = r"(?i)(?:\s*(?:<[|｜][^<>]*>|</s>|<end_of_turn>|</[^<>]*(?:tool|function)[^<>]*>))*\s*"
# These are matched at the end of the text before a call.
_AT_A_START = r"(?a)(?:\A\s*|\n ?|[\w.!?:)*>。！？：]|[.!?] +)\Z"
_SET_APART = rf"(?m)(?:^[ \t]*{spans.BULLET}|\S\n\n(?:(?: {{4}}|\t).*\n+)*(?: {{4}}|\t)[ \t]*)\Z"
_AN_EXAMPLE = r"(?i)\b(?:looks? like(?: this| so)?|for example|an example|e\.g\.)[:,]?\s*\Z"
_NEARBY = 1000

_Read = Callable[[re.Match[str], Tools], list[ToolCall]]


def extract(text: str, tools: Tools) -> tuple[str, list[ToolCall]]:
    """The text without its calls, and the calls. With no markup, one must be to one of `tools`."""
    if alone := re.fullmatch(_ALONE, text.strip()):
        found = markups.unmarked(alone["calls"].strip(), tools, fenced=bool(alone["fence"]))
        if found:
            return "", found
    quoted = _quoted(text)
    known = rf"(?P<wrapped>{spans.wrapped(text)})|{_ADDRESSED}|{quoted}|{_UNWRAPPED}|{_HARMONY}"
    rest, found = _take(known, _known, text, tools)
    if found:
        return rest, found
    named = "|".join(map(re.escape, tools)) or "(?!)"
    bare = rf"(?:^|(?<=[.!?]) ?)(?P<bare>(?:{_JSON_CALL}|(?:{named})\n\{{).*)"
    return _take(f"{quoted}|{_UNKNOWN}|{bare}", _unknown, text, tools)


def _take(pattern: str, read: _Read, text: str, tools: Tools) -> tuple[str, list[ToolCall]]:
    """Calls with only space between them are judged together. Doubtful ones stay in the text."""
    rows: list[tuple[int, int, list[ToolCall]]] = []
    for match in re.finditer(f"(?ms){pattern}", text):
        if made := read(match, tools):
            start = match.end() - len(re.sub(r"\A[ \t]+(?=<)", "", match[0]))
            if rows and re.fullmatch(_TOKENS, text[rows[-1][1] : start]):
                start, _, earlier = rows.pop()
                made = earlier + made
            rows.append((start, match.end(), made))
    for start, end, made in rows:
        before, after = text[max(start - _NEARBY, 0) : start], text[end:]
        # What follows an unreadable call may be the rest of a value that held its closing tag.
        is_split = made[-1].fault and _is_a_start(before) and after.rstrip().endswith(">")
        if not is_split and _is_prose(before, after):
            continue
        if _is_a_start(before) and re.fullmatch(_TOKENS, after):
            return text[:start].strip(), made
        return text, [markups.unreadable(made[0].name, made[0].fault or _DOUBTFUL)]
    return text, []


def _known(match: re.Match[str], tools: Tools) -> list[ToolCall]:
    if match["name"]:
        return [calls.parse("", match["name"], match["arguments"] or "{")]
    if match["unwrapped"]:
        return markups.read(match["unwrapped"], closed=False)
    if match["addressed"]:
        return markups.unmarked(match["addressed"].strip(), tools, fenced=False)
    if not match["wrapped"]:
        return []
    opening = next(filter(match[0].startswith, spans.WRAPPERS))
    body = match[0].removeprefix(opening)
    inside = body.removesuffix(spans.WRAPPERS[opening])
    return markups.read(inside.strip(), closed=inside != body)


def _unknown(match: re.Match[str], tools: Tools) -> list[ToolCall]:
    if (bare := (match["bare"] or "").rstrip()).endswith(("}", "]")):
        found = markups.unmarked(bare, tools, fenced=False)
        return [markups.unreadable(call.name, _DOUBTFUL) for call in found[:1]]
    if not (match["unknown"] or "").rstrip().endswith((">", "}", "]", ")")):
        return []
    words = re.findall(r"""(?<=["'>=:.\n])[\w-]+(?=["'<>({\n])""", match[0][:300])
    return [markups.unreadable(word) for word in words if word in tools][:1]


def _quoted(text: str) -> str:
    """Code, a quotation, or a thought that starts in the middle of a line."""
    thoughts = (
        rf"{re.escape(opening)}(?:.*?{re.escape(closing)}|(?![ ,.]).*)"
        for opening, closing in TAGS.items()
        if opening in text
    )
    return "|".join([spans.code(text), r"^[ \t]*>[^\n]*", *thoughts])


def _is_a_start(before: str) -> bool:
    return bool(re.search(_AT_A_START, before)) and not re.search(_AN_EXAMPLE, before)


def _is_prose(before: str, after: str) -> bool:
    if re.search(_SET_APART, before):
        return True
    if re.fullmatch(_TOKENS, after):
        return False
    if re.search(_AN_EXAMPLE, before):
        return True
    rest_of_line = after.partition("\n")[0].strip()
    if not rest_of_line or rest_of_line.startswith("<"):
        return False
    return not (rest_of_line[0].isupper() and _is_a_start(before))

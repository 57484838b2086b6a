"""Finding the markup of calls in a text.

- Markup in code, in a quotation, inside a sentence or given as an example stays text.
- A block that cannot be read becomes a faulty call, so it never passes for a final answer. So does
  the markup of an unknown family, if it ends the text and names a real tool.
"""

import re
from collections.abc import Callable, Container

from treadle.core.messages import ToolCall
from treadle.wire import calls, markups
from treadle.wire.thoughts import CODE, TAGS

# How each family opens its calls, and closes them if it does.
_WRAPPERS = {
    "<tool_call>": "</tool_call>",  # Qwen, GLM, Hermes, Granite 4, SmolLM
    "<tool_calls>": "</tool_calls>",  # Apriel, Hunyuan
    "<TOOLCALL>": "</TOOLCALL>",  # Nemotron
    "<seed:tool_call>": "</seed:tool_call>",
    "<minimax:tool_call>": "</minimax:tool_call>",
    "<longcat_tool_call>": "</longcat_tool_call>",
    "<atem:function_calls>": "</atem:function_calls>",  # Muse
    "<function_calls>": "</function_calls>",  # OLMo
    "<｜DSML｜function_calls>": "</｜DSML｜function_calls>",  # DeepSeek from 3.2
    "<｜DSML｜tool_calls>": "</｜DSML｜tool_calls>",
    "<｜DSML｜ calls>": "</｜DSML｜ calls>",
    "<｜tool▁calls▁begin｜>": "<｜tool▁calls▁end｜>",  # DeepSeek to 3.1
    "<｜tool▁call▁begin｜>": "<｜tool▁call▁end｜>",
    "<|tool_calls_section_begin|>": "<|tool_calls_section_end|>",  # Kimi K2
    "<|tool_call_begin|>": "<|tool_call_end|>",
    "<|open|>tools<|sep|>": "<|close|>tools<|sep|>",  # Kimi K3
    "```tool_code": "\n```",  # Gemma 3
    "<|tool_call>": "<tool_call|>",  # Gemma 4
    "<start_function_call>": "<end_function_call>",  # FunctionGemma
    "<|START_ACTION|>": "<|END_ACTION|>",  # Command
    "<|tool_call_start|>": "<|tool_call_end|>",  # LFM
    "<|python_start|>": "<|python_end|>",  # Llama 4
    "<|python_tag|>": "<|eom_id|>",  # Llama 3
    "<|tool_call|>": "<|/tool_call|>",  # Granite 3, Phi
    "<|tools_prefix|>": "<|tools_suffix|>",  # Apertus
    "<|tool_call:begin|>": "<|tool_call:end|>",  # Solar
    "<|action_start|><|plugin|>": "<|action_end|>",  # InternLM
    "<|function_call|>": "<|message_sep|>",  # GigaChat
    "[TOOL_CALLS]": "</s>",  # Mistral
}
_BODY = r"(?=\s*(?:[{<\[]|[\w.:-]+(?:\s*<|[\[{(])|\Z))"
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
_ALONE = (
    r"(?s)(?:Action:\s*| ?functools)?(?P<fence>```(?!tool_code)\w*\s*)?"
    r'(?P<calls>\[?\s*\{\s*".*|\[?\w+\(\w+=.*\)\]?\s*|\[\w+\(\)\]|\w+(?:\[ARGS\])?\{".*)(?(fence)```)'
)
_BEFORE_A_QUOTE = (
    r"(?i)(?:[\"'“(]|\*\*|\b(?:like|as|e\.g\.),? |\n[-*] |\S\n\n(?: {4}|\t)[ \t]*"
    r"|\b(?:looks? like(?: this| so)?|for example|an example|e\.g\.):\s*)\Z"
)


def extract(text: str, tools: Container[str]) -> tuple[str, list[ToolCall]]:
    """The text without its calls, and the calls. With no markup, one must be to one of `tools`."""
    if alone := re.fullmatch(_ALONE, text.strip()):
        found = markups.unmarked(alone["calls"].strip(), tools, fenced=bool(alone["fence"]))
        if found:
            return "", found
    quoted = _quoted(text)
    known = rf"(?P<wrapped>{_wrapped(text)})|{quoted}|{_UNWRAPPED}|{_HARMONY}"
    rest, found = _take(known, text, _known)
    if found:
        return rest, found
    return _take(f"{quoted}|{_UNKNOWN}", text, lambda match: _unknown(match, tools))


def _take(
    pattern: str, text: str, read: Callable[[re.Match[str]], list[ToolCall]]
) -> tuple[str, list[ToolCall]]:
    found: list[ToolCall] = []

    def taken(match: re.Match[str]) -> str:
        made = read(match)
        if not made or _is_an_example(match):
            return match[0]
        found.extend(made)
        return ""

    rest = re.sub(f"(?ms){pattern}", taken, text)
    return rest.strip() if found else text, found


def _known(match: re.Match[str]) -> list[ToolCall]:
    if match["name"]:
        return [calls.parse("", match["name"], match["arguments"] or "{")]
    if match["unwrapped"]:
        return markups.read(match["unwrapped"], closed=False)
    if not match["wrapped"]:
        return []
    opening = next(filter(match[0].startswith, _WRAPPERS))
    body = match[0].removeprefix(opening)
    inside = body.removesuffix(_WRAPPERS[opening])
    return markups.read(inside.strip(), closed=inside != body)


def _unknown(match: re.Match[str], tools: Container[str]) -> list[ToolCall]:
    if not (match["unknown"] or "").rstrip().endswith((">", "}", "]", ")")):
        return []
    words = re.findall(r"""(?<=["'>=:.\n])[\w-]+(?=["'<>({\n])""", match[0][:300])
    return [markups.unreadable(word) for word in words if word in tools][:1]


def _wrapped(text: str) -> str:
    """Only the tags that are in `text` go into a pattern, since compiling all of them is slow."""
    blocks = (
        rf'{re.escape(opening)}{_BODY}.*?(?:{re.escape(closing)}(?!\\|"[,}}])|\Z)'
        for opening, closing in _WRAPPERS.items()
        if opening in text
    )
    return "|".join(blocks) or "(?!)"


def _quoted(text: str) -> str:
    """Code, a quotation, or a thought that starts in the middle of a line."""
    thoughts = (
        rf"{re.escape(opening)}(?:.*?{re.escape(closing)}|(?![ ,.]).*)"
        for opening, closing in TAGS.items()
        if opening in text
    )
    return "|".join([CODE, r"^ ?>[^\n]*", *thoughts])


def _is_an_example(match: re.Match[str]) -> bool:
    start = match.end() - len(match[0].lstrip(" \t"))
    before = match.string[max(start - 200, 0) : start]
    after = match.string[match.end() : match.end() + 200].partition("\n")[0].strip()
    if re.search(_BEFORE_A_QUOTE, before):
        return True
    is_prose = bool(after) and not after.startswith(("<", "[TOOL"))
    return is_prose and (bool(before.rpartition("\n")[2].strip()) or not after[0].isupper())

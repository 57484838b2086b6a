"""Finding the calls that a local model wrote as text, because its server did not parse them.

- Only a reply with no structured call is searched: its text, or else the reasoning that its server
  set apart. Thinking that was left in the content never is.
- Markup in code, in a quotation or inside a sentence is an example, and stays text.
- A block that cannot be read becomes a faulty call, so it never passes for a final answer. So does
  the markup of an unknown family, if it ends the reply and names a real tool.
"""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from treadle.core.entries import ToolSchema
from treadle.core.messages import Part, Reasoning, Reply, Text, ToolCall
from treadle.core.tools import named_in
from treadle.wire import calls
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
_SIGNS = ("<", "[TOOL_CALLS]", "```tool_code", "to=functions.")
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


def recover(reply: Reply, tools: Sequence[ToolSchema] = ()) -> Reply:
    """A call with no markup around it counts only if it is to one of `tools`."""
    if reply.calls:
        return reply
    # Beside an answer, or in reasoning that was cut short, a call was only a thought.
    is_silent = not reply.text.strip() and reply.stop == "end"
    is_silent &= Text("") not in reply.parts  # All that `thoughts.parted` left of the content.
    parts: list[Part] = []
    found: list[ToolCall] = []
    for part in reply.parts:
        if isinstance(part, Text):
            parts.append(replace(part, text=_extract(part.text, found, tools)))
        else:
            if isinstance(part, Reasoning) and is_silent:
                _extract(part.text, found, ())
            parts.append(part)
    # What follows an unreadable call may be the inside of one of its values.
    end = next((number for number, call in enumerate(found, 1) if call.fault), None)
    return replace(reply, parts=calls.with_unique_ids((*parts, *found[:end]))) if found else reply


def _extract(text: str, found: list[ToolCall], tools: Sequence[ToolSchema]) -> str:
    """The text without its calls, which are added to `found`."""
    may_be_alone = text.rstrip().endswith(("}", "]", ")", "```")) or text.lstrip().startswith("{")
    if not may_be_alone and not any(sign in text for sign in _SIGNS):
        return text
    from treadle.wire import markups

    names = _names(tools)
    if alone := re.fullmatch(_ALONE, text.strip()):
        unmarked = markups.unmarked(alone["calls"].strip(), names, fenced=bool(alone["fence"]))
        if unmarked:
            found += unmarked
            return ""

    def take(match: re.Match[str]) -> str:
        made = [] if _is_in_a_sentence(match) else _calls_in(match, names)
        found.extend(made)
        return "" if made else match[0]

    known = len(found)
    rest = re.sub(_markup_pattern(text), take, text)
    if len(found) == known:
        rest = re.sub(rf"(?ms){_quoted_pattern(text)}|{_UNKNOWN}", take, text)
    return rest.strip() if len(found) > known else text


def _calls_in(match: re.Match[str], names: set[str]) -> list[ToolCall]:
    from treadle.wire import markups

    groups = match.groupdict()
    if groups.get("name"):
        return [calls.parse("", match["name"], match["arguments"] or "{")]
    if groups.get("unwrapped"):
        return markups.read(match["unwrapped"], closed=False)
    if groups.get("wrapped"):
        opening = next(filter(match[0].startswith, _WRAPPERS))
        body = match[0].removeprefix(opening)
        inside = body.removesuffix(_WRAPPERS[opening])
        return markups.read(inside.strip(), closed=inside != body)
    if groups.get("unknown") and match[0].rstrip().endswith((">", "}", "]", ")")):
        words = re.findall(r"""(?<=["'>=:.\n])[\w-]+(?=["'<>({\n])""", match[0][:300])
        return [markups.unreadable(word) for word in words if word in names][:1]
    return []


def _markup_pattern(text: str) -> str:
    """Only the tags that are in `text` go into it, since compiling all of them is slow."""
    wrapped = "|".join(
        rf'{re.escape(opening)}{_BODY}.*?(?:{re.escape(closing)}(?!\\|"[,}}])|\Z)'
        for opening, closing in _WRAPPERS.items()
        if opening in text
    )
    return rf"(?ms)(?P<wrapped>{wrapped or '(?!)'})|{_quoted_pattern(text)}|{_UNWRAPPED}|{_HARMONY}"


def _quoted_pattern(text: str) -> str:
    """Code, a quotation, or a thought that starts in the middle of a line."""
    thoughts = (
        rf"{re.escape(opening)}(?:.*?{re.escape(closing)}|(?![ ,.]).*)"
        for opening, closing in TAGS.items()
        if opening in text
    )
    return "|".join([CODE, r"^ ?>[^\n]*", *thoughts])


def _names(tools: Sequence[ToolSchema]) -> set[str]:
    """`use` names the tools that have no schema."""
    listed = (tool.description.partition("Tools:")[2] for tool in tools if tool.name == "use")
    return {*(tool.name for tool in tools), *named_in(" ".join(listed))}


def _is_in_a_sentence(match: re.Match[str]) -> bool:
    before = match.string[max(match.start() - 200, 0) : match.start()].rpartition("\n")[2]
    after = match.string[match.end() : match.end() + 200].partition("\n")[0].strip()
    if before.endswith(('"', "'", "“", "(")) or re.search(r"(?i)\b(like|as|e\.g\.),? $", before):
        return True
    is_prose = bool(after) and not after.startswith(("<", "[TOOL"))
    return is_prose and (bool(before.strip()) or not after[0].isupper())

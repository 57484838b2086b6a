"""Patterns for the stretches of a text in which a tag is only text: code, and a call's values.

They need the flags m and s. Only the tags that are in the text go into a pattern, since compiling
all of them is slow.
"""

import re

# How each family opens its calls, and closes them if it does.
WRAPPERS = {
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
BULLET = r"(?:[-*+]|\d+[.)]) +"
_FENCE = rf"^[ \t]*(?:{BULLET})?(?P<fence>`{{3,}}+|~{{3,}}+).*?(?:^[ \t]*(?P=fence)|\Z)"
_HTML_CODE = r"<(?P<element>code|pre)>(?:(?!<(?P=element)>).)*?</(?P=element)>"
_IN_TAGS = r"<function=.*?(?:</function>|\Z)|<invoke name=.*?(?:</invoke>|\Z)"
_STRING = r"""(?:":\s*|\w=)(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""


def code(text: str) -> str:
    """A stray backtick makes no pair with one inside a call that follows it."""
    openings = "|".join(re.escape(opening) for opening in WRAPPERS if opening in text) or "(?!)"
    into_a_call = rf"[^`\n]+?(?:{openings}){_BODY}[^`\n]*(?<![>}}\])])`"
    return rf"{_FENCE}|{_HTML_CODE}|``[^\n]*?``|`(?!{into_a_call})[^`\n]*`"


def wrapped(text: str) -> str:
    """Calls between a family's own tags."""
    blocks = (
        rf'{re.escape(opening)}{_BODY}.*?(?:{re.escape(closing)}(?!\\|"[,}}])|\Z)'
        for opening, closing in WRAPPERS.items()
        if opening in text
    )
    return "|".join(blocks) or "(?!)"


def values(text: str) -> str:
    """Whatever may hold a call's values, with or without markup."""
    return rf"{wrapped(text)}|{_IN_TAGS}|\A\s*\{{.*|{_STRING}"

"""Getting one file's new text out of the model.

It writes far better when asked afresh in plain words than after a plan in JSON, and better in a
code block than in a JSON string. A draft that is no good is asked for again in other words.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from treadle.small import imports
from treadle.small.blocks import code_in, is_over
from treadle.small.chat import Chat
from treadle.small.merging import merged
from treadle.small.passages import QUICK_TO_COPY
from treadle.small.source import Excerpt, Source, is_test, mentions
from treadle.small.task import Task
from treadle.tools.files.editing.placeholders import placeholder
from treadle.tools.files.editing.syntax import new_error

_SYSTEM = "You are a careful programmer. Do what is asked and nothing more."
DRAFTS = 3
_EXPLAIN = "Say in one sentence what has to change. Then give {0} in one code block, and stop."
_PLAIN = "Reply with only {0}, in one code block."
_MEND = "{1} has a bug. Reply with only the corrected code, in one code block."
_EXAMPLE = (
    f"sign.py:\n```python\ndef sign(n):\n    return n < 0\n```\n\nsign(2) should be True.\n\n"
    f"{_PLAIN.format('the updated sign.py')}",
    "```python\ndef sign(n):\n    return n > 0\n```",
)
"""Without one, it talks itself into a mistake before it gets to the code."""
_LAZY = r"(?im)^\W*(\.\.\. *)?\(?(the )?(rest of|existing|remaining|other) .*(code|file|unchanged)"
"""It counts even where no old line is lost, as in a new file, which `placeholder` lets by."""


class Writer:
    def __init__(self, chat: Chat, task: Task) -> None:
        self._chat = chat
        self._task = task
        self._explains = False

    def change_style(self) -> None:
        """Made to explain first, it is slower and more often wrong, but wrong in other cases."""
        self._explains = not self._explains

    async def write(
        self, target: Excerpt, others: Sequence[Excerpt], problem: str, *, must: bool
    ) -> str | None:
        """None if no draft was any good, or if the file need not change and was left alone."""
        task, old, sources = self._task, target.source, [each.source for each in others]
        prompt = task.prompt([*others, target] if old.text else others, problem)
        is_faulty = (
            must and bool(old.text) and bool(problem or (task.reports_fault and old.symbols))
        )
        advice, fault, doubtful = _advice_before(old, sources, task), "", None
        for _ in range(DRAFTS):
            closing = _EXPLAIN if self._explains else _MEND if is_faulty else _PLAIN
            closing = closing.format(_wanted(target, task), old.name)
            code = await draft(
                self._chat, task, f"{prompt}\n\n{advice}{fault}{closing}", target, others
            )
            text = old.text if code is None else merged(target, code, task)
            if text.strip() != old.text.strip() or (code == "" and not old.text):
                text = imports.completed(old.name, text, sources)
                if not (fault := _advice_after(old, text, sources, task)):
                    lost = [] if problem else _calls_lost(old.text, text, task)
                    if not lost:
                        return text
                    doubtful, fault = doubtful or text, f"Keep the use of {' and '.join(lost)}. "
                    continue
            elif must or code is None:
                self.change_style()
            else:
                break
            self._chat.vary()
        return doubtful


async def draft(
    chat: Chat, task: Task, prompt: str, target: Excerpt, others: Sequence[Excerpt]
) -> str | None:
    """The code in one reply."""
    examples = [_EXAMPLE] if prompt.endswith("code block.") else []
    chat.restart(task.system(_SYSTEM), examples)  # Shown its own mistake, it would copy that.
    reply = await chat.ask("code", prompt, until=partial(is_over, target=target, others=others))
    return code_in(reply.text, target, others)


def _wanted(target: Excerpt, task: Task) -> str:
    old = target.source
    if not old.text:
        return f"the new file {old.name}"
    functions = [each for each in old.symbols if each.kind == "function" and target.holds(each)]
    is_long = functions and len(target.brief) > QUICK_TO_COPY and not task.may_remove
    if target.is_whole and not is_long:
        return f"the updated {old.name}"
    if is_long and task.only_adds and task.says(r"\b(method|function|property|__\w+)"):
        return "the one new method" if functions[0].depth else "the one new function"
    if is_long and len(functions) > 1:
        return f"the functions of {old.name} that are new or changed, without the rest"
    if functions:
        return f"the new or changed code for {old.name}"
    return f"this part of {old.name}, updated"


def _advice_before(old: Source, others: Sequence[Source], task: Task) -> str:
    """What a small model does not see for itself."""
    if is_test(old.name) and (task.writes_tests or not old.text):
        return "A few assertions will do. "
    if old.name.endswith("ignore") and task.says(r"(?<![\w*])\.\w+ files\b"):
        return "A pattern for a file ending starts with *. "
    if not old.text and task.says(r"\bprints?\b"):
        return "It prints only what is asked, with no label. "
    if not task.says(r"\b(unused|dead)\b"):
        return ""
    everything = "\n".join(each.text for each in (old, *others))
    unused = [each.name for each in old.members(None) if mentions(everything, each.name) == 1]
    unused = imports.unused(old.text) if task.says(r"\bimport") else unused
    unused = [name for name in unused if task.names(name)] or unused
    return f"Unused: {', '.join(unused)}. " if unused else ""


def _advice_after(old: Source, text: str, others: Sequence[Source], task: Task) -> str:
    """How the next draft can avoid this one's fault. Empty if it has none."""
    if new_error(Path(old.name), old.text, text):
        return "Take care over the syntax. "
    leaves_out = re.search(_LAZY, text) and not re.search(_LAZY, old.text)
    is_lazy = leaves_out or placeholder(old.text, text, old.name)
    if is_lazy or (not old.symbols and not task.may_remove and len(text) < len(old.text) / 2 - 20):
        return "Keep all the rest, and write it out in full. "
    gained = _functions(Source(old.name, text)) - _functions(old)
    is_copied = any(gained & _functions(each) for each in others)
    if is_copied and not task.says(r"\b(move|copy|extract|split|inline|merge|like|same)\b"):
        return f"Write only what belongs in {old.name}. "
    if names := imports.undefined(old.name, text) - imports.undefined(old.name, old.text):
        return f"If you use {' or '.join(sorted(names))}, import or define it. "
    return ""


def _calls_lost(old: str, new: str, task: Task) -> list[str]:
    """Asked for one more check, it often writes that over the one that was there."""
    before, after = (Counter(re.findall(r"(\w+)\(", text)) for text in (old, new))
    if task.may_remove or task.reports_fault or after - before:
        return []
    return [name for name in before - after if not task.names(name)]


def _functions(source: Source) -> set[str]:
    return {each.name for each in source.members(None) if each.kind != "value"} - {"main"}

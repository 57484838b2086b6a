"""Having the model write a throwaway program, since its Python beats its shell and its sums."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from treadle.small import imports, trials
from treadle.small.chat import Chat
from treadle.small.source import Excerpt, Source
from treadle.small.task import Task
from treadle.small.writing import draft

_SCRIPT = Excerpt.whole(Source("script.py", ""))
_ONLY_CODE = "Reply with only one code block."
_REARRANGING = r"\b(sort|duplicate|dedup|unique|filter)"
_RESULT = "script_result.tmp"
_END = "END_OF_SCRIPT"
_SAMPLE_LINES = 6


async def script_for(
    chat: Chat, task: Task, root: Path, known: Sequence[Excerpt | str], problem: str
) -> str | None:
    """The command that runs it."""
    goal, then = "prints the answer" if task.is_question else "does this", ""
    if task.computes and task.says(_REARRANGING) and not task.is_question and len(task.paths) == 1:
        # Told to save in the file that it reads, it would empty that first.
        goal += f" and saves the result in {_RESULT}"
        then = f" && cp {_RESULT} {shlex.quote(task.paths[0])} && rm {_RESULT}"
    closing = f"Write a short Python script that {goal}, with only the standard library."
    prompt = task.prompt([_sample(each) for each in known], problem)
    code = await draft(chat, task, f"{prompt}\n\n{closing} {_ONLY_CODE}", _SCRIPT, ())
    if not code or _END in code:
        return None
    code = imports.completed(_SCRIPT.source.name, code, ())
    return f"{trials.python(root)} - <<'{_END}'{then}\n{code}{_END}"


def _sample(known: Excerpt | str) -> Excerpt | str:
    """Shown all the data, it would copy that into the script rather than read the file."""
    if isinstance(known, str):
        return known
    return Excerpt(known.source, 1, min(_SAMPLE_LINES, len(known.source.lines)))

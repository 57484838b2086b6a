"""What the user wants now, taken from the stored conversation."""

import re
from collections.abc import Sequence

from treadle.core.entries import APPROACH, KEEP_AFTER_COMPACTION, OPENING, ToolSchema
from treadle.core.messages import (
    Content,
    Image,
    Message,
    Note,
    Reply,
    Text,
    ToolResult,
    UserMessage,
)
from treadle.core.model import Request
from treadle.core.text import clip
from treadle.core.workspace import Workspace
from treadle.small.intent import Intent
from treadle.tools.registry import TOOLS

_EARLIER_MESSAGES, _EARLIER_SIZE = 6, 600
_NOTES, _NOTE_SIZE = 4, 2000
_STEP = (Reply, ToolResult)


class Task(Intent, frozen=True):
    attached: str
    images: tuple[Content, ...]
    earlier: str
    """The last few things that the user and the model said before."""
    notes: tuple[str, ...]
    objection: str
    """Why the last answer to this very request was not accepted: a failed check, say."""
    is_another_try: bool
    """Others are trying the same at once, so it has to differ from them."""
    instructions: str
    """All of the system prompt but its opening, which is about the usual tools."""
    tools: tuple[ToolSchema, ...]
    """Those that the user added."""

    @classmethod
    def of(cls, request: Request, workspace: Workspace, unfinished: str) -> "Task":
        """`unfinished` is the request that was under way, if the user has just added to it."""
        facts = workspace.conversation.facts
        opening = Note(str(facts.get(OPENING, "")))  # Of that, only the date is not found anyway.
        approach = Note(str(facts.get(APPROACH, "")))  # That is advice on steering a loop.
        earlier, current = _split([m for m in request.messages if m not in (opening, approach)])
        asked = [each for each in current if isinstance(each, UserMessage)]
        parts = [part for each in asked for part in each.attachments]
        answers = [index for index, each in enumerate(current) if _is_answer(each)]
        objections = _notes(current[answers[-1] :]) if answers else []
        standing = [facts[name] for name in facts if name.startswith(KEEP_AFTER_COMPACTION)]
        notes = [*standing, *_notes(current[: answers[0]] if answers else current)]
        if any(re.search(r"(?i)\b(today|date|year)\b", each.text) for each in asked):
            notes.append(opening.text.partition("\n")[0])
        said = [
            f"{'You' if _is_answer(each) else 'User'}: {clip(each.text, _EARLIER_SIZE)}"
            for each in earlier
            if isinstance(each, UserMessage) or _is_answer(each)
        ]
        return cls(
            text="\n".join(dict.fromkeys([unfinished, *(each.text for each in asked)])).strip(),
            attached="\n".join(part.text for part in parts if isinstance(part, Text)),
            images=tuple(part for part in parts if isinstance(part, Image)),
            earlier="\n".join(said[-_EARLIER_MESSAGES:]),
            notes=tuple(dict.fromkeys(note for note in notes if note and isinstance(note, str))),
            objection="\n".join(objections),
            is_another_try=bool(approach.text),
            instructions=request.prefix.system.partition("\n\n")[2],
            tools=tuple(t for t in request.prefix.tools if t.name not in (*TOOLS, "use")),
            read_only=bool(facts.get(f"{KEEP_AFTER_COMPACTION}mode")),
        )

    def system(self, opening: str) -> str:
        return f"{opening}\n\n{self.instructions}".strip()

    def prompt(self, known: Sequence[object], problem: str) -> str:
        """The request comes after what is known, where a small model heeds it best."""
        earlier = self.earlier and f"Earlier:\n{self.earlier}"
        sections = [*map(str, known), earlier, *self.notes, self.attached, self.text, problem]
        return "\n\n".join(filter(None, sections))


def _split(messages: Sequence[Message]) -> tuple[Sequence[Message], Sequence[Message]]:
    """After the last step that came before the user's last message."""
    last = max((i for i, each in enumerate(messages) if isinstance(each, UserMessage)), default=0)
    start = max((i + 1 for i in range(last) if isinstance(messages[i], _STEP)), default=0)
    return messages[:start], messages[start:]


def _is_answer(message: Message) -> bool:
    return isinstance(message, Reply) and not message.calls


def _notes(messages: Sequence[Message]) -> list[str]:
    return [clip(each.text, _NOTE_SIZE) for each in messages if isinstance(each, Note)][-_NOTES:]

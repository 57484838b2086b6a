"""Treadle's events, in an editor's terms."""

import re
from collections.abc import Iterator
from pathlib import Path

from acp import schema

from treadle.core.events import (
    ChildEvent,
    Event,
    Notice,
    ReasoningDelta,
    Retrying,
    TextDelta,
    TodosChanged,
    ToolOutput,
    ToolStarted,
)
from treadle.core.messages import Message, Reasoning, Reply, Text, ToolResult, UserMessage
from treadle.host.diffs import split_lines

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
    | schema.ConfigOptionUpdate
    | schema.UsageUpdate
)
CallContent = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)
_LIVE_TAIL = 4000
_KINDS: dict[schema.ToolKind, str] = {
    "read": "read ls view_symbol file_index lsp",
    "edit": "edit write multiedit apply_patch extract",
    "search": "grep glob",
    "execute": "bash powershell jobs",
    "fetch": "webfetch websearch",
    "think": "task todowrite todoread",
}


class Updates:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._running: dict[str, str] = {}  # Each open call's latest output.

    def of(self, event: Event) -> Iterator[Update]:
        match event:
            case TextDelta(text):
                yield schema.AgentMessageChunk(content=_text(text))
            case ReasoningDelta(text):
                yield schema.AgentThoughtChunk(content=_text(text))
            case Notice(text):
                yield aside(text)
            case Retrying(reason, seconds):
                yield aside(f"{reason} Starting this reply again in {seconds:g} s.")
            case ToolStarted():
                yield self._start(event)
            case ToolOutput(call_id, text):
                yield from self._progress(call_id, text)
            case ChildEvent(call_id, ToolStarted(name=name, title=title)):
                yield from self._progress(call_id, f"{name} {title}\n")
            case ToolResult():
                yield from self._finish(event)
            case TodosChanged(todos):
                entries = [
                    schema.PlanEntry(content=todo.text, status=todo.status, priority="medium")
                    for todo in todos
                ]
                yield schema.AgentPlanUpdate(entries=entries)

    def replayed(self, message: Message) -> Iterator[Update]:
        match message:
            case UserMessage(text):
                yield schema.UserMessageChunk(content=_text(text))
            case Reply(parts):
                for part in parts:
                    if isinstance(part, Text | Reasoning) and part.text:
                        delta = TextDelta if isinstance(part, Text) else ReasoningDelta
                        yield from self.of(delta(part.text))
            case _:
                yield from self.of(message)

    def diffs(self, unified: str) -> list[CallContent]:
        """Editors take texts, not diffs: each hunk becomes its own before and after."""
        hunks: list[CallContent] = []
        for before, after, body in _file_diffs(unified):
            path = str(self._root / (after or before or ""))
            for hunk in re.split(r"(?m)^@@ .*\n", body)[1:]:
                lines = split_lines(hunk.replace("\n\\ No newline at end of file\n", "\n"))
                old, new = (
                    "".join(x[1:] for x in lines if x[0] in signs) for signs in (" -", " +")
                )
                hunks.append(
                    schema.FileEditToolCallContent(
                        path=path, old_text=old if before else None, new_text=new
                    )
                )
        return hunks

    def _start(self, event: ToolStarted) -> Update:
        self._running[event.call_id] = ""
        kinds = (kind for kind, names in _KINDS.items() if event.name in names.split())
        return schema.ToolCallStart(
            tool_call_id=event.call_id,
            title=f"{event.name} {event.title}".strip(),
            kind=next(kinds, "other"),
            status="in_progress",
            locations=[schema.ToolCallLocation(path=path) for path in event.paths],
        )

    def _progress(self, call_id: str, text: str) -> Iterator[Update]:
        if call_id in self._running:
            self._running[call_id] = tail = (self._running[call_id] + text)[-_LIVE_TAIL:]
            yield schema.ToolCallProgress(tool_call_id=call_id, content=verbatim(tail))

    def _finish(self, result: ToolResult) -> Iterator[Update]:
        if result.call_id not in self._running:  # It was invalid, or is being replayed.
            yield self._start(ToolStarted(result.call_id, result.name, result.title))
        del self._running[result.call_id]
        yield schema.ToolCallProgress(
            tool_call_id=result.call_id,
            status="failed" if result.is_error else "completed",
            content=self.diffs(result.diff) or verbatim(result.text),
        )


def aside(text: str) -> Update:
    """Treadle's own words, set apart from the model's."""
    return said(f"\n\n{fenced(text)}\n\n")


def said(markdown: str) -> Update:
    return schema.AgentMessageChunk(content=_text(markdown))


def verbatim(text: str) -> list[CallContent]:
    return [schema.ContentToolCallContent(content=_text(fenced(text)))]


def fenced(text: str, language: str = "") -> str:
    """Editors render Markdown, so outside text goes in a fence that it cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=text)


def _file_diffs(unified: str) -> Iterator[tuple[str | None, str | None, str]]:
    header = r"(?m)^--- (?:a/(.*)|/dev/null)\n\+\+\+ (?:b/(.*)|/dev/null)\n(?=@@ )"
    _, *pieces = re.split(header, unified)
    return zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True)

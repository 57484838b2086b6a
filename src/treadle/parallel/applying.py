"""Applying isolated work, with a way out of each conflict."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from treadle.core.messages import Note, UserMessage
from treadle.core.questions import Ask, Option, Question
from treadle.core.text import clip, count, one_line
from treadle.parallel.copies import isolation_of
from treadle.subagents import Child
from treadle.undo.isolation.conflicts import MARKERS, Choice
from treadle.undo.isolation.isolation import Isolation
from treadle.undo.report import Report

Resolution = Literal["agent", "markers", "project", "copy", "leave"]
RESOLUTIONS: dict[Resolution, str] = {
    "agent": "Have the agent merge them",
    "markers": "Put conflict markers in the project",
    "project": "Take the project's side",
    "copy": "Take the agent's side",
    "leave": "Leave them for now, and apply the rest",
}
CANCELLED = Report("Nothing was applied.")
_MARKERS_WRITTEN = "Conflict markers are now in"
_NOTE_LIMIT = 3000


class Applying(Struct):
    _session: Child
    _has_asked: bool = False
    """An answer is only about the files in the question, and not those merged by hand."""

    @property
    def _isolation(self) -> Isolation:
        return isolation_of(self._session)

    async def choose(self, ask: Ask) -> Resolution | None:
        """Before anything is written, so that applying stays one step to undo. None cancels it."""
        if not (self._session.attended and (names := await self._isolation.conflicts())):
            return "leave"
        self._has_asked = True
        text = f"The project and the agent both changed {count(len(names), 'file')}. What now?"
        options = [Option(value, label) for value, label in RESOLUTIONS.items()]
        answer = await ask(Question("choice", text, options, detail="\n".join(names)))
        return answer.value if answer and answer.value in RESOLUTIONS else None

    async def merge_prompt(self) -> UserMessage | None:
        """Puts markers in the copy. None if there is no conflict that markers can show."""
        if not (names := await self._resolve("markers", by_agent=True)):
            return None
        return UserMessage(
            "The project changed while you worked, in lines that you changed too. In your copy,"
            f" both sides now stand between `{MARKERS[0]}` and `{MARKERS[2]}`. Merge them so that"
            f" what each meant is kept, and remove the markers, in: {', '.join(names)}"
        )

    async def apply(self, resolution: Resolution | None, *, commits: bool = True) -> Report:
        """The model is told what came of it."""
        if resolution is None:
            return CANCELLED
        names = []
        if resolution == "agent":
            if prompt := await self.merge_prompt():
                await self._session.run(prompt)
        elif resolution != "leave":
            names = await self._resolve(resolution)
        report = await self._session.changes.apply(commits=commits)
        if names:
            how = _MARKERS_WRITTEN if resolution == "markers" else f"The {resolution}'s side won in"
            advice = f"{how} {one_line(', '.join(names), 400)}."
            report = replace(report, advice=(advice, *report.advice))
        if report.files or report.merged or report.left or resolution != "leave":
            news = f"The user applied your work to the project.\n{report}"
            self._session.conversation.add(Note(clip(news, _NOTE_LIMIT)))
        return report

    async def _resolve(self, choice: Choice, *, by_agent: bool = False) -> list[str]:
        is_for_all = not self._has_asked
        return await self._isolation.resolve(choice, even_if_edited=is_for_all, by_agent=by_agent)


def is_finished(report: Report) -> bool:
    """False if it left a file, or markers."""
    return not (report.left or any(line.startswith(_MARKERS_WRITTEN) for line in report.advice))


def way_out(report: Report, command: str) -> list[str]:
    """Advice for a report with conflicts. `command` is what applies again."""
    if not report.left:
        return []
    choices = "|".join(name for name in RESOLUTIONS if name != "leave")
    return [f"Merge by hand on either side and apply again, or use `{command} {choices}`."]

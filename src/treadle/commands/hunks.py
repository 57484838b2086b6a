"""`/hunks`: keep, drop, edit or comment on each hunk of the last run."""

from itertools import groupby
from pathlib import Path

from treadle.commands.base import Outcome, Send
from treadle.core.entries import Fact
from treadle.core.errors import TreadleError, UsageError
from treadle.core.events import Notice
from treadle.core.messages import Note
from treadle.core.questions import Option, Question
from treadle.core.text import clip, count
from treadle.judging.hunks import Hunk, Rewrite, last_hunks, rewrite_file
from treadle.judging.last_run import REVIEW
from treadle.session import Session

_CHOICES = (
    Option("keep", "Keep"),
    Option("drop", "Drop", "put the old lines back"),
    Option("edit", "Edit", "in your editor"),
    Option("comment", "Comment", "it joins the next prompt"),
    Option("rest", "Keep this and the rest"),
)
_QUOTE_LIMIT, _NOTE_LIMIT = 2000, 20_000


async def hunks(session: Session, argument: str) -> Outcome:
    """Nothing is written before the last answer, so backing out changes nothing."""
    if not (found := await _found(session)):
        raise UsageError("The last run left no change. /diff BASE shows other changes.")
    rewrites: list[Rewrite] = []
    comments: list[tuple[Hunk, str]] = []
    for number, hunk in enumerate(found, 1):
        title = f"Hunk {number} of {len(found)}: {hunk.name}"
        choices = [each for each in _CHOICES if each.value != "edit" or hunk.is_editable]
        answer = await session.ask(Question("choice", title, choices, ["keep"], hunk.diff, "diff"))
        if answer is None:
            return "Nothing was changed."
        if answer.value == "rest":
            break
        if answer.value == "drop":
            rewrites.append(Rewrite(hunk))
        elif answer.value == "edit":
            text = (hunk.new or "").replace("\r\n", "\n")
            edited = await session.ask(Question("editor", hunk.name, default=[text]))
            if edited and edited.value != text:
                rewrites.append(Rewrite(hunk, edited.value))
        elif answer.value == "comment":
            said = await session.ask(Question("text", f"Your comment on {hunk.name}"))
            if said and said.value:
                comments.append((hunk, said.value))
    done = await _rewrite(session, rewrites)
    if comments:
        return _as_prompt(session, comments)
    return f"Kept {count(len(found) - done, 'hunk')}, and dropped or edited {done}."


async def _found(session: Session) -> list[Hunk]:
    recording, facts = session.changes.recording, session.conversation.facts
    await recording.catch_up()
    worker = recording.worker
    return await worker.do(lambda: last_hunks(worker.store, facts, session.root))


async def _rewrite(session: Session, rewrites: list[Rewrite]) -> int:
    """As one run, which undo can take back. Returns how many were carried out."""
    recording, sandbox = session.changes.recording, session.safety.guard.sandbox
    done: set[Rewrite] = set()

    async def write(of_file: list[Rewrite]) -> None:
        worker, why = recording.worker, "it has changed since the run"
        try:
            left = await worker.do(lambda: rewrite_file(worker.store, of_file))
        except TreadleError as error:
            left, why = of_file, str(error)
        done.update(set(of_file) - set(left))
        for each in left:
            yours = f"\nYour version was:\n{each.text}" if each.text else ""
            session.emit(Notice(f"A hunk of {each.hunk.name} stays: {why}{yours}", "warning"))

    async def work() -> None:
        paths = list(dict.fromkeys(each.hunk.change.path for each in rewrites))
        by_change = [list(group) for _, group in groupby(rewrites, lambda each: each.hunk.change)]
        async with sandbox.allow_unsandboxed_writes(), recording.step(paths, sweeps=False) as step:
            if step:
                session.conversation.add(Fact(REVIEW + step.run, True))
            for of_file in reversed(by_change):  # A file may have several, which go in reverse.
                await write(of_file)

    if rewrites:
        await session.runs.perform(work)
    if notes := [_note(session, each.hunk, each.text) for each in rewrites if each in done]:
        session.conversation.add(Note(clip("\n\n".join(notes), _NOTE_LIMIT)))
    return len(done)


def _note(session: Session, hunk: Hunk, text: str | None) -> str:
    if text is None:
        return f"The user dropped this change:\n{_quoted(session, hunk, hunk.diff)}"
    place = f"{hunk.name}, from line {hunk.start + 1}"
    return f"The user rewrote your change to {place}, so:\n{_quoted(session, hunk, text)}"


def _as_prompt(session: Session, comments: list[tuple[Hunk, str]]) -> Send:
    """The hunks are not typed text, in which an `@path` of the model's would attach that file."""
    quotes = (_quoted(session, hunk, hunk.diff) for hunk, _ in comments)
    session.inbox.add_note("\n\n".join(["The hunks that the user comments on, in order:", *quotes]))
    lines = (f"{hunk.name}:{hunk.start + 1}: {comment}" for hunk, comment in comments)
    return Send("\n\n".join(["Address these comments on your changes.", *lines]))


def _quoted(session: Session, hunk: Hunk, text: str) -> str:
    if session.workspace.hides(Path(hunk.change.path)):
        return f"[{hunk.name} is secret]"
    return clip(text.rstrip("\n"), _QUOTE_LIMIT)

"""Which stored conversation a session is on, and the moves between conversations."""

from __future__ import annotations

from typing import TYPE_CHECKING

from treadle.agent.conversation import Conversation
from treadle.app.history.context import Context
from treadle.core.entries import Answered, Entry
from treadle.core.errors import UsageError
from treadle.core.events import Notice, Switched
from treadle.core.hooks import ConversationChanged, RunStart
from treadle.core.messages import Message
from treadle.core.questions import Answer, Question
from treadle.core.text import one_line, well_formed
from treadle.store import catalogue
from treadle.store.branch import Branch, new_id
from treadle.store.catalogue import Saved
from treadle.store.claim import Claim
from treadle.store.database import Database

if TYPE_CHECKING:
    from treadle.app.history.tree import Tree
    from treadle.app.session import Session


class History:
    def __init__(self, session: Session, resume: str | None) -> None:
        parent = session.parent
        self.database: Database = parent.history.database if parent else Database(session.home)
        self.context = Context(session)
        self._session = session
        self._resume = resume
        self._claim = Claim(session.home)
        self._load(self.blank())
        session.hooks.on(RunStart, self._start_writing)

    async def open(self) -> None:
        if self._resume is not None:
            self._load(await self._stored(self._resume))

    async def close(self) -> None:
        self._claim.release()
        if self._session.parent is None:
            self.database.close()

    @property
    def context_tokens(self) -> int:
        return self.conversation.tokens

    @property
    def name(self) -> str:
        return self.branch.saved.name

    @property
    def tree(self) -> Tree:
        """This session's earlier points and abandoned branches."""
        from treadle.app.history.tree import Tree

        return Tree(self._session)

    def entries(self) -> list[Entry]:
        """Everything on the path, read from the store."""
        return self.branch.entries()

    def transcript(self) -> list[Message]:
        """Every message on the path, as it was before any compaction."""
        return [entry for entry in self.entries() if isinstance(entry, Message)]

    def sessions(self, *, everywhere: bool = False) -> list[Saved]:
        """This folder's sessions. The latest comes first."""
        return catalogue.listed(self.database, None if everywhere else self._session.project)

    def remember_keys(self) -> None:
        """Make `core.secrets` know today's keys, and those that got into the store in the past."""
        self._session.models.remember_keys()
        self.database.remember_keys()

    def keep_words(self, question: Question, answer: Answer | None) -> None:
        """A reason for a refusal, or an answer to the model, must outlive a summary."""
        if answer and self._session.runs.busy:
            from_model = question.kind == "text" and question.call_id
            if (text := answer.value if from_model else answer.message).strip():
                text = text if from_model else f"No. {text}"
                self.conversation.add(Answered(one_line(question.text, 400), well_formed(text)))

    def rename(self, name: str) -> None:
        name = one_line(name)
        if name.casefold() == catalogue.LATEST:
            raise UsageError(f"{name!r} always means a folder's latest session. Use another name.")
        self.branch.rename(name)

    async def new(self) -> None:
        self.settle()
        await self.switch(self.blank())

    async def resume(self, wanted: str = "") -> None:
        """`wanted` is an id, its start, a name or "latest". With none, the user picks."""
        self.settle()
        await self.switch(await self._stored(wanted))

    async def clone(self) -> None:
        self.settle()
        await self.switch(self.branch.clone())

    def settle(self) -> None:
        """Get ready to leave this point. News that is still waiting belongs to it."""
        self._session.runs.require_idle()
        notes = self._session.inbox.notes
        if notes and self.conversation.messages:
            self.branch.extend(notes)
            self._load(self.branch)
            notes.clear()

    async def switch(self, branch: Branch) -> None:
        self._load(branch)
        await self._session.hooks.fire(ConversationChanged())
        self._session.emit(Switched(self.branch.id))

    def write_alongside(self) -> None:
        """Add news even if another process has this session open. It learns it at its next run."""
        self.branch.claim = None

    def blank(self) -> Branch:
        """A new session of this folder, not yet stored or switched to."""
        session = self._session
        parent = session.parent.id if session.parent else None
        return self._branch(Saved(new_id(), session.project, parent=parent))

    def _branch(self, saved: Saved) -> Branch:
        claim = None if self._session.parent else self._claim
        return Branch(self.database, saved, self._session.emit, claim)

    def _load(self, branch: Branch) -> None:
        self.conversation = Conversation(branch, self._session.emit, branch.entries())
        self.branch = branch
        if branch.saved.head is None:
            self._claim.release()
        else:  # If someone else has it, the first write forks.
            self._claim.take(branch.id)

    async def _stored(self, wanted: str) -> Branch:
        session = self._session
        if not wanted:
            from treadle.app.history.picking import pick_session

            if not (wanted := await pick_session(session)):
                raise UsageError("No session was chosen. `treadle sessions` lists their ids.")
        saved = catalogue.find(self.database, session.project, wanted)
        branch = self._branch(saved)
        if saved.folder == session.project:
            return branch
        from treadle.store.adoption import adopt

        copy = adopt(self.blank(), branch.entries(), saved.name)
        news = f"{saved.id} belongs to {saved.folder}, so its conversation goes on in a copy here."
        session.emit(Notice(news))
        return copy

    async def _start_writing(self, hook: RunStart) -> None:
        if self.branch.catch_up():
            self._load(self.branch)
        self.branch.mark_used()

"""The base of every tool that changes files."""

from treadle.core.errors import ToolError
from treadle.core.tools import Call, Output, Tool
from treadle.tools.document import Change, Document, fingerprint


class EditingTool(Tool):
    """A subclass says what the files should become. Showing and writing that happens here."""

    def changes(self, call: Call) -> list[Change]:
        """Worked out afresh from the disk each time, so that a user's save is never lost."""
        raise NotImplementedError

    async def preview(self, call: Call) -> str:
        from treadle.tools.files.editing.commit import preview

        return await preview(self.changes, call)

    async def run(self, call: Call) -> Output:
        from treadle.tools.files.editing.commit import commit

        return await commit(self.changes, self.effects(call).writes, call)


def require_seen(document: Document, call: Call) -> None:
    """For a change that has no text to match: the model and the user must have judged this file."""
    if is_stale(document, call):
        name = call.shown(document.path)
        raise ToolError(f"{name} has changed since you saw it. Read it again first.")


def is_stale(document: Document, call: Call) -> bool:
    if document.data is None:
        return False
    seen = call.workspace.conversation.seen.get(str(document.path))
    previewed = call.previewed.get(document.path, document.data)
    return seen not in (None, fingerprint(document.data)) or previewed != document.data

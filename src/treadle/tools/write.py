from treadle.core.errors import ToolError
from treadle.core.tools import Call, Effects
from treadle.tools.editing.document import Change, Document, fingerprint, newline_of
from treadle.tools.editing.tool import EditingTool


class Write(EditingTool):
    """Create or overwrite a file."""

    path: str
    content: str

    def effects(self, call: Call) -> Effects:
        return Effects(writes=[call.resolve(self.path)])

    def changes(self, call: Call) -> list[Change]:
        document = Document.load(call.resolve(self.path))
        if _changed_unseen(document, call):
            raise ToolError(f"{self.path} has changed since you saw it. Read it again first.")
        content = self.content
        if document.data is not None:
            content = content.removeprefix("\ufeff")
        if newline_of(document.text) == "\r\n":
            content = content.replace("\r\n", "\n").replace("\n", "\r\n")
        return [Change(document, content)]


def _changed_unseen(document: Document, call: Call) -> bool:
    if document.data is None:
        return False
    seen = call.workspace.conversation.seen.get(str(document.path))
    previewed = call.previewed.get(document.path, document.data)
    return seen not in (None, fingerprint(document.data)) or previewed != document.data

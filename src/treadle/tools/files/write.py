from treadle.core.errors import ToolError
from treadle.core.tools import Call, Effects
from treadle.tools.document import Change, Document, newline_of
from treadle.tools.files.editing.tool import EditingTool


class Write(EditingTool):
    """Create or overwrite a file."""

    path: str
    content: str

    def effects(self, call: Call) -> Effects:
        return Effects(writes=[call.resolve(self.path)])

    def changes(self, call: Call) -> list[Change]:
        if self.path.endswith("/"):
            raise ToolError("path names a folder. Writing a file creates the folders above it.")
        document = Document.load(call.resolve(self.path))
        content, remark = self.content, ""
        if document.data is not None:
            from treadle.tools.files import overwriting

            content = content.removeprefix("\ufeff")
            remark = overwriting.check(document, content, call)
        if newline_of(document.text) == "\r\n":
            content = content.replace("\r\n", "\n").replace("\n", "\r\n")
        return [Change(document, content, remark=remark)]

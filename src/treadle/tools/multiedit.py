from msgspec import Struct

from treadle.core.errors import ToolError
from treadle.core.tools import Call, Effects
from treadle.tools.editing.document import Change, Document
from treadle.tools.editing.replacing import replace
from treadle.tools.editing.tool import EditingTool
from treadle.tools.reading.locate import missing


class Replacement(Struct, forbid_unknown_fields=True):
    old_text: str
    new_text: str
    replace_all: bool = False


class MultiEdit(EditingTool):
    """Make several edits to one file, in order, all or nothing. Each works like edit, on the text
    that the one before it left."""

    path: str
    edits: list[Replacement]

    def effects(self, call: Call) -> Effects:
        return Effects(writes=[call.resolve(self.path)])

    def changes(self, call: Call) -> list[Change]:
        if not self.edits:
            raise ToolError("edits is empty.")
        document = Document.load(call.resolve(self.path))
        if document.data is None and self.edits[0].old_text:
            raise missing(call.workspace, document.path)
        text = document.text
        for number, edit in enumerate(self.edits, 1):
            try:
                text = replace(text, edit.old_text, edit.new_text, every=edit.replace_all)
            except ToolError as error:
                raise ToolError(f"Nothing was changed. Edit {number}: {error}") from None
        return [Change(document, text)]

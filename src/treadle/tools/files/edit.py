from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict

from treadle.core.errors import ToolError
from treadle.core.messages import Json
from treadle.core.tools import Call, Effects, Item
from treadle.tools.document import Change, Document
from treadle.tools.files.editing.tool import EditingTool, require_seen


class Replacement(Struct, forbid_unknown_fields=True, kw_only=True):
    path: str | None = None
    old_text: str | None = None
    through: str | None = None
    new_text: str
    replace_all: bool = False

    def flat(self, path: str) -> Json:
        given = {name: value for name, value in asdict(self).items() if value}
        return {"old_text": "", "new_text": ""} | given | {"path": path}

    def applied(self, so_far: Change, call: Call) -> Change:
        from treadle.tools.files.editing.replacing import appended, edited, passage

        old = self.old_text
        if self.through and (self.replace_all or not old):
            raise ToolError("through needs old_text, and cannot go with replace_all.")
        if old is None:
            return appended(so_far, self.new_text)
        if self.through and so_far.text:
            require_seen(so_far.document, call)  # No match vouches for the lines in between.
            old = passage(so_far.text, old, self.through)
        return edited(so_far, old, self.new_text, call, every=self.replace_all)


class EditOne(EditingTool):
    """Replace old_text, which must match once, with new_text."""

    path: str
    old_text: str
    new_text: str
    replace_all: bool = False
    through: str | None = None

    def effects(self, call: Call) -> Effects:
        return Effects(writes=[call.resolve(self.path)])

    def changes(self, call: Call) -> list[Change]:
        as_it_is = Change.none(Document.load(call.resolve(self.path)))
        return [Replacement(**asdict(self)).applied(as_it_is, call)]


class Edit(EditingTool):
    """Replace text in any number of files, all or nothing. old_text must match once; through
    extends it to the end of that later text. With no old_text, new_text is appended."""

    flat_form = EditOne

    edits: list[Replacement]
    path: str | None = None

    def title(self) -> str:
        return ", ".join(dict.fromkeys(self._names()))

    def effects(self, call: Call) -> Effects:
        return Effects(writes=list(dict.fromkeys(map(call.resolve, self._names()))))

    def items(self, call: Call) -> list[Item]:
        """Under the name `multiedit`, hooks expect a list."""
        named = zip(self._names(), self.edits, strict=True)
        edits = [edit.flat(name) for name, edit in named]
        if call.name == "multiedit":
            arguments = {"edits": edits} | ({"path": self.path} if self.path else {})
            return [Item(arguments, tuple(self.effects(call).writes))]
        return [Item(edit, (call.resolve(edit["path"]),)) for edit in edits]

    def changes(self, call: Call) -> list[Change]:
        """Every edit is tried, so that one more call can put all the faults right."""
        changes: dict[Path, Change] = {}
        faults: dict[str, list[str]] = defaultdict(list)
        for number, (name, edit) in enumerate(zip(self._names(), self.edits, strict=True), 1):
            path = _first_name(call.resolve(name), changes)
            try:
                so_far = changes.get(path) or Change.none(Document.load(path))
                changes[path] = edit.applied(so_far, call)
            except ToolError as error:
                faults[str(error)].append(str(number))
        if faults:
            lines = (f"Edit {', '.join(numbers)}: {fault}" for fault, numbers in faults.items())
            raise ToolError("Nothing was changed. " + "\n\n".join(lines))
        return list(changes.values())

    def _names(self) -> list[str]:
        """An edit with no path goes to the call's, or failing that to that of the edit before."""
        if not self.edits:
            raise ToolError("edits is empty.")
        names, name = [], None
        for edit in self.edits:
            name = edit.path or self.path or name
            if not name:
                raise ToolError("Give path.")
            names.append(name)
        return names


def _first_name(path: Path, others: Iterable[Path]) -> Path:
    """Hard links, and other letter case on some systems, give one file several names."""
    twins = (other for other in others if path.exists() and other.exists() and path.samefile(other))
    return next(twins, path)

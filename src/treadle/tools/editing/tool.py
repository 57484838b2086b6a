"""The base of every tool that changes files."""

from treadle.core.tools import Call, Output, Tool
from treadle.tools.editing.document import Change


class EditingTool(Tool):
    """A subclass says what the files should become. Showing and writing that happens here."""

    def changes(self, call: Call) -> list[Change]:
        """Worked out afresh from the disk each time, so that a user's save is never lost."""
        raise NotImplementedError

    async def preview(self, call: Call) -> str:
        from treadle.tools.editing.commit import preview

        return await preview(self.changes, call)

    async def run(self, call: Call) -> Output:
        from treadle.tools.editing.commit import commit

        return await commit(self.changes, call)

"""A guard: file tools may read lock files and migrations, but not change them."""

from treadle import Blocked

PROTECTED = ("*.lock", "migrations/*")
READERS = ("read", "grep", "glob", "ls", "view_symbol", "file_index", "lsp")


def setup(api):
    @api.on("before_tool")
    def protect(call):
        for path in call.paths:
            if call.tool not in READERS and any(map(path.match, PROTECTED)):
                raise Blocked(f"{path.name} is generated. Change its source instead.")

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from treadle.core.tools import Call, Output, Tool, ToolSpec

if TYPE_CHECKING:
    from treadle.app.session import Session


class SetTools(Tool):
    """Choose the whole set of tools that have schemas; the others stay within reach of use. It
    costs a cache miss, so do it only if calls through use keep failing."""

    tools: list[str]

    def title(self) -> str:
        return " ".join(self.tools)

    async def run(self, call: Call) -> Output:
        tools = cast("Session", call.workspace).tools
        await tools.choose(self.tools)
        return Output(f"Tools with schemas: {' '.join([*await tools.travelling(), 'use'])}")


def spec(session: Session) -> ToolSpec:
    return ToolSpec.of("set_tools", SetTools)

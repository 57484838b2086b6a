"""What `Session` itself sees to."""

import pytest

from harness.server import call
from treadle import TreadleError


async def test_a_session_that_was_not_opened_refuses_to_run(treadle, server):
    with pytest.raises(TreadleError, match="async with"):
        await treadle.session().run("Go.")
    assert server.requests == []


async def test_a_tool_may_take_a_tuple(treadle, server):
    def repeat(what: tuple[int, str]) -> str:
        """Repeat a text."""
        return what[0] * what[1]

    server.play(call("repeat", what=[2, "ab"]), "Done.")
    async with treadle.session(tools=[repeat]) as session:
        await session.run("Go.")
    assert server.results == ["abab"]

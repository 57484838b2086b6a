"""`--view` on a terminal: a whole session, printed as the UI would show it."""

from collections.abc import Sequence

from prompt_toolkit.output import create_output

from treadle.core.messages import Message
from treadle.tui.device.paint import Painter, colour_depth
from treadle.tui.render.replay import replay, spaced


def view(messages: Sequence[Message], theme: str) -> None:
    output = create_output()
    lines = spaced(replay(messages, output.get_size().columns, folded=False))
    output.write_raw(Painter(theme, colour_depth(output)).text(lines))
    output.flush()

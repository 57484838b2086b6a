from treadle.core.questions import Option, Question
from treadle.core.tools import Call, Output, Tool


class AskUser(Tool):
    """Ask the user something that only they can settle. They may pick one of the options, or answer
    in their own words."""

    question: str
    options: tuple[str, ...] = ()

    async def run(self, call: Call) -> Output:
        options = [Option(option, option) for option in self.options]
        answer = await call.workspace.ask(Question("text", self.question, options, call_id=call.id))
        if answer and answer.value.strip():
            return Output(f"The user answered: {answer.value}")
        return Output("Nobody answered. Decide for yourself, go on, and say what you assumed.")

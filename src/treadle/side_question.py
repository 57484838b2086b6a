"""`/btw`: a question that is answered from the cached conversation, and never enters it."""

from msgspec.structs import replace

from treadle.agent.conversation import Conversation
from treadle.agent.masking import masked
from treadle.core.errors import TreadleError
from treadle.core.events import ignore
from treadle.core.messages import UserMessage
from treadle.core.model import Model

_FRAME = (
    "A side question, apart from the work: answer it briefly from what you know now. Call no tool;"
    " any call above without a result is still running."
)


async def answer(question: UserMessage, conversation: Conversation, model: Model) -> str:
    framed = masked(replace(question, text=f"{_FRAME}\n\n{question.text}"))
    request = conversation.request()
    request = replace(request, messages=(*request.messages, framed), purpose="side")
    reply = await model.reply(request, ignore)
    if not reply.text.strip():
        raise TreadleError("The model could not answer that without tools. Ask it as a prompt.")
    return reply.text.strip()

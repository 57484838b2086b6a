"""A typed function as a tool: its parameters are the arguments, and its docstring is the manual."""

import inspect
import re
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from treadle.core.entries import ToolSchema
from treadle.core.errors import UsageError
from treadle.core.messages import Json
from treadle.core.tools import Call, Effects, Output, Tool, ToolSpec
from treadle.extensions.calling import invoke


class FunctionCall(Tool):
    function: Callable[..., object]
    arguments: Json
    read_only: bool

    def title(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.arguments.items())

    def effects(self, call: Call) -> Effects:
        return Effects(opaque=not self.read_only)

    async def preview(self, call: Call) -> str:
        return "\n".join(f"{name} = {value!r}" for name, value in self.arguments.items())

    async def run(self, call: Call) -> Output:
        result = await invoke(self.function, **self.arguments)
        if isinstance(result, Output):
            return result
        if result is None or isinstance(result, str):
            return Output(result or "")
        return Output(msgspec.json.encode(result, enc_hook=str).decode())


def as_tool(function: Callable[..., object], *, read_only: bool = False) -> ToolSpec:
    """Unless it is `read_only`, a call is judged and recorded as an MCP tool's is."""
    name = getattr(function, "__name__", "")
    if not re.fullmatch(r"[A-Za-z_]\w{0,63}", name, re.ASCII):
        raise UsageError(f"A tool needs a name of at most 64 letters and digits: {function!r}.")
    try:
        shape = _shape(function)
        parameters = ToolSpec.of(name, shape).schema.parameters
    except (TypeError, NameError, RecursionError) as error:
        why = str(error).rpartition("\n")[2]  # Before that is advice for msgspec's own users.
        raise UsageError(f"{name} cannot be a tool: {why}") from None

    def parse(arguments: Json) -> Tool:
        values = msgspec.structs.astuple(msgspec.convert(arguments, shape))
        named = zip(shape.__struct_encode_fields__, values, strict=True)
        return FunctionCall(function, {key: v for key, v in named if key in arguments}, read_only)

    return ToolSpec(ToolSchema(name, inspect.getdoc(function) or "", parameters), parse, read_only)


def _shape(function: Callable[..., object]) -> Any:
    """A struct of the parameters. Fields are numbered, so that none shadows a method of `Tool`."""
    fields = [(f"field_{n}", *field) for n, field in enumerate(_fields(function))]
    return msgspec.defstruct("Arguments", fields, bases=(Tool,), kw_only=True)


def _fields(function: Callable[..., object]) -> Iterator[tuple[Any, Any]]:
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"its parameter `{parameter}` cannot be passed by name.")
        if parameter.annotation is parameter.empty:
            raise TypeError(f"its parameter `{name}` has no type.")
        # Only given arguments are passed on, so the function fills in its own defaults.
        default = msgspec.NODEFAULT if parameter.default is parameter.empty else None
        yield parameter.annotation, msgspec.field(name=name, default=default)

"""A final answer that is JSON of the user's schema."""

import json
import re
from pathlib import Path
from typing import NoReturn

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from treadle.core.errors import Halted, UsageError
from treadle.core.hooks import BeforeFinish
from treadle.core.text import one_line
from treadle.host.files import read_document

MAX_MISSES = 3


class OutputSchema:
    def __init__(self, path: Path) -> None:
        try:
            schema = json.loads(read_document(path))
            if not isinstance(schema, dict):
                raise ValueError("it must be an object")
            dialect = validator_for(schema, default=Draft202012Validator)
            dialect.check_schema(schema)
        except (ValueError, RecursionError, SchemaError) as error:
            reason = error.message if isinstance(error, SchemaError) else error
            raise UsageError(f"{path} is not a JSON Schema: {reason}.") from None
        # An empty registry, because the default one would fetch any `$ref` from the network.
        self._validator = dialect(schema, registry=Registry())
        self._misses = 0
        compact = json.dumps(schema, separators=(",", ":"), ensure_ascii=False)
        self.instruction = (
            f"This time, your final answer must be only JSON of this schema: {compact}"
        )

    @staticmethod
    def bare(answer: str) -> str:
        """The answer without the code fence that models like to put around it."""
        fenced = re.fullmatch(r"```\w*\n(.*)```", answer.strip(), re.DOTALL)
        return (fenced[1] if fenced else answer).strip()

    async def judge(self, hook: BeforeFinish) -> str | None:
        if not (problem := self._problem(self.bare(hook.answer))):
            return None
        if self._misses == MAX_MISSES:
            raise Halted(f"The answer still does not fit the output schema: {problem}")
        self._misses += 1
        return f"The answer does not fit the schema: {problem}\nSend only the corrected JSON."

    def _problem(self, text: str) -> str | None:
        try:
            value = json.loads(text, parse_constant=_refuse)
            error = best_match(self._validator.iter_errors(value))
        except (ValueError, RecursionError) as mistake:
            return f"it is not JSON ({mistake})."
        except Unresolvable as missing:
            raise UsageError(f"The output schema refers outside itself: {missing}") from None
        return f"at {error.json_path}, {one_line(error.message, 500)}." if error else None


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is no JSON value")

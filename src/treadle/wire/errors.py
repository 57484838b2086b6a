"""Telling a provider's failures apart, whatever shape it reports them in."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from treadle.core import values
from treadle.core.errors import Failure, ProviderError
from treadle.core.secrets import redact
from treadle.core.text import one_line

_QUOTA = (
    r"insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_(exceeded|reached)"
    r"|billing_error|credit balance is too low|specified api usage limits|usagelimiterror"
    r'|servicequotaexceeded|"quotaid":"\w*perday|limit: 0\b|"code":"?1308\b'
)
_RATE_LIMIT = r"rate.?limit|throttl|slow_down|too many requests|resource_exhausted"
_WINDOW = (
    r"(?:context[ _](?:length|size|window|limit)|(?:model|prompt|sequence|allowed) length"
    r"|model token limit|n_ctx)"
)
_OVERFLOW = (
    rf"(?:exceed|longer than|greater than|larger than)[^.\"]{{0,40}}{_WINDOW}"
    rf"|{_WINDOW}[ _](?:has been |was |is )?(?:exceed|overflow|of only)|>= ?n_ctx"
    r"|(prompt|input) (is )?too long|request_too_large|maximum (context|prompt) length"
    r"|(input|prompt) tokens? (count.{0,40})?exceed|prompt token count of|prompt exceeds max length"
    r"|too.many.(prompt.)?tokens|reduce the length of the messages|too large for model with"
    r'|range of input length should be|"code":"?1261\b|`inputs` (must have less|tokens \+)'
)
# One request is larger than all that the account may use in a minute, so waiting cannot help.
_OVER_THE_RATE = r"request too large.{0,200}limit:? \d+, requested"
_STATED_WINDOW = (
    rf"(?:{_WINDOW}|token limit|tokens allowed)(?: is| of| only|:| |\()+(\d++)(?! \+)"
    r"|(?:\d > |tokens > |model with |(?:the|configured) limit of |while limit is |cannot exceed "
    r"|should be \[1 |\): limit:? |must be <= |must have less than )(\d+)"
)
_AUTH = r"api.key.(not.valid|invalid)|(incorrect|invalid).api.key|authentication_error"
_OVERLOAD = r"overloaded|serviceunavailable|over capacity"
_REFUSED_INPUT = r"invalid_request|validationexception|image input|multimodal|jinja exception"
_REFUSED_REASONING = (
    r"invalid .?signature.? in .?thinking|bound to a different conversation"
    r"|invalid .?data.? in .?redacted_thinking|thinking.? blocks .{0,60}cannot be modified"
    r"|encrypted.content|thought.?signature|of type 'reasoning' was provided without"
    r"|final block in an assistant message cannot be .?thinking|reasoningcontent"
)
# These quote the request or the model's own words, which may say anything.
_ECHOES = ("input", "failed_generation")


class ReplyOverflow(ProviderError):
    """The window filled up during the reply, so the prompt itself did fit."""


def http_error(status: int, headers: Mapping[str, str], body: bytes) -> ProviderError:
    """`headers` have lower-case names."""
    value: Any = body.decode(errors="replace")
    if 300 <= status < 400 and (location := headers.get("location")):
        value = f"The server redirects to {location}. If that is right, correct the base URL."
    with suppress(ValueError):
        value = values.storable(values.decode(value))
    return _classify(value, status, headers)


def stream_error(value: Any) -> ProviderError:
    """An error that arrived inside a stream that had begun with HTTP 200."""
    codes = [value.get("status_code"), value.get("code")] if isinstance(value, dict) else []
    status = next((code for code in codes if isinstance(code, int) and 400 <= code < 600), None)
    return _classify(values.storable(value), status, {})


def refuses_reasoning(error: ProviderError) -> bool:
    return error.kind == "bad_request" and bool(re.search(_REFUSED_REASONING, str(error).lower()))


def stated_window(error: ProviderError) -> int | None:
    """The most tokens that the server takes, if its refusal says."""
    found = re.search(_STATED_WINDOW, str(error).lower().replace(",", ""))
    return int(found[1] or found[2]) if found else None


def _classify(value: Any, status: int | None, headers: Mapping[str, str]) -> ProviderError:
    evidence = (
        f"{headers.get('x-amzn-errortype', '')} {values.encode(_without_echoes(value))}".lower()
    )
    kind = _kind(status, evidence)
    message = one_line(redact(_message(value)), 600) or "no explanation"
    if kind == "context_overflow" and (window := re.search(r'"n_ctx":(\d{1,9})', evidence)):
        message += f" (n_ctx: {window[1]})"  # llama.cpp may give it only as a field.
    retryable = {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
    if "tool_use_failed" in evidence:  # The server refused the model's own call: sample again.
        retryable = True
    return ProviderError(
        kind,
        f"{message} (HTTP {status})" if status else message,
        retry_after=_retry_after(headers, evidence),
        retryable=retryable,
    )


def _without_echoes(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_echoes(item) for name, item in value.items() if name not in _ECHOES}
    return list(map(_without_echoes, value)) if isinstance(value, list) else value


def _kind(status: int | None, evidence: str) -> Failure:
    if status in (404, 405):  # A probe gets these at many starts, and needs no pattern compiled.
        return "bad_request"
    if status == 402 or re.search(_QUOTA, evidence):
        return "quota"
    if re.search(_OVER_THE_RATE, evidence):
        return "context_overflow"
    if status == 429 or (status != 413 and re.search(_RATE_LIMIT, evidence)):
        return "rate_limit"
    if status == 413 or re.search(_OVERFLOW, evidence):
        return "context_overflow"
    if status in (401, 403) or re.search(_AUTH, evidence):
        return "auth"
    if status in (503, 529) or re.search(_OVERLOAD, evidence):
        return "overloaded"
    if status is None or status >= 500:
        return "bad_request" if re.search(_REFUSED_INPUT, evidence) else "transient"
    return "transient" if status in (408, 409) else "bad_request"


def _message(value: Any) -> str:
    if isinstance(value, list) and value:
        return _message(value[0])
    if not isinstance(value, dict):
        title = re.search(r"(?i)<title>([^<]+)</title>", str(value))  # A gateway's own page.
        return title[1] if title and str(value).lstrip().startswith("<") else str(value)
    metadata = value.get("metadata")
    upstream = metadata.get("raw") if isinstance(metadata, dict) else None
    inner = upstream or value.get("error") or value.get("message") or value.get("detail")
    return _message(inner) if inner else values.encode(value)


def _retry_after(headers: Mapping[str, str], evidence: str) -> float | None:
    number = r"\d{1,12}(\.\d+)?"
    milliseconds, seconds = headers.get("retry-after-ms", ""), headers.get("retry-after", "")
    if re.fullmatch(number, milliseconds) and float(milliseconds):
        return float(milliseconds) / 1000
    if re.fullmatch(number, seconds):
        return float(seconds)
    if seconds:
        from email.utils import mktime_tz, parsedate_tz

        with suppress(ValueError, OverflowError):
            if date := parsedate_tz(seconds):
                return max(0, mktime_tz(date) - time.time())
    delay = re.search(rf'"retrydelay":"({number})s"', evidence)
    return float(delay[1]) if delay else None

"""Scenarios that count tokens, with the o200k vocabulary.

A request counts as its tool schemas in compact JSON, then each message's text, and each call's name
and arguments. A perfect prompt cache holds the parts that begin the request before it, unchanged.
"""

import json
import shutil
from collections.abc import Iterator
from functools import cache
from itertools import pairwise, takewhile

import bpe_openai  # type: ignore[import-untyped]

from benchmarks.common import save, source
from benchmarks.peers import task
from benchmarks.peers.agents import Peer
from benchmarks.peers.headless import PROMPT, Figures, run_calls, run_headless
from benchmarks.peers.replies import DONE, Json, Text
from benchmarks.peers.server import Exchange, history, tools


def footprint(peer: Peer) -> Figures:
    """Everything in the first request but the user's prompt."""
    schemas, *texts = _parts(run_headless(peer, [Text([DONE])]).steps[0])
    prompt, tool = _count("".join(texts).replace(PROMPT, "", 1)), _count(schemas)
    return {"tokens": prompt + tool, "prompt_tokens": prompt, "tool_tokens": tool}


def tokens(peer: Peer) -> Figures:
    """What the model is sent over a whole coding task."""
    shutil.rmtree(peer.repo)
    shutil.copytree(source(*task.PROJECT), peer.repo)
    requests = [_parts(step) for step in run_calls(peer, task.calls(peer), task.PROMPT).steps]
    total = sum(_count(part) for parts in requests for part in parts)
    kept = [_common_start(*pair) for pair in pairwise(requests)]
    uncached = total - sum(_count(part) for parts in kept for part in parts)
    save(peer.home.parent / "task.json", json.dumps(requests[-1], indent=1))
    return {
        "input_tokens": total,
        "uncached_tokens": uncached,
        "uncached_percent": uncached / total * 100,
        "prefix_breaks": sum(k != r for k, r in zip(kept, requests[:-1], strict=True)),
    }


def _common_start(earlier: list[str], later: list[str]) -> list[str]:
    pairs = takewhile(lambda pair: pair[0] == pair[1], zip(earlier, later, strict=False))
    return [part for part, _ in pairs]


def _parts(exchange: Exchange) -> list[str]:
    request = exchange.json()
    schemas = json.dumps(tools(request), separators=(",", ":"), ensure_ascii=False)
    texts = ("".join(_texts(message)) for message in history(request))
    return [schemas, request.get("instructions", ""), *texts]


def _texts(message: Json) -> Iterator[str]:
    content = message.get("content") or ""
    yield from [content] if isinstance(content, str) else (p.get("text", "") for p in content)
    for call in message.get("tool_calls", ()):
        yield call["function"]["name"] + call["function"]["arguments"]


@cache
def _count(text: str) -> int:
    return len(bpe_openai.get_encoding("o200k_base").encode(text))

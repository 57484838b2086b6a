"""One target under atheris, which ends the process when it is done: `fuzz.engine NAME SECONDS`.

Every target must also take linear time, which is tried by repeating a slice of some inputs.
"""

import random
import re
import sys
import time
import zlib
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["treadle"]):
    from fuzz.targets import TARGETS

_FOLDER = Path("build/fuzz")
_JSON_VALUE = rb'"(?:[^"\\\n]|\\.)*"|-?\d+|true|false|null|\{[^{}\n]*\}|\[[^\[\]\n]*\]'
_ODD_VALUES = (
    *(b"null", b"true", b"0", b"-1", b"1.5", b"1e999", b"NaN", b"9" * 400, b'""', b'" "', b'"7"'),
    *(b"[]", b"{}", b"[null]", b"[{}]", b'["a"]', b'"\\ud83d"', b'"\\ude00"', b'"\\u0000"'),
    *(b"[" * depth + b"]" * depth for depth in (150, 600, 980)),
)


def mutate(data, limit, seed):
    """Changing bytes alone seldom leaves JSON or a patch readable, so change values and lines."""
    chance = random.Random(seed)
    values, lines = list(re.finditer(_JSON_VALUE, data)), data.splitlines(keepends=True)
    match chance.randrange(4):
        case 0 | 1 if values:
            start, end = chance.choice(values).span()
            value = chance.choice([chance.choice(_ODD_VALUES), chance.choice(values)[0]])
            return (data[:start] + value + data[end:])[:limit]
        case 2 if lines:
            at, source = chance.randrange(len(lines)), chance.randrange(len(lines))
            lines[at : at + chance.randrange(3)] = lines[source : source + chance.randrange(3)]
            return b"".join(lines)[:limit]
    return atheris.Mutate(data, limit)


def require_linear_time(check, data):
    chance = random.Random(data)
    start = chance.randrange(len(data))
    piece = data[start : start + chance.choice([1, 2, 4, 16, 64, 256])]

    def seconds(size):
        began = time.process_time()
        check(data[:start] + piece * (size // len(piece)) + data[start:])
        return time.process_time() - began

    if (short := seconds(20_000)) > 0.05:
        long = seconds(160_000)
        assert long < 1 or long < short * 24, f"Repeating {piece} at {start}: {short} s, {long} s"


def main(name, seconds):
    check, seeds = TARGETS[name]
    corpus = _FOLDER / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)

    def attempt(data):
        check(data)
        if data and zlib.crc32(data) % 256 == 0:
            require_linear_time(check, data)

    flags = [f"-max_total_time={seconds}", f"-artifact_prefix={corpus}-", "-max_len=6000"]
    flags += ["-timeout=60", "-verbosity=0", "-print_final_stats=1"]
    atheris.Setup([name, str(corpus), *flags], attempt, custom_mutator=mutate)
    atheris.Fuzz()


main(*sys.argv[1:])

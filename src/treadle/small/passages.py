"""Cutting files into passages, and scoring how well each fits a request.

A passage is a short definition, the start of a long class, or a paragraph of anything else. It
scores for each term that it holds, and more if the term is rare, stands in code rather than in a
comment, shares a line with other terms, or is the passage's own name.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from treadle.small.source import Excerpt, Source
from treadle.small.terms import Term, parts_of, stems_of
from treadle.tools.symbols.parsing import Symbol

SHORT = 2400
"""Characters up to which a file or a definition is shown, and written, whole."""
QUICK_TO_COPY = 1000
"""Beyond this many, a model is asked for less than all, where that is possible."""
_MOST_LINES = 200
_NEAR, _FAR = 3, 8
"""In lines, how far a paragraph reaches from its match: at least, and to end at a blank line."""
_MOST_PARAGRAPHS = 40
_COMMENT = r"\s*(#|//|/?\*)"
_KEY = r"""\s*["']?[\w.-]+["']?(?= *[:=])|#+ .{1,60}|\[.{1,60}]"""
_Hits = dict[int, list[Term]]
"""By line number."""


class Passage(Struct, frozen=True):
    excerpt: Excerpt
    symbol: Symbol | None
    """The definition that it is, or is a part of."""
    score: float = 0
    is_named: bool = False
    """The request has the name of that definition."""
    line: int = 1
    """The one that fits best."""

    @property
    def name(self) -> str:
        return self.excerpt.source.name

    @property
    def label(self) -> str:
        """As grep would give it."""
        text = "".join(self.excerpt.source.lines[self.line - 1 : self.line]).strip()
        inside = f" in {self.symbol.name}" if self.symbol and self.symbol.line != self.line else ""
        return f"{self.name}:{self.line}{inside}: {text[:100]}"

    @property
    def facts(self) -> list[str]:
        """Its label, and the constants in that. Not shown their values, a model makes them up."""
        source, words = self.excerpt.source, re.findall(r"\b[A-Z][A-Z\d_]+\b", self.label)
        used = (each for each in source.symbols if each.kind == "value" and each.path[-1] in words)
        return [self.label, *(Passage(self.excerpt, each, line=each.line).label for each in used)]

    @property
    def is_definition(self) -> bool:
        return self.symbol is not None and self.excerpt.holds(self.symbol)

    @property
    def is_value(self) -> bool:
        return self.symbol is not None and self.symbol.kind == "value"

    @property
    def is_long_type(self) -> bool:
        """A small model finds a fault in one method, but not among many."""
        is_type = self.symbol is not None and self.symbol.kind == "type"
        return is_type and len(self.excerpt.brief) > QUICK_TO_COPY


class Scorer:
    def __init__(self, terms: Sequence[Term], sources: Sequence[Source]) -> None:
        self._terms = terms
        self._hits = {source.name: _hits(source, terms) for source in sources}
        lines = sum(len(source.lines) for source in sources)
        counts: dict[Term, int] = defaultdict(int)
        for hits in self._hits.values():
            for found in hits.values():
                for term in found:
                    counts[term] += 1
        self._weights = {
            term: math.log(2 + lines / (20 * count)) * (1 + (term.is_exact or len(term.parts) > 1))
            for term, count in counts.items()
        }

    def passages(self, source: Source, marked: Sequence[int]) -> list[Passage]:
        """Every line in `marked` is in one of them, whether it holds a term or not."""
        hits, prose = self._hits[source.name], _prose(source)
        worth = {n: self._for_line(source, n, hits[n]) / (1 + (n in prose)) for n in hits}
        best = sorted(worth, key=lambda number: -worth[number])[:_MOST_PARAGRAPHS]
        passages = []
        for excerpt, symbol in _cut(source, [*marked, *best]):
            numbers = [n for n in range(excerpt.first, excerpt.last + 1) if n in hits]
            anywhere = {term for n in numbers for term in hits[n]}
            in_code = {term for n in numbers if n not in prose for term in hits[n]}
            score = (self._sum(anywhere) + self._sum(in_code)) / 2
            score /= 1 + len(excerpt.brief) / SHORT * 2
            line = max(numbers, key=worth.__getitem__, default=excerpt.first)
            score += worth.get(line, 0)
            score += self._for_name(source, symbol) if symbol else 0
            is_named = symbol is not None and self._naming(symbol.path[-1]) is not None
            passages.append(Passage(excerpt, symbol, score, is_named, line))
        return passages

    def for_words(self, name: str, spent: Sequence[str] = ()) -> float:
        """For a name made of the request's words or their beginnings, but for those `spent`."""
        stems = [stem for stem in stems_of(name) if len(stem) > 1]
        fitting = ([t for t in self._terms if _begins(s, t)] for s in stems if s not in spent)
        weights = [max(map(self._weight, terms)) for terms in fitting if terms]
        return sum(weights) * (len(weights) / len(stems)) ** 2 if stems else 0

    def _for_line(self, source: Source, number: int, terms: Sequence[Term]) -> float:
        """Where there are no definitions, the keys of settings and the headings are the names."""
        line = source.lines[number - 1]
        verbatim = [term for term in terms if term.is_exact and term.spelling in line]
        key = None if source.symbols else re.match(_KEY, line)
        return self._sum(terms) + self._sum(verbatim) + 2 * self.for_words(key[0] if key else "")

    def _for_name(self, source: Source, symbol: Symbol) -> float:
        """A method that is named with its class beats the class, which beats its other methods."""
        *owners, own = symbol.path
        if symbol.kind == "value" and source.code(symbol).lower().count(own.lower()) > 1:
            return 0  # It only stands for another definition.
        score = self._for_one_name(own, stems_of(" ".join(owners)))
        return score + sum(self._for_one_name(owner, ()) for owner in owners) * 0.7

    def _for_one_name(self, name: str, spent: Sequence[str]) -> float:
        if not (term := self._naming(name)):
            return self.for_words(name, spent)
        is_as_spelled = term.spelling == name  # `ttl_cache` is not `TTLCache`.
        return self._weight(term) * (2 + is_as_spelled + term.is_exact)

    def _naming(self, name: str) -> Term | None:
        joined = "".join(parts_of(name))
        return next((t for t in self._terms if "".join(parts_of(t.spelling)) == joined), None)

    def _weight(self, term: Term) -> float:
        """A name is no less telling for being used often."""
        return max(self._weights.get(term, 0), 2 * (1 + term.is_exact))

    def _sum(self, terms: Sequence[Term] | set[Term]) -> float:
        return math.fsum(self._weights[term] for term in terms)


def _hits(source: Source, terms: Sequence[Term]) -> _Hits:
    hits: _Hits = defaultdict(list)
    lowered = source.text.lower()
    for term in (term for term in terms if term.parts[0] in lowered):
        for number, line in enumerate(source.lines, 1):
            if term.is_in(line):
                hits[number].append(term)
    return dict(hits)


def _begins(stem: str, term: Term) -> bool:
    word, *more = term.parts
    return not more and (word == stem or (len(stem) > 2 and word.startswith(stem)))


def _prose(source: Source) -> set[int]:
    """The lines of comments and docstrings."""
    numbers, is_inside = set(), False
    for number, line in enumerate(source.lines if source.symbols else (), 1):
        quotes = line.count('"""')
        if is_inside or quotes or re.match(_COMMENT, line):
            numbers.add(number)
        is_inside ^= quotes % 2 == 1
    return numbers


def _cut(source: Source, lines: Sequence[int]) -> Iterator[tuple[Excerpt, Symbol | None]]:
    """Each short definition, then a paragraph for each of `lines` that is in none."""
    covered: set[int] = set()
    functions: list[Symbol] = []
    short_type: Excerpt | None = None
    for symbol in source.symbols:
        if functions and symbol.last <= functions[-1].last and symbol.first in covered:
            continue  # It is part of a short function.
        functions += [symbol] if symbol.kind == "function" else []
        excerpt = Excerpt(source, symbol.first, symbol.last)
        if symbol.kind == "type" and len(excerpt.brief) <= QUICK_TO_COPY:
            short_type = excerpt
        elif symbol.kind == "value" and short_type and short_type.holds(symbol):
            excerpt = short_type
        if not _is_short(excerpt) and symbol.kind in ("type", "group"):
            excerpt = _start_of(source, symbol)
        if _is_short(excerpt):
            covered.update(range(excerpt.first, excerpt.last + 1))
            yield excerpt, symbol
    for number in dict.fromkeys(lines):
        if number not in covered:
            around = [each for each in source.symbols if each.first <= number <= each.last]
            yield _paragraph(source, number, around[-1] if around else None)


def _is_short(excerpt: Excerpt) -> bool:
    return excerpt.last - excerpt.first < _MOST_LINES and len(excerpt.brief) <= SHORT


def _start_of(source: Source, owner: Symbol) -> Excerpt:
    """To the end of its first method, which shows what a new one can use."""
    method = next((each for each in source.members(owner) if each.kind == "function"), owner)
    excerpt = Excerpt(source, owner.first, method.last)
    return excerpt if _is_short(excerpt) else Excerpt(source, owner.first, method.first - 1)


def _paragraph(source: Source, line: int, inside: Symbol | None) -> tuple[Excerpt, Symbol | None]:
    """It cuts through no other definition."""
    lowest, highest = (inside.first, inside.last) if inside else (1, len(source.lines))
    members = source.members(inside)
    lowest = max([lowest, *(each.last + 1 for each in members if each.last < line)])
    highest = min([highest, *(each.first - 1 for each in members if each.first > line)])
    nearby = range(max(lowest, line - _FAR), min(highest, line + _FAR) + 1)
    edges = [lowest - 1, highest + 1, *(n for n in nearby if not source.lines[n - 1].strip())]
    first = max((n + 1 for n in edges if line - _FAR <= n < line), default=line - _NEAR)
    last = min((n - 1 for n in edges if line + _NEAR < n <= line + _FAR), default=line + _NEAR)
    return Excerpt(source, max(first, lowest), min(last, highest)), inside

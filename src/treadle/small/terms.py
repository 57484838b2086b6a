"""What to search for: the words of a request, in a form that fits any way of spelling a name."""

import builtins
import re
from functools import cached_property

from msgspec import Struct

COMMON = frozenset(
    """a about accept add all also an and any are as at be bug but by call called can change code
    could do does doesn each else expect file files find fix for from function get give gives has
    have helper how if in instead into is isn it its just let like make many method more must need
    needs new no not now of on one only or other our out please project py put return returns same
    say set should so some something than that the their them then there these they this to up
    update us use used uses want was we what when where which while who why will with without would
    wrong you""".split()  # noqa: SIM905
)
_QUOTED = r"""(?<![\w])b?(?P<mark>['"`])(?P<quoted>[^\n]{1,200}?)(?P=mark)(?!\w)"""
_PARTS = r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]+"
_NUMBER = r"(?<!to )(?<![\d.])(?:\d+(?:\.\d+)+|\d{2,})"  # After "to", it is not there yet.
_WORD = rf"{_NUMBER}|[^\W\d]\w+"
_CODE = r"[_.]|[a-z][A-Z]|[A-Z]{2}|[A-Za-z]\d"
_MOST_TERMS = 28
_MOST_FROM_EVIDENCE = 8


class Term(Struct, frozen=True, dict=True):
    spelling: str
    is_exact: bool
    """It is code or a quotation, and not merely English."""

    @cached_property
    def parts(self) -> list[str]:
        return parts_of(self.spelling) if self.is_exact else stems_of(self.spelling)

    @property
    def pattern(self) -> str:
        """For ripgrep, with case ignored."""
        return (r"[\W_]*" if self.is_exact else r"e?s?[ _-]?").join(self.parts)

    def is_in(self, line: str) -> bool:
        return self.parts[0] in line.lower() and bool(self._at_a_start.search(line))

    @cached_property
    def _at_a_start(self) -> re.Pattern[str]:
        is_short = self.is_exact or len(self.pattern) < 4
        end = r"(?![0-9])" if self.parts[-1].isdigit() else r"s?(?![a-z])" if is_short else ""
        return re.compile(rf"(?:(?<![A-Za-z0-9])|(?=[A-Z]))(?i:{self.pattern}){end}")


def terms_of(request: str, evidence: str) -> list[Term]:
    """The most telling first. Of `evidence`, only what is called counts."""
    called = dict.fromkeys(re.findall(r"(?<!def )\b(?!assert)([A-Za-z_]\w+)\(", evidence))
    usual = COMMON.union(dir(builtins) if ".py" in evidence else ())
    own = [name for name in called if name not in usual]
    found = [Term(name, True) for name in own[:_MOST_FROM_EVIDENCE]]
    found += [Term(each["quoted"], True) for each in re.finditer(_QUOTED, request)]
    words = [Term(each[0], _is_code(each)) for each in re.finditer(_WORD, request)]
    words = [each for each in words if each.is_exact or each.spelling.lower() not in COMMON]
    found += sorted(words, key=lambda each: not each.is_exact)
    pairs = re.findall(r"\b(?=([a-z]+) ([a-z]+)\b)", request.lower())
    found += [Term(" ".join(pair), False) for pair in pairs if not COMMON.intersection(pair)]
    unique: dict[str, Term] = {}
    for term in found:
        unique.setdefault(term.pattern, term)
    return [term for pattern, term in unique.items() if len(pattern) > 1][:_MOST_TERMS]


def parts_of(name: str) -> list[str]:
    """`TTLCache` and `ttl_cache` both have the parts `ttl` and `cache`."""
    return [part.lower() for part in re.findall(_PARTS, name)]


def stems_of(text: str) -> list[str]:
    return [re.sub(r"(?<=\w{3})(ing|ed|es|(?<!s)s|e)$", "", part) for part in parts_of(text)]


def _is_code(word: re.Match[str]) -> bool:
    """By its spelling, or by what stands around it."""
    before, after = word.string[: word.start()][-10:], word.string[word.end() :][:10]
    is_proper = word[0][0].isupper() and re.search(r"[a-z] $", before)
    is_marked = re.match(r"\(| (function|method|class)\b", after) or re.search(r"\w\.$", before)
    is_common = word[0].lower() in COMMON and not after.startswith("(")
    return bool(re.search(_CODE, word[0]) or ((is_proper or is_marked) and not is_common))

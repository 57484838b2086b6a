"""Finding the little code that a request is about. More would only distract a small model.

ripgrep narrows the project to a dozen files. Their passages are then ranked against each other.
"""

import asyncio
import math
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from msgspec.structs import replace

from treadle.core.errors import ToolError
from treadle.core.workspace import Workspace
from treadle.host import ripgrep
from treadle.small.intent import Intent
from treadle.small.passages import QUICK_TO_COPY, SHORT, Passage, Scorer
from treadle.small.source import Excerpt, Source, is_test
from treadle.small.terms import Term, terms_of
from treadle.tools.search.scope import Scope

_TINY_PROJECT = 2000
_MOST_FILES, _MOST_NAMED, _MOST_CANDIDATES = 3, 6, 14
_MOST_LISTED, _MOST_SUGGESTED = 25, 6
_MOST_LINES, _OVERVIEW_LINES, _TEST_LINES = 6, 25, 13
_LARGEST_FILE = 1_000_000
_NEAR = 0.7
"""The share of the best score that a passage needs, to be shown as well."""
_MARKED = 40
"""The score of a line that a traceback or the request points to."""
_DEFINITION = (
    r"\b(def|class|function|func( \(.*?\))?|fn|const|let|var|type|struct) +_*{0}\w?\b"
    r"|^_*{0}\w?_* *[=:]|^\s*(\w+ )*{0}\w?\(.*\{{$"
)
HISTORY = r"(?i)(^|/)(change(s|log)|history|news)(\.(md|rst|txt))?$|[.-]lock\b"
_PROSE = r"\.(md|rst|txt|html)$|(^|/)(docs?|demos?|examples?|bench\w*)/"
_GENERATED = (
    r"(\.egg-info|(^|/)(vendor|dist|node_modules))/|PKG-INFO|[.-]lock\b"
    r"|\.(min\.js|map|po|pyi|d\.ts)$"
)
_IMPLIED = {r"`make \w|\bmake target": "Makefile", r"\bnpm (run|script)": "package.json"}


class Finder:
    def __init__(self, workspace: Workspace, task: Intent) -> None:
        self._root = workspace.root
        self._scope = Scope(workspace, workspace.root)
        self._task = task
        self._terms: list[Term] = []
        self._evidence = self._tried = ""
        self._named: list[str] = []
        self._likely: list[str] = []
        self._passages: list[Passage] = []
        self._tries: Counter[tuple[str, int]] = Counter()
        self.names: list[str] = []
        """Every file of the project."""

    async def list_files(self) -> None:
        self.names = await self._scope.files("--glob=!*.pyc")

    async def search(self, evidence: str) -> list[Excerpt]:
        """What to show, best first. `evidence` is what else is known, such as a failure."""
        await self.list_files()
        text, self._evidence = self._task.gist, evidence
        implied = (name for words, name in _IMPLIED.items() if re.search(words, text))
        named = self._named = self.named(" ".join([text, *implied]))[:_MOST_NAMED]
        for path in self._task.paths:  # A file's name does not say where in it to look.
            text = text.replace(path, "")
        self._terms = terms_of(text, "\n".join([evidence, self.lead_up(evidence), self._tried]))
        self._likely = await self._likely_files()
        names = dict.fromkeys([*named, *self.named(evidence)[:_MOST_NAMED], *self._likely])
        return await asyncio.to_thread(self._choose, list(names)) or self._overview()

    def excerpt(self, source: Source) -> Excerpt:
        """All of a short file. Of a long one, the passage that fits best."""
        return _widened(self._ranked([source]), self._task)

    def set_aside(self, excerpts: Sequence[Excerpt]) -> None:
        """Changing them did not help, so the next search favours others, such as what they call."""
        self._tries.update((e.source.name, 0 if e.is_whole else e.first) for e in excerpts)
        self._tried = "\n".join(each.brief for each in excerpts if not each.is_whole)

    def is_related(self, name: str) -> bool:
        """Whether it helps to see it while changing another file. A mere rival does not."""
        best = next((each for each in self._passages if each.name == name), None)
        if name in self._named or (best and best.is_named and not self._evidence.strip()):
            return True
        return self.is_small and self.score(name) > 1

    def listing(self) -> list[str]:
        """All the files of a small project. Of a large one, the likeliest."""
        return self.names if self.is_small else sorted(self._likely[:_MOST_SUGGESTED])

    def best_passages(self) -> list[Passage]:
        """Each is best for another line."""
        best: dict[tuple[str, int], Passage] = {}
        for each in (each for each in self._passages if each.score > 1):
            best.setdefault((each.name, each.line), each)
        return list(best.values())[:_MOST_LINES]

    def score(self, name: str) -> float:
        return next((each.score for each in self._passages if each.name == name), 0)

    def label(self, name: str) -> str:
        """Enough to choose a file by."""
        return next((each.label for each in self._passages if each.name == name), name)

    @property
    def is_small(self) -> bool:
        return len(self.names) <= _MOST_LISTED

    @property
    def quoted(self) -> list[str]:
        """The request's words that are code."""
        return [term.spelling for term in terms_of(self._task.gist, "") if term.is_exact]

    def lead_up(self, failure: str) -> str:
        """The lines of a test before it failed, since they call the code that is at fault."""
        tests = [name for name in self.named(failure)[:_MOST_NAMED] if is_test(name)]
        lines = []
        for source in filter(None, (Source.load(self._root, name) for name in tests)):
            for number in _blamed(source, failure):
                starts = [each.first for each in source.symbols if each.first <= number]
                lines += source.lines[max([number - _TEST_LINES, *starts, 1]) - 1 : number][::-1]
        return "".join(lines)

    async def holding(self, word: str) -> list[str]:
        return await self._matching("--fixed-strings", "--word-regexp", f"--regexp={word}")

    def named(self, text: str) -> list[str]:
        """For each path in the text, the least deep file that it could mean."""
        words = (w.rstrip(".").removeprefix("./") for w in re.findall(r"[\w./-]*\w[\w./-]*", text))
        named: list[str] = []
        for word in dict.fromkeys(words):
            if word.lower() in ("readme", "changelog", "makefile", "dockerfile", "gitignore"):
                fits = [n for n in self.names if re.fullmatch(rf"(?i)\.?{word}(\.\w+)?", n)]
            elif not word.isalpha() or not word.islower():
                end = "/" + word.removeprefix(f"{self._root.as_posix()}/")
                fits = [n for n in self.names if f"/{n}".endswith(end) or _bare(n) == word]
            else:
                continue
            named += sorted(fits, key=lambda name: name.count("/"))[:1]
        return list(dict.fromkeys(named))

    async def _likely_files(self) -> list[str]:
        scores = dict.fromkeys(self.names, 0.0)
        stems = {name: PurePosixPath(name).stem for name in self.names}
        for term in self._terms:
            holders, definers = await asyncio.gather(
                self._matching("--ignore-case", f"--regexp={term.pattern}"),
                self._matching("--ignore-case", f"--regexp={_DEFINITION.format(term.pattern)}"),
            )
            namesakes = [name for name, stem in stems.items() if term.is_in(stem)]
            weight = math.log(1 + len(self.names) / (len(holders) or 1)) * (1 + term.is_exact)
            for names, share in ((holders, 1.0), (definers, 4), (namesakes, 2)):
                for each in scores.keys() & names:
                    scores[each] += weight * (share if share == 1 else share / len(names) ** 0.5)
        ranked = sorted(self.names, key=lambda name: -scores[name] * self._standing(name))
        return ranked if self.is_small else [n for n in ranked[:_MOST_CANDIDATES] if scores[n]]

    def _choose(self, names: Sequence[str]) -> list[Excerpt]:
        named = self._named
        loaded = (Source.load(self._root, name) for name in names if self._is_modest(name))
        sources = [source for source in loaded if source]
        passages = self._ranked(sources)
        by_file: dict[str, list[Passage]] = {name: [] for name in named}
        for passage in passages:
            by_file.setdefault(passage.name, []).append(passage)
        self._passages = passages
        if self.is_small and sum(len(source.text) for source in sources) <= _TINY_PROJECT:
            return [_widened(each, self._task) for each in by_file.values() if each]
        bests = [each[0] for name, each in by_file.items() if name not in named]
        least = max((each.score for each in bests if not is_test(each.name)), default=0) * _NEAR
        near = [each for each in bests if each.score > least]
        if named and not all(map(is_test, named)):  # Only what the named files may need.
            own = max((each.score for each in passages if each.name in named), default=0)
            near = [each for each in near if each.is_named and each.score > own]
        chosen = [*named, *(each.name for each in near)][: max(_MOST_FILES, len(named))]
        return [_widened(by_file[name], self._task) for name in chosen if by_file[name]]

    def _overview(self) -> list[Excerpt]:
        """The start of the README, for a question about the whole."""
        asked = self._task.is_question and self._task.says(r"\b(project|repo\w*|library|package)\b")
        sources = (Source.load(self._root, name) for name in self.named("readme" * asked))
        return [Excerpt(each, 1, min(_OVERVIEW_LINES, len(each.lines))) for each in sources if each]

    def _ranked(self, sources: Sequence[Source]) -> list[Passage]:
        scorer, ranked = Scorer(self._terms, sources), []
        for source in sources:
            marks = self._marks(source)
            for_file = scorer.for_words(PurePosixPath(source.name).stem)
            for_file += _MARKED / 4 * (source.name in self._named)
            empty = Passage(Excerpt.whole(source), None)
            for passage in scorer.passages(source, list(marks)) or [empty]:
                first, last = passage.excerpt.first, passage.excerpt.last
                score = passage.score + for_file
                score += sum(bonus for line, bonus in marks.items() if first <= line <= last)
                tries = self._tries[source.name, first] + self._tries[source.name, 0]
                score *= self._standing(source.name) * 0.5**tries
                score *= 1.5 if passage.is_value and self._task.is_about_a_value else 1
                score *= 0.5 if passage.is_long_type and self._task.reports_fault else 1
                ranked.append(replace(passage, score=score))
        return sorted(ranked, key=lambda passage: -passage.score)

    def _marks(self, source: Source) -> dict[int, float]:
        """Lines that matter for their place. With nothing else to go by, that is the last."""
        task, end = self._task, len(source.text.rstrip("\n").split("\n"))
        marks: dict[int, float] = {end: 0.01} if source.lines else {}
        if source.lines and source.name in self._named:
            is_news = task.adds and re.search(HISTORY, source.name)
            if task.means_the_top or (is_news and not source.symbols):
                marks[1] = _MARKED
            elif task.means_the_end and not source.symbols:
                marks[end] = _MARKED
        frames = re.findall(r'([\w.-]+)(?::|", line )\d', self._evidence)
        is_innermost = frames[-1:] == [PurePosixPath(source.name).name]
        blamed = _blamed(source, f"{task.text}\n{self._evidence}")
        return marks | dict.fromkeys(blamed, _MARKED * (1 + is_innermost))

    def _standing(self, name: str) -> float:
        """How likely a file of its kind is meant."""
        is_history = re.search(HISTORY, name) and not self._task.says(r"change ?log|release|entry")
        if is_history or re.search(_GENERATED, name):
            return 0.1
        if is_test(name):
            return 1 if self._task.is_about_tests else 0.4
        return 0.4 if re.search(_PROSE, name) and not self._task.is_about_prose else 1

    def _is_modest(self, name: str) -> bool:
        path = self._root / name
        return path.is_file() and path.stat().st_size <= _LARGEST_FILE

    async def _matching(self, *arguments: str) -> list[str]:
        try:
            found = await self._scope.run("-l", "--null", "--max-filesize=1M", *arguments)
        except ToolError:  # It took too long; the other words may do.
            return []
        return await self._scope.visible(ripgrep.names_in(found))


def _blamed(source: Source, text: str) -> list[int]:
    """The last of its lines that the text points to, if any."""
    base = re.escape(PurePosixPath(source.name).name)
    numbers = map(int, re.findall(rf'\b{base}(?::|", line )(\d{{1,9}})', text)[-1:])
    return [number for number in numbers if 0 < number <= len(source.lines)]


def _widened(passages: Sequence[Passage], task: Intent) -> Excerpt:
    """The best of one file's passages, with the other definitions that the request names."""
    best, *rest = passages
    excerpt = best.excerpt
    if len(excerpt.source.text) <= (QUICK_TO_COPY if best.is_named and best.is_value else SHORT):
        return Excerpt.whole(excerpt.source)
    names = {best.symbol.path[-1]} if best.symbol else set()
    for other in rest if best.is_definition else ():
        symbol = other.symbol
        if not symbol or not other.is_definition or other.score <= best.score * _NEAR / 2:
            continue
        is_stray = other.is_value and symbol.depth  # Out of its class, it would mislead.
        is_wanted = task.names(symbol.path[-1]) and symbol.path[-1] not in names and not is_stray
        is_apart = not excerpt.overlaps(symbol) and not excerpt.holds(symbol)
        wider = replace(excerpt, others=(*excerpt.others, symbol))
        if is_wanted and is_apart and len(wider.brief) <= SHORT / 2:
            excerpt = wider
            names.add(symbol.path[-1])
    return excerpt


def _bare(name: str) -> str:
    return name.rpartition(".")[0]

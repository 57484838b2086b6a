"""What the words of a request allow. The fewer choices a small model has, the better it chooses.

The words are English. A request in another language is offered every choice but a rename, and no
definition is dropped for it.
"""

import re
from functools import cached_property

from msgspec import Struct

from treadle.small.source import Source, is_test
from treadle.small.terms import COMMON
from treadle.tools.symbols.languages import language_of
from treadle.tools.symbols.parsing import Symbol

_START = r"(^|[.!?;:,] +|\n|\b(please|and|then|let's|(can|could|would) you|(need|want|like) to) )"
_ORDER = (
    rf"{_START}(add|append|bump|change|convert|copy|correct|create|delete|disable|document|drop"
    r"|edit|enable|extend|extract|fix|generate|get rid|give(?! me)|implement|increase|insert|lower"
    r"|make|modify|move|put|raise|reduce|refactor|remove|rename|repair|replace|rewrite|save|set"
    r"|sort|swap|switch|turn|update|write(?! (me|a (poem|haiku|story))))\b(?! sure\b|\()"
    r"|^(list|summari[sz]e|describe)\b.* (into|file called|in .* in) \S+\.(md|txt)\b"
)
_QUESTION = (
    r"^\W*(in \S+,? )?(what|why|which|where|who|when (is|was|does|did)|how(?! about)|is|are|does"
    r"|do (the|you|I|we)|(check|see) (if|whether)|hi|hello|thanks)\b(?![.(]\w)|\btell me\b"
    r"|^\W*(explain|describe|summari[sz]e|list|show)\b"
    r"|^[^.?]*\b(what|which|where|how (many|much|long|often))\b[^?]*\?$"
)
_ADDING = r"\b(add|append|insert|put|include|ignore|pin|needs?|missing)\b(?!\()"
_DELETING = r"\b(remov(e|ing)|delet(e|ing)|drop(ping)?|rid of)"
_REMOVING = (
    rf"({_DELETING}|\b(rename|replace|inline|merge|move|extract|strip|take|clean|rewrite|convert"
    r"|turn|refactor|split|translate|shorten|simplify|dedup\w*))\b"
)
_CREATING = r"\bcreate\b|\b(new|an?) (\w+ )?(script|module|file|program)"
_WRITING_TESTS = r"\b(add|write|create|needs?|no)\b( \S+){0,3} tests?\b"
_BROKEN = (
    r"fail|crash|\bpass|broke|\b(red|green)\b|traceback|\brun\b.*\bfix"
    r"|(?<!raise )(?<!raise a )(?<!raise an )\b\w*(error|exception)\b"
)
_FAULTY = (
    rf"{_BROKEN}|\b(fix|bug|wrong|incorrect|breaks?|expect|opposite|off.by|but (it|I get)"
    r"|(does|is)( not|n't))"
)
_BEHAVING = (
    r"\b((accept|come|drop|give|ignore|lose|print|raise|report|return|say|show|skip|throw|yield)s"
    r"|always|never|only|too|instead)\b"
)
_WONDERING = r"\?|\b(wonder\w*|curious|understand|know|why|how|thanks?)\b"
_COMMAND = r"(run|execute|commit|stage|push|tag|install|chmod|make \S+ executable)\b"
_ON_FILES = (
    r"\b(move|copy|rename|delete|remove|rid of)"
    r"( the| all| every| of)* (\S*\.\w+\b(?!`? from)|\S+/\s|(\S+ ){0,3}(files?\b|folder|dir))"
    r"|\b(install|commit|branch|stash|chmod|executable|symlink|untrack|unstage|archive|zip|tar)\b"
    rf"|^{_COMMAND}"
)
_ON_CODE = r"\b(function|method|class|script|program|constant|variable|docstring|tests?|bug)\b"
_COMPUTING = (
    r"\b(count|number of|how many|sum|total|average|mean|(larg|small|high|low|long)est|most"
    r"|sort|sorted|convert|duplicates?|dedup\w*|unique|combine|concatenate|merge|extract|filter)\b"
)
_ON_SYSTEM = r"\b(run|git|output|lines|files|folder|directory|move|copy|delete|empty \S*file)\b"
_EVERYWHERE = (
    r"\b(everywhere|wherever|across|throughout|callers|every|all (the )?(files|uses|occ|ref|ment))"
)
_ON_PROSE = r"\b(docs?\b|documen|readme|md\b|changelog|typo|spell|head|section|link)"
_NAME = r"(?<![\w./-])[A-Za-z_]\w+(?![\w/-]|\.\w)"
_VALUE = r"""(['"`][^'"`\n]+['"`]|\S*\w)"""
_PHRASE = r"""(?<!\w)(?:"[^"\n]{3,200}"|'[^'\n]{3,200}'(?!\w))"""
_REWORDING = (
    rf"(?i)(?P<old>{_PHRASE})( [\w./]+){{0,4}} (to|with|into|should)( (say|read|be))? "
    rf"(?P<new>{_PHRASE})"
    rf"|\b(say|read|print|use) (?P<better>{_PHRASE}) instead of (?P<other>{_PHRASE})"
)
_DATA = r"csv|tsv|jsonl?|txt|log|xml"
_ENDING = (
    rf"{_DATA}|[cm]?[jt]sx?|py|md|rst|toml|ya?ml|ini|cfg|conf|sh|sql|html|s?css|go|rs|rb|java|php"
    r"|[ch](?:pp)?|example"
)
_PATH = (
    r"(?<![\w./*-])(?:[\w.-]+/)*"
    rf"(?:[\w.-]*\w\.(?:{_ENDING})|\.\w+(?:ignore|config|rc)|[A-Z]\w+file|LICENSE)\b(?!\.\w|\()"
)
_FORBIDDING = (
    r"(?i)\b((do not|don't|never|without) (chang|edit|modif|touch|remov|delet|renam|add|creat)"
    r"|but keep|leave (?=.{1,60}\b(alone|unchanged|untouched|as (it is|they are))))"
    r".*?(?=[.;,](\s|$)|$|\n)"
)
_ARGUMENTS = r"(?<=\w)\([^()\n]*\)"
_QUOTED_PHRASE = r"""(?<!\w)(['"])\w[^'"\n]* [^'"\n]*\1"""
_LONGEST = 4000  # A pasted log says nothing about what is wanted.


class Intent(Struct, frozen=True, dict=True):
    text: str
    read_only: bool

    @cached_property
    def gist(self) -> str:
        """Without what it says not to do, whose words would mislead."""
        return re.sub(_FORBIDDING, "", self.text[:_LONGEST])

    @cached_property
    def _own_words(self) -> str:
        return re.sub(_QUOTED_PHRASE, '""', self.gist)

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self._own_words, re.IGNORECASE))

    def names(self, word: str) -> bool:
        return bool(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", self.text))

    @property
    def is_order(self) -> bool:
        """It surely asks for a change. Many a request is neither this nor `is_question`."""
        is_wish = self.says(r"^[^?]*\bshould\b[^?]*$") and not self.says(_QUESTION)
        return (self.says(_ORDER) or is_wish) and not self.read_only

    @property
    def is_question(self) -> bool:
        return self.read_only or (self.says(_QUESTION) and not self.is_order)

    @property
    def is_command(self) -> bool:
        """It asks for nothing but to run something."""
        return self.says(rf"^(please )?{_COMMAND}") and not self.says(rf"(?!^){_ORDER}|\bfix")

    @property
    def steps(self) -> list[str]:
        """A change and the command that is to follow it are asked for one at a time."""
        joint = re.search(rf"(?i)(,? and|[,.]|,? and then|[,.]? then) (?={_COMMAND})", self.text)
        first = Intent(self.text[: joint.start()] if joint else "", self.read_only)
        if (
            not joint
            or not first.is_order
            or first.says(r"\b(should|must|can|will|(script|function|job) to)\b")
        ):
            return [self.text]
        return [first.text, self.text[joint.end() :]]

    @property
    def reports_failure(self) -> bool:
        return self.says(_BROKEN)

    @property
    def reports_fault(self) -> bool:
        """It says what goes wrong, rather than what to write."""
        is_symptom = self.says(_BEHAVING) and not (self.is_order or self.is_question)
        return (self.says(_FAULTY) or is_symptom) and not self.says(r"^\W*(add|create|write) ")

    @property
    def complains(self) -> bool:
        """It wants the fault mended, and not merely explained."""
        return self.reports_fault and not self.is_question and not self.says(_WONDERING)

    @property
    def writes_tests(self) -> bool:
        return self.says(_WRITING_TESTS)

    @property
    def gives_a_test(self) -> bool:
        """It names one as evidence, and not as the file to change."""
        cue = r"\b(see|I (put|wrote|added)|there('s| is) a test|catches|covers|checks|shows)\b"
        return any(map(is_test, self.paths)) and self.says(cue) and not self.is_question

    @property
    def wants_a_failing_test(self) -> bool:
        return self.writes_tests and self.says(r"\b(failing|reproduc)")

    @property
    def sets_a_value(self) -> bool:
        return self.says(r"""\b(set|change|bump|raise|lower|increase|reduce)\b.* to v?[\d'"]""")

    @property
    def is_about_a_value(self) -> bool:
        return self.sets_a_value or self.says(r"\b(default|limit|how (many|much|long))\b")

    @property
    def may_change_tests(self) -> bool:
        is_stale = self.says(r"\bupdate (\S+ ){0,3}\S*test|\b(outdated|stale|test is wrong)\b")
        return self.writes_tests or is_stale

    @property
    def is_about_tests(self) -> bool:
        return self.writes_tests or (self.says(r"\btests?\b") and not self.reports_failure)

    @property
    def is_about_prose(self) -> bool:
        return self.says(_ON_PROSE)

    @property
    def means_everywhere(self) -> bool:
        return self.says(_EVERYWHERE)

    @property
    def means_the_top(self) -> bool:
        return self.says(r"\b(the|on) (top|start|beginning)\b|\b(first line|title|shebang)\b")

    @property
    def means_the_end(self) -> bool:
        return self.says(r"\bthe (end|bottom)\b|\b(last line|append)\b")

    @property
    def adds(self) -> bool:
        return self.says(_ADDING) and not self.may_remove

    @property
    def computes(self) -> bool:
        """It wants something worked out from data, which a small model would only guess at."""
        has_data = any(re.search(rf"\.({_DATA})$", path) for path in self.paths)
        is_edit = self.says(_ON_CODE) or any(map(language_of, self.paths))
        is_edit = is_edit or self.sets_a_value or self.says(r"^\W*(add|fix)\b")
        return has_data and self.says(_COMPUTING) and not is_edit

    @property
    def may_create(self) -> bool:
        return self.says(_CREATING) or not (self.is_order or self.reports_fault)

    @property
    def may_remove(self) -> bool:
        return self.says(_REMOVING)

    @property
    def is_about_files(self) -> bool:
        return self.says(_ON_FILES)

    @property
    def may_need_shell(self) -> bool:
        """Offered a shell for work on code, a small model reaches for sed, echo or vim."""
        is_english = COMMON.intersection(self.gist.lower().split()) - {"a", "in", "no", "so"}
        if self.is_about_files or not (is_english or self.is_order):
            return True
        return not self.says(_ON_CODE) and (self.says(_ON_SYSTEM) or self.says(_COMPUTING))

    @property
    def only_adds(self) -> bool:
        """If it brings a new function, then what is there already is to stay as it is."""
        also = r"\b(and|then|also)\b.*\b(use|call|update|change|make|export|fix|add|replace)"
        is_other = self.says(r"^\W*add (\S+ ){0,3}(option|flag|command|param|arg|support|valid)")
        is_new = self.says(r"^\W*add\b|\b(needs?|give \S+) an? (\S+ )?(method|function|__\w+)")
        return is_new and not is_other and not self.says(also)

    @property
    def moves_a_file(self) -> bool:
        verb = r"\b(move|copy|rename|delete|remove) (the file )?`?"
        return any(self.says(rf"{verb}{re.escape(path)}\b(?!`? from)") for path in self.paths)

    @property
    def renames_a_file(self) -> bool:
        """The first of its two paths is to become the second."""
        old = re.escape(self.paths[0]) if len(self.paths) == 2 else "(?!)"
        misnamed = r"is an? \w+ name|should be (called|named|renamed)"
        is_asked = self.says(rf"\brename (the file )?`?{old}|{old}`? ({misnamed})")
        return is_asked and not self.is_question

    @property
    def has_more_to_it(self) -> bool:
        return self.says(r"\b(and|also|then|too)\b")

    @property
    def then_edits(self) -> bool:
        return self.says(r"\b(and|then)\b.*\b(update|add|fix|change|adjust|keep|make sure)\b")

    def moves_to(self, path: str) -> bool:
        return self.says(rf"\bmove\b.* (in)?to `?{re.escape(path)}")

    def removes(self, name: str) -> bool:
        """Whether that definition itself is to go, rather than something in it."""
        between = r"(?: (?!(?:from|in|of|to|with|that|by|but|keep|except|not)\b)\S+){0,5}"
        word = rf"\b{re.escape(name)}\b"
        return (
            self.says(rf"{_REMOVING}{between} `?{word}")
            or self.says(rf"{word}.*{_REMOVING} (it|them)\b")
            or self.says(rf"{_REMOVING}.* (unused|dead) (code|function|method|class|const|var)")
        )

    def discarded(self, source: Source) -> list[Symbol]:
        return [each for each in source.symbols if self.discards(each.path[-1])][:1]

    def discards(self, name: str) -> bool:
        """Whether it says so in words that leave no doubt, so that no model has to be asked."""
        between = r"(?: (?!(?:from|in|of|to|with|that|by|for|but|keep|except|not)\b)[a-z]+){0,4}"
        word = rf"`?(\w+\.)?{re.escape(name)}(\(\))?`?( (function|method|class|constant|helper))?"
        return name in self.gist and self.says(
            rf"{_DELETING}{between} {word}( from| in\b| and|[.,;:] |\.?$)"
        )

    @property
    def substitution(self) -> tuple[str, str] | None:
        """The text that is to be replaced wherever it stands, and what replaces it."""
        if found := re.search(_REWORDING, self.gist):
            pair = (found["old"] or found["other"], found["new"] or found["better"])
            old, new = (re.sub(r" *(\.\.\.|…)$", "", each[1:-1]) for each in pair)
            if " " in old and not self.is_question and not self.says(r"\b(only|when|if)\b"):
                return old, new
        lead = r"\b(?:replace|change|from|of|word|name|string|text)"
        close = r"(?:[.,;](?:\s|$)|$| (?:in|everywhere|across|throughout)\b)"
        found = re.search(rf"(?i){lead} {_VALUE} (?:with|to|by) {_VALUE}{close}", self.gist)
        if not found or not self.says(rf"\breplace\b|{_EVERYWHERE}") or self.is_question:
            return None
        old, new = (value.strip("'\"`") for value in found.groups())
        return None if len(old) < 3 or old in self.paths else (old, new)

    @property
    def paths(self) -> list[str]:
        """The words that look like the name of a file. In a call, one is only an example."""
        called = re.findall(r"\bfile (?:named|called) `?([\w./-]*\w)", self.gist)
        return list(dict.fromkeys([*re.findall(_PATH, re.sub(_ARGUMENTS, "", self.gist)), *called]))

    @property
    def must_touch(self) -> list[str]:
        """The files that it says to create, or to move code between."""
        if self.says(r"\b(move|extract)\b"):
            return self.paths
        created = r"\b(new|create|called|named)\b( [\w-]+){0,3} `?"
        return [path for path in self.paths if self.says(created + re.escape(path))]

    @property
    def renaming(self) -> tuple[list[str], list[str]]:
        """The words that could be the old name, and those that could be the new one."""
        asked = re.search(r"(?i)\brename\b(.{,200}?)\b(?:to|as)\b(.*)", self.text)
        if not asked:
            return [], []
        old = re.sub(r"\b(of|in|inside|from) (the )?(function |method |class )?\S+", "", asked[1])
        return re.findall(_NAME, old), re.findall(_NAME, asked[2])[:3]

    @property
    def new_name(self) -> tuple[list[str], str] | None:
        """For "f is unclear, call it g": the words that could be the old name, and the new one."""
        cue = r"(?i)\b(?:(?:call|name) (?:it|that)|be (?:called|named)) `?([A-Za-z_]\w+)(?![\w.]\w)"
        found = re.search(cue, self.gist)
        if not found or self.is_question or Intent(self.gist[: found.start()], False).is_order:
            return None
        return re.findall(_NAME, self.gist[: found.start()]), found[1]

    def in_scope(self, names: list[str], named: list[str], new: list[str]) -> list[str]:
        """Offered a file, a small model changes it unasked. But a bug may be in any."""
        if self.means_everywhere:
            return names
        is_open = self.has_more_to_it or (self.reports_fault and not new)
        is_placed = new or self.writes_tests or not all(map(is_test, named))
        unasked = [n for n in names if is_placed and not is_open and not is_test(n)]
        unasked += [] if self.says(r"\btest") else filter(is_test, names)
        unasked += [] if self.is_about_prose else [n for n in names if n.endswith(".md")]
        spared = named + new if not self.writes_tests or is_open else filter(is_test, named + new)
        unwanted = set(unasked).difference(spared)
        return [name for name in names if name not in unwanted] or names

"""Forgetting an import is a small model's commonest slip, and most have one reading."""

import builtins
import re
import symtable
import sys
import warnings
from collections.abc import Iterable, Iterator

from treadle.small.source import Source, mentions, whole_word

LINE = r"(import|from \S+ import|use|#include|const .* = require)\b(?!.*[({]\s*$)"


def carried_over(source: Source, text: str) -> str:
    """`text`, with the imports of `source` whose last name it does not import."""
    present = " ".join(_imports(text))
    return _added(text, [i for i in _imports(source.text) if not mentions(present, _last_name(i))])


def completed(name: str, text: str, others: Iterable[Source]) -> str:
    """A Python file, with the modules and the definitions of `others` that it uses imported."""
    known = {module: f"import {module}" for module in (*sys.stdlib_module_names, "pytest")}
    known = {module: line for module, line in known.items() if f"{module}." in text}
    for other in others:
        if other.is_python and other.name != name:
            module = other.name.removeprefix("src/").removesuffix(".py").replace("/", ".")
            module = module.removesuffix(".__init__")
            known[module] = f"import {module}"
            known |= {s.name: f"from {module} import {s.name}" for s in other.members(None)}
    return _added(text, [known[n] for n in sorted(undefined(name, text)) if n in known])


def unused(text: str) -> list[str]:
    """The names that it imports and never uses."""
    names = (re.split(r"\bfrom\b(?! \S+ import)| = ", line)[0] for line in _imports(text))
    words = (re.findall(r"(\w+)(?=\s*(?:[,};]|$))", line.rpartition("import")[2]) for line in names)
    rest = re.sub(rf"(?m)^{LINE}.*", "", text)
    return [word for each in words for word in each if not mentions(rest, word)]


def undefined(name: str, text: str) -> set[str]:
    """The global names that a Python file uses and never binds."""
    if not name.endswith(".py") or "import *" in text:
        return set()
    try:
        with warnings.catch_warnings(action="ignore"):
            module = symtable.symtable(text, name, "exec")
    except (SyntaxError, ValueError, RecursionError):
        return set()
    found = [(table is module, each) for table in _tables(module) for each in table.get_symbols()]
    wide = [each for at_top, each in found if at_top or each.is_global()]
    bound = {each.get_name() for each in wide if each.is_assigned() or each.is_imported()}
    used = {each.get_name() for each in wide if each.is_referenced()}
    return {each for each in used - bound - set(dir(builtins)) if not each.startswith("__")}


def _imports(text: str) -> list[str]:
    """Those in one of Go's blocks count as lines of their own."""
    lines = [line.rstrip() for line in text.split("\n") if re.match(LINE, line)]
    blocks = re.findall(r"(?m)^import \(\n([^()]*)\)", text)
    return lines + [f"import {path}" for block in blocks for path in re.findall(r'".+"', block)]


def _last_name(line: str) -> str:
    return str(re.findall(r"\w+", line)[-1])


def _added(text: str, imports: list[str]) -> str:
    """They go after the imports that it has, or else after its opening comment."""
    lines = text.splitlines()
    if not (missing := [line for line in dict.fromkeys(imports) if line not in lines]):
        return text
    head = re.split(r"(?m)^(?:def|class|function) ", text, maxsplit=1)[0]
    ends = [found.end() for found in re.finditer(rf"(?m)^{LINE}.*\n", head)]
    opening = re.match(r'(?s)((#|//)[^\n]*\n)*(""".*?"""\n+|\n*package [^\n]*\n+)?', text)
    place = ends[-1] if ends else opening.end() if opening else 0
    return text[:place] + "\n".join(missing) + ("\n" if ends else "\n\n") + text[place:]


def _tables(table: symtable.SymbolTable) -> Iterator[symtable.SymbolTable]:
    yield table
    for child in table.get_children():
        yield from _tables(child)


def with_module_renamed(text: str, old: str, new: str) -> str:
    """In imports, and before a dot. The same word in a string or as a variable is left alone."""
    word, imported = whole_word(old), re.compile(rf"(?m)^[ \t]*{LINE}.*|\bfrom ['\"].*")
    if not any(word.search(line[0]) for line in imported.finditer(text)):
        return text
    is_bound = re.search(rf"\bimport (\w+, *)*{re.escape(old)}\b(?! as| from)", text)
    text = imported.sub(lambda line: word.sub(new, line[0], count=1), text)
    return re.sub(rf"(?<![\w.'\"/]){re.escape(old)}(?=\.\w)", new, text) if is_bound else text

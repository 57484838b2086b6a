"""A shell command as the list of things that it does.

- Every simple command is a part, wherever it stands: in a pipeline, a loop or a substitution.
- So is whatever else changes the outcome: a redirection into a file, a variable, a function.
- Reading a command only saves questions. The sandbox is what confines it.
"""

import re
import shlex
from collections.abc import Iterator

from ast_grep_py import SgNode, SgRoot
from msgspec import Struct

Words = tuple[str, ...]
LENGTH_LIMIT = 200_000
_DEPTH_LIMIT = 4
_HARMLESS_TARGETS = {"/dev/null", "/dev/stdout", "/dev/stderr"}
_SHELLS = {"sh", "bash", "dash", "zsh", "ksh"}
_WRAPPERS = {
    *("builtin", "command", "doas", "env", "exec", "find", "ionice", "nice", "nohup", "npx"),
    *("setsid", "stdbuf", "sudo", "time", "timeout", "uv", "uvx", "watch", "xargs"),
}
_WRAPPER_WORDS = 16  # How far into a wrapper's arguments the wrapped command may begin.
_GIT_OPTIONS_WITH_VALUES = {"-C", "-c", "--git-dir", "--work-tree", "--namespace"}


class Script(Struct, frozen=True):
    parts: tuple[Words, ...]
    understood: bool
    """If not, `parts` is a rough guess: good for refusing, never for allowing."""


def parse(command: str) -> Script:
    if len(command) <= LENGTH_LIMIT:
        nodes = list(_descendants(SgRoot(command, "bash").root()))
        if not any(map(_is_obscure, nodes)):
            return Script(tuple(filter(None, map(_part, nodes))), understood=True)
    pieces = re.split(r"[;&|()`{}\n]", re.sub(r"[\"'\\]", "", command.replace("\\\n", "")))
    return Script(tuple(filter(None, (tuple(piece.split()) for piece in pieces))), understood=False)


def meanings(words: Words, depth: int = 0) -> Iterator[Words]:
    """The part, and each command that it may stand for: `env X=1 /bin/git -C a push` pushes."""
    yield words
    start = next((i for i, word in enumerate(words) if not re.match(r"\w+\+?=", word)), None)
    if start is None or depth > _DEPTH_LIMIT:
        return
    yield (words := _plain(words[start:]))
    if words[0] in _WRAPPERS:
        for index in range(1, min(len(words), _WRAPPER_WORDS)):
            inner = _plain(words[index:])
            yield from [inner] if inner[0] in _WRAPPERS else meanings(inner, depth + 1)
    elif words[0] == "eval" or words[0] in _SHELLS:
        for text in [" ".join(words[1:])] if words[0] == "eval" else words[2:4]:
            for part in parse(text).parts:
                yield from meanings(part, depth + 1)


def _plain(words: Words) -> Words:
    name, start = words[0].rpartition("/")[2], 1
    while name == "git" and start < len(words) and words[start].startswith("-"):
        start += 2 if words[start] in _GIT_OPTIONS_WITH_VALUES else 1
    return (name, *words[start:])


def _descendants(root: SgNode) -> Iterator[SgNode]:
    waiting = root.children()[::-1]
    while waiting:
        yield (node := waiting.pop())
        waiting += node.children()[::-1]


def _is_obscure(node: SgNode) -> bool:
    """Whether the shell may do something here that the tree does not show."""
    match node.kind():
        case "ERROR":
            return True
        case "command_name":
            return bool(re.search(r"[$`*?{]|\\\n", node.text()))
        case "file_redirect":  # Words after the target are really the command's arguments.
            return len(node.field_children("destination")) > 1
        case "heredoc_redirect":
            start, body = node.find(kind="heredoc_start"), node.find(kind="heredoc_body")
            expands = start and not re.search(r"[\"'\\]", start.text())
            hidden = expands and body and re.search(r"`|\$\(", body.text())
            return bool(hidden or node.field("argument"))
        case "heredoc_body":
            return False
    return node.is_leaf() and not node.text()  # The parser made this token up.


def _part(node: SgNode) -> Words:
    match node.kind():
        case "command" | "declaration_command" | "unset_command":
            children = (child for child in node.children() if "redirect" not in child.kind())
            return tuple(map(_word, children))
        case "variable_assignment" | "for_statement":
            return _variable(node)
        case "function_definition":
            return ("function", node.text())
        case "file_redirect":
            return _redirection(node)
    return ()


def _variable(node: SgNode) -> Words:
    """Lower-case names are the script's own. Others, like PATH, steer the programs that it runs."""
    name, parent = node.field("name") or node.field("variable"), node.parent()
    if not name or (parent and parent.kind() in ("command", "declaration_command")):
        return ()
    return () if name.text().islower() else (f"{name.text()}=",)


def _redirection(node: SgNode) -> Words:
    operator = next(child.text() for child in node.children() if not child.is_named())
    target = node.field("destination")
    if target is None or ">" not in operator or _word(target) in _HARMLESS_TARGETS:
        return ()
    return () if operator == ">&" and target.kind() == "number" else (">", _word(target))


def _word(node: SgNode) -> str:
    """Without its quotes. What the shell would expand is left as it is written."""
    text = node.text()
    if len(text) > 1000 or not re.search(r"[\"'\\]", text):
        return text
    try:
        return " ".join(shlex.split(text))
    except ValueError:
        return text

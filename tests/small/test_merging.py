"""From a small model's partial or padded code to the file's new text."""

import ast
import random

import pytest

from treadle.small.blocks import code_in, is_over
from treadle.small.intent import Intent
from treadle.small.merging import merged
from treadle.small.source import Excerpt, Source

STACK = "class Stack:\n    def pop(self):\n        return 1\n"
CLEAR = "def clear(self):\n    return 2\n"
MAIN = '\n\nif __name__ == "__main__":\n    f()\n'
F, G = "def f():\n    return 1\n", "def g():\n    return 2\n"
NEW_F = F.replace("1", "3")
DOCUMENTED = 'def f():\n    """Short.\n\n    One.\n    Two.\n    Three.\n    """\n    return 1\n'
LONG = "def f():\n" + "".join(f"    step_{n} = call({n})\n" for n in range(12))
JS = "function f() {\n  return 1;\n}\n"
EXPORTS = "\nmodule.exports = { f };\n"


def after(old, code, request, name="a.py", lines=None):
    source = Source(name, old)
    excerpt = Excerpt(source, *(lines or (1, len(source.lines))))
    return merged(excerpt, code, Intent(request, read_only=False))


@pytest.mark.parametrize(
    ("old", "code", "request_", "new"),
    [
        (F + MAIN, NEW_F, "Return 3 instead.", NEW_F + MAIN),
        (f"import os\n\n\n{F}", NEW_F, "Return 3.", f"import os\n\n\n{NEW_F}"),
        (f"{F}\n\n{G}", f"{NEW_F}\n{G}", "Return 3.", f"{NEW_F}\n\n{G}"),
        (f"{F}\n\n{G}", G, "Remove the function f.", G),
        (f"{F}\n\n{G}", NEW_F, "Remove the 1 from f, as in g.", f"{NEW_F}\n\n{G}"),
        (f"@cache\n{F}\n\n{G}", NEW_F, "Return 3.", f"@cache\n{NEW_F}\n\n{G}"),
        (F, f"{G}\nx = g()\n", "Add g.", f"{F}\n\n{G}"),
        (DOCUMENTED, NEW_F, "Return 3.", DOCUMENTED.replace("n 1", "n 3")),
        (
            STACK,
            CLEAR,
            "Add a method to Stack to remove all.",
            f"{STACK}\n    def clear(self):\n        return 2\n",
        ),
        (LONG, "step_7 = call(70)\n", "Use 70.", LONG.replace("(7)", "(70)")),
        (LONG, "print('hello')\n", "Use 70.", LONG),
        (
            LONG,
            "def f():\n    step_0 = call(9)\n    # ... (rest of the function remains the same)\n",
            "Use 9.",
            LONG.replace("(0)", "(9)"),
        ),
        (
            f"{LONG}\n\n{G}",
            f"def f():\n    # ... unchanged\n\n\n{G.replace('2', '5')}",
            "Return 5.",
            f"{LONG}\n\n{G.replace('2', '5')}",
        ),
        (LONG, f"# ... existing code ...\n\n{G}", "Add g.", f"{LONG}\n\n{G}"),
    ],
)
def test_what_the_model_left_out_is_kept_unless_it_was_to_go(old, code, request_, new):
    assert after(old, code, request_) == new


def test_other_languages_and_plain_text():
    assert (
        after(JS + EXPORTS, JS.replace("1", "2"), "Fix.", "a.js") == JS.replace("1", "2") + EXPORTS
    )
    assert after("build/", "*.log\n", "Ignore logs.", ".gitignore") == "build/\n*.log\n"
    assert (
        after("a: 1\nport: 80\nc: 3\n", "port: 81\n", "Use 81.", "a.yml")
        == "a: 1\nport: 81\nc: 3\n"
    )


def test_a_function_that_was_not_shown_whole_is_never_replaced_whole():
    assert after(f"{LONG}\n\n{G}", f"{F}\n{G}", "Fix.", lines=(16, 17)) == f"{LONG}\n\n{G}"
    assert after(LONG, "def f():\n    step_0 = call(9)\n", "Fix.", lines=(1, 8)) == LONG.replace(
        "(0)", "(9)"
    )


def test_a_long_docstring_is_shown_short_and_kept_whole():
    excerpt = Excerpt(Source("a.py", f"{DOCUMENTED}\n\n{G}"), 1, 8)
    assert "Two" not in excerpt.brief
    code = excerpt.brief.replace("n 1", "n 3")
    assert merged(excerpt, code, Intent("Fix.", False)) == excerpt.source.text.replace("n 1", "n 3")


def test_the_block_that_counts_is_neither_a_quotation_nor_a_command():
    reply = f"Now:\n```python\n{F}```\nRun:\n```sh\nls\n```\nFixed:\n```\n{NEW_F}```\n```\nf()\n"
    assert code_in(reply, Excerpt(Source("a.py", F), 1, 2), []) == NEW_F


@pytest.mark.parametrize("seed", range(20))
def test_any_subset_of_definitions_changes_only_those(seed):
    chance = random.Random(seed)
    old = {f"f{n}": n for n in range(chance.randint(1, 6))}
    given = {name: 99 for name in [*old, "extra"] if chance.random() < 0.5} or {"f0": 99}

    def module(values):
        return "\n\n".join(f"def {name}():\n    return {n}\n" for name, n in values.items())

    text = after(module(old) + MAIN, module(given), "Change it.")
    assert ast.dump(ast.parse(text)) == ast.dump(ast.parse(module(old | given) + MAIN))


def test_a_slip_in_copying_is_ignored_when_a_function_is_only_added():
    assert after(F + MAIN, f"{NEW_F}\n{G}\nprint(1)\n", "Add g.") == f"{F}\n\n{G}{MAIN}"
    assert after(F, f"{NEW_F}\n\n{G}", "Add g, and use it in f.") == f"{NEW_F}\n\n{G}"


LIST = 'names = [\n  "a",\n  "b",\n  "c",\n  "d",\n]\n'
CLASS = "class A {\n  f() {\n    return 1;\n  }\n}\n"
IMPL = "struct A;\n\nimpl A {\n    fn f(&self) {}\n}\n"
GO = "package a\n\nfunc f() {}\n\nfunc h() {}\n"


@pytest.mark.parametrize(
    ("name", "old", "lines", "code", "request_", "new"),
    [
        ("a.toml", LIST, (2, 3), '"a",\n"x",\n]\n', "Use x.", LIST.replace('"b"', '"x"')),
        ("a.yml", "a: 1\nb: 2\nc: 3\n", None, "# ...\nc: 4\n", "Use 4.", "a: 1\nb: 2\nc: 4\n"),
        ("a.txt", "a\nmilk\nb\n", None, "a\nb\n", "Delete milk.", "a\nb\n"),
        (
            "a.md",
            "# Log\n\n## 1.7\n",
            None,
            "# Log\n\n## 1.8\n",
            "Add 1.8 at the top.",
            "# Log\n\n## 1.8\n\n## 1.7\n",
        ),
        ("a.ini", "envs = a\nb = 1\n", None, "envs = a, c\n", "Add c.", "envs = a, c\nb = 1\n"),
        (
            "a.js",
            JS + EXPORTS,
            None,
            "function g() {}\nmodule.exports = { f, g };\n",
            "Add g.",
            JS + "\nfunction g() {}\n" + EXPORTS.replace("f", "f, g"),
        ),
        ("a.js", CLASS, None, "g() {}\n", "Add g.", CLASS[:-2] + "\n  g() {}\n}\n"),
        (
            "a.rs",
            IMPL,
            None,
            "impl A {\n    fn g(&self) {}\n}\n",
            "Add g.",
            IMPL[:-2] + "\n    fn g(&self) {}\n}\n",
        ),
        (
            "a.go",
            GO,
            None,
            'import (\n\t"os"\n)\n\nfunc f() { os.Exit(1) }\n',
            "Exit in f.",
            GO.replace("func f() {}", 'import "os"\n\nfunc f() { os.Exit(1) }'),
        ),
    ],
)
def test_a_partial_reply_lands_in_its_place(name, old, lines, code, request_, new):
    assert after(old, code, request_, name, lines) == new


@pytest.mark.parametrize(
    "reply", [NEW_F, f"```python\n# a.py\n{NEW_F}```", f"```sh\nls\n```\n```\n{NEW_F}```"]
)
def test_code_may_come_bare_or_under_its_files_name(reply):
    assert code_in(reply, Excerpt(Source("a.py", F), 1, 2), []) == NEW_F


@pytest.mark.parametrize(
    ("reply", "is_enough"),
    [
        (f"```python\n{NEW_F}```\n{'It works now. ' * 5}", True),
        (f"```python\n{F}```\n{'That is the old one. ' * 5}", False),
        (f"```python\n{NEW_F * 9}", False),
        ("```python\n" + "".join(f"assert f({n}) == {n}\n" for n in range(9)), True),
    ],
)
def test_a_reply_is_cut_off_once_nothing_more_can_come_of_it(reply, is_enough):
    assert is_over(reply, Excerpt(Source("a.py", F), 1, 2), []) == is_enough

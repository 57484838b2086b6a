"""Whatever a small model replies, it is read without a crash, and only what it was shown changes.

An input is several texts with a form feed between them.
"""

from treadle.core.messages import Origin, Reply, Text
from treadle.small import imports
from treadle.small.blocks import code_in, is_over
from treadle.small.files import LARGEST_EXCERPT
from treadle.small.intent import Intent
from treadle.small.merging import merged
from treadle.small.passages import Scorer
from treadle.small.patching import patched
from treadle.small.plans import Menu
from treadle.small.source import Excerpt, Source
from treadle.small.task import Task
from treadle.small.terms import terms_of

REPLIES = [
    b'\0Add g.\fimport os\n\n\nclass A:\n    """One.\n\n    b\n    c\n    d\n    """\n\n'
    b"    def f(self):\n        return 1\n\fSo:\n```python\ndef g(self):\n    return re.X\n```\n",
    b"\1Remove the function f.\fclass A {\n  f() {}\n}\nmodule.exports = { A };\n"
    b"\f```js\ng() {}\n```",
    b'\2Use fmt.\fpackage a\n\nfunc f() {}\n\f```go\nimport (\n\t"fmt"\n)\n'
    b"func f() { fmt.P() }\n```",
    b"\3Set port to 81.\fa: 1\nport: 80\n\nb:\n  - c\n\f```\n# a.yml\n# ...\nport: 81\n```\n",
    b"\4Add a section.\f# A\n\n```sh\nls\n```\n\f```md\n# A\n\n```sh\nls\n```\n\n## B\n```\n",
]
PLANS = [
    b'Fix a.py, then commit it.\f{"do": "edit", "files": ["a.py", 1]}',
    b'Rename f to g.\f```json\n{"do": "rename", "old": "f", "new": "g"}\n```',
    b'Move a.py and update it.\f{"do": "shell", "command": "mv a.py b", "then_edit": ["a.py"]}',
    b'Replace "a b" with c.d everywhere?\f{"do": "inspect", "command": "ls"}',
]
_LONGEST = 20_000  # More than a reply may have. Beyond that, tree-sitter is the slow one.
_NAMES = ("a.py", "a.js", "a.go", "a.yml", "a.md", "a.rs")


def _texts(data, count):
    return [*data.decode(errors="replace").split("\f", count - 1), *[""] * count][:count]


def reply(data):
    """The first byte chooses the language, and the passage that the model was shown."""
    choice = data[0] if data else 0
    request, text, written = _texts(data[1:_LONGEST], 3)
    task, source = Intent(request, False), Source(_NAMES[choice % len(_NAMES)], text)
    passages = Scorer(terms_of(task.gist, written), [source]).passages(source, [1] * bool(text))
    excerpts = [Excerpt.whole(source), *(each.excerpt for each in passages)]
    excerpt = excerpts[choice // len(_NAMES) % len(excerpts)]
    assert excerpt.first >= 1 and excerpt.last <= len(source.lines)
    if len(excerpt.brief) > LARGEST_EXCERPT:  # It would not be shown.
        return
    is_over(written, excerpt, [])
    imports.unused(text)
    assert patched(excerpt, excerpt.text, task).split() == excerpt.text.split() or task.adds
    if (code := code_in(written, excerpt, [])) is None:
        return
    result = imports.completed(source.name, merged(excerpt, code, task), [])
    if not source.symbols and not source.is_python:
        before, after = source.lines[: excerpt.first - 1], source.lines[excerpt.last :]
        assert "".join(result.split()).startswith("".join("".join(before).split()))
        assert "".join(result.split()).endswith("".join("".join(after).split()))


def plan(data):
    request, written = _texts(data, 2)
    task = Task(request, False, "", (), "", (), "", False, "", ())
    assert all(step in request for step in task.steps)
    assert all(path and path in request for path in task.paths)
    assert all(each in request for each in task.substitution or ())
    menu = Menu(["a.py"], False, 1, ["f"], ["g"], True, False, task)
    assert menu.schema()["anyOf"]
    if found := menu.read(Reply((Text(written),), Origin("", "", ""))):
        assert set(found.files) <= {"a.py"} and found.rename in (None, ("f", "g"))
        assert found.is_question or not task.is_question

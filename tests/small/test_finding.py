"""What a request allows, and which part of a large project it is shown. No model is needed."""

import asyncio
from types import SimpleNamespace

import pytest

from harness.driver import write
from treadle.small.finding import Finder
from treadle.small.intent import Intent

FILLER = "".join(f"def step_{n}(value):\n    return value + {n}\n\n\n" for n in range(80))
FILES = {
    "shop/__init__.py": f'from shop.cart import total\n\n__version__ = "1.4.0"\n\n\n{FILLER}',
    "shop/aliases.py": f"total = curry(cart.total)\n\n\n{FILLER}",
    "shop/cart.py": f"{FILLER}def total(prices):\n    return sum(prices)\n\n\n"
    'def check_out(cart):\n    """Pay for it."""\n    raise ValueError("cart is empty")\n\n\n'
    "class LineItem:\n    def __init__(self, count=1):\n        self.count = count\n",
    "shop/cart.pyi": "def total(prices: list[int]) -> int: ...\n",
    "CHANGELOG": "Say that the cart is empty on check out.\n",
    "Makefile": "cover:\n\tcoverage report --fail-under=99\n",
    "shop/help.py": f"{FILLER}def show(package):\n    # The package has a version.\n    return 1\n",
    "tests/test_cart.py": "def test_sum():\n    assert total([1]) == 1\n",
    "settings.toml": "".join(f'note_{n} = "retry a request"\n\n' for n in range(99))
    + "retry-delay = 3\n",
    "CHANGES.md": "# Changes\n\n" + "".join(f"## 1.{n}\n\nFix a crash.\n\n" for n in range(150)),
    "README.md": "# Shop\n\nIt sells things.\n",
    **{f"shop/extra_{n}.py": "NAME = 'shop'\n" for n in range(30)},
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    for name, text in FILES.items():
        write(folder / name, text)
    return folder


def found(root, request, evidence=""):
    workspace = SimpleNamespace(root=root, hides=lambda path: False)
    return asyncio.run(Finder(workspace, Intent(request, False)).search(evidence))


@pytest.mark.parametrize(
    ("request_", "name", "text"),
    [
        ("total([1, 2]) is too high.", "shop/cart.py", "def total"),
        ("Say 'nothing to buy' instead of 'cart is empty'.", "shop/cart.py", "def check_out"),
        ("On check out, say more than that the cart is empty.", "shop/cart.py", "def check_out"),
        ("Line items should count from 0.", "shop/cart.py", "self.count"),
        ("Bump the package version to 2.0.0.", "shop/__init__.py", "__version__"),
        ("Make the retry delay longer.", "settings.toml", "retry-delay"),
        ("Add an entry to CHANGES.md: fix a crash in 1.99.", "CHANGES.md", "# Changes"),
        ("`make cover` is too strict.", "Makefile", "99"),
        ("What does this project do?", "README.md", "It sells"),
    ],
)
def test_the_passage_that_is_meant_comes_first_and_is_short(root, request_, name, text):
    best = found(root, request_)[0]
    assert best.source.name == name
    assert text in best.brief
    assert len(best.brief) < 300


def test_a_failing_test_leads_to_what_it_calls(root):
    excerpts = found(root, "The tests fail.", "tests/test_cart.py:2: in test_sum\nE assert 0 == 1")
    assert any(each.text.startswith("def total") for each in excerpts)


def test_two_definitions_that_are_named_are_shown_together(root):
    (excerpt,) = found(root, "Make check_out in cart.py return total(cart).")
    assert "def total" in excerpt.brief
    assert "def check_out" in excerpt.brief


@pytest.mark.parametrize(
    ("request_", "quality", "expected"),
    [
        ("In a.py, what does f return?", "is_question", True),
        ("List the TODOs into todo.md.", "is_question", False),
        ("Check whether the tests pass.", "is_question", True),
        ("Fix f. Do not change test_a.py or remove g.", "paths", []),
        ("Fix f. Don't remove anything.", "may_remove", False),
        ("Set the label to 'Remove this file'.", "may_need_shell", False),
        ("backup.sh breaks when a name has a space.", "may_need_shell", False),
        ("Räume bitte auf.", "may_need_shell", True),
        ("Make a file named VERSION.", "paths", ["VERSION"]),
        ("Fix a.c and then commit it.", "steps", ["Fix a.c", "commit it."]),
        ("Add a job that can build and run it.", "steps", ["Add a job that can build and run it."]),
        (
            "Rename the parameter size of grow to by.",
            "renaming",
            (["the", "parameter", "size"], ["by"]),
        ),
        ("Replace 'a b' with c in x.txt.", "substitution", ("a b", "c")),
        ("Change the port from 80 to 81.", "substitution", None),
        ("Say 'c d' instead of 'a b'.", "substitution", ("a b", "c d")),
        ("Write one like parse, and call it load.", "new_name", None),
        ("With a cache, how many writes are kept?", "is_question", True),
        ("Make f raise ValueError below 1.", "reports_failure", False),
        ("f(3) only ever holds two items", "complains", True),
        ("I wonder why f gives None", "complains", False),
        ("Add an update operation.", "may_change_tests", False),
        ("What is the total of a.csv?", "computes", True),
        ("Write a function to sort a.csv.", "computes", False),
    ],
)
def test_what_a_request_means(request_, quality, expected):
    assert getattr(Intent(request_, False), quality) == expected


@pytest.mark.parametrize(
    ("request_", "is_discarded"),
    [
        ("Delete the unused function `f` from a.py", True),
        ("Remove f().", True),
        ("Remove the print from f.", False),
        ("Remove the call to f.", False),
        ("Remove f's docstring.", False),
        ("Do not remove f.", False),
        ("We are dropping the old f method.", True),
        ("Delete everything but f.", False),
    ],
)
def test_a_definition_is_deleted_unasked_only_when_that_is_plain(request_, is_discarded):
    assert Intent(request_, False).discards("f") == is_discarded

"""Markdown, diffs, wrapping and path search, apart from any terminal."""

import random
from itertools import islice

import pytest

from treadle.host.diffs import unified
from treadle.tui.input.fuzzy import Paths
from treadle.tui.lines import chop, clip, plain, width, wrap
from treadle.tui.render import highlight
from treadle.tui.render.diff import diff_lines, parse
from treadle.tui.render.markdown import Markdown, markdown

WORDS = [
    "word",
    "snake_case",
    "**bold words**",
    "*it*",
    "`some code`",
    "[a](b)",
    "漢字",
    "🎉",
    "a*b",
]
STARTS = [
    "",
    "",
    "",
    "# ",
    "- ",
    "  - ",
    "12. ",
    "> ",
    "- [x] ",
    "| a | ",
    "|---|---|",
    "```py",
    "---",
]


def shown(text, room=40):
    return "\n".join(map(plain, markdown(text, room)))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("# One\n\n\n\ntwo **b** *c* ~~d~~ `e`\n\n", "One\n\ntwo b c d e"),
        ("- a\n  * b\n- [ ] c\n10) d", "• a\n  ◦ b\n○ c\n10) d"),
        ("- " + "word " * 9, f"• {'word ' * 6}word\n  word word"),
        ("> quoted", "│ quoted"),
        ("[here](http://a.example) <http://b>", "here (http://a.example) http://b"),
        ("a_b_c, 2 * 3 * 4, <b>, \\*, [x]", "a_b_c, 2 * 3 * 4, <b>, *, [x]"),
        ("````md\n```\n# a\n\n```\n````\nb", "```\n# a\n\n```\n\nb"),
        ("```\nnever closed", "never closed"),
        ("a\r\n```sh\r\nb\r\n```\r\n", "a\n\nb"),
        ("| a | n |\n|---|--:|\n| 漢字 | 10 |\n| x\\|y |", "a      n\n────  ──\n漢字  10\nx|y"),
        ("| not a table", "| not a table"),
        ("text\n\n    # indented *code*\n\nend", "text\n\n# indented *code*\n\nend"),
    ],
)
def test_markdown_reads_as_it_should(source, expected):
    assert shown(source) == expected


def test_a_table_too_wide_for_columns_becomes_a_list():
    source = "| first | second | third |\n|-|-|-|\n| one | two | three |"
    assert shown(source, 16) == "first: one\nsecond: two\nthird: three"


@pytest.mark.parametrize("seed", range(60))
def test_how_a_reply_is_split_makes_no_difference(seed):
    rng = random.Random(seed)
    lines = (
        rng.choice(STARTS) + " ".join(rng.choices(WORDS, k=rng.choice([0, 2, 25])))
        for _ in range(12)
    )
    text, room = "\n".join(lines), rng.choice([20, 47, 80])
    stream, rows, place = Markdown(), [], 0
    while place < len(text):
        piece = text[place : (place := place + rng.randint(1, 25))]
        rows += stream.feed(piece, room) + stream.peek(room)[0]
    assert list(map(plain, rows + stream.end(room))) == list(map(plain, markdown(text, room)))


def test_a_code_block_is_lexed_in_linear_time(monkeypatch):
    lexer, lexed = highlight._lexer("python"), []
    lex = lexer.get_tokens_unprocessed
    monkeypatch.setattr(lexer, "get_tokens_unprocessed", lambda t: lexed.append(len(t)) or lex(t))
    code = 'def f():\n    """\n' + "    inside\n" * 2500 + '    """\n' + "    return 1\n" * 2500
    stream, rows = Markdown(), []
    for line in ["```python\n", *code.splitlines(keepends=True)]:
        rows += stream.feed(line, 80) + stream.peek(80)[0]
    assert len(rows) == 5003 and sum(lexed) < 2 * len(code)
    assert "string" in rows[2000][0][0] and any("keyword" in style for style, _ in rows[-1])


def test_a_comment_of_several_lines_is_highlighted_as_one():
    code = highlight.Highlighter("ts")
    styles = [code.line(line)[0][0] for line in ("/**", " * return it", " */", "return 1")]
    assert styles == ["muted italic"] * 3 + ["keyword"]


@pytest.mark.parametrize("seed", range(40))
def test_rows_fit_and_lose_nothing(seed):
    rng = random.Random(seed)
    pieces = ["ab ", "c", " ", "漢字", "e\u0301", "👨\u200d👩\u200d👧", "🇯🇵 "]
    line = [(rng.choice(["", "bold"]), "".join(rng.choices(pieces, k=4))) for _ in range(12)]
    room = rng.randint(2, 30)
    rows = chop(line, room)
    assert "".join(map(plain, rows)) == plain(line)
    assert max(map(width, [*rows, clip(line, room)])) <= room
    assert not any(plain(row).startswith(("\u0301", "\u200d", "🇵")) for row in rows)
    assert "".join("".join(map(plain, wrap(line, room))).split()) == "".join(plain(line).split())


@pytest.mark.parametrize("seed", range(40))
def test_a_diffs_lines_get_their_true_numbers(seed):
    rng = random.Random(seed)
    choices = ["-- a/x", "++ b/x", "@@ -1 +1 @@", "", *map(str, range(30))]
    old = rng.choices(choices, k=40)
    new = [rng.choice(choices) if rng.random() < 0.1 else line for line in old] + ["last"]
    diff = unified("f.py", *("\n".join(lines) + "\n" for lines in (old, new)))
    rows = [row for row in parse(diff) if row.sign != "gap"]
    assert (rows[0].sign, rows[0].text, rows[-1].text) == ("file", "f.py", "last")
    assert all((old if row.sign == "-" else new)[row.number - 1] == row.text for row in rows[1:])
    assert max(map(width, diff_lines(diff, 14))) <= 14


def test_paths_are_found_best_first_among_fifty_thousand():
    filler = [f"lib/pkg{n // 50}/module{n}.py" for n in range(50_000)]
    wanted = ["src/Parser.py", "src/my_parser.py", "parser/deep/a.py", "p/a/r/s/e/r"]
    paths = Paths([*filler, *wanted])
    assert list(paths.search("parser")) == [*wanted[:2], "parser/deep/", *wanted[2:]]
    assert next(paths.search("999/m49999")) == filler[-1]
    assert not list(islice(paths.search("[^" + "l" * 200), 1))

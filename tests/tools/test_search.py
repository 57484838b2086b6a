"""grep, glob and ls."""

import os
import random
import re
import shutil

import pytest

from harness.driver import commit_all, write
from harness.server import call
from treadle.host.ripgrep import list_files
from treadle.tools.search.globs import matcher


@pytest.fixture
def files(project):
    def files(**contents):
        for name, content in contents.items():
            write(project / name, content)

    return lambda contents: files(**contents)


@pytest.mark.parametrize("in_git", [False, True])
async def test_ignore_rules_hold_whatever_the_glob(use, files, project, in_git):
    files({".gitignore": "build/\n*.gen.py\n", ".ci/run": "needle", "a.py": "x\n  needle\n"})
    files({"build/out.py": "needle", "b.gen.py": "needle", "image.png": b"needle\0"})
    if in_git:
        commit_all(project)
    assert await use("grep", pattern="needle") == ".ci/run\n1:needle\na.py\n2:needle"
    assert await use("grep", pattern="needle", glob="**/*.py") == "a.py\n2:needle"
    assert await use("glob", pattern="**") == ".ci/run\n.gitignore\na.py\nimage.png"
    assert await use("grep", pattern="needle", path="build") == "build/out.py\n1:needle"


async def test_a_wholly_ignored_folder_is_searched_when_named(use, files):
    files({".venv/.gitignore": "*", ".venv/lib/a.py": "needle"})
    assert await use("grep", pattern="needle") == "No matches outside ignored files."
    assert await use("grep", pattern="needle", path=".venv") == ".venv/lib/a.py\n1:needle"
    assert await use("glob", pattern=".venv/**/*.py") == ".venv/lib/a.py"


def test_an_ignore_file_above_the_repository_does_not_apply(project):
    write(project.parent / ".gitignore", "*")
    commit_all(write(project / "a", "").parent)
    assert list_files(project) == ["a"]


async def test_odd_names_come_back_as_they_are(use, files):
    names = ["-", "--help", "a b:1:c.txt", "café.txt", "two\nlines"]
    files(dict.fromkeys(names, "--needle\r\n"))
    shown = [*names[:-1], '"two\\nlines"']
    assert await use("grep", pattern="--needle$") == "\n".join(f"{n}\n1:--needle" for n in shown)
    assert await use("glob", pattern="*") == "\n".join(shown)


async def test_one_huge_file_does_not_crowd_out_the_rest(use, files):
    files({"a.log": "needle\n" * 50_000, "z.py": "needle\nneedle\n"})
    found = await use("grep", pattern="needle")
    assert found.startswith(
        "a.log (first 198 of 50,000 matches; the rest are in lines 199-5000 and"
    )
    assert found.endswith("z.py\n1:needle\n2:needle")


async def test_what_is_left_out_is_counted(use, files):
    files({f"src/{n:03}.txt": "needle\n" * (5 if n == 299 else 1) for n in range(300)})
    assert "\n[254 more lines in 250 files: src/299.txt:1-5 (5), " in await use(
        "grep", pattern="ne+d"
    )
    assert (await use("glob", pattern="*.txt")).endswith("199.txt\n[100 more files, in src/ (100)]")
    assert (await use("ls", path="src")).endswith("from 200.txt to 299.txt. Pick some with glob.]")


async def test_a_long_line_is_cut_around_its_match(use, files):
    files({"bundle.js": "é" * 1_000_000 + "needle" + "y" * 1_000_000})
    assert re.fullmatch(r"bundle.js\n1:…é+needley+…", found := await use("grep", pattern="needle"))
    assert len(found) < 250


async def test_context_case_and_spanning_lines(use, files):
    files({"a.py": "def f():\n    One\n    two\nend\n", "b.txt": "x\nONE\n".encode("utf-16")})
    assert await use("grep", pattern="(?i)one") == "a.py\n2:One\nb.txt\n2:ONE"
    files_only = {"ignore_case": True, "output_mode": "files_with_matches"}
    assert await use("grep", pattern="one|two", **files_only) == "a.py (2)\nb.txt (1)"
    assert await use("grep", pattern="two", context=1) == "a.py\n2-    One\n3:    two\n4-end"
    assert await use("grep", pattern=r"One\n\s+two") == "a.py\n2:One\n3:two"


async def test_a_pattern_that_is_no_regex_is_searched_as_text(use, files):
    files({"a.py": "call(1)"})
    found = await use("grep", pattern="call(")
    assert found == "[Searched as plain text, since as a pattern: unclosed group]\na.py\n1:call(1)"


async def test_globs_of_grep(use, files):
    files(dict.fromkeys(["src/a.ts", "src/ui/b.tsx", "tests/c.ts", "d.js"], "x"))

    async def names(**arguments):
        return (await use("grep", pattern="x", **arguments)).split("\n")[::2]

    assert await names(glob="*.{ts,tsx}") == ["src/a.ts", "src/ui/b.tsx", "tests/c.ts"]
    assert await names(glob="!tests/**") == ["d.js", "src/a.ts", "src/ui/b.tsx"]
    assert await names(glob="src/*.ts", path="src") == ["src/a.ts"]
    assert await use("glob", pattern="src/*") == "src/a.ts"
    assert "Did you mean src?" in await use("grep", pattern="x", path="scr")


def test_globs_agree_with_pathlib(project):
    chance = random.Random(1)
    for _ in range(60):
        folders = chance.choices(["a", "b", "ab"], k=chance.randrange(4))
        write(project.joinpath(*folders, chance.choice(["a.x", "b.y", "ab.x"])), "")
    names = list_files(project)
    for _ in range(200):
        parts = chance.choices(["a", "*", "**", "?", "[ab]b"], k=chance.randrange(1, 4))
        pattern = "/".join([*parts, chance.choice(["*.x", "a*.?", "b.y"])])
        expected = {path.relative_to(project).as_posix() for path in project.glob(pattern)}
        assert set(filter(matcher(pattern), names)) == expected, pattern


async def test_ls_opens_what_fits_and_names_the_rest(use, files, project):
    files({".gitignore": "dist", "dist/x": "", "src/main/java/A.java": "", "README": ""})
    files({f"data/{n}": "" for n in range(100)})
    (project / "link").symlink_to("README")
    assert await use("ls") == (
        "data/ (100 files)\nsrc/main/java/\n  A.java\n.gitignore\nREADME\n"
        "[Ignored, empty or links: dist/, link]"
    )


def test_the_bundled_ripgrep_is_used_without_the_users_configuration(treadle, project, tmp_path):
    write(project / "a", "needle")
    planted = write(project / "bin" / "rg", "#!/bin/sh\n: > ran\n")
    planted.chmod(0o755)
    (tmp_path / "git").symlink_to(shutil.which("git"))
    config = write(tmp_path / "ripgreprc", "--glob=!a\n")
    path = os.pathsep.join([str(planted.parent), str(tmp_path)])
    env = {"PATH": path, "RIPGREP_CONFIG_PATH": str(config)}
    assert treadle.tools(call("grep", pattern="needle"), env=env) == ["a\n1:needle"]
    assert not (project / "ran").exists()

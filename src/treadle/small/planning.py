"""Deciding what one round does. The model is asked only if the request leaves a choice."""

import posixpath
import re
import shlex
from pathlib import Path, PurePosixPath

from treadle.core.errors import Stuck
from treadle.small import plans, trials
from treadle.small.chat import Chat
from treadle.small.files import Files
from treadle.small.finding import HISTORY, Finder
from treadle.small.plans import Menu, Plan
from treadle.small.scripts import script_for
from treadle.small.source import Excerpt, is_test
from treadle.small.task import Task

_MOST_RENAMED_FILES = 50
_QUICK_TO_READ = 1500


class Planner:
    def __init__(self, task: Task, root: Path, chat: Chat, finder: Finder, files: Files) -> None:
        self._task = task
        self._root = root
        self._chat = chat
        self._finder = finder
        self._files = files
        self._wants_script = task.computes and not task.moves_a_file

    def command_failed(self) -> None:
        self._wants_script = not self._task.says(r"\b(git|branch|commit|install|run)\b")

    async def plan(self, problem: str, trial: trials.Trial) -> Plan:
        task = self._task
        excerpts = await self.look(problem)
        if plan := await self._substitution() or await self._renaming(problem):
            return plan
        if plan := await self._script(problem):
            return plan
        menu = await self._menu(problem, trial)
        if menu.is_failing and menu.files and not task.moves_a_file:
            # The failure points to the fault better than the model does. Tests tell if it is there.
            suspects = [n for n in menu.files if self._files.is_code(n) or n in problem + task.gist]
            return Plan(files=[max(suspects or menu.files, key=self._finder.score)])
        if plan := menu.only_choice or self._deletion():
            return plan
        is_long = sum(len(each.brief) for each in excerpts) > _QUICK_TO_READ
        known = list(map(self._finder.label, self._files.shown)) if is_long else excerpts
        prompt = task.prompt([*known, self.other_files()], problem)
        self._chat.restart(f"{plans.SYSTEM}\n{menu.manual()}".strip(), plans.EXAMPLES)
        for _ in range(2):
            if plan := menu.read(await self._chat.ask("plan", prompt, menu.schema())):
                return await self._safer(plan, problem)
            self._chat.vary()
            prompt = "That would not work. Find another way, and reply in JSON like before."
        if not menu.must_change:
            return Plan(is_question=True)
        raise Stuck("The model gave no usable plan. Name the files, or try --profile standard.")

    def other_files(self) -> str:
        others = [name for name in self._finder.listing() if name not in self._files.shown]
        return f"Other files: {', '.join(others)}" if others else ""

    async def look(self, problem: str) -> list[Excerpt]:
        task, files = self._task, self._files
        evidence = "\n".join([problem, task.attached, *files.changed, task.earlier])
        found = await self._finder.search(evidence)
        names = [each.source.name for each in found]
        if task.writes_tests and not any(map(is_test, [*names, *task.paths])):
            names += trials.tests_of(self._finder.names, names[:1])[:1]
        return await files.show_only(found, names)

    def _deletion(self) -> Plan | None:
        task, shown = self._task, self._files.shown
        names = [name for name in shown if task.discarded(shown[name].source)]
        return Plan(files=names) if len(names) == 1 and not task.has_more_to_it else None

    async def _substitution(self) -> Plan | None:
        """Unless the old text is a word of some code, where more than that may have to change."""
        task, finder = self._task, self._finder
        if not task.substitution or self._files.changed:
            return None
        old, new = task.substitution
        holders, named = await finder.holding(old), finder.named(task.gist)
        names = [name for name in holders if name in named]
        if not names or task.means_everywhere:
            names = [name for name in holders if name in named or not re.search(HISTORY, name)]
        is_word = re.fullmatch(r"[A-Za-z_.]+", old) and not re.search(f"['\"]{old}", task.gist)
        is_code = is_word and "." not in old[:-5] and any(map(self._files.is_code, names))
        is_wide = len(names) > _MOST_RENAMED_FILES
        return (
            Plan(rename=(old, new), renamed=names) if names and not (is_code or is_wide) else None
        )

    async def _renaming(self, problem: str) -> Plan | None:
        """One that the words leave no doubt about."""
        task, files = self._task, self._files
        if problem or files.changed:
            return None
        if task.renames_a_file and (named := self._finder.named(task.paths[0])):
            old, new = named[0], task.paths[1]
            new = new if "/" in new else str(PurePosixPath(old).with_name(new))
            if files.exists(posixpath.dirname(new)) and not files.exists(new):
                stems = PurePosixPath(old).stem, PurePosixPath(new).stem
                is_module = files.is_code(old) and posixpath.dirname(old) == posixpath.dirname(new)
                call = "bash", {"command": shlex.join(["mv", "--", old, new])}
                return Plan(call=call, module=stems if is_module else None)
        words, new = task.new_name or ([], "")
        olds = files.defined.intersection(words)
        olds = olds.intersection(self._finder.quoted) or olds  # "name" may be defined too.
        if len(olds) == 1 and new not in files.defined:
            return await self._safer(Plan(rename=(olds.pop(), new)), problem)
        return None

    async def _script(self, problem: str) -> Plan | None:
        task = self._task
        if not self._wants_script or task.read_only:
            return None
        known: list[Excerpt | str] = [*self._files.shown.values(), self.other_files()]
        command = await script_for(self._chat, task, self._root, known, problem)
        self._wants_script = not problem or not task.computes  # Twice is enough for data.
        return Plan(task.is_question, ("bash", {"command": command})) if command else None

    async def _safer(self, plan: Plan, problem: str) -> Plan:
        """The model's plan, without what it is likely to get wrong."""
        if plan.rename:
            return Plan(rename=plan.rename, renamed=await self._renamed_in(plan.rename[0]))
        if len(plan.files) == 1 and not plan.call and self._task.moves_to(plan.files[0]):
            others = [name for name in self._files.shown if name not in plan.files]
            return Plan(files=[*plan.files, *others[:1]])  # Or it would only be copied.
        if plan.files and not plan.call and not self._task.means_everywhere:
            first, *others = plan.files  # Given a file that needs no change, it would change it.
            needed = (n for n in others if self._finder.score(n) > 1 or not self._files.exists(n))
            return Plan(files=[first, *needed])
        if plan.is_intricate and not plan.files:
            self._wants_script = True
            return await self._script(problem) or plan
        return plan

    async def _menu(self, problem: str, trial: trials.Trial) -> Menu:
        task, files, finder = self._task, self._files, self._finder
        named = finder.named(task.gist)
        new = [name for name in task.paths if not finder.named(name)]
        new = [] if task.reports_fault and not task.is_order else new
        names = list(dict.fromkeys([*files.shown, *(finder.listing() if finder.is_small else [])]))
        is_failing = bool(trial.failures)
        is_moved = not trial.is_reproduced and "ImportError" in problem
        if (is_failing or task.objection) and not (task.may_change_tests or is_moved):
            # Or the model would make them pass by changing what they expect.
            names = [name for name in names if not is_test(name)]
        elif files.changed and all(map(is_test, files.changed)):
            names = files.changed  # New tests must not bend the code.
        elif not problem:
            names = task.in_scope([*names, *new], named, new)
        names = list(dict.fromkeys([*(names or finder.listing()), *new]))
        lacks_tests = task.writes_tests and not any(map(is_test, names))
        is_placed = new or problem or (named and not task.says(r"\bnew (\w+ )?(file|module)"))
        may_be_several = (finder.is_small and not task.reports_fault) or len(named + new) > 1
        may_be_several = may_be_several or task.has_more_to_it or task.means_everywhere
        names_code = any(map(task.names, files.defined)) and not task.is_about_files
        is_about_code = is_failing or names_code
        old_names, new_names = task.renaming if not files.changed else ([], [])
        return Menu(
            names,
            any_file=not names or lacks_tests or (task.may_create and not is_placed),
            old_names=[name for name in old_names if await self._renamed_in(name)],
            new_names=new_names,
            most_files=plans.MOST_FILES if may_be_several else 1,
            has_shell=task.may_need_shell and not is_about_code,
            is_failing=is_failing,
            task=task,
            names_code=names_code,
        )

    async def _renamed_in(self, name: str) -> list[str]:
        """The files in which a name is to change: none, unless it is defined outside a function."""
        if name not in self._files.defined:
            return []
        holders = await self._finder.holding(name)
        return holders if len(holders) <= _MOST_RENAMED_FILES else []

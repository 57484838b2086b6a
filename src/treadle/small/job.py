"""One request, carried out in rounds: look, decide, change, test.

Every round starts afresh from the files as they now are, since a small model that sees its own
mistake copies it. A job never ends well on an unmade change, or on a test that it broke.
"""

from pathlib import PurePosixPath
from typing import Literal

from msgspec.structs import replace

from treadle.core.errors import Halted, Stuck
from treadle.core.messages import Json
from treadle.core.text import clip, one_line
from treadle.core.workspace import Workspace
from treadle.small import imports, plans, trials
from treadle.small.chat import Chat
from treadle.small.files import CallTool, Files
from treadle.small.finding import Finder
from treadle.small.merging import without
from treadle.small.passages import SHORT
from treadle.small.planning import Planner
from treadle.small.plans import Plan
from treadle.small.source import Excerpt, Source, is_test, mentions
from treadle.small.task import Task
from treadle.small.writing import Writer

_MOST_ROUNDS, _MOST_FAILED_ROUNDS = 8, 4
_Outcome = Literal["done", "further", "failed", "hopeless"]
_ANSWERING = "You are Treadle, a coding assistant in the user's project."
_BRIEF = "Answer briefly."
_UNCHANGED = "The last attempt changed nothing."
_OUTPUT_SIZE = 2000
_MOST_USING_TESTS = 2


async def do(task: Task, workspace: Workspace, chat: Chat, call: CallTool) -> str:
    """The final answer. Each step of the request is a job that knows of those before it."""
    chat.images, answers = task.images, list[str]()
    if task.objection or task.is_another_try:
        chat.vary()
    for step in task.steps:
        chat.say("\n" * bool(answers))
        answers.append(await Job(replace(task, text=step), workspace, chat, call).do())
        task = replace(task, earlier=f"User: {step}\nYou: {answers[-1]}", objection="")
    return "\n".join(answers)


class Job:
    def __init__(self, task: Task, workspace: Workspace, chat: Chat, call: CallTool) -> None:
        self._task = task
        self._workspace = workspace
        self._chat = chat
        self._call = call
        self._finder = Finder(workspace, task)
        self._files = Files(workspace, self._finder, call)
        self._planner = Planner(task, workspace.root, chat, self._finder, self._files)
        self._writer = Writer(chat, task)
        self._trial = trials.Trial(call)
        self._problem = task.objection
        """What the next round has to put right."""
        self._contradictions: list[frozenset[str]] = []
        self._outputs: list[str] = []

    async def do(self) -> str:
        task, trial = self._task, self._trial
        await self._finder.list_files()
        command = trials.for_complaint(task, self._workspace.root, self._finder.names)
        if command and (task.is_command or task.is_question):
            await self._run("bash", {"command": command})
            await self._planner.look("\n".join(self._outputs))
            return await self._answer() if task.is_question else await self._report()
        await trial.reproduce(command)
        if task.reports_fault and not task.is_question and not trial.is_set:
            # A test may show the symptom, and then tells where the fault is and when it is gone.
            shown = await self._planner.look("")
            if any(map(task.names, self._files.defined)):
                await self._watch([each.source.name for each in shown], shown)
        self._problem = str(trial.failures) or self._problem
        failures = 0
        for number in range(_MOST_ROUNDS):
            plan = await self._planner.plan(self._problem, trial)
            if plan.is_question and number and not task.is_question:  # It has given up.
                break
            if plan.is_question:
                if not plan.call or await self._run(*plan.call) or number or task.is_command:
                    return await self._answer()
                self._problem, outcome = self._outputs.pop(), "failed"
            elif (outcome := await self._carry_out(plan)) == "done":
                return await self._report()
            failures += outcome != "further"
            if failures == _MOST_FAILED_ROUNDS or outcome == "hopeless":
                break
            if outcome == "failed":
                self._chat.vary()
                self._writer.change_style()
        raise Stuck(f"The model did not get there. {self._summary()}")

    async def _carry_out(self, plan: Plan) -> _Outcome:
        files, trial, known = self._files, self._trial, self._finder.names
        targets = [files.shown[name] for name in plan.files if name in files.shown]
        if names := [*plan.files, *plan.renamed]:
            await self._watch(names, targets)
            self._problem = self._problem or str(trial.failures)
        files.begin_round()
        before = trial.failures
        if failure := await self._change(plan):
            self._finder.set_aside(targets)
            self._problem = failure
            return "failed"
        if new := [name for name in files.changed if is_test(name) and name not in known]:
            trial.switch_to(trials.for_changes(self._workspace.root, new, new))
        while await trial.run() and not before and await self._drop_wrong_guess():
            pass
        if not trial.failures:
            self._problem = ""
            return "done"
        outcome = self._judge(before)
        if outcome == "failed":
            self._finder.set_aside(targets if before else [])
            await files.revert_round()
            trial.failures = before
        else:
            self._problem = str(trial.failures)
        return outcome

    async def _drop_wrong_guess(self) -> bool:
        """Whether a failing assertion that the model has just made up could be taken out."""
        if self._task.wants_a_failing_test or not all(map(is_test, self._files.changed)):
            return False
        name, _, number = min(self._trial.failures.places).partition(" ")[0].rpartition(":")
        line = await self._files.drop_assertion(name, int(number)) if number.isdigit() else None
        self._outputs += [f"Left out, since it fails: {line}"] if line else []
        return bool(line)

    def _judge(self, before: trials.Failures) -> _Outcome:
        """A change after which tests fail."""
        task, now = self._task, self._trial.failures
        if before:
            return "further" if now.are_further_than(before) else "failed"
        if task.wants_a_failing_test:
            return "hopeless"
        if now.are_of_results and not task.may_change_tests:
            # Shown the failure, the model would undo what was asked. So it starts again, and if
            # the same tests object, they likely describe the very behaviour that was to change.
            if now.places in self._contradictions:
                return "hopeless"
            self._contradictions.append(now.places)
            return "failed"
        return "further"

    async def _watch(self, names: list[str], targets: list[Excerpt]) -> None:
        """The tests named after these files, or else those that use what the request names."""
        finder, task = self._finder, self._task
        subjects = [*filter(task.names, self._files.defined)]
        if subjects and not trials.tests_of(finder.names, names):
            users = await finder.holding(max(subjects, key=len))
            names = [*names, *[name for name in users if is_test(name)][:_MOST_USING_TESTS]]
        if task.reports_fault:
            subjects += finder.quoted
            subjects += [s.path[-1] for e in targets for s in e.source.symbols if e.holds(s)]

        def is_related(failure: str) -> bool:
            return any(mentions(failure + finder.lead_up(failure), word) for word in subjects)

        command = trials.for_changes(self._workspace.root, finder.names, names)
        await self._trial.watch(command, is_related)

    async def _change(self, plan: Plan) -> str:
        """Why it could not be made, if so."""
        if plan.call and not await self._run(*plan.call):
            return self._outputs.pop()
        if plan.call and not plan.files and (unmade := self._unmade()):
            self._planner.command_failed()
            return f"{self._outputs.pop()}\nBut {unmade} is missing or empty."
        if plan.rename:
            await self._files.rename(plan.renamed, *plan.rename)
        if plan.module:
            await self._files.rename_module(*plan.module)
            return ""
        names = await self._left_to_edit(plan) if plan.call else list(plan.files)
        for name in sorted(names, key=self._turn):
            await self._write(name, must=len(plan.files) == 1 and not plan.call)
        return "" if plan.call or self._files.has_news else self._problem or _UNCHANGED

    async def _left_to_edit(self, plan: Plan) -> list[str]:
        """After a command. If it has moved a file, that includes those that name the file."""
        task, exists, names = self._task, self._files.exists, list(plan.files)
        named = self._finder.named(task.text)
        names += named if task.then_edits and task.says(r"\badd\b") else []
        gone = [name for name in named if not exists(name)]
        is_moved = task.says(r"\b(move|rename)\b")
        for name in (n for n in gone if task.then_edits or (is_moved and self._files.is_code(n))):
            names += await self._finder.holding(PurePosixPath(name).stem)
        return list(filter(exists, dict.fromkeys(names)))[: plans.MOST_FILES]

    def _unmade(self) -> str | None:
        """The file that a command was to save its result in, if it has not."""
        task, root = self._task, self._workspace.root
        is_saving = task.computes or task.says(r"\b(save|write|put|store)\b")
        if not is_saving or task.says(r"\b(empty|move|delete)\b"):
            return None
        new = [name for name in task.paths if not self._finder.named(name)]
        made = [name for name in new if (root / name).is_file() and (root / name).stat().st_size]
        return new[0] if new and not made else None

    def _turn(self, name: str) -> tuple[bool, bool, int]:
        """What is new, or named first, is likely what the other files will use."""
        place = self._task.text.find(name.rpartition("/")[2])
        return self._files.exists(name), place < 0, place

    async def _run(self, tool: str, arguments: Json) -> bool:
        result = await self._call(tool, arguments)
        command, outcome = arguments.get("command", tool), "fails" if result.is_error else "gives"
        what = "The script" if "\n" in command else f"`{one_line(command, 200)}`"
        output = clip(result.text.strip(), _OUTPUT_SIZE)
        is_silent = output in ("", "(no output)")
        self._outputs.append(f"{what} has run." if is_silent else f"{what} {outcome}:\n{output}")
        if result.is_error and tool == "bash" and not trials.has_run(result):
            raise Halted(f"Stopped, since a command was not run: {result.text}")
        if result.is_error:
            self._planner.command_failed()
        return not result.is_error

    async def _write(self, name: str, *, must: bool) -> None:
        files, task = self._files, self._task
        target = await files.show(name) if files.exists(name) else Excerpt.whole(Source(name, ""))
        if not target:
            return
        others = self._context(target)
        if doomed := task.discarded(target.source):
            text = imports.completed(name, without(target.source, doomed), [])
            await files.save(target.source, text)
            if not mentions(text, doomed[0].path[-1]) and not task.has_more_to_it:
                return
            target, must = files.shown[name], False
        problem = "" if self._problem == _UNCHANGED else self._problem
        new = await self._writer.write(target, others, problem, must=must)
        if new is not None:
            await files.save(target.source, new)

    def _context(self, target: Excerpt) -> list[Excerpt]:
        """The other files that bear on it, as far as they are short."""
        own, changed, context = target.source, self._files.changed, []
        room = SHORT if is_test(own.name) or not own.text else SHORT // 2
        for name, other in self._files.shown.items():
            if self._trial.failures:  # It would mend whatever it sees, in the wrong file.
                is_related = name in self._problem or _refers(own, other)
            else:
                is_related = _refers(own, other) or self._finder.is_related(name)
            if name != own.name and (name in changed or (is_related and len(other.brief) <= room)):
                context.append(other)
                room -= len(other.brief)
        return context

    async def _answer(self) -> str:
        shown = self._files.shown.values()
        lines = "" if all(each.is_whole for each in shown) else await self._files.matching_lines()
        known = [*shown, lines, self._planner.other_files()]
        if self._outputs and self._task.computes:  # Shown the data, it would do the sum again.
            known = []
        self._chat.restart(self._task.system(_ANSWERING))
        reply = await self._chat.ask("answer", self._task.prompt([*known, *self._outputs], _BRIEF))
        return reply.text

    async def _report(self) -> str:
        """Treadle's own account is true and free, so the model writes one only if it is wanted."""
        if self._workspace.settings.output_schema or self._task.says(r"\b(tell me|explain)\b"):
            self._outputs = [self._summary()]
            return await self._answer()
        return self._chat.say(self._summary())

    def _summary(self) -> str:
        changed = self._files.changed
        verdict = self._trial.verdict if changed or self._trial.is_set else ""
        opening = f"Changed {', '.join(changed)}." if changed else ""
        ending = " ".join(filter(None, [opening, self._problem or verdict]))
        return "\n".join(filter(None, [*self._outputs, ending]))


def _refers(source: Source, other: Excerpt) -> bool:
    return other.is_whole and mentions(source.text, PurePosixPath(other.source.name).stem) > 0

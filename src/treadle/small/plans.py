"""The one decision that the model is asked for: its examples, its schema, and reading the reply.

The schema offers only what can be done, such as the files that exist. A server that constrains
decoding holds the model to it; with any other, a plan outside it is refused here.
"""

import re
from collections.abc import Sequence

from msgspec import Struct

from treadle.core import values
from treadle.core.messages import Json, Reply
from treadle.small.task import Task
from treadle.wire.calls import parse_object

SYSTEM = """\
Decide how to carry out a request in the user's project. Reply in JSON.
edit: write code or text. List only the files that must change or be created.
shell: move, copy or delete files, or save what a command computes.
rename: give a function, class or constant another name.
answer: the user only asks something. inspect: the same, but a command must find it out."""
EXAMPLES = (
    ("parse in lib/a.py crashes on None.", '{"do":"edit","files":["lib/a.py"]}'),
    ("What does parse return?", '{"do":"answer"}'),
    ("Put x.png in img/.", '{"do":"shell","command":"mkdir -p img && mv x.png img/"}'),
    ("Move parse from a.py to a new b.py.", '{"do":"edit","files":["b.py","a.py"]}'),
    ("Clear out the .tmp files.", '{"do":"shell","command":"find . -name \'*.tmp\' -delete"}'),
    ("Rename parse to load.", '{"do":"rename","old":"parse","new":"load"}'),
    ("Which branch is this?", '{"do":"inspect","command":"git branch --show-current"}'),
    ("Save how many words a.txt has in n.txt.", '{"do":"shell","command":"wc -w < a.txt > n.txt"}'),
    ("Remove the retry option from b.ini.", '{"do":"edit","files":["b.ini"]}'),
)
MOST_FILES = 6
# An editor would wait for ever, and `sort a.txt > a.txt` empties the file.
_HOPELESS = r"(^|[;&|] *)(vim?|nano|emacs|code|less) |\s([\w./-]+\.\w+)\s[^;&>]*> *\3(?!\S)"
# It likes to commit what it did, and would then make up a name for the user.
_ONLY_IF_ASKED = r"\bgit (commit|push|config)\b"
_INTRICATE = r"-exec\b|\b(xargs|awk|sed|rename|python3? -)\W"


class Plan(Struct, frozen=True):
    """Its parts are carried out in this order."""

    is_question: bool = False
    call: tuple[str, Json] | None = None
    rename: tuple[str, str] | None = None
    renamed: Sequence[str] = ()
    """The files in which to rename."""
    module: tuple[str, str] | None = None
    """The old and the new name of one that the call renames."""
    files: Sequence[str] = ()

    @property
    def is_intricate(self) -> bool:
        return bool(self.call and re.search(_INTRICATE, str(self.call[1].get("command"))))


class Menu(Struct, frozen=True):
    files: Sequence[str]
    any_file: bool
    """The model may also name a new file of its own."""
    most_files: int
    old_names: Sequence[str]
    new_names: Sequence[str]
    has_shell: bool
    is_failing: bool
    """A command has shown a failure, which is to be mended."""
    task: Task
    names_code: bool = False

    @property
    def must_change(self) -> bool:
        return self.is_failing or self.task.is_order or (self.task.complains and self.names_code)

    @property
    def only_choice(self) -> Plan | None:
        """The plan, if there is nothing to ask."""
        first, *others = self.schema()["anyOf"]
        is_edit = not others and "files" in first["properties"]
        is_settled = is_edit and not self.any_file and len(self.files) == 1
        return Plan(files=self.files) if is_settled else None

    def schema(self) -> Json:
        task, text = self.task, {"type": "string"}
        if task.is_command and not self.is_failing and not task.tools and not task.read_only:
            return {"anyOf": [_option("inspect" if task.is_question else "shell", command=text)]}
        name = text if self.any_file else {"enum": self.files}
        most = self.most_files if self.any_file else min(self.most_files, len(self.files))
        files = {"type": "array", "items": name, "minItems": 1, "maxItems": most}
        options = [_option(tool.name, arguments=tool.parameters) for tool in task.tools]
        if not self.must_change:
            options += [_option("answer"), _option("inspect", command=text)]
        if not task.is_question and not task.moves_a_file:
            options.append(_option("edit", files=files))
        if not task.is_question and (self.has_shell or task.moves_a_file):
            then = {"then_edit": files | {"minItems": 0}} if task.then_edits else {}
            options.append(_option("shell", command=text, **then))
        if not task.is_question and self.old_names and self.new_names:
            old, new = {"enum": self.old_names}, {"enum": self.new_names}
            options.append(_option("rename", old=old, new=new))
        return {"anyOf": options}

    def manual(self) -> str:
        """How to call the user's own tools."""
        return "\n".join(
            f"{tool.name}, with arguments {values.encode(tool.parameters)}: {tool.description}"
            for tool in self.task.tools
        )

    def read(self, reply: Reply) -> Plan | None:
        """None if the reply is no plan that is on offer."""
        braces = re.search(r"(?s)\{.*\}", reply.text)
        fields, _ = parse_object(braces[0] if braces else "")
        task = self.task
        match fields:
            case {"command": str(command)} if re.search(_HOPELESS, command):
                return None
            case {"command": str(command)} if not all(
                task.says(rf"\b{verb}\b") for verb in re.findall(_ONLY_IF_ASKED, command)
            ):
                return None
            case {"do": "inspect", "command": str(command)} if not self.must_change:
                return Plan(is_question=True, call=("bash", {"command": command}))
            case {"do": name, "arguments": dict(given)} if name in (t.name for t in task.tools):
                return Plan(is_question=True, call=(name, given))
            case {"do": action} if task.is_question or (
                action == "answer" and not self.must_change
            ):
                return Plan(is_question=True)
            case {"do": "edit", "files": listed} if files := self._files(listed):
                forgotten = self._files(task.must_touch)
                return Plan(files=list(dict.fromkeys(files + forgotten)))
            case {"do": "shell", "command": str(command)}:
                files = self._files(fields.get("then_edit"))
                return Plan(call=("bash", {"command": command}), files=files)
            case {"do": "rename", "old": old, "new": new} if old in self.old_names:
                return Plan(rename=(old, new)) if new in self.new_names else None
        return None

    def _files(self, listed: object) -> list[str]:
        names = [name for name in listed if isinstance(name, str)] if type(listed) is list else []
        offered = [name for name in names if name in self.files or (self.any_file and name)]
        return list(dict.fromkeys(offered))[:MOST_FILES]


def _option(action: str, **fields: Json) -> Json:
    fields = {"do": {"const": action}} | fields
    closed = {"required": list(fields), "additionalProperties": False}
    return {"type": "object", "properties": fields, **closed}

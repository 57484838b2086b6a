"""The tools that a user has added, as the toolbox sees them."""

from collections.abc import Mapping

from treadle.core.tools import ToolSpec
from treadle.extensions.skills import Skill

SKILL = "skill"


class AddedTools:
    """Functions, and `skill` if there is any skill for it to load."""

    def __init__(self, specs: Mapping[str, ToolSpec], skills: Mapping[str, Skill]) -> None:
        self._specs = specs
        self._skills = skills

    def names(self) -> list[str]:
        offered = any(skill.for_model for skill in self._skills.values())
        return [SKILL, *self._specs] if offered else [*self._specs]

    async def find(self, name: str) -> ToolSpec | None:
        if name != SKILL or name not in self.names():
            return self._specs.get(name)
        from treadle.extensions import skilltool

        return skilltool.spec(self._skills)

    async def search(self, word: str) -> list[ToolSpec]:
        specs = [spec for name in self.names() if (spec := await self.find(name))]
        return [
            s for s in specs if word.lower() in f"{s.schema.name} {s.schema.description}".lower()
        ]

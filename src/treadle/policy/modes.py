"""The modes, from the strictest to the loosest."""

from treadle.core.settings import Mode

MODES: dict[Mode, str] = {
    "plan": "Read only, and end with a plan",
    "suggest": "Ask before edits and commands",
    "auto-edit": "Edit the project freely, and ask before commands",
    "full-auto": "Edit and run anything inside the sandbox",
    "dangerous-auto": "Do anything, with no sandbox and no questions",
}


def strictest(*modes: Mode) -> Mode:
    return min(modes, key=list(MODES).index)

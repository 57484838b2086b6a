"""The terminal UI's colours. Ordinary text always keeps the terminal's own."""

from msgspec import Struct


class Theme(Struct, frozen=True):
    summary: str
    gradient: tuple[int, int, int]
    accent: int
    muted: int
    faint: int
    success: int
    warning: int
    error: int
    text: int
    """On the three backgrounds below, so that they can be read in any terminal."""
    panel: int
    added: int
    removed: int
    keyword: int
    string: int
    number: int
    function: int
    type: int
    coarse: dict[str, int]
    """For a terminal with 256 colours, where the nearest to a faint tint is a grey."""


AUTO = "auto"
"""Whichever theme suits the background that the terminal reports, else the dark one."""

THEMES = {
    "dark": Theme(
        "For a dark terminal",
        gradient=(0x5EEAD4, 0x7AA2F7, 0xC792EA),
        accent=0x7AA2F7,
        muted=0x8B93A7,
        faint=0x626B80,
        success=0x7FD1A0,
        warning=0xE8B96A,
        error=0xF2808F,
        text=0xD9DEE9,
        panel=0x242833,
        added=0x1A3528,
        removed=0x43222A,
        keyword=0xC792EA,
        string=0xA5D68A,
        number=0xF5A572,
        function=0x82B1FF,
        type=0x6FDCCB,
        coarse={"added": 0x005F00, "removed": 0x5F0000, "panel": 0x262626},
    ),
    "light": Theme(
        "For a light terminal",
        gradient=(0x0D9488, 0x2F62D8, 0x9333EA),
        accent=0x2F62D8,
        muted=0x646C7D,
        faint=0x9199A8,
        success=0x1A7F45,
        warning=0x9A6200,
        error=0xC9303F,
        text=0x232733,
        panel=0xEFF1F5,
        added=0xDDF5E3,
        removed=0xFDE4E6,
        keyword=0x8B35D6,
        string=0x2B7A2B,
        number=0xB5500B,
        function=0x2559C9,
        type=0x0B7C74,
        coarse={"added": 0xD7FFD7, "removed": 0xFFD7D7, "panel": 0xEEEEEE},
    ),
}

CHOICES = {AUTO: "Ask the terminal"} | {name: theme.summary for name, theme in THEMES.items()}

"""Whether a project's own `.treadle/` may apply."""

from pathlib import Path


def is_trusted(home: Path, root: Path) -> bool:
    """Trust is not yet stored, so only `--trust` grants it."""
    return False

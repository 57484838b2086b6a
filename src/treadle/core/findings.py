"""What `treadle doctor` reports."""

from typing import Literal

from msgspec import Struct


class Finding(Struct, frozen=True):
    subject: str
    state: Literal["ok", "warning", "failed"]
    detail: str
    fix: str = ""

"""Tables name their code as "module:attribute", so that a row costs nothing until it is used."""

from importlib import import_module
from typing import Any


def load(target: str, package: str) -> Any:
    module_name, _, attribute = target.partition(":")
    module = import_module(f"{package}.{module_name}")
    return getattr(module, attribute) if attribute else module

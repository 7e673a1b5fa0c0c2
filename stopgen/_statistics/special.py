"""`scipy.special`, imported at its first use, as it takes twice as long to import as NumPy."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    if name.startswith("_"):  # tools that look through every module ask for such names
        raise AttributeError(name)
    return globals().setdefault(name, getattr(import_module("scipy.special"), name))

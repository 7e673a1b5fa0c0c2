"""A run's solution, which is text inside stopgen and plain data for users."""

import json
from dataclasses import dataclass
from typing import Any

import msgspec

from stopgen._text import printable

LONGEST_SOLUTION = 1_000_000  # characters

UNCHANGED = ""  # in a store, stands for the solution of an earlier entry with the same best


@dataclass(frozen=True)
class BestSolution:
    """The solution of the best run, finished or not, with that run's id and its fitness."""

    run: str
    fitness: float | None
    solution: Any

    def __str__(self) -> str:
        text = printable(str(self.solution)[:2000])
        return text if len(text) <= 240 else f"{text[:237]}..."


def solution_text(solution: object) -> str | None:
    """JSON, or the solution itself if it is text that cannot be taken for JSON.

    >>> solution_text((1, 2.5)), solution_text("add(x, 1)"), solution_text("101")
    ('[1,2.5]', 'add(x, 1)', '"101"')
    """
    if solution is None:
        return None
    if isinstance(solution, bytes | bytearray):  # which msgspec would write in base64
        solution = list(solution)
    if type(solution) is str and solution_in(solution) is solution:
        text = solution
    elif "null" in (text := _quickly(solution)):  # which msgspec writes for ∞ and NaN too
        text = json.dumps(msgspec.to_builtins(solution, enc_hook=_plain), separators=(",", ":"))
    if len(text) > LONGEST_SOLUTION:
        raise ValueError(f"it has more than {LONGEST_SOLUTION:,} characters, which is the limit")
    return text


def _quickly(solution: object) -> str:
    try:
        return _encode(solution).decode()
    except UnicodeEncodeError:  # half a surrogate pair, which only `json` can write
        return "null"


def solution_in(text: str | None) -> Any:
    """The reverse of `solution_text`."""
    try:
        return json.loads(text) if text else None
    except (ValueError, RecursionError):
        return text


def _plain(value: Any) -> object:
    """NumPy's arrays and numbers, and those of the module `array`."""
    if isinstance(value, float):  # several times quicker than its `tolist`
        return float(value)
    if not hasattr(value, "tolist"):
        raise TypeError(f"{type(value).__name__!r} is not plain data")
    return value.tolist()


_encode = msgspec.json.Encoder(enc_hook=_plain).encode

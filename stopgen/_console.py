"""Lets stopgen's objects be printed where the output is not UTF-8, as on Windows in a pipe."""

import re
import sys
from collections.abc import Callable, Iterable
from enum import Enum
from functools import wraps

_SPELLED = {"ε": "epsilon", "μ": "mu", "σ": "sigma", "χ": "chi", "α": "alpha", "²": "^2"}
_SPELLED |= {"−": "-", "–": "-", "±": "+/-", "≈": "~", "≤": "<=", "≥": ">=", "×": "x"}
_SPELLED |= {"↓": "(min)", "↑": "(max)", "∞": "inf", "≠": "!="}

_CELL = re.compile(r"(\S+(?: \S+)*)( *)")  # words, and the padding up to the next column


def for_console(text: str) -> str:
    """The text, with each character that standard output cannot encode spelled out."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if text.isascii() or text.encode(encoding, "ignore").decode(encoding) == text:
        return text
    spelling = {
        ord(each): _SPELLED.get(each, ascii(each)[1:-1])
        for each in set(text)
        if not each.encode(encoding, "ignore")
    }

    def spelled(cell: re.Match[str]) -> str:
        return (cell[1].translate(spelling) + cell[2][:2]).ljust(len(cell[0]))

    return _CELL.sub(spelled, text)


def make_printable(public: Iterable[object]) -> None:
    """Pass each class's `str` and `repr` through `for_console`, and so leave the streams alone."""
    for each in public:
        if not isinstance(each, type) or issubclass(each, Enum):
            continue
        for name in "__str__", "__repr__":
            if (method := getattr(each, name)) is not getattr(object, name):
                setattr(each, name, _spelling_out(method))


def _spelling_out(method: Callable[[object], str]) -> Callable[[object], str]:
    return wraps(method)(lambda self: for_console(method(self)))

"""How people write a cell's value, and a column of cells that are kept as they were written."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stopgen._patterns import without_codes
from stopgen._runs.record import Outcome
from stopgen._statistics.types import Bools, Floats

Value = str | float | int | bool | None

BLANKS = frozenset(
    {"", "-", "--", "–", "—", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "none", "null", "never"}
    | {"unsolved", "not solved", "not found", "failed", "dnf"}
)
TRUTHS = {"true": 1.0, "false": 0.0}

# With the words that spreadsheets write in German, French, Spanish, Italian and Portuguese.
_YES = "true t yes y solved success successful succeeded found ✓ ✔ wahr ja vrai oui verdadero sí si"
_NO = "false f no n unsolved fail failed failure unsuccessful ✗ ✘ falsch nein faux non falso não"
_FLAGS = {
    **dict.fromkeys([*_YES.split(), "vero", "verdadeiro", "sim"], True),
    **dict.fromkeys([*_NO.split(), "not_solved", "not_found", "timeout"], False),
    **{outcome.value: outcome is Outcome.SOLVED for outcome in Outcome},
}

_EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"  # 1.234 and 1,234 each have two readings
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([., '\u2019])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d*))?")

# These search `RawColumn.texts`, where a NUL stands around each cell.
_TWO_READINGS = re.compile(rf"\0\s*({_EITHER_WAY})\s*(?=\0)")
_SHOWS_DECIMAL = {
    mark: re.compile(
        rf"\0\s*(?!{_EITHER_WAY}\s*\0)[+-]?(?:[\d{other} \xa0\u202f]*[{mark}]\d+(?:[eE][+-]?\d+)?"
        rf"|\d+(?:[{other}]\d{{3}}){{2,}})\s*\0"
    )
    for mark, other in (".,", ",.")
}

# Control characters, and what would pass for an escape in a workbook's XML.
_AWKWARD = r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\ud800-\udfff]|(?<=x[0-9A-Fa-f]{4})_"
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")

# Some of a column's cells. Text is one string with a NUL around each cell: a tenth of a list.
Chunk = str | NDArray[Any]
CHUNK = 20_000


def number_in(value: Value, decimal: str = ".") -> float | None:
    """NaN for a blank, and None for anything else that is no number.

    `decimal` settles only the forms that have two readings.
    """
    if value is None:
        return math.nan
    if isinstance(value, bool):
        return None
    text = unicodedata.normalize("NFKC", without_codes(str(value))).strip().replace("−", "-")
    if text.lower() in BLANKS:
        return math.nan
    if "_" in text:  # float() would take 1_2 for 12
        return None
    is_decimal = not isinstance(value, str) or (decimal in text and re.fullmatch(_EITHER_WAY, text))
    if not is_decimal and (grouped := _GROUPED.fullmatch(text)):
        text = f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}"
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None


def word_in(value: Value) -> str:
    return re.sub(r"[\s-]+", "_", (text_in(value) or "").lower())


def flag_in(value: Value) -> bool | None:
    """None for what is neither yes nor no."""
    number = number_in(value)
    return bool(number) if number in (0, 1) else _FLAGS.get(word_in(value))


def text_in(value: Value) -> str | None:
    """A cell as text, or None if it is empty."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", without_codes(value)).strip() or None
    if isinstance(value, float):
        return None if math.isnan(value) else str(plain_number(value))
    return None if value is None else str(value)


def level_in(cell: Value, decimal: str) -> object:
    """An exported level of a factor, as its campaign's config held it."""
    text = text_in(cell)
    if text is None or text.startswith("'"):
        return unquote(cell)
    if text.lower() in TRUTHS:
        return bool(TRUTHS[text.lower()])
    if text.removeprefix("-").isdecimal() and len(text) < 300:
        return int(text)  # a float would round a long one
    number = number_in(cell, decimal)
    return text if number is None or math.isnan(number) else number


def plain(value: Any) -> Value:
    """Any object as a cell."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple) and len(value) == 1:  # a fitness with one objective
        return plain(value[0])
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    return str(value)


def plain_number(value: float) -> float | int:
    """12 for 12.0."""
    return int(value) if value.is_integer() and abs(value) <= 2**53 else value


def quote(text: str, *, formulas: bool = False, numbers: bool = False) -> str:
    """Text for an export, with an apostrophe before it where it would be read as something else.

    `formulas` and `numbers` say whether its cell could be run as a formula, or hold a number.
    """
    is_plain = (
        text_in(text) == text
        and not text.startswith(("'", "#", "`"))
        and not re.search(_AWKWARD, text)
        and not (formulas and text.startswith(_FORMULA_STARTS))
        and not (numbers and (number_in(text) is not None or text.lower() in TRUTHS))
    )
    if is_plain:
        return text
    return "'" + re.sub(rf"\\|\s\Z|{_AWKWARD}", lambda match: f"\\u{ord(match[0]):04x}", text)


def unquote(value: Value) -> str | None:
    if isinstance(value, str) and value.startswith("'"):
        return re.sub(r"\\u([0-9a-f]{4})", lambda match: chr(int(match[1], 16)), value[1:])
    return text_in(value)


def unmarked(title: str, mark: str) -> str:
    """The name behind an exported title, which has a mark if it could pass for something else."""
    return (unquote(title.removeprefix(mark)) or "") if title.startswith(mark) else title


class RawColumn(list[Chunk]):
    """A column, as the chunks that `packed` makes."""

    def values(self) -> Iterator[Value]:
        return chain.from_iterable(map(_unpacked, self))

    def mapped(self, convert: Callable[[Value], Any], dtype: type) -> NDArray[Any]:
        return np.fromiter(map(lru_cache(CHUNK, typed=True)(convert), self.values()), dtype)

    def numbers(self, decimal: str = ".") -> tuple[Floats, Bools]:
        """The values, with NaN where there is none, and which cells hold something else."""
        values, unreadable = zip(*(_numbers(chunk, decimal) for chunk in self), strict=True)
        return np.concatenate(values), np.concatenate(unreadable)

    def texts(self) -> Iterator[str]:
        """The cells that hold text, many to a string and with a NUL around each, to search in."""
        for chunk in self:
            if isinstance(chunk, str):
                yield chunk
            elif chunk.dtype == object:
                yield "\0".join(["", *(value for value in chunk if isinstance(value, str)), ""])

    def with_two_readings(self) -> Iterator[str]:
        return (cell for text in self._with_marks() for cell in _TWO_READINGS.findall(text))

    def decimal_marks(self) -> set[str]:
        """The marks that some cell shows, beyond doubt, to be the decimal one."""
        return {k for k, it in _SHOWS_DECIMAL.items() if any(map(it.search, self._with_marks()))}

    def _with_marks(self) -> Iterator[str]:
        return (text for text in self.texts() if "." in text or "," in text)


def packed(values: Sequence[Any]) -> Chunk:
    with suppress(TypeError):
        if (text := "\0".join(values)).count("\0") == len(values) - 1:
            return f"\0{text}\0"
    fit = all(v is None or type(v) is float or (type(v) is int and abs(v) < 2**53) for v in values)
    return np.array(values, dtype=np.float64 if fit else object)


def _unpacked(chunk: Chunk) -> Sequence[Any]:
    return chunk[1:-1].split("\0") if isinstance(chunk, str) else list(chunk.tolist())


def _numbers(chunk: Chunk, decimal: str) -> tuple[Floats, Bools]:
    if isinstance(chunk, str) and "_" not in chunk and (decimal == "." or "." not in chunk):
        with suppress(ValueError):  # the quick way, for plain numbers
            chunk = np.fromiter(map(float, _unpacked(chunk.replace(decimal, "."))), np.float64)
    if not isinstance(chunk, str) and chunk.dtype != object:
        return chunk, np.zeros(len(chunk), dtype=bool)
    values = RawColumn([chunk]).mapped(lambda value: number_in(value, decimal), object)
    return values.astype(np.float64), np.equal(values, np.array(None))

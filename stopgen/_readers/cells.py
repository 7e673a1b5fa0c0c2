"""One column of a table, kept compactly and as written until its meaning is known."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stopgen._readers import spelling
from stopgen._readers.spelling import Value

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

CHUNK = 20_000

# A chunk of text is one string with a NUL around each cell: a tenth of the size of a list.
_Chunk = str | Floats | list[Value]

_EITHER_WAY = re.compile(rf"\0\s*({spelling.EITHER_WAY})\s*(?=\0)")
_NOT_SMALL_INTEGER = re.compile(r"\0(?!(?:0|[1-9][0-9]{0,14})\0|\Z)")
_SHOWS_DECIMAL = {
    mark: re.compile(
        rf"\0\s*(?!{spelling.EITHER_WAY}\s*\0)[+-]?"
        rf"(?:[\d{other} \xa0\u202f]*[{mark}]\d+(?:[eE][+-]?\d+)?"
        rf"|\d+(?:[{other}]\d{{3}}){{2,}})\s*\0"
    )
    for mark, other in (".,", ",.")
}


class Cells:
    def __init__(self, values: Sequence[Value] | Floats = ()) -> None:
        self._chunks: list[_Chunk] = []
        for start in range(0, len(values), CHUNK):
            self.extend(values[start : start + CHUNK])

    def extend(self, values: Sequence[Value] | Floats) -> None:
        if len(values):
            self._chunks.append(values if isinstance(values, np.ndarray) else _packed(values))

    def __iter__(self) -> Iterator[Value]:
        for chunk in self._chunks:
            yield from _unpacked(chunk)

    def mapped(self, convert: Callable[[Value], Any], dtype: type) -> NDArray[Any]:
        return np.concatenate([np.array(_mapped(c, convert), dtype=dtype) for c in self._chunks])

    def numbers(self, decimal: str) -> tuple[Floats, Mask]:
        """The values, with NaN where there is none, and which cells hold something else."""
        values, unreadable = zip(*(_numbers(c, decimal) for c in self._chunks), strict=True)
        return np.concatenate(values), np.concatenate(unreadable)

    def integers(self) -> NDArray[np.int64] | None:
        """The values, if each is an integer and nothing is lost by reading it as one."""
        for chunk in self._chunks:
            if isinstance(chunk, list) or (
                _NOT_SMALL_INTEGER.search(chunk)
                if isinstance(chunk, str)
                else not ((chunk == np.floor(chunk)) & (np.abs(chunk) < 2**53)).all()
            ):
                return None
        return self.numbers(".")[0].astype(np.int64)

    def with_two_readings(self) -> Iterator[str]:
        for text in self._texts():
            if "." in text or "," in text:
                yield from _EITHER_WAY.findall(text)

    def decimal_marks(self) -> set[str]:
        """The marks that some cell shows, beyond doubt, to be the decimal one."""
        return {
            mark
            for mark, pattern in _SHOWS_DECIMAL.items()
            if any(("." in text or "," in text) and pattern.search(text) for text in self._texts())
        }

    def _texts(self) -> Iterator[str]:
        for chunk in self._chunks:
            if isinstance(chunk, str):
                yield chunk
            elif isinstance(chunk, list):
                yield "\0".join(["", *(value for value in chunk if isinstance(value, str)), ""])


def _packed(values: Sequence[Any]) -> _Chunk:
    with suppress(TypeError):
        text = "\0".join(values)
        if text.count("\0") == len(values) - 1:
            return f"\0{text}\0"
    if all(v is None or type(v) is float or (type(v) is int and abs(v) < 2**53) for v in values):
        return np.array(values, dtype=np.float64)
    return list(values)


def _unpacked(chunk: _Chunk) -> Sequence[Any]:
    if isinstance(chunk, str):
        return chunk[1:-1].split("\0")
    return chunk if isinstance(chunk, list) else list(chunk.tolist())


def _mapped(chunk: _Chunk, convert: Callable[[Value], Any]) -> list[Any]:
    values = _unpacked(chunk)
    if isinstance(chunk, list):  # as keys, True and 1 would be one
        return list(map(convert, values))
    results = {value: convert(value) for value in set(values)}
    return list(map(results.__getitem__, values))


def _numbers(chunk: _Chunk, decimal: str) -> tuple[Floats, Mask]:
    if isinstance(chunk, np.ndarray):
        return chunk, np.zeros(len(chunk), dtype=bool)
    if isinstance(chunk, str) and "_" not in chunk and (decimal == "." or "." not in chunk):
        with suppress(ValueError):
            cells = _unpacked(chunk.replace(decimal, "."))
            return np.fromiter(map(float, cells), np.float64), np.zeros(len(cells), dtype=bool)
    values = _mapped(chunk, lambda value: spelling.number(value, decimal))
    return np.array(values, dtype=np.float64), np.array([value is None for value in values])

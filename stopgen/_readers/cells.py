"""One column of a table, kept as written until its meaning is known."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stopgen._readers.spelling import Value, number
from stopgen._statistics.types import Bools, Floats

# Some of a column's cells. Text is one string with a NUL around each cell: a tenth of a list.
Chunk = str | NDArray[Any]
CHUNK = 20_000


class Cells(list[Chunk]):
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
    values = Cells([chunk]).mapped(lambda value: number(value, decimal), object)
    return values.astype(np.float64), np.equal(values, np.array(None))

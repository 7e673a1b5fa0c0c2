"""Named columns that remember where each row came from. Every format is first read into these."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from stopgen._errors import InputError
from stopgen._readers import limits, spelling
from stopgen._readers.cells import CHUNK, Cells, Mask
from stopgen._readers.spelling import Value
from stopgen._statistics.types import Ints
from stopgen._text import printable

Row = tuple[int, Sequence[Value]]  # a line's number and its cells


class Note(NamedTuple):
    """A warning. The same text from many places is shown once."""

    place: str
    text: str


@dataclass
class Table:
    origin: str
    columns: dict[str, Cells]
    lines: Ints
    header_line: int | None = None
    unit: str = "line"
    separator: str = ""
    blank_line: int | None = None  # the first empty row that was left out
    may_be_cut_off: bool = False
    notes: list[Note] = field(default_factory=list)

    # What the format itself settles.
    is_log: bool = False
    counts_from_zero: bool = False
    has_six_digits: bool = False
    fitness: str | None = None
    ideal: float | None = None  # the value of `fitness` that is success by default

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int | Mask | None = None) -> str:
        """The file and line of a row, of the first row in a mask, or else of the header."""
        line = self.header_line if row is None else self.lines[first(row)]
        return self.origin if line is None else f"{self.origin}, {self.unit} {line}"

    def error(self, row: int | Mask | None, text: str) -> InputError:
        return InputError(f"{self.place(row)}: {text}")

    def note(self, row: int | Mask | None, text: str) -> None:
        self.notes.append(Note(self.place(row), text))

    def cell(self, name: str, row: int | Mask) -> str:
        """A column's name and one of its cells, for a message."""
        text = spelling.label(next(islice(self.columns[name], first(row), None)))
        return f"{shown(name)} is {'empty' if text is None else shown(text)}"


def table_of(origin: str, names: Sequence[str], rows: Iterable[Row]) -> Table:
    """Each row must have one cell a name."""
    columns, numbers, total, rows = [Cells() for _ in names], [], 0, iter(rows)
    limits.check_shape(origin, 0, len(names))
    while True:
        # One flat list, as holding a list for each row would keep the garbage collector busy.
        lines: list[int] = []
        flat: list[Value] = []
        for line, cells in islice(rows, CHUNK):
            lines.append(line)
            flat += cells
        if not lines:
            break
        total += len(lines)
        limits.check_shape(origin, total, len(names))
        numbers.append(np.array(lines, dtype=np.int64))
        for index, column in enumerate(columns):
            column.extend(flat[index :: len(names)])
    if not total:
        raise InputError(f"{origin} holds no runs: remove it, or leave it out with a glob")
    return Table(origin, dict(zip(distinct(names), columns, strict=True)), np.concatenate(numbers))


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with "column 3" for a missing one and "size (2)" for a second "size"."""
    result: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        candidate, copy = name or f"column {position}", 1
        while candidate in result:
            copy += 1
            candidate = f"{name} ({copy})"
        result[candidate] = None
    return list(result)


def first(row: int | Mask) -> int:
    return int(row.argmax()) if isinstance(row, np.ndarray) else row


def shown(text: str) -> str:
    return f"'{printable(text if len(text) <= 60 else text[:57] + '...')}'"


def listed(texts: Iterable[str], most: int = 12) -> str:
    items = list(texts)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(shown, items[:most])) + rest

"""Named columns that remember where each row came from. Every format is first read into these."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

import numpy as np

from stopgen._curves.curve import Direction
from stopgen._errors import InputError
from stopgen._readers import limits, spelling
from stopgen._readers.cells import CHUNK, Cells, packed
from stopgen._readers.options import Options, with_keywords
from stopgen._readers.spelling import Value
from stopgen._statistics.types import Bools, Ints
from stopgen._text import printable
from stopgen._units import Unit

Row = tuple[int, Sequence[Value]]  # a line's number and its cells
Record = tuple[int, Mapping[Any, Any]]  # a line's number and its values by name

_PLAIN = frozenset({str, float, int, bool, type(None)})
MOST_OBJECTIVES = 8
IN_EVERY_EXPORT = frozenset({"run", "outcome", "generation", "cap", "horizon"})
NO_ROW = "The line is no row of the table, and is left out."
_UNKNOWN_FORMAT = (
    "the file is in no format that stopgen knows. For a program's log, describe its lines with "
    r"--pattern, such as 'gen (?P<generation>\d+): err (?P<best>\S+)'. A table needs a header, "
    "with names such as run, solved and generation"
)


class Note(NamedTuple):
    """A warning. The same text from many places is shown once."""

    place: str
    text: str


@dataclass
class Origin:
    """A file, sheet or object that is being read, with the user's options and the warnings so far.

    A message names an option by its flag alone: see `with_keywords`.
    """

    name: str
    options: Options
    labels: dict[str, str] = field(default_factory=dict)  # to group by, such as "file"
    unit: str = "line"
    notes: list[Note] = field(default_factory=list)
    is_unknown: bool = False  # it is tried as a table, though nothing says that it is one

    def place(self, line: int | None) -> str:
        return self.name if line is None else f"{self.name}, {self.unit} {line}"

    def error(self, text: str, line: int | None = None) -> InputError:
        text, line = (_UNKNOWN_FORMAT, None) if self.is_unknown else (text, line)
        return InputError(f"{self.place(line)}: {with_keywords(text)}")

    def note(self, text: str, line: int | None = None) -> None:
        self.notes.append(Note(self.place(line), text))


@dataclass
class Table:
    """The cells of one source, and what its format settles about their meaning."""

    origin: Origin
    columns: dict[str, Cells]
    lines: Ints
    header_line: int | None = None
    separator: str = ""  # a hint at the decimal mark
    blank_line: int | None = None  # the first empty row that was left out
    may_be_cut_off: bool = False

    rows: Literal["generations", "evaluations"] | None = None  # what one row is
    first_generation: int | None = None
    digits: int | None = None  # the significant ones that a printed fitness keeps
    has_totals: bool = False  # its costs are those of the run so far
    has_only_improvements: bool = False
    fitness: str | None = None  # the column that holds it
    direction: Direction | None = None  # of `fitness`
    ideal: float | None = None  # the value of `fitness` that is success by default
    scenario: str | None = None  # the set-up that a log states, so that two are never pooled

    def __post_init__(self) -> None:
        self.options = self.origin.options
        self.is_export = IN_EVERY_EXPORT.issubset(self.columns)
        if not len(self):
            raise self.origin.error("it holds no runs: remove it, or leave it out with a glob")

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def horizon(self) -> int | None:
        """The last generation, if the user has given one."""
        return self.options.horizon_in(Unit.GENERATIONS)

    def error(self, text: str, row: int | None = None) -> InputError:
        """An error at a row's line, or else at the header's."""
        return self.origin.error(text, self.header_line if row is None else self.lines[row])

    def note(self, text: str, rows: Sequence[int] | Ints | None = None) -> None:
        """Warn at the header, or at the first of some rows, if there is one."""
        for line in [self.header_line] if rows is None else self.lines[rows[:1]]:
            self.origin.note(text, line)

    def refuse(self, name: str, wrong: Bools, text: str) -> None:
        """Raise an error at a column's first wrong cell, if it has one. `text` follows the cell."""
        if wrong.any():
            row = int(wrong.argmax())
            raise self.error(f"{self.cell(name, row)}, {text}", row)

    def cell(self, name: str, row: int) -> str:
        """A column's name and one of its cells, for a message."""
        text = spelling.label(next(islice(self.columns[name].values(), row, None)))
        return f"{shown(name)} is {'empty' if text is None else shown(text)}"


def table_of_rows(origin: Origin, names: Sequence[str], body: Iterable[Row], **facts: Any) -> Table:
    """A table from rows with one cell for each name. `facts` are further fields of `Table`."""
    limits.check_shape(origin.name, 0, len(names))
    columns, lines, cells = [Cells() for _ in names], array("q"), list[Value]()

    def store() -> None:
        limits.check_shape(origin.name, len(lines), len(names))
        for index, column in enumerate(columns if cells else ()):
            column.append(packed(cells[index :: len(names)]))
        cells.clear()

    for line, row in body:
        lines.append(line)
        cells += row  # one flat list, as a list for each row about doubles the time to read
        if len(lines) % CHUNK == 0:
            store()
    store()
    named = dict(zip(distinct(names), columns, strict=True))
    return Table(origin, named, np.asarray(lines), **facts)


def table_of_records(origin: Origin, records: Iterable[Record], **facts: Any) -> Table:
    """A table from mappings. What is nested gets columns such as "size.avg" and "max.1"."""
    columns: dict[str, Cells] = {}
    lines, records = array("q"), iter(records)
    while chunk := [(line, _flat(record)) for line, record in islice(records, CHUNK)]:
        names = dict.fromkeys([*columns, *(name for _, row in chunk for name in row)])
        limits.check_shape(origin.name, len(lines) + len(chunk), len(names))
        for name in names:
            if name not in columns:
                columns[name] = Cells([np.full(len(lines), np.nan)])
            columns[name].append(packed([row.get(name) for _, row in chunk]))
        lines.extend(line for line, _ in chunk)
    return Table(origin, columns, np.asarray(lines), **facts)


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


def shown(text: str) -> str:
    return f"'{printable(text if len(text) <= 60 else text[:57] + '...')}'"


def listed(texts: Iterable[str], most: int = 30) -> str:
    items = list(texts)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(shown, items[:most])) + rest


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


def _flat(record: Mapping[Any, Any], prefix: str = "") -> dict[str, Value]:
    cells = {}
    for name, value in record.items():
        if type(value) in _PLAIN:
            cells[f"{prefix}{name}"] = value
        elif isinstance(value, np.ndarray):
            cells |= _flat({name: value.tolist()}, prefix)
        elif isinstance(value, Mapping):
            cells |= _flat(value, f"{prefix}{name}.")
        elif isinstance(value, list | tuple) and 1 < len(value) <= MOST_OBJECTIVES:
            cells |= _flat(dict(enumerate(value)), f"{prefix}{name}.")
        else:
            cells[f"{prefix}{name}"] = plain(value)
    return cells

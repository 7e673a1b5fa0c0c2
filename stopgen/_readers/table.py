"""Named columns that remember the line of each row. Every format is first read into these."""

import re
from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, Literal

import numpy as np

from stopgen._checks import MAX_GENERATION
from stopgen._curves.curve import Direction
from stopgen._errors import InputError
from stopgen._readers import limits
from stopgen._readers.cells import CHUNK, RawColumn, Value, flag_in, packed, plain, text_in, unquote
from stopgen._readers.options import Options, with_keywords
from stopgen._runs.columns import Column
from stopgen._statistics.types import Bools, Floats, Ints
from stopgen._text import shortened
from stopgen._units import Unit

Row = tuple[int, Sequence[Value]]  # a line's number and its cells
Record = tuple[int, Mapping[Any, Any]]  # a line's number and its values by name
Note = tuple[str, str]  # a warning's place and text. One text from many places is shown once.

_PLAIN = frozenset({str, float, int, bool, type(None)})
MOST_OBJECTIVES = 8
IN_EVERY_EXPORT = frozenset({"run", "outcome", "generation", "cap", "horizon"})

_NOT_SMALL_INTEGER = re.compile(r"\0(?!(?:0|[1-9][0-9]{0,14})\0|\Z)")  # in `RawColumn.texts`


@dataclass
class Origin:
    """A file, sheet or object that is being read, with the user's options and the warnings so far.

    A message names an option by its flag alone: see `with_keywords`.
    """

    name: str
    options: Options
    labels: dict[str, str] = field(default_factory=dict)  # to group by, such as "file"
    line_noun: str = "line"  # or "row", "entry" and so on
    notes: list[Note] = field(default_factory=list)
    indexed_set_up: str = ""  # as the index of a log states it, so that two are never pooled
    blank_line: int | None = None  # an empty row that was left out, and may have been a run
    is_unknown: bool = False  # it is tried as a table, though nothing says that it is one
    is_unfinished: bool = False  # it breaks off in the middle of its last run

    def place(self, line: int | None) -> str:
        return self.name if line is None else f"{self.name}, {self.line_noun} {line}"

    def error(self, text: str, line: int | None = None) -> InputError:
        problem = f"{self.place(line)}: {with_keywords(text)}"
        return self.unknown_format() if self.is_unknown else InputError(problem)

    def unknown_format(self) -> InputError:
        advice = with_keywords(
            "For a program's log, describe its lines with --pattern, such as "
            r"'gen (?P<generation>\d+): err (?P<best>\S+)'. A table needs a header of names, not "
            "numbers: such as run, solved and generation, or gen, run1 and run2"
        )
        return InputError(f"{self.name}: the file is in no format that stopgen knows. {advice}")

    def note(self, text: str, line: int | None = None) -> None:
        self.notes.append((self.place(line), text))


@dataclass
class RawTable:
    """The cells of one source as written, and what its format settles about their meaning.

    Its methods read a column as one kind of value, and name the line of a cell that does not fit.
    """

    origin: Origin
    columns: dict[str, RawColumn]
    lines: Ints
    header_line: int | None = None
    separator: str = ""  # a hint at the decimal mark
    may_be_cut_off: bool = False  # its last row is on a short line that lacks its end

    rows: Literal["runs", "generations", "evaluations"] | None = None  # what one row is, if known
    first_generation: int | None = None
    digits: int | None = None  # the significant ones that a printed fitness keeps
    has_totals: bool = False  # its costs are those of the run so far
    has_ends: bool = False  # it has a row for each improvement, and for the end of each run
    may_restart: bool = False  # its runs start their generations again
    fitness: str | None = None  # the column that holds it
    direction: Direction | None = None  # of `fitness`
    ideal: float | None = None  # the value of `fitness` that is success by default

    def __post_init__(self) -> None:
        self.options = self.origin.options
        self.rows = self.rows or self.options.rows
        self.options.use("rows", self.rows == self.options.rows)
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
        text = text_in(next(islice(self.columns[name].values(), row, None)))
        return f"{shown(name)} is {'empty' if text is None else shown(text)}"

    def numbers(self, name: str, role: str = "", whole: bool = False) -> Floats:
        """A column of numbers, with NaN for a blank. `whole`: it is unlikely to hold 1.234."""
        values, unreadable = self.columns[name].numbers(self.decimal_mark(name, whole))
        self.refuse(name, unreadable, f"which is not a number: {correct_it(role)}")
        return values

    def check_counts(
        self, name: str, values: Floats, role: str = "", most: float = MAX_GENERATION
    ) -> Floats:
        wrong = ~np.isnan(values) & ((values < 0) | (values > most) | (values != np.floor(values)))
        problem = f"but must be a whole number from 0 to {most:,.0f}"
        self.refuse(name, wrong, f"{problem}: {correct_it(role)}")
        return values

    def counts(self, name: str) -> Floats:
        return self.check_counts(name, self.numbers(name, whole=True))

    def counted_from_zero(self, name: str, generation: Floats, first: int | None) -> Floats:
        problem = "so it does not count from 1: leave out --first-generation"
        self.refuse(name, generation < (first or 0), problem)
        return generation - (first or 0)

    def flags(self, name: str, blank_is_no: bool = False) -> Bools:
        values = self.columns[name].mapped(flag_in, float)
        if blank_is_no:
            numbers, is_text = self.columns[name].numbers()
            values[np.isnan(numbers) & ~is_text] = 0
        self.refuse(name, np.isnan(values), f"which is neither yes nor no: {correct_it('solved')}")
        return np.asarray(values == 1)

    def labels(self, name: str) -> Column:
        return self.columns[name].mapped(unquote if self.is_export else text_in, object)

    def identifiers(self, name: str) -> Column:
        """Labels, as integers where that loses nothing: millions of strings would be slow."""
        if not any(map(_NOT_SMALL_INTEGER.search, self.columns[name].texts())):
            values, _ = self.columns[name].numbers()
            if ((values == np.floor(values)) & (np.abs(values) < 2**53)).all():
                return values.astype(np.int64)
        return self.labels(name)

    def holds_numbers(self, name: str) -> bool:
        return not np.isnan(self.columns[name].numbers()[0]).all()

    def decimal_mark(self, name: str, whole: bool = False) -> str:
        """Whether 1.234 and 1,234 are fractions or thousands, by the column or else the table."""
        cells, has_semicolons = self.columns[name], self.separator == ";"
        self.options.use("decimal", any(cells.texts()))
        if self.options.decimal or (self.is_export and not has_semicolons):
            return self.options.decimal or "."
        doubtful = cells.with_two_readings()
        if (example := next(doubtful, None)) is None:
            return "."
        if len(own := cells.decimal_marks()) == 1:
            return own.pop()
        mark, other = ".," if "." in example else ",."
        if mark == "." and self.separator == "," and not own and not whole:
            return mark
        is_no_fraction = whole and any(cell[-3:] != "000" for cell in chain([example], doubtful))
        if is_no_fraction and (mark == "," or has_semicolons):
            return other
        marks = set[str]().union(*map(RawColumn.decimal_marks, self.columns.values()))
        if marks == {mark} or (marks == {other} and (whole or has_semicolons)):
            return marks.pop()
        if mark == "." and not has_semicolons and "," not in marks:
            return mark
        row = next(row for row, cell in enumerate(cells.values()) if text_in(cell) == example)
        small, large = (float(example.replace(mark, read_as)) for read_as in (".", ""))
        problem = f"{self.cell(name, row)}, which could be {small:g} or {large:g}"
        raise self.error(f"{problem}: give the decimal mark with --decimal", row)


def table_of_rows(
    origin: Origin, names: Sequence[str], body: Iterable[Row], **facts: Any
) -> RawTable:
    """A table from rows with one cell for each name. `facts` are further fields of `RawTable`."""
    limits.check_shape(origin.name, 0, len(names))
    columns, lines, body = [RawColumn() for _ in names], array("q"), iter(body)
    for first in body:
        cells = list[Value]()  # flat, as a list for each row about doubles the time to read
        for line, row in chain([first], islice(body, CHUNK - 1)):
            lines.append(line)
            cells += row
        limits.check_shape(origin.name, len(lines), len(names))
        for index, column in enumerate(columns):
            column.append(packed(cells[index :: len(names)]))
    named = dict(zip(distinct(names), columns, strict=True))
    return RawTable(origin, named, np.asarray(lines), **facts)


def table_of_records(origin: Origin, records: Iterable[Record], **facts: Any) -> RawTable:
    """A table from mappings. What is nested gets columns such as "size.avg" and "max.1"."""
    columns: dict[str, RawColumn] = {}
    lines, records = array("q"), iter(records)
    while chunk := [(line, _flat(record)) for line, record in islice(records, CHUNK)]:
        names = dict.fromkeys([*columns, *(name for _, row in chunk for name in row)])
        limits.check_shape(origin.name, len(lines) + len(chunk), len(names))
        for name in names:
            if name not in columns:
                columns[name] = RawColumn([np.full(len(lines), np.nan)])
            columns[name].append(packed([row.get(name) for _, row in chunk]))
        lines.extend(line for line, _ in chunk)
    return RawTable(origin, columns, np.asarray(lines), **facts)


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
    return f"'{shortened(text)}'"


def listed(texts: Iterable[str], most: int = 30) -> str:
    items = list(texts)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(shown, items[:most])) + rest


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


def correct_it(role: str) -> str:
    """The advice for a wrong cell."""
    instead = f"choose another column with --{role}-column"
    instead += ", or leave it out with --ignore-column" * (role in ("evaluations", "seconds"))
    return f"correct it, or {instead}" if role else "correct it"

"""A table's columns as numbers, flags, labels or metrics, naming any line that does not fit."""

import re
from collections.abc import Collection, Iterator
from itertools import chain

import numpy as np

from stopgen._checks import MAX_GENERATION
from stopgen._errors import InputError
from stopgen._readers import spelling
from stopgen._readers.cells import Cells
from stopgen._readers.quoting import unquote
from stopgen._readers.spelling import EITHER_WAY
from stopgen._readers.table import Table, shown
from stopgen._runs.as_table import METRIC_PREFIX
from stopgen._runs.columns import Column, is_missing
from stopgen._statistics.types import Bools, Floats

_INTEGER = re.compile(r"[+-]?[0-9]{1,308}")
_UNNAMED_INDEX = re.compile(r"column 1|Unnamed: \d+")

# These search `Cells.texts`, where a NUL stands around each cell.
_TWO_READINGS = re.compile(rf"\0\s*({EITHER_WAY})\s*(?=\0)")
_NOT_SMALL_INTEGER = re.compile(r"\0(?!(?:0|[1-9][0-9]{0,14})\0|\Z)")
_SHOWS_DECIMAL = {
    mark: re.compile(
        rf"\0\s*(?!{EITHER_WAY}\s*\0)[+-]?(?:[\d{other} \xa0\u202f]*[{mark}]\d+(?:[eE][+-]?\d+)?"
        rf"|\d+(?:[{other}]\d{{3}}){{2,}})\s*\0"
    )
    for mark, other in (".,", ",.")
}


def numbers(table: Table, name: str, role: str = "", whole: bool = False) -> Floats:
    """A column of numbers, with NaN for a blank. `whole` says that it is unlikely to hold 1.234."""
    values, unreadable = table.columns[name].numbers(decimal_mark(table, name, whole))
    table.refuse(name, unreadable, f"which is not a number: {correct_it(role)}")
    return values


def check_counts(
    table: Table, name: str, values: Floats, role: str = "", most: float = MAX_GENERATION
) -> Floats:
    wrong = ~np.isnan(values) & ((values < 0) | (values > most) | (values != np.floor(values)))
    problem = f"but must be a whole number from 0 to {most:,.0f}"
    table.refuse(name, wrong, f"{problem}: {correct_it(role)}")
    return values


def counts(table: Table, name: str) -> Floats:
    return check_counts(table, name, numbers(table, name, whole=True))


def counted_from_zero(table: Table, name: str, generation: Floats, first: int | None) -> Floats:
    problem = "so it does not count from 1: leave out --first-generation"
    table.refuse(name, generation < (first or 0), problem)
    return generation - (first or 0)


def flags(table: Table, name: str, blank_is_no: bool = False) -> Bools:
    def read(value: spelling.Value) -> bool | None:
        is_blank = blank_is_no and (spelling.label(value) or "").lower() in spelling.BLANKS
        return False if is_blank else spelling.flag(value)

    values = table.columns[name].mapped(read, float)
    table.refuse(name, np.isnan(values), f"which is neither yes nor no: {correct_it('solved')}")
    return np.asarray(values == 1)


def labels(table: Table, name: str) -> Column:
    return table.columns[name].mapped(unquote if table.is_export else spelling.label, object)


def identifiers(table: Table, name: str) -> Column:
    """Labels, held as integers where nothing is lost by it: millions of strings would be slow."""
    if not any(map(_NOT_SMALL_INTEGER.search, table.columns[name].texts())):
        values, _ = table.columns[name].numbers()
        if ((values == np.floor(values)) & (np.abs(values) < 2**53)).all():
            return values.astype(np.int64)
    return labels(table, name)


def holds_numbers(table: Table, name: str) -> bool:
    return not np.isnan(table.columns[name].numbers()[0]).all()


def metrics(table: Table, used: Collection[str | None]) -> dict[str, Column]:
    """Every other column that has any value."""
    found = {}
    for name in table.columns:
        if name in used or _UNNAMED_INDEX.fullmatch(name):
            continue
        if (values := _metric(table, name)) is not None:
            is_marked = name.startswith(METRIC_PREFIX) and table.is_export
            found[unquote(name.removeprefix(METRIC_PREFIX)) or "" if is_marked else name] = values
    return found


def correct_it(role: str) -> str:
    """The advice for a wrong cell."""
    instead = f"choose another column with --{role}-column"
    instead += ", or leave it out with --ignore-column" * (role in ("evaluations", "seconds"))
    return f"correct it, or {instead}" if role else "correct it"


def _metric(table: Table, name: str) -> Column | None:
    try:
        values, is_text = table.columns[name].numbers(decimal_mark(table, name))
    except InputError as doubt:
        table.note(f"{shown(name)} is kept as text. {doubt}.")
        return labels(table, name)
    if (np.abs(values) >= 2**53).any() and (exact := _exact(table, name, values)) is not None:
        values = exact
    if not is_text.any():
        return None if is_missing(values).all() else values
    texts = labels(table, name)
    if table.is_export:
        return np.where(is_text | is_missing(texts), texts, values.astype(object))
    if all((text or "").lower() in spelling.TRUTHS for text in texts[is_text]):
        values[is_text] = [spelling.TRUTHS[text.lower()] for text in texts[is_text]]
        return values
    if is_text.sum() < (~is_missing(values)).sum():
        row = int(is_text.argmax())
        table.note(f"{table.cell(name, row)}, so that column is kept as text.", [row])
    return texts


def _exact(table: Table, name: str, values: Floats) -> Column | None:
    """The numbers as objects, if any is a whole one that a float would round, as a seed may be."""
    texts = table.columns[name].mapped(spelling.label, object)
    huge = [
        row for row in np.flatnonzero(np.abs(values) >= 2**53) if _INTEGER.fullmatch(texts[row])
    ]
    exact = np.where(np.isnan(values), np.array(None), values)
    exact[huge] = [int(text) for text in texts[huge]]
    return exact if huge else None


def decimal_mark(table: Table, name: str, whole: bool = False) -> str:
    """Whether 1.234 and 1,234 are fractions or thousands, by the column and then by the table."""
    cells, has_semicolons = table.columns[name], table.separator == ";"
    if table.options.decimal or (table.is_export and not has_semicolons):
        return table.options.decimal or "."
    doubtful = (cell for text in _with_marks(cells) for cell in _TWO_READINGS.findall(text))
    if (example := next(doubtful, None)) is None:
        return "."
    if len(own := _decimal_marks_shown(cells)) == 1:
        return own.pop()
    mark, other = ".," if "." in example else ",."
    if mark == "." and table.separator == "," and not own and not whole:
        return mark
    is_no_fraction = whole and any(cell[-3:] != "000" for cell in chain([example], doubtful))
    if is_no_fraction and (mark == "," or has_semicolons):
        return other
    marks = _decimal_marks_shown(*table.columns.values())
    if marks == {mark} or (marks == {other} and (whole or has_semicolons)):
        return marks.pop()
    if mark == "." and not has_semicolons and "," not in marks:
        return mark
    row = next(row for row, cell in enumerate(cells.values()) if spelling.label(cell) == example)
    readings = " or ".join(f"{spelling.number(example, decimal):g}" for decimal in (mark, other))
    advice = "give the decimal mark with --decimal"
    raise table.error(f"{table.cell(name, row)}, which could be {readings}: {advice}", row)


def _with_marks(*columns: Cells) -> Iterator[str]:
    return (text for cells in columns for text in cells.texts() if "." in text or "," in text)


def _decimal_marks_shown(*columns: Cells) -> set[str]:
    """The marks that some cell shows, beyond doubt, to be the decimal one."""
    patterns = _SHOWS_DECIMAL.items()
    return {mark for mark, pattern in patterns if any(map(pattern.search, _with_marks(*columns)))}

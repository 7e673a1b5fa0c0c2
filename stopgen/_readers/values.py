"""A table's columns as numbers, flags, labels or metrics, naming any line that does not fit."""

import math
import re
from collections.abc import Collection
from itertools import islice

import numpy as np

from stopgen._checks import MAX_GENERATION
from stopgen._errors import InputError
from stopgen._readers import names, spelling
from stopgen._readers.cells import Floats, Mask
from stopgen._readers.options import Options, option
from stopgen._readers.quoting import unquote
from stopgen._readers.table import Table, shown
from stopgen._runs.columns import Column

_UNNAMED_INDEX = re.compile(r"column 1|Unnamed: \d+")


def numbers(table: Table, name: str, role: str, options: Options, whole: bool = False) -> Floats:
    """NaN for a blank."""
    values, unreadable = table.columns[name].numbers(_decimal_mark(table, name, options, whole))
    if unreadable.any():
        raise table.error(
            unreadable,
            f"{table.cell(name, unreadable)}, which is not a number: correct it{_or_other(role)}",
        )
    return values


def check_counts(
    table: Table, name: str, role: str, values: Floats, most: float = MAX_GENERATION
) -> None:
    wrong = ~np.isnan(values) & ((values < 0) | (values > most) | (values != np.floor(values)))
    if wrong.any():
        raise table.error(
            wrong,
            f"{table.cell(name, wrong)}, but must be a whole number from 0 to {most:,.0f}: "
            f"correct it{_or_other(role)}",
        )


def flags(table: Table, name: str, blank_is_no: bool = False) -> Mask:
    def read(value: spelling.Value) -> bool | None:
        is_blank = blank_is_no and (spelling.label(value) or "").lower() in spelling.BLANKS
        return False if is_blank else spelling.flag(value)

    values = table.columns[name].mapped(read, float)
    if (unclear := np.isnan(values)).any():
        raise table.error(
            unclear,
            f"{table.cell(name, unclear)}, which is neither yes nor no: correct it"
            f"{_or_other('solved')}",
        )
    return np.asarray(values == 1)


def labels(table: Table, name: str) -> Column:
    return table.columns[name].mapped(unquote if names.is_export(table) else spelling.label, object)


def identifiers(table: Table, name: str) -> Column:
    """Labels, held as integers where they all are: millions of strings would be slow."""
    integers = table.columns[name].integers()
    return labels(table, name) if integers is None else integers


def costs(table: Table, options: Options) -> dict[str, tuple[str, Floats]]:
    """The column and the values of evaluations and of seconds, those that the table has."""
    found = {}
    for role in ("evaluations", "seconds"):
        name = names.column_for(table, role, options)
        guessed = getattr(options, f"{role}_column") is None
        if name is None:
            continue
        if guessed and (names.has_unknown_unit(name, role) or not holds_numbers(table, name)):
            if any(map(spelling.label, islice(table.columns[name], 100))):
                advice = f"If they are plain numbers of {role}, say {option(role + '_column')}."
                table.note(None, f"The values of {shown(name)} are kept as a metric. {advice}")
            continue
        values = numbers(table, name, role, options, whole=role == "evaluations")
        if role == "evaluations":
            check_counts(table, name, role, values, most=2.0**63)
        elif (wrong := (values < 0) | np.isinf(values)).any():
            raise table.error(
                wrong,
                f"{table.cell(name, wrong)}, which is no duration: correct it{_or_other(role)}",
            )
        elif guessed and names.seconds_in_unit(name) == 1 and np.nanmin(values) > 1e9:
            continue  # the time of day, in seconds since 1970
        else:
            values = values * names.seconds_in_unit(name)
        found[role] = name, values
    return found


def holds_numbers(table: Table, name: str) -> bool:
    return not np.isnan(table.columns[name].numbers(".")[0]).all()


def metrics(table: Table, used: Collection[str | None], options: Options) -> dict[str, Column]:
    """Every other column that has any value."""
    found = {}
    for name in table.columns:
        if name in used or _UNNAMED_INDEX.fullmatch(name):
            continue
        if (values := _metric(table, name, options)) is not None:
            is_marked = name.startswith(names.METRIC_PREFIX) and names.is_export(table)
            found[unquote(name[len(names.METRIC_PREFIX) :]) or "" if is_marked else name] = values
    return found


def _metric(table: Table, name: str, options: Options) -> Column | None:
    try:
        values, is_text = table.columns[name].numbers(_decimal_mark(table, name, options))
    except InputError as doubt:
        table.note(None, f"{shown(name)} is kept as text. {doubt}.")
        return labels(table, name)
    if not is_text.any():
        return None if np.isnan(values).all() else values
    texts = labels(table, name)
    if names.is_export(table):
        return np.where(is_text | np.equal(texts, _NONE), texts, values.astype(object))
    if all((text or "").lower() in spelling.TRUTHS for text in texts[is_text]):
        values[is_text] = [spelling.TRUTHS[text.lower()] for text in texts[is_text]]
        return values
    if is_text.sum() < np.isfinite(values).sum():
        table.note(is_text, f"{table.cell(name, is_text)}, so that column is kept as text.")
    return texts


_NONE = np.array(None)


def is_missing(column: Column) -> Mask:
    return np.asarray(np.equal(column, _NONE) if column.dtype == object else np.isnan(column))


def _decimal_mark(table: Table, name: str, options: Options, whole: bool = False) -> str:
    """Whether 1.234 and 1,234 are fractions or thousands, by the column and then by the table."""
    if names.is_export(table) and table.separator != ";" and options.decimal is None:
        return "."
    cells = table.columns[name]
    example = next(cells.with_two_readings(), None)
    if options.decimal is not None or example is None:
        return options.decimal or "."
    if len(own := cells.decimal_marks()) == 1:
        return own.pop()
    mark, other = ".," if "." in example else ",."
    if mark == "." and table.separator == "," and not own and not whole:
        return mark
    is_no_fraction = whole and any(text[-3:] != "000" for text in cells.with_two_readings())
    if is_no_fraction and (mark == "," or table.separator == ";"):
        return other
    shown_marks = set().union(*(column.decimal_marks() for column in table.columns.values()))
    if shown_marks == {mark} or (shown_marks == {other} and (whole or table.separator == ";")):
        return shown_marks.pop()
    if mark == "." and table.separator != ";" and "," not in shown_marks:
        return mark
    row = next(row for row, value in enumerate(cells) if spelling.label(value) == example)
    readings = (spelling.number(example, decimal) or math.nan for decimal in (mark, other))
    raise table.error(
        row,
        f"{table.cell(name, row)}, which could be {' or '.join(f'{r:g}' for r in readings)}: "
        f"give the decimal mark with {option('decimal')}",
    )


def _or_other(role: str) -> str:
    return f", or choose another column with {option(role + '_column')}" if role else ""

"""The set-ups in the export of a whole store, which then reads as that store would."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

import numpy as np

from stopgen._readers import spelling, values
from stopgen._readers.assemble import assemble
from stopgen._readers.cells import Cells, packed
from stopgen._readers.exported import later_fields, runs_from_export
from stopgen._readers.options import Options
from stopgen._readers.quoting import unquote
from stopgen._readers.roles import factor_names
from stopgen._readers.table import IN_EVERY_EXPORT, Table, listed
from stopgen._runs.columns import Column, is_missing
from stopgen._runs.run_set import FACTOR_PREFIX, SET_UP, RunSet
from stopgen._statistics.types import Ints

_OWN = (*IN_EVERY_EXPORT, "solved")


def is_exported_store(table: Table) -> bool:
    """A metric of the same name would stand after the runs' own columns."""
    return table.is_export and SET_UP in _leading_titles(table)


def set_ups_in(table: Table, every: bool) -> Iterator[RunSet]:
    """The set-up that the options name, or else all, if `every` or a grouping keeps them apart."""
    names, options = values.labels(table, SET_UP), table.options
    table.refuse(SET_UP, is_missing(names), "so the run is of no set-up: fill it in")
    rows_of: dict[str, list[int]] = {}
    for row, name in enumerate(names.tolist()):
        rows_of.setdefault(name, []).append(row)
    is_unclear = options.name is None and len(rows_of) > 1 and not (every or options.group_by)
    if is_unclear or options.name not in (None, *rows_of):
        advice = f"choose from {listed(rows_of)} with --name, or say --group-by={SET_UP}"
        raise table.error(
            f"{'it holds several set-ups' if is_unclear else 'no set-up has that name'}: {advice}"
        )
    cells = {title: np.fromiter(each.values(), object) for title, each in table.columns.items()}
    leading = _leading_titles(table)
    factors = leading[leading.index(SET_UP) + 1 :]
    if SET_UP not in factor_names(table.columns, options):
        del cells[SET_UP]
    for name, rows in rows_of.items():
        if options.name in (None, name):
            yield _set_up(table, name, np.array(rows), cells, factors)


def _set_up(
    table: Table, name: str, rows: Ints, cells: dict[str, Column], factors: list[str]
) -> RunSet:
    decimal = table.options.decimal or ("," if table.separator == ";" else ".")
    config, columns = {}, {}
    always_kept = (*_OWN, "curve", *later_fields(list(cells)))
    for title, column in cells.items():
        own = column[rows].tolist()
        if title in factors and len(set(map(spelling.label, own))) == 1:
            is_marked = title.startswith(FACTOR_PREFIX)
            factor = unquote(title.removeprefix(FACTOR_PREFIX)) or "" if is_marked else title
            config[factor] = _level(own[0], decimal)
        elif title in always_kept or any(map(spelling.label, own)):
            columns[title] = Cells([packed(own)])  # an empty one is another set-up's
    options = Options(decimal=table.options.decimal)  # the others are for the whole reading
    origin = replace(table.origin, options=options, notes=[*table.origin.notes])
    part = replace(table, origin=origin, columns=columns, lines=table.lines[rows])
    runs = assemble(name, [runs_from_export(part)], [], options)
    return replace(runs, set_up={**runs.set_up, "config": config})


def _leading_titles(table: Table) -> list[str]:
    return list(takewhile(lambda title: title not in _OWN, table.columns))


def _level(cell: spelling.Value, decimal: str) -> object:
    text = spelling.label(cell)
    if text is None or text.startswith("'"):
        return unquote(cell)
    if text.lower() in spelling.TRUTHS:
        return bool(spelling.TRUTHS[text.lower()])
    if text.removeprefix("-").isdecimal() and len(text) < 300:
        return int(text)  # a float would round a long one
    number = spelling.number(cell, decimal)
    return text if number is None or np.isnan(number) else number

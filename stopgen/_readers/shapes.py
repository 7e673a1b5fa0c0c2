"""Reshapes a table, so that a row is of one run and a cell holds one value."""

import re
from dataclasses import replace
from itertools import chain, compress, islice

import numpy as np

from stopgen._readers import limits, names
from stopgen._readers.cells import RawColumn, Value, packed, text_in
from stopgen._readers.roles import refuse_summary_rows
from stopgen._readers.table import MOST_OBJECTIVES, RawTable, shown

_ARRAY = re.compile(r"(?:array\()?[\[(](.*?),?[\])]+", re.S)
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")


def stacked(table: RawTable, role: str) -> RawTable:
    """A log from a table with a column for each "run", or for each "generation"."""
    family = {found: name for name in table.columns if (found := names.numbered(name, role))}
    numbers, size = sorted({number for number, _ in family}), len(table)
    if len(numbers) < 2 or _has_its_own(table, role):
        return table
    if best := next(iter(names.candidates(table.columns, "fitness")), None):
        if role == "generation":
            return table
        advice = "leave it out with --ignore-column, or else choose it with --fitness-column"
        raise table.error(
            f"each run seems to have a column. If so, {shown(best)} is none: {advice}"
        )
    shared = {name: cells for name, cells in table.columns.items() if name not in family.values()}
    columns = {name: RawColumn(cells * len(numbers)) for name, cells in shared.items()}
    columns[role] = RawColumn([np.repeat(np.array(numbers, object), size)])
    has_value, blank = np.zeros(size * len(numbers), bool), [np.full(size, np.nan)]
    for quantity in dict.fromkeys(quantity for _, quantity in family):
        limits.check_shape(table.origin.name, len(has_value), len(columns))
        parts = (table.columns.get(family.get((n, quantity), ""), blank) for n in numbers)
        cells = columns[quantity] = RawColumn(chain.from_iterable(parts))
        values, is_text = cells.numbers()
        has_value |= is_text | ~np.isnan(values)  # a run may have ended sooner than the others
    if role == "generation":
        if not names.column_for(table, "run"):
            refuse_summary_rows(table, table.labels(next(iter(table.columns))))
            columns["run"] = RawColumn([np.arange(len(has_value)) % size + 1.0])
        table.rows = "generations"
        if numbers[0] == 1 and table.options.first_generation is None:
            table.first_generation = 1
            table.note("Column 1 is taken as the initial population: see --first-generation.")
    kept = {k: RawColumn([packed([*compress(v.values(), has_value)])]) for k, v in columns.items()}
    return replace(table, columns=kept, lines=np.tile(table.lines, len(numbers))[has_value])


def _has_its_own(table: RawTable, role: str) -> bool:
    """Whether other columns say how the runs fared, so that the numbered ones are metrics."""
    has_fitness = table.fitness or names.matching(table.columns, table.options.fitness_column or "")
    roles = (names.column_for(table, each) for each in (role, "solved"))
    return bool(has_fitness or any(roles) or any(map(names.tells_of_success, table.columns)))


def split_arrays(table: RawTable) -> None:
    """Give each element a column, such as "max.1". A lone element keeps the name."""
    options, columns = table.options, {}
    chosen = re.sub(r"\.\d+$", "", options.fitness_column or "")
    wants_fitness = (options.target, options.direction, options.fitness_column) != (None,) * 3
    for name, cells in table.columns.items():
        # Elsewhere, an array may well be a genome or a level of a factor, which is text.
        is_fitness = wants_fitness and (
            names.may_be_fitness(name) or names.matching([name], chosen)
        )
        first = next(filter(None, map(text_in, islice(cells.values(), 100))), "")
        width = len(_elements(first)) if _ARRAY.fullmatch(first) else 0
        if not (0 < width <= MOST_OBJECTIVES and (is_fitness or table.digits)):
            columns[name] = cells
            continue
        rows = [
            each if len(each := _elements(cell)) == width else [cell] * width
            for cell in cells.values()
        ]
        for index, part in enumerate(zip(*rows, strict=True)):
            columns[f"{name}.{index}" if width > 1 else name] = RawColumn([packed(part)])
    table.columns = columns


def _elements(cell: Value) -> list[Value]:
    match = _ARRAY.fullmatch(_NUMPY_SCALAR.sub(r"\1", text_in(cell) or ""))
    return [*match[1].replace(",", " ").split()] if match else []

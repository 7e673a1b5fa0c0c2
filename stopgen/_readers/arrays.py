"""Cells that hold an array or a tuple, as the statistics of several objectives do."""

import re
from itertools import islice

from stopgen._readers import names
from stopgen._readers.cells import Cells, packed
from stopgen._readers.spelling import Value, label
from stopgen._readers.table import MOST_OBJECTIVES, Table

_ARRAY = re.compile(r"(?:array\()?[\[(](.*?),?[\])]+", re.S)
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")


def split_arrays(table: Table) -> None:
    """Give each element a column, such as "max.1". A lone element keeps the name."""
    options, columns = table.options, {}
    chosen = re.sub(r"\.\d+$", "", options.fitness_column or "")
    wants_fitness = (options.target, options.direction, options.fitness_column) != (None,) * 3
    for name, cells in table.columns.items():
        # Elsewhere, an array may well be a genome or a level of a factor, which is text.
        is_fitness = wants_fitness and (
            names.may_be_fitness(name) or names.matching([name], chosen)
        )
        first = next(filter(None, map(label, islice(cells.values(), 100))), "")
        width = len(_elements(first)) if _ARRAY.fullmatch(first) else 0
        if not (0 < width <= MOST_OBJECTIVES and (is_fitness or table.digits)):
            columns[name] = cells
            continue
        rows = [
            each if len(each := _elements(cell)) == width else [cell] * width
            for cell in cells.values()
        ]
        for index, part in enumerate(zip(*rows, strict=True)):
            columns[f"{name}.{index}" if width > 1 else name] = Cells([packed(part)])
    table.columns = columns


def _elements(cell: Value) -> list[Value]:
    match = _ARRAY.fullmatch(_NUMPY_SCALAR.sub(r"\1", label(cell) or ""))
    return [*match[1].replace(",", " ").split()] if match else []

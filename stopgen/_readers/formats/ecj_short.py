"""ECJ's short statistics: the generation, perhaps times and sizes, and three fitness values."""

import re
from collections.abc import Iterator

from stopgen._readers.table import Record, Table, table_of_records
from stopgen._readers.text_file import CUT_OFF, TextFile

NAME = "ECJ's short statistics"

_FIRST_ROW = re.compile(r"0(\s+[-+\d.E\[\]|]+)*(\s+(-?\d+\.\d+(E-?\d+)?|-?Infinity|NaN)){3}")
_LAST_TITLE = "bestSoFarFitness"


def recognises(file: TextFile) -> bool:
    start = next((line.strip() for line in file.head if line.strip()), "")
    return start.split()[-1:] == [_LAST_TITLE] or _FIRST_ROW.fullmatch(start) is not None


def read(file: TextFile) -> Table:
    table = table_of_records(file.origin, _entries(file), rows="generations", counts_from_zero=True)
    table.fitness = "max fitness"
    best, _ = table.columns[table.fitness].numbers()
    if table.options.target is None and ((best > 0) & (best <= 1)).all():
        table.ideal = 1.0
        if not table.options.drops_target:
            text = "Success is taken to be Koza's adjusted fitness 1. For another, give --target."
            table.note(text)
    return table


def _entries(file: TextFile) -> Iterator[Record]:
    lines = enumerate(map(str.split, file.lines()), 1)
    rows = ((line, cells) for line, cells in lines if cells and cells[-1] != _LAST_TITLE)
    seconds = 0.0
    for line, cells in file.whole_rows(rows):
        try:
            generation, mean, best, so_far = map(float, [cells[0], *cells[1:][-3:]])
            entry = {"generation": generation, "mean fitness": mean, "max fitness": so_far}
            extra = cells[1:-3]
            if len(extra) >= 2 and extra[0].isdigit() and extra[1].isdigit():  # milliseconds
                spent = (float(extra[0]) + float(extra[1])) / 1000
                entry["total seconds"] = seconds = spent + (seconds if generation else 0.0)
                extra = extra[2:]
            if len(extra) == 4:
                entry["size"] = float(extra[3])
        except ValueError:
            raise file.origin.error("a value is missing or is not a number", line) from None
        if not best > so_far:
            yield line, entry
        elif line > file.line_count:  # it has no end, and has lost its last digits
            file.origin.note(CUT_OFF, line)
        else:
            raise file.origin.error(
                "a row of ECJ's short statistics ends with the mean, the generation's best and the "
                "best so far, and this one does not: add a header, so that it is read as a table",
                line,
            )

"""ECJ's short statistics: the generation, perhaps times and sizes, and three fitness values."""

import re
from collections.abc import Iterator
from itertools import chain, groupby, islice, takewhile

from stopgen._readers import names
from stopgen._readers.table import Record, Table, table_of_records
from stopgen._readers.text_file import CUT_OFF, TextFile

NAME = "ECJ's short statistics"

_ROW = re.compile(r"\s*\d+(\[|\s+[-+\d\[]|\s+(NaN|Infinity)|\s*$)[-+\d\s.eE\[\]|,NaInfity]*")
_FIRST_ROW = re.compile(r"0\[?(\s+[-+\d.E\[\]|]+)*(\s+(-?\d+\.\d+(E-?\d+)?|-?Infinity|NaN)){3}")
_HEADER = r"^[\w\s]*\sbestSoFarFitness\s*$"
_GAPS = (
    "The rows skip generations (to {}), as with ECJ's modulus. ECJ then leaves out the row of a "
    "success and may label the others one too low, so a solved run can look failed: log every one."
)


def recognises(file: TextFile) -> bool:
    """By its header, or by its first row unless the lines above that name a table's columns."""
    above = list(takewhile(lambda line: not _ROW.fullmatch(line), file.head))
    words = " ".join(line for line in above if "Initializing Generation" not in line).split()
    roles = {names.role_of(word, file.origin.options) for word in words[:2000]}
    is_row = _FIRST_ROW.fullmatch("".join(file.head[len(above) :][:1]).strip())
    return bool((is_row and roles.isdisjoint({"generation", "fitness"})) or file.search(_HEADER))


def read(file: TextFile) -> Table:
    table = table_of_records(file.origin, _entries(file), rows="generations", first_generation=0)
    table.fitness = "max fitness"
    best, _ = table.columns[table.fitness].numbers()
    if table.options.target is None and ((best > 0) & (best <= 1)).all():
        table.ideal = 1.0
        if not table.options.drops_target:
            text = "Success is taken to be Koza's adjusted fitness 1. For another, give --target."
            table.note(text)
    return table


def _numbered(file: TextFile) -> Iterator[tuple[int, float, list[str]]]:
    """Each row's line, its generation, and its other cells less the sizes of trees in brackets."""
    lines = ((n, line) for n, line in enumerate(file.lines(), 1) if _ROW.fullmatch(line))
    rows = file.whole_rows((n, re.sub(r"\[[^\[\]]*\]", " ", line).split()) for n, line in lines)
    # ECJ 25 numbers its rows 0, 2, 3 and so on, which the start of each run shows.
    for _, group in groupby(rows, key=lambda row: row[1][0] == "0"):
        head = list(islice(group, 2))
        labels = [cells[0] for _, cells in head]
        shift = labels in (["2", "3"], ["2"])
        if not shift and labels[0] != "0" and labels not in (["1", "2"], ["1"]):
            file.origin.note(_GAPS.format(", ".join(labels)), head[0][0])
        for line, (label, *cells) in chain(head, group):
            yield line, float(label) - shift, cells


def _entries(file: TextFile) -> Iterator[Record]:
    header, seconds = (file.search(_HEADER) or "").lower(), 0.0
    for line, generation, cells in _numbered(file):
        try:
            mean, best, so_far = map(float, cells[-3:])
            entry = {"generation": generation, "mean fitness": mean, "max fitness": so_far}
            extra = cells[:-3]
            has_sizes = "size" in header if header else len(extra) in (4, 6)
            if len(extra) - 4 * has_sizes >= 2 and "".join(extra[:2]).isdigit():  # milliseconds
                spent = (float(extra[0]) + float(extra[1])) / 1000
                entry["total seconds"] = seconds = spent + (seconds if generation else 0.0)
            if has_sizes:
                entry["size"] = float(extra[-1])
        except (ValueError, IndexError):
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

"""ECJ's console output, and its long and short statistics."""

import re
from collections.abc import Iterator
from itertools import chain, groupby, islice, takewhile
from typing import Any

from stopgen._readers import names
from stopgen._readers.formats.patterned import printed, read_by_patterns
from stopgen._readers.table import RawTable, Record, table_of_records
from stopgen._readers.text_file import TextFile

CONSOLE = r"best fitness of generation.*Fitness: (Standardized=|Raw=|[-\d])"

# By default, ECJ's package for gene expression programming logs improvements only, after this.
_GEP_LIMIT = r"^Maximum\snumber\sof\sgenerations\sin\sthis\srun:\s*(\d{1,9})"
_KOZA_CONSOLE = "best fitness of generation.*Fitness: (Standardized|Raw)="
_GENERATION = re.compile(r"Generation:?\s+(\d{1,15})\s*$")
_KOZA = re.compile(r"\w+=(?P<standardized>\S+)\s+Adjusted=(?P<adjusted>\S+)\s+Hits=(?P<hits>\d+)")
_SHORT_ROW = re.compile(r"\s*\d+(\[|\s+[-+\d\[]|\s+(NaN|Infinity)|\s*$)[-+\d\s.eE\[\]|,NaInfity]*")
_FIRST_ROW = re.compile(r"0\[?(\s+[-+\d.E\[\]|]+)*(\s+(-?\d+\.\d+(E-?\d+)?|-?Infinity|NaN)){3}")
_SHORT_HEADER = r"^[\w\s]*\sbestSoFarFitness\s*$"
_GAPS = (
    "The rows skip generations (to {}), as with ECJ's modulus. ECJ then leaves out the row of a "
    "success and may label the others one too low, so a solved run can look failed: log every one."
)


def read_console(file: TextFile) -> RawTable:
    facts: Any = {"fitness": "max fitness", "direction": "max"}
    if file.search(printed(_KOZA_CONSOLE)):
        facts = {"fitness": "standardized", "direction": "min", "ideal": 0.0}
    start, titles = "Initializing Generation 0", {"best": facts["fitness"]}
    return read_by_patterns(file, "ecj", start, titles, first_generation=0, **facts)


def is_long(file: TextFile) -> bool:
    lines = [line.strip() for line in file.head]
    return any(map(_GENERATION.match, lines)) and any(s.startswith("Fitness:") for s in lines)


def read_long(file: TextFile) -> RawTable:
    """The default statistics, which print each generation's best individual."""
    facts: Any = {"first_generation": 0, "has_ends": file.search(_GEP_LIMIT) is not None}
    table = table_of_records(file.origin, _long_entries(file), rows="generations", **facts)
    is_koza = "standardized" in table.columns
    table.fitness, table.ideal = ("standardized", 0.0) if is_koza else ("max fitness", None)
    return table


def _long_entries(file: TextFile) -> Iterator[Record]:
    """The best of each generation's subpopulations."""
    generation, last, subpopulations = None, 0, list[Record]()
    for number, line in enumerate(map(str.strip, file.lines()), 1):
        if (start := _GENERATION.match(line)) or line.startswith("Best Individual of Run"):
            for at, best in sorted(subpopulations, key=_badness)[:1]:
                yield at, best
                if not start and best["generation"] < last:
                    yield number, {**best, "generation": last}
            generation, subpopulations = int(start[1]) if start else None, []
        elif line.startswith("Maximum") and (limit := re.match(_GEP_LIMIT, line)):
            last = int(limit[1]) - 1
        elif line.startswith("Fitness:") and generation is not None:
            fitness = _fitness(file, number, line.removeprefix("Fitness:").strip())
            subpopulations.append((number, {"generation": generation, **fitness}))
    file.origin.is_unfinished = generation is not None  # a run that ends names its best individual
    yield from sorted(subpopulations, key=_badness)[:1]


def _badness(entry: Record) -> float:
    _, values = entry
    return float(values["standardized"] if "standardized" in values else -values["max fitness"])


def _fitness(file: TextFile, line: int, text: str) -> dict[str, float]:
    cells = koza.groupdict() if (koza := _KOZA.fullmatch(text)) else {"max fitness": text}
    try:
        return {title: float(cell) for title, cell in cells.items()}
    except ValueError:
        problem = "the fitness is cut off, or is neither one number nor Koza's three"
        raise file.origin.error(f"{problem}: remove the line, or write a table", line) from None


def is_short(file: TextFile) -> bool:
    """By its header, or by its first row unless the lines above that name a table's columns."""
    above = list(takewhile(lambda line: not _SHORT_ROW.fullmatch(line), file.head))
    words = " ".join(line for line in above if "Initializing Generation" not in line).split()
    roles = {names.role_of(word, file.options) for word in words[:2000]}
    is_row = _FIRST_ROW.fullmatch("".join(file.head[len(above) :][:1]).strip())
    has_names = not roles.isdisjoint({"generation", "fitness"})
    return bool((is_row and not has_names) or file.search(_SHORT_HEADER))


def read_short(file: TextFile) -> RawTable:
    """Rows of the generation, perhaps times and sizes, and three values of the fitness."""
    facts: Any = {"rows": "generations", "first_generation": 0, "fitness": "max fitness"}
    table = table_of_records(file.origin, _short_entries(file), **facts)
    best, _ = table.columns["max fitness"].numbers()
    if table.options.target is None and ((best > 0) & (best <= 1)).all():
        table.ideal = 1.0
        if not table.options.drops_target:
            table.note("Success is taken to be Koza's adjusted fitness 1. If not, give --target.")
    return table


def _numbered(file: TextFile) -> Iterator[tuple[int, float, list[str]]]:
    """Each row's line, its generation, and its other cells less the sizes of trees in brackets."""
    lines = ((n, line) for n, line in enumerate(file.lines(), 1) if _SHORT_ROW.fullmatch(line))
    rows = file.complete_rows((n, re.sub(r"\[[^\[\]]*\]", " ", line).split()) for n, line in lines)
    # ECJ 25 numbers its rows 0, 2, 3 and so on, which the start of each run shows.
    for _, group in groupby(rows, key=lambda row: row[1][0] == "0"):
        head = list(islice(group, 2))
        labels = [cells[0] for _, cells in head]
        shift = labels in (["2", "3"], ["2"])
        if not shift and labels[0] != "0" and labels not in (["1", "2"], ["1"]):
            file.origin.note(_GAPS.format(", ".join(labels)), head[0][0])
        for line, (label, *cells) in chain(head, group):
            yield line, float(label) - shift, cells


def _short_entries(file: TextFile) -> Iterator[Record]:
    header, seconds = (file.search(_SHORT_HEADER) or "").lower(), 0.0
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
        elif file.lacks_end(line):  # and has lost its last digits
            file.break_off(line)
        else:
            problem = "the row does not end as ECJ's short statistics do, with the best so far"
            raise file.origin.error(f"{problem}: add a header, so that it is read as a table", line)

"""ECJ's statistics files: the default long form, and the short form with one row a generation."""

import re
from collections.abc import Iterator

from stopgen._errors import InputError
from stopgen._readers.records import table_of_records
from stopgen._readers.table import Note, Table
from stopgen._readers.text_file import TextFile

_Entry = tuple[int, dict[str, float]]

_GENERATION = re.compile(r"Generation:?\s+(\d{1,15})\s*$")
_KOZA = re.compile(r"(?:Standardized|Raw)=(\S+)\s+Adjusted=(\S+)\s+Hits=(\d+)")
_SHORT_ROW = re.compile(r"0(\s+[-+\d.E\[\]|]+)*(\s+(-?\d+\.\d+(E-?\d+)?|-?Infinity|NaN)){3}")
_BEST_SO_FAR = "bestSoFarFitness"


def is_long(head: list[str]) -> bool:
    lines = [line.strip() for line in head]
    return any(map(_GENERATION.match, lines)) and any(s.startswith("Fitness:") for s in lines)


def is_short(head: list[str]) -> bool:
    start = next((line.strip() for line in head if line.strip()), "")
    return start.split()[-1:] == [_BEST_SO_FAR] or _SHORT_ROW.fullmatch(start) is not None


def read_long(file: TextFile) -> Table:
    table = table_of_records(file.origin, _long_entries(file))
    is_koza = "standardized" in table.columns
    table.fitness, table.ideal = ("standardized", 0.0) if is_koza else ("max fitness", None)
    table.is_log = table.counts_from_zero = True
    return table


def read_short(file: TextFile) -> Table:
    notes: list[Note] = []
    table = table_of_records(file.origin, _short_entries(file, notes))
    best = table.columns["max fitness"].numbers(".")[0]
    table.fitness, table.notes = "max fitness", notes
    table.ideal = 1.0 if ((best > 0) & (best <= 1)).all() else None
    table.is_log = table.counts_from_zero = True
    return table


def _long_entries(file: TextFile) -> Iterator[_Entry]:
    generation: int | None = None
    subpopulations: list[_Entry] = []
    for number, line in enumerate(file.lines(), 1):
        line = line.strip()
        start = _GENERATION.match(line)
        if start or line.startswith("Best Individual of Run"):
            yield from _best_of(subpopulations)
            generation, subpopulations = int(start[1]) if start else None, []
        elif line.startswith("Fitness:") and generation is not None:
            fitness = _fitness(file, number, line.removeprefix("Fitness:").strip())
            subpopulations.append((number, {"generation": generation, **fitness}))
    yield from _best_of(subpopulations)


def _best_of(subpopulations: list[_Entry]) -> list[_Entry]:
    def badness(entry: _Entry) -> float:
        values = entry[1]
        return values["standardized"] if "standardized" in values else -values["max fitness"]

    return sorted(subpopulations, key=badness)[:1]


def _fitness(file: TextFile, number: int, text: str) -> dict[str, float]:
    koza = _KOZA.fullmatch(text)
    titles = ("standardized", "adjusted", "hits") if koza else ("max fitness",)
    try:
        return dict(zip(titles, map(float, koza.groups() if koza else [text]), strict=True))
    except ValueError:
        raise InputError(
            f"{file.origin}, line {number}: the fitness is cut off, or is neither one number nor "
            "Koza's three: remove the line, or write the runs as a table"
        ) from None


def _short_entries(file: TextFile, notes: list[Note]) -> Iterator[_Entry]:
    width, broken, seconds = 0, None, 0.0
    for number, line in enumerate(file.lines(), 1):
        cells = line.split()
        if not cells or cells[-1] == _BEST_SO_FAR:
            continue
        width = width or len(cells)
        if broken:
            raise InputError(f"{file.origin}, line {broken}: the row does not have {width} columns")
        if len(cells) != width or width < 4:
            broken = number
            continue
        generation, mean, best, so_far = _numbers(file, number, [cells[0], *cells[-3:]])
        if best > so_far:
            if not line.endswith("\n"):
                broken = number
                continue
            raise InputError(
                f"{file.origin}, line {number}: a row of ECJ's short statistics ends with the "
                "mean, the generation's best and the best so far, and this one does not: add a "
                "header, so that the file is read as a table"
            )
        entry = {"generation": generation, "mean fitness": mean, "max fitness": so_far}
        extra = cells[1:-3]
        if len(extra) >= 2 and extra[0].isdigit() and extra[1].isdigit():  # milliseconds
            spent = sum(_numbers(file, number, extra[:2])) / 1000
            entry["total seconds"] = seconds = spent + (seconds if generation else 0.0)
            extra = extra[2:]
        if len(extra) == 4:
            entry["size"] = _numbers(file, number, extra[3:])[0]
        yield number, entry
    if broken:
        notes.append(
            Note(f"{file.origin}, line {broken}", "The last row is cut off, and is left out.")
        )


def _numbers(file: TextFile, line: int, cells: list[str]) -> list[float]:
    try:
        return [float(cell) for cell in cells]
    except ValueError:
        raise InputError(f"{file.origin}, line {line}: a value is not a number") from None

"""ECJ's default statistics, which print each generation's best individual."""

import re
from collections.abc import Iterator

from stopgen._readers.table import Record, Table, table_of_records
from stopgen._readers.text_file import TextFile

NAME = "ECJ's long statistics"

_GENERATION = re.compile(r"Generation:?\s+(\d{1,15})\s*$")
_KOZA = re.compile(r"(?:Standardized|Raw)=(\S+)\s+Adjusted=(\S+)\s+Hits=(\d+)")


def recognises(file: TextFile) -> bool:
    lines = [line.strip() for line in file.head]
    return any(map(_GENERATION.match, lines)) and any(s.startswith("Fitness:") for s in lines)


def read(file: TextFile) -> Table:
    table = table_of_records(file.origin, _entries(file), rows="generations", first_generation=0)
    # By default, ECJ's package for gene expression programming logs nothing else.
    table.has_only_improvements = bool(file.search("^Maximum number of generations in this run"))
    is_koza = "standardized" in table.columns
    table.fitness, table.ideal = ("standardized", 0.0) if is_koza else ("max fitness", None)
    return table


def _entries(file: TextFile) -> Iterator[Record]:
    """The best of each generation's subpopulations."""
    generation = None
    subpopulations: list[Record] = []
    for number, line in enumerate(map(str.strip, file.lines()), 1):
        if (start := _GENERATION.match(line)) or line.startswith("Best Individual of Run"):
            yield from sorted(subpopulations, key=_badness)[:1]
            generation, subpopulations = int(start[1]) if start else None, []
        elif line.startswith("Fitness:") and generation is not None:
            fitness = _fitness(file, number, line.removeprefix("Fitness:").strip())
            subpopulations.append((number, {"generation": generation, **fitness}))
    yield from sorted(subpopulations, key=_badness)[:1]


def _badness(entry: Record) -> float:
    _, values = entry
    return float(values["standardized"] if "standardized" in values else -values["max fitness"])


def _fitness(file: TextFile, line: int, text: str) -> dict[str, float]:
    koza = _KOZA.fullmatch(text)
    titles = ("standardized", "adjusted", "hits") if koza else ("max fitness",)
    try:
        return dict(zip(titles, map(float, koza.groups() if koza else [text]), strict=True))
    except ValueError:
        problem = "the fitness is cut off, or is neither one number nor Koza's three"
        advice = "remove the line, or write the runs as a table"
        raise file.origin.error(f"{problem}: {advice}", line) from None

"""Logs that are read by patterns: the user's own, and those of programs that need nothing more."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any

from stopgen._curves.curve import Direction
from stopgen._patterns import Generation, Patterns
from stopgen._readers import names
from stopgen._readers.options import Pattern
from stopgen._readers.table import RawTable, Record, listed, shown, table_of_records
from stopgen._readers.text_file import TextFile

PYMOO = r"n_gen +\|  n_eval +(\|[^|\n]+)+"
GPLEARN = r"Gen\s+Length\s+Fitness\s+Length\s+Fitness\s+OOB"
PYCMA = r'^% # columns="iteration, evaluation, sigma, axis ratio, bestever[^"]*'

# The groups that a `Generation` has fields for.
_FIELDS = {"generation": "number"} | {k: k for k in ("best", "median", "evaluations", "solved")}

# What stands around a time. In "time 1.2 min 0.5", min is the next label and no unit.
_LABEL = re.compile(r"(?<![^\W\d])([^\W\d]+ ?(?:[(\[]\w+[)\]])?)[\s:=\"']*$")
_WORD_AFTER = re.compile(r"(?:\.\d+)? *[(\[]?([^\W\d]+)(?![^\W\d]|=)([ :]*-?\d)?")
_MINIMUM = re.compile(r" +min[ :]+-?[\d.]+(?![\d.]| ?s(ec\w*)?\b)", re.I)


def printed(mark: str) -> str:
    """A pattern for a mark that is in no table's cell, as it is in the note on a crashed run."""
    return rf'^[^,;"\t|]*?(?:{mark})'


def read_pymoo(file: TextFile) -> RawTable:
    """The columns differ with the algorithm and the problem."""
    header = [title.strip() for title in (file.search(PYMOO) or "").split("|")]
    groups = ["generation", "evaluations", *(f"column{n}" for n in range(2, len(header)))]
    groups[header.index("f_min") if "f_min" in header else 2] = "best"  # any number will do
    cells = (rf"(?P<{group}>[^\s|]+)" for group in groups[2:])
    row = r" *\| *".join([r"(?<![\d.])(?P<generation>\d+)", r"(?P<evaluations>\d+)", *cells])
    # CMA-ES counts its restarts as "run".
    titles = dict(zip(groups, ["restart" if t == "run" else t for t in header], strict=True))
    return read_by_patterns(file, row, PYMOO, titles, first_generation=1, has_totals=True, digits=7)


def read_gplearn(file: TextFile) -> RawTable:
    row = (
        r"(?<!\S)(?P<generation>\d+)\s+(?P<mean_length>\d+\.\d\d)\s+(?P<mean_fitness>\S+)"
        r"\s+(?P<length>\d+)\s+(?P<best>\S+)\s+(?P<oob_fitness>\S+)\s+\S+[sm]\b"
    )
    table = read_by_patterns(file, row, GPLEARN, first_generation=0, digits=6, fitness="best")
    best, mean = (table.columns[name].numbers()[0] for name in ("best", "mean_fitness"))
    if not file.options.direction and ((best < mean).any() or (best > mean).any()):
        table.direction = "min" if (best < mean).any() else "max"  # it varies by the metric
    return table


def read_pycma(file: TextFile) -> RawTable:
    row = (
        r"^(?P<generation>\d+) (?P<evaluations>\d+) (?P<sigma>\S+) (?P<axis_ratio>\S+) "
        r"(?P<best>\S+) \S+ (?P<median>\S+) \S+"
    )
    if "wallclock" in (file.search(PYCMA) or ""):  # fmin_con2 adds two values, of the violations
        row += (
            r"(?: \S+ \S+ (?:nan|(?P<feasible>\S+)) (?P<seconds>\S+)(?: \S+ (?P<violated>\S+))?)?"
        )
    facts: Any = {"first_generation": 1, "has_totals": True, "fitness": "best", "direction": "min"}
    table = read_by_patterns(file, row, PYCMA, may_restart=True, **facts)
    if table.columns.keys() & {"feasible", "violated"} and "fitness" not in file.options.columns:
        choices = listed(name for name in ("best", "feasible") if name in table.columns)
        problem = "the run had constraints, so its best values may be of infeasible points"
        raise table.error(f"{problem}. To go on even so, give --fitness-column one of {choices}")
    return table


def read_by_patterns(
    file: TextFile,
    given: Pattern | Sequence[Pattern] = (),
    start: str = "",
    titles: Mapping[str, str] | None = None,
    **facts: Any,
) -> RawTable:
    """A table with a column for each group of these patterns, or else of the user's.

    `start` finds the line before each run, `titles` renames groups, and `facts` are the table's.
    """
    patterns = Patterns(given or file.options.pattern, is_saved=True)
    title_of = (titles or {}).get
    fields = {name: field for name, field in _FIELDS.items() if name in patterns.groups}
    direction = facts.get("direction") or file.options.direction
    facts["rows"] = "generations"
    if patterns.place != "generation":
        facts["rows"] = "generations" if file.options.rows == "generations" else "evaluations"
        facts["has_totals"] = file.options.cumulative is not False
    # A group such as time_ms gives its unit itself.
    times = (name for name in patterns.groups if names.role_of(name, file.options) == "seconds")
    clocks = {n for n in times if not given and (n == "seconds" or not names.seconds_in_unit(n))}

    def records() -> Iterator[Record]:
        generations = chain(_generations(file, patterns, start, direction), [None])
        for each, following in pairwise(generations):
            assert each is not None
            if following and each.number <= 1 and each.mentions > following.mentions:
                advice = "If a run ended there and the next began, put each run in its own file."
                file.origin.note(f"Generation {each.number} is printed twice. {advice}", each.line)
            cells = {name: getattr(each, field) for name, field in fields.items()} | each.metrics
            cells |= {name: _in_seconds(file, each, name) for name in clocks & each.matches.keys()}
            yield each.line, {title_of(name, name): value for name, value in cells.items()}

    return table_of_records(file.origin, records(), **facts)


def _in_seconds(file: TextFile, generation: Generation, group: str) -> float | str:
    """A time, by the unit after it or else by one in its label: "40 ms", or "time_ms=40"."""
    match = generation.matches[group]
    line, start = match.string, match.start(group)
    number = re.sub(r"(?<=\d)\D+$", "", match[group])
    label = "".join(_LABEL.findall(line[max(start - 40, 0) : start]))
    after = _WORD_AFTER.match(line, start + len(number))
    is_label = after and label and _MINIMUM.match(line, after.start())
    unit = names.SECONDS_IN.get(names.key(after[1])) if after and not is_label else None
    if after and after[2] and unit and unit > 1:
        problem = f"the time in {shown(line[start:])} has several parts or readings"
        advice = "name its group for the unit, as time_s or time_min"
        raise file.origin.error(f"{problem}: {advice}", generation.line)
    unit, value = unit or names.seconds_in_unit(label), generation.metrics[group]
    if unit and re.fullmatch(r"\d+(\.\d+)?", number):  # the group may hold the unit too
        value = float(number)
    return value if isinstance(value, str) or value == -1 else value * (unit or 1)


def _generations(
    file: TextFile, patterns: Patterns, mark: str, direction: Direction | None
) -> Iterator[Generation]:
    parser, starts = patterns.parser(direction), re.compile(mark)
    header, leading, run = file.search(starts.pattern), patterns.each[0], None
    for number, line in enumerate(file.lines(), 1):
        start, last_run = starts.pattern and starts.search(line), run
        if start and start[0].split() != (header or "").split():
            raise file.origin.error("the columns change: put each log in its own file", number)
        if "run" in leading.groupindex and (match := leading.search(line)):
            run = match["run"] or run
        if start or (run != last_run and parser.current):  # two runs share no generation
            yield from filter(None, [parser.current])
            parser = patterns.parser(direction)
        parser.line = number - 1
        try:
            ended = parser.feed(line.replace("\xa0", " "))
        except ValueError as error:
            raise file.origin.error(str(error), number) from None
        yield from filter(None, [ended])
    if parser.current is not None:
        yield parser.current
    elif not header and run is None:
        first = listed([line.strip() for line in file.head if line.strip()][:3])
        raise file.origin.error(f"no line matches the --pattern. The first are {first}")

"""Logs that are read by patterns: the user's own, and those of programs that need nothing more."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from typing import Any

from stopgen._patterns import Generation, Parser, Patterns, without_codes
from stopgen._readers.table import Record, Table, listed, table_of_records
from stopgen._readers.text_file import TextFile

# Patterns, and the names of columns where they are not those of the groups.
Form = tuple[Sequence[str | re.Pattern[str]], dict[str, str]]

_FIELDS = ("best", "median", "evaluations", "solved")  # of a `Generation`


@dataclass
class Patterned:
    """A format that patterns describe in full.

    Attributes:
        mark: Finds the line that tells the format.
        form: The patterns, given what `mark` found.
        facts: Fields of the `Table`.
        start: Finds the line before each run, where that is not the mark.
        may_restart: Whether a run may count its generations from the start again.
    """

    NAME: str
    mark: str
    form: Callable[[str], Form]
    facts: dict[str, Any] = field(default_factory=dict)
    start: str = ""
    may_restart: bool = False

    def recognises(self, file: TextFile) -> bool:
        # After a separator, the mark is in a table's cell, as in the note on a crashed run.
        return file.search(rf'^[^,;"\t|]*?(?:{self.mark})') is not None

    def read(self, file: TextFile) -> Table:
        given, titles = self.form(file.search(self.mark) or "")
        patterns = Patterns(given)
        fields = [name for name in _FIELDS if name in patterns.groups]

        def records() -> Iterator[Record]:
            generations = _noting_merged_runs(file, self._generations(file, patterns))
            for each in _across_restarts(generations) if self.may_restart else generations:
                cells = {"generation": each.number} | {name: getattr(each, name) for name in fields}
                yield each.line, {titles.get(k, k): v for k, v in (cells | each.metrics).items()}

        table = table_of_records(file.origin, records(), rows="generations", **self.facts)
        if self.NAME == _GPLEARN and not file.origin.options.direction:  # it varies by the metric
            best, mean = (table.columns[name].numbers()[0] for name in ("best", "mean_fitness"))
            if (best < mean).any() or (best > mean).any():
                table.direction = "min" if (best < mean).any() else "max"
        return table

    def _generations(self, file: TextFile, patterns: Patterns) -> Iterator[Generation]:
        direction = self.facts.get("direction") or file.origin.options.direction
        parser, starts = Parser(patterns, direction), re.compile(self.start or self.mark)
        header, leading, run = file.search(starts.pattern), patterns.each[0], None
        for number, line in enumerate(file.lines(), 1):
            start, last_run = starts.pattern and starts.search(line), run
            if start and start[0].split() != (header or "").split():
                raise file.origin.error("the columns change: put each log in its own file", number)
            if "run" in leading.groupindex and (match := leading.search(without_codes(line))):
                run = match["run"] or run
            if start or (run != last_run and parser.current):  # two runs share no generation
                yield from filter(None, [parser.current])
                parser = Parser(patterns, direction)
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


def _noting_merged_runs(file: TextFile, generations: Iterator[Generation]) -> Iterator[Generation]:
    """A run that ends at its first generation is not told from the start of the next."""
    for each, following in pairwise(chain(generations, [None])):
        assert each is not None
        if following and each.number <= 1 and each.mentions > following.mentions:
            advice = "If a run ended there and the next began, put each run in its own file."
            file.origin.note(f"Generation {each.number} is printed twice. {advice}", each.line)
        yield each


def _across_restarts(generations: Iterator[Generation]) -> Iterator[Generation]:
    """Number them on for as long as the evaluations rise."""
    last = spent = offset = 0
    for each in generations:
        if each.number + offset <= last:
            offset = last if (each.evaluations or 0) > spent else 0
        last, spent = each.number + offset, each.evaluations or 0
        yield replace(each, number=last)


def of_user(patterns: Sequence[str | re.Pattern[str]]) -> Patterned:
    return Patterned("read by the pattern", "", lambda _: (patterns, {}))


def _pymoo(header: str) -> Form:
    """The columns differ with the algorithm and the problem."""
    titles = [title.strip() for title in header.split("|")]
    groups = ["generation", "evaluations", *(f"column{n}" for n in range(2, len(titles)))]
    groups[titles.index("f_min") if "f_min" in titles else -1] = "best"
    cells = (rf"(?P<{group}>[^\s|]+)" for group in groups[2:])
    row = r" *\| *".join([r"(?<![\d.])(?P<generation>\d+)", r"(?P<evaluations>\d+)", *cells])
    return [row], dict(zip(groups, titles, strict=True))


def _pycma(header: str) -> Form:
    row = (
        r"^(?P<generation>\d+) (?P<evaluations>\d+) (?P<sigma>\S+) (?P<axis_ratio>\S+) "
        r"(?P<best>\S+) \S+ (?P<median>\S+) \S+"
    )
    return [row + r"(?: \S+ \S+ \S+ (?P<seconds>\S+))?" * ("wallclock" in header)], {}


def _ecj(fitness: str, title: str, **facts: Any) -> Patterned:
    mark, start = f"best fitness of generation.*Fitness: {fitness}", "Initializing Generation 0"
    facts |= {"fitness": title, "first_generation": 0}
    return Patterned("ECJ's output", mark, lambda _: (["ecj"], {"best": title}), facts, start)


_GPLEARN = "gplearn's output"
_GPLEARN_ROW = (
    r"(?<!\S)(?P<generation>\d+)\s+(?P<mean_length>\d+\.\d\d)\s+(?P<mean_fitness>\S+)\s+(?P<length>\d+)"
    r"\s+(?P<best>\S+)\s+(?P<oob_fitness>\S+)\s+\S+[sm]\b"
)
_COUNTED = {"first_generation": 1, "has_totals": True}

FORMATS = (
    Patterned(
        "pymoo's output",
        r"n_gen +\|  n_eval +(\|[^|\n]+)+",
        _pymoo,
        {**_COUNTED, "digits": 7},
    ),
    Patterned(
        _GPLEARN,
        r"Gen\s+Length\s+Fitness\s+Length\s+Fitness\s+OOB",
        lambda _: ([_GPLEARN_ROW], {}),
        {"first_generation": 0, "digits": 6, "fitness": "best"},
    ),
    Patterned(
        "pycma's fit.dat",
        r'^% # columns="iteration, evaluation, sigma, axis ratio, bestever[^"]*',
        _pycma,
        {**_COUNTED, "fitness": "best", "direction": "min"},
        may_restart=True,
    ),
    _ecj("(Standardized|Raw)=", "standardized", direction="min", ideal=0.0),
    _ecj(r"[-\d]", "max fitness", direction="max"),
)

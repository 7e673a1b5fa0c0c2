"""The results of `compare`, and their tables."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, field, replace
from string import ascii_lowercase
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from stopgen import _checks
from stopgen._analysis.design import label
from stopgen._analysis.result import Result, data_frame
from stopgen._analysis.tables import Cell, Marked, Table, figure
from stopgen._curves.curve import SIGN
from stopgen._measures.measure import WINS, MetricFigures, Pair, Ranking, SetUpRow
from stopgen._measures.metric import RankTest
from stopgen._measures.results import DIGITS, Results
from stopgen._measures.time_to_success import TimeToSuccess
from stopgen._statistics.types import Interval
from stopgen._statistics.weighted import Distribution, figure_or_range
from stopgen._text import interval_heading, plural, sentence
from stopgen._units import Position, Unit

if TYPE_CHECKING:
    import pandas
    from typing_extensions import Self

_TIME = TimeToSuccess.name
_ARROWS = {"min": "↓", "max": "↑"}
_MOST_LETTERS = 8  # with more levels, marks count the wins and the losses
_DIGITS = range(3, 9)
_EFFECTS = {
    "Up to": "cap",
    "A": "effect_size",
    "A range": "effect_size_range",
    "Δ success": "success_difference",
    "ERT ratio": "running_time_ratio",
}
_FORMATS = dict.fromkeys([*_EFFECTS][1:], ".2f") | dict.fromkeys(["p", "Holm p"], ".3g")
_Columns = list[tuple[str, Sequence[Cell]]]


@dataclass(frozen=True, kw_only=True)
class StudyComparison(Result):
    """What `compare` finds when it is given `by`. It prints as one table.

    Attributes:
        by, within: The factors that are compared, and those that make the blocks.
        control: The level that each other is tested against, or None for all pairs.
        metrics, metric: The names of those that are compared, and the first of them.
        metric_is_fitness: Whether the final fitness, "best", is among them.
        unit: That of the caps, and of the time to success.
        effort_unit: That of ERT and Koza's effort.
        confidence: Of the intervals.
        alpha: At most this share of studies of equal set-ups get any verdict on a measure.
        rows: One for each set-up.
        pairs: The tests.
        rankings: One for each measure, if two blocks or more have every level.
        warnings: What anyone who quotes the figures should know.
    """

    by: tuple[str, ...]
    within: tuple[str, ...]
    control: Any
    metrics: tuple[str, ...] = ()
    metric: str | None = None
    metric_is_fitness: bool = False
    unit: Unit
    effort_unit: str
    confidence: float
    alpha: float
    rows: tuple[SetUpRow, ...]
    pairs: tuple[Pair, ...]
    rankings: tuple[Ranking, ...] = ()
    warnings: tuple[str, ...]
    _is_detailed: bool = field(default=False, repr=False, compare=False)

    def details(self) -> "Self":
        """Returns the same result, which also prints each test with its p and its effect sizes."""
        return replace(self, _is_detailed=True)

    def to_dataframe(self, table: Literal["rows", "pairs"] = "rows") -> "pandas.DataFrame":
        """Returns `rows` or `pairs` as a pandas DataFrame, with the factors as its first columns.

        An interval becomes two columns, such as `success_rate_low`, and a metric several, such as
        `size_median`. The warnings are in `attrs`.
        """
        items = getattr(self, _checks.choice("table", table, ["rows", "pairs"]))
        records = []
        for item in items:
            own = dict(vars(item))
            if len(self.metrics) > 1:  # their columns go by their names alone
                own.pop("metric", None)
            factors, figures = own.pop("factors" if table == "rows" else "block"), _flat(own)
            named = {f"{n} (factor)" if n in own else n: level for n, level in factors.items()}
            records.append({**named, **figures})
        columns = [*dict.fromkeys(name for record in records for name in record)]
        return data_frame([[*map(r.get, columns)] for r in records], columns, self.warnings)

    def _title(self) -> str:
        within = f" within {', '.join(self.within)}" if self.within else ""
        return f"Comparison by {', '.join(self.by)}{within}"

    def _tables(self) -> Iterator[Table]:
        yield _Tables(self).results()
        yield from self._details() if self._is_detailed else ()

    def _all_tables(self) -> Iterator[Table]:
        for table in self.details()._tables():  # noqa: SLF001
            yield replace(table, title=table.title or "Results")

    def _details(self) -> Iterator[Table]:
        return _Tables(self).tests()


@dataclass(frozen=True)
class Side:
    """One campaign, up to the cap of its row. `metric` is over its whole runs.

    Without a target it has `results`, as in `Summary`, and its success rate is NaN.
    """

    name: str
    runs: int
    successes: int
    success_rate: float
    success_rate_interval: Interval
    effort: float | None
    effort_interval: Interval | None
    metric: Distribution | None
    against_baseline: RankTest | None
    results: Results | None = None


@dataclass(frozen=True)
class Contrast:
    """One campaign against the first, with the p-values of its pairs before Holm's correction.

    `log_rank_z` is the usual statistic, which is above 0 if it succeeds sooner. The A in `metric`
    is the chance that its run beats one of the first.
    """

    name: str
    success_difference: float
    success_difference_interval: Interval
    log_rank_z: float | None
    log_rank_p: float | None
    effort_ratio: float | None
    effort_ratio_interval: Interval | None
    metric: RankTest | None


@dataclass(frozen=True, kw_only=True)
class Comparison(StudyComparison):
    """What `compare` finds without `by`: one block of campaigns, with the first as the control.

    Attributes:
        cap: How far the runs of every campaign are counted, in `unit`. Some rows may go further.
        baseline: As given.
        campaigns: Each one's row, with its name and its test against the baseline.
        contrasts: Each later one's differences from the first.
        by, within, control, metrics, metric, metric_is_fitness: As in `StudyComparison`.
        effort_unit, confidence, alpha, unit: Likewise.
        rows, pairs, rankings, warnings: Likewise. The verdicts are in `pairs`.
    """

    cap: Position
    baseline: float | None
    campaigns: tuple[Side, ...]
    contrasts: tuple[Contrast, ...]

    def to_dataframe(self, table: Literal["rows", "pairs"] | None = None) -> "pandas.DataFrame":
        """Returns the figures of `to_csv` as a pandas DataFrame, or else `rows` or `pairs`."""
        return Result.to_dataframe(self) if table is None else super().to_dataframe(table)

    def _title(self) -> str:
        return f"Comparison of {plural(len(self.campaigns), 'campaign')}"

    def _tables(self) -> Iterator[Table]:
        yield from super()._tables()
        sides = self.campaigns
        if rows := [(s.name, *astuple(s.against_baseline)) for s in sides if s.against_baseline]:
            note = (
                "A is the chance that a run beats the baseline, with ties as halves. p allows for "
                "runs that were cut short, but not for the number of tests."
            )
            title = f"Tests of {noun_of(self.metrics[0])} against the baseline {self.baseline}"
            yield Table(title, ["", "A", "Wilcoxon", "p"], rows, note)

    def _details(self) -> Iterator[Table]:
        yield from super()._details()
        sides, interval = self.campaigns, interval_heading(self.confidence)
        if any(side.effort for side in sides):
            rows: list[Sequence[Cell]] = [(s.name, s.effort, s.effort_interval) for s in sides]
            yield Table(f"Koza's effort, in {self.effort_unit}", ["", "E", interval], rows)
            if rows := [
                (c.name, c.success_difference_interval, c.effort_ratio, c.effort_ratio_interval)
                for c in self.contrasts
            ]:
                header = ["", f"Δ success, {interval}", "E ratio", f"E ratio, {interval}"]
                yield Table(f"Against {sides[0].name}", header, rows)
        if rows := [(s.name, s.results.stopped, s.results.best) for s in sides if s.results]:
            yield Table("Best result", ["", "Stopped", "Best"], rows, digits=DIGITS)


class _Tables:
    """Lays out the table that a paper prints of a comparison, and the tables of its tests."""

    def __init__(self, comparison: StudyComparison) -> None:
        self._of, self._rows = comparison, comparison.rows
        self._has_target = any(row.successes is not None for row in self._rows)
        names = [_TIME] * self._has_target + [*comparison.metrics]
        self._pairs = {name: [p for p in comparison.pairs if p.measure == name] for name in names}
        self._blocks = [self._block(row.factors) for row in self._rows]
        self._levels = [label(tuple(row.factors[n] for n in comparison.by)) for row in self._rows]
        self._places = defaultdict(list)  # of each block's rows
        for place, block in enumerate(self._blocks):
            self._places[block].append(place)
        levels = dict.fromkeys(self._levels)
        self._has_marks = any(pair.verdict for pair in comparison.pairs)
        has_letters = (
            self._has_marks and comparison.control is None and len(levels) <= _MOST_LETTERS
        )
        self._letters = dict(zip(levels, ascii_lowercase * has_letters, strict=False))

    def results(self) -> Table:
        """A block for each problem, a column for each measure, and at last the mean ranks."""
        of, rows = self._of, self._rows
        columns: _Columns = [
            *zip(of.within, zip(*self._blocks, strict=True), strict=True),
            (", ".join(of.by), [*map(self._label, self._levels)]),
        ]
        if len({row.runs for row in rows}) > 1:
            columns += [("Runs", [row.runs for row in rows])]
        if len(self._caps()) > 1:
            columns += [("Up to", [row.cap for row in rows])]
        if self._has_target:
            rates = [Marked(row.success_rate, spread=row.success_rate_interval) for row in rows]
            columns += [("Success", rates)]
        blanks = [""] * (len(columns) - len(of.within) - 1)
        columns += map(self._column, self._pairs)
        header, cells = zip(*columns, strict=True)
        return Table(
            "",
            header,
            [*zip(*cells, strict=True), *self._ranks(of.rankings, blanks)],
            " ".join([*self._figures_in_words(), *self._tests_in_words()]),
            digits=_DIGITS[0],
            labels=len(of.within) + 1,
            formats={"Success": ".2f" if max(row.runs for row in rows) <= 100 else ".3f"},
            bold="the best" + " of each block" * bool(of.within),
        )

    def tests(self) -> Iterator[Table]:
        """For each measure, a row for each pair."""
        of = self._of
        for name, pairs in self._pairs.items():
            columns: _Columns = [
                *((factor, [label(pair.block[factor]) for pair in pairs]) for factor in of.within),
                (", ".join(of.by), [f"{label(p.level)} vs {label(p.against)}" for p in pairs]),
            ]
            effects = ((k, [getattr(pair, v) for pair in pairs]) for k, v in _EFFECTS.items())
            columns += ((heading, cells) for heading, cells in effects if any(map(_tells, cells)))
            columns += [
                ("p", [pair.p_value for pair in pairs]),
                ("Holm p", [pair.adjusted_p for pair in pairs]),
                (
                    "Verdict",
                    [f"none: {p.withheld}" if p.withheld else p.verdict or "" for p in pairs],
                ),
            ]
            note = (
                "A is the chance that a run of the first beats one of the second, with ties as "
                f"halves. p is from the two-sided {self._test(name)} test, and allows for runs in "
                f"doubt. Holm's correction is for {plural(_tests_among(pairs), 'test')}."
            )
            header, cells = zip(*columns, strict=True)
            if rows := [*zip(*cells, strict=True)]:
                title, labels = f"Tests of {noun_of(name)}", len(of.within) + 1
                yield Table(title, header, rows, note, labels=labels, formats=_FORMATS)

    def _column(self, name: str) -> tuple[str, Sequence[Cell]]:
        """Each set-up's figure and marks. The best is bold, if the runs can bear a verdict."""
        if name == _TIME:
            entries = [_running_time(row) for row in self._rows]
        else:
            entries = [_metric(row.metrics.get(name)) for row in self._rows]
        marks = self._marks(self._pairs[name])
        cells = [
            replace(entry.cell, marks=marks.get(key, ""))
            for entry, key in zip(
                entries, zip(self._blocks, self._levels, strict=True), strict=True
            )
        ]
        unfair = {self._block(pair.block) for pair in self._pairs[name] if pair.withheld}
        for block, places in self._places.items():
            best = [] if block in unfair else _best({place: entries[place] for place in places})
            digits = _digits([cells[p].value for p in best], [cells[p].value for p in places])
            for place in places:
                cells[place] = replace(cells[place], is_bold=place in best, digits=digits)
        ways = {each.direction for each in self._figures(name)} or {"min"}
        heading = "ERT" if name == _TIME else "Fitness" if name == "best" else name
        return " ".join([heading, *(_ARROWS[way] for way in ways if len(ways) == 1)]), cells

    def _marks(self, pairs: Sequence[Pair]) -> dict[tuple[tuple[str, ...], str], str]:
        """Under a set-up's block and level: those that it beats (+), trails (−) or crosses (≠)."""
        rivals: dict[Any, dict[str, list[str]]] = defaultdict(lambda: {"+": [], "−": [], "≠": []})
        for pair in (pair for pair in pairs if pair.verdict):
            signs = "≠≠" if pair.verdict == "differs" else "+−" if pair.verdict in WINS else "−+"
            block, level, against = self._block(pair.block), label(pair.level), label(pair.against)
            rivals[block, level][signs[0]].append(against)
            if self._of.control is None:
                rivals[block, against][signs[1]].append(level)
        return {key: self._mark(own) for key, own in rivals.items()}

    def _mark(self, rivals: dict[str, list[str]]) -> str:
        if self._letters:
            beaten, crossed = (
                "".join(sorted(map(self._letters.__getitem__, rivals[s]))) for s in "+≠"
            )
            return beaten + (crossed and f"≠{crossed}")
        counts = ((sign, len(levels)) for sign, levels in rivals.items() if levels)
        return " ".join(sign + str(n) * (self._of.control is None) for sign, n in counts)

    def _ranks(self, rankings: Sequence[Ranking], blanks: list[str]) -> Iterator[list[Cell]]:
        if not rankings:
            return
        block = ["Mean rank", *[""] * (len(self._of.within) - 1)]
        for level in rankings[0].mean_ranks:
            ranks = (each.ranges.get(level, each.mean_ranks[level]) for each in rankings)
            yield [*block, self._label(level), *blanks, *ranks]
        yield [*block, "Friedman's p", *blanks, *(Marked(e.p_value, digits=2) for e in rankings)]

    def _figures_in_words(self) -> Iterator[str]:
        of, runs, caps = self._of, {row.runs for row in self._rows}, self._caps()
        size = f"{min(runs):,} to " * (len(runs) > 1) + plural(max(runs), "run")
        limit = (
            f", to {of.unit.at(min(caps))}"
            if len(caps) == 1
            else f", to the {of.unit} shown" * bool(caps)
        )
        yield f"{size} each{limit}."
        if self._has_target:
            yield f"Success rates [{100 * of.confidence:g}% interval];"
            yield f"ERT is the expected {of.effort_unit} per success."
            if stopped := sum(row.stopped for row in self._rows):
                yield f"Both allow for {plural(stopped, 'run')} stopped by fitness."
        figures = [each for name in of.metrics for each in self._figures(name)]
        if kinds := {"medians [quartiles]" if f.yes is None else "counts": None for f in figures}:
            where = " where each run ended" * (of.metrics != ("best",) or not of.metric_is_fitness)
            yield sentence(" and ".join(kinds) + where)
        if any("median" in each.ranges for each in figures) or any(r.ranges for r in of.rankings):
            yield "Brackets alone give a figure's limits, where runs are in doubt."

    def _tests_in_words(self) -> Iterator[str]:
        of = self._of
        if causes := dict.fromkeys(pair.withheld for pair in of.pairs if pair.withheld):
            names = dict.fromkeys(noun_of(pair.measure) for pair in of.pairs if pair.withheld)
            yield f"Verdicts on {', '.join(names)} are withheld for {' or '.join(causes)}."
        counts = {name: n for name, pairs in self._pairs.items() if (n := _tests_among(pairs))}
        if not counts:
            return
        if not self._has_marks:
            meaning = f"No {'other ' * bool(causes)}difference is shown"
        elif self._letters:
            meaning = "Letters name the set-ups beaten"
        elif of.control is None:
            meaning = "Marks count the set-ups beaten (+) and lost to (−)"
        else:
            meaning = "Marks show what is better (+) or worse (−)"
        *others, last = dict.fromkeys(map(self._test, counts))
        which = "all pairs" if of.control is None else f"each against {label(of.control)}"
        size = "at most " * (len(set(counts.values())) > 1) + plural(max(counts.values()), "test")
        yield (
            f"{meaning} at p ≤ {figure(of.alpha)}, by two-sided "
            f"{', '.join(others)}{' or ' * bool(others)}{last} tests of {which}"
            f"{' in a block' * bool(of.within)}, with Holm's correction over each column's {size}."
        )
        if any(pair.verdict == "differs" for pair in of.pairs):
            yield "With ≠, one is quicker and the other more reliable."

    def _test(self, name: str) -> str:
        if name == _TIME:
            return "log-rank"
        is_count = any(each.yes is not None for each in self._figures(name))
        return "Fisher's exact" if is_count else "Mann-Whitney"

    def _figures(self, name: str) -> list[MetricFigures]:
        return [row.metrics[name] for row in self._rows if name in row.metrics]

    def _caps(self) -> set[int]:
        """How far runs are counted, if any measure is read there."""
        return {row.cap for row in self._rows if self._has_target or self._of.metric_is_fitness}

    def _block(self, factors: dict[str, Any]) -> tuple[str, ...]:
        return tuple(label(factors[name]) for name in self._of.within)

    def _label(self, level: str) -> Cell:
        return Marked(level, key=self._letters.get(level, ""))


def table_of(comparison: StudyComparison) -> Table:
    """The one table that it prints."""
    return next(comparison._tables())  # noqa: SLF001


def noun_of(measure: str) -> str:
    return "final fitness" if measure == "best" else measure


class _Entry(NamedTuple):
    """A cell, and the limits of its figure with the lower being better."""

    cell: Marked
    score: Interval = Interval(math.inf, math.inf)


def _running_time(row: SetUpRow) -> _Entry:
    if (cost := row.expected_running_time) is not None:
        return _Entry(Marked(cost), Interval(cost, cost))
    return _Entry(Marked(None), Interval(0 if row.success_rate is None else math.inf, math.inf))


def _metric(of: MetricFigures | None) -> _Entry:
    if of is None:
        return _Entry(Marked(None))
    gaps = {"missing": of.missing, "infinite": of.infinite}
    remark = ", ".join(f"{runs:,} {kind}" for kind, runs in gaps.items() if runs)
    if not of.count:
        return _Entry(Marked(None, remark=remark))
    if of.yes is not None:
        cell = Marked(of.yes, out_of=of.count, remark=remark)
    else:
        median = figure_or_range(of, "median")
        cell = Marked(median, spread=None if "median" in of.ranges else of.quartiles, remark=remark)
    if of.missing >= of.count:  # so few values cannot speak for the set-up
        return _Entry(cell)
    limits = of.limits("median" if of.yes is None else "mean")
    return _Entry(cell, Interval(*sorted(SIGN[of.direction] * end for end in limits)))


def _best(entries: dict[int, _Entry]) -> list[int]:
    """Those that are surely no worse than any other, unless all are."""
    bar = min(entry.score.high for entry in entries.values())
    best = [place for place, entry in entries.items() if entry.score.high == bar]
    others = [entry.score.low for place, entry in entries.items() if place not in best]
    is_sure = len(best) == 1 or all(entries[place].score.low == bar for place in best)
    return best if others and is_sure and bar <= min(others) else []


def _digits(best: Sequence[object], values: Sequence[object]) -> int:
    """The fewest that tell the best figure from the others."""
    leaders, numbers = (
        [each for each in part if isinstance(each, float)] for part in (best, values)
    )
    rivals = [(a, b) for a in leaders[:1] for b in numbers if a != b]
    enough = (n for n in _DIGITS if all(figure(a, n) != figure(b, n) for a, b in rivals))
    return next(enough, _DIGITS[0])


def _tells(cell: Cell) -> bool:
    return cell.low < cell.high if isinstance(cell, Interval) else cell is not None


def _tests_among(pairs: Sequence[Pair]) -> int:
    return sum(not math.isnan(pair.p_value) for pair in pairs)


def _flat(fields: dict[str, Any]) -> dict[str, Any]:
    """With a column for each end of an interval and each part of a distribution."""
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        stem = name.removesuffix("_interval").removesuffix("_range")
        if isinstance(value, Distribution):
            parts = {part: each for part, each in vars(value).items() if part != "ranges"}
            parts |= {f"{part}_range": limits for part, limits in value.ranges.items()}
            flat |= _flat({f"{name}_{part}": each for part, each in parts.items()})
        elif name == "metrics":
            flat |= _flat(value)
        elif stem != name:
            flat[f"{stem}_low"], flat[f"{stem}_high"] = value or (None, None)
        elif value is not None or name != "metric":
            flat[name] = value
    return flat

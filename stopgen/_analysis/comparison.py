"""The results of `compare`, and their tables."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from stopgen import _checks
from stopgen._analysis.design import in_words, label
from stopgen._analysis.result import Result, data_frame
from stopgen._analysis.tables import Cell, Table, figure
from stopgen._measures.measure import Measure, Pair, SetUpRow
from stopgen._measures.metric import RankTest
from stopgen._measures.results import DIGITS, Results
from stopgen._statistics.types import Interval
from stopgen._statistics.weighted import Distribution
from stopgen._text import interval_heading, plural
from stopgen._units import Position, Unit

if TYPE_CHECKING:
    import pandas


_FORMATS = dict.fromkeys(["A", "A range", "Δ success", "ERT ratio"], ".2f")
_FORMATS |= dict.fromkeys(["p", "Holm p"], ".3g")


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """The levels over all blocks that have every one, ranked by ERT or by the metric's median.

    Attributes:
        measure: As in `Pair`.
        blocks: How many were ranked.
        mean_ranks: Under each level's label. 1 is the cheapest, the best or the lowest.
        statistic, p_value: Of Friedman's test, allowing for the runs in doubt. The p is NaN if a
            pair in those blocks has none.
    """

    measure: str
    blocks: int
    mean_ranks: dict[str, float]
    statistic: float
    p_value: float


@dataclass(frozen=True, kw_only=True)
class StudyComparison(Result):
    """What `compare` finds when it is given `by`.

    Attributes:
        by, within: The factors that are compared, and those that make the blocks.
        control: The level that each other is tested against, or None for all pairs.
        metric: The one that is compared. "best" is the final fitness.
        metric_is_fitness: Whether its verdicts say better or worse, and not lower or higher.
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
    metric: str | None
    metric_is_fitness: bool
    unit: Unit
    effort_unit: str
    confidence: float
    alpha: float
    rows: tuple[SetUpRow, ...]
    pairs: tuple[Pair, ...]
    rankings: tuple[Ranking, ...]
    warnings: tuple[str, ...]
    _measures: tuple[Measure, ...] = field(repr=False, compare=False)

    def to_dataframe(self, table: Literal["rows", "pairs"] = "rows") -> "pandas.DataFrame":
        """Returns `rows` or `pairs` as a pandas DataFrame, with the factors as its first columns.

        An interval becomes two columns, such as `success_rate_low`. The warnings are in `attrs`.
        """
        items = getattr(self, _checks.choice("table", table, ["rows", "pairs"]))
        records = []
        for item in items:
            own = dict(vars(item))
            factors, figures = own.pop("factors" if table == "rows" else "block"), _flat(own)
            named = {f"{n} (factor)" if n in own else n: level for n, level in factors.items()}
            records.append({**named, **figures})
        columns = [*dict.fromkeys(name for record in records for name in record)]
        return data_frame([[*map(r.get, columns)] for r in records], columns, self.warnings)

    def _title(self) -> str:
        within = f" within {', '.join(self.within)}" if self.within else ""
        return f"Comparison by {', '.join(self.by)}{within}"

    def _tables(self) -> Iterator[Table]:
        yield self._main_table()
        yield from map(self._pairs_table, self._measures if self.pairs else ())
        if self.rankings:
            yield self._ranks_table()

    def _main_table(self) -> Table:
        rows, notes = self.rows, []
        columns: list[tuple[str, Sequence[Cell]]] = [
            *((name, [label(row.factors[name]) for row in rows]) for name in self.within),
            (", ".join(self.by), [*map(self._level, rows)]),
            ("Runs", [row.runs for row in rows]),
        ]
        has_cap = any(measure.is_read_at_the_cap for measure in self._measures)
        if has_cap and len({row.cap for row in rows}) > 1:
            columns += [("Cap", [row.cap for row in rows])]
            counted = "Runs" if rows[0].success_rate is None else "Successes"
            notes += [f"{counted} count up to each row's cap, in {self.unit}."]
        elif has_cap:
            notes += [f"Runs count up to {self.unit.at(rows[0].cap)}."]
        for measure in self._measures:
            own, note = measure.columns(rows, self.effort_unit)
            beaten = (f"{measure.win.title()} than", self._beaten(measure))
            columns += [*own.items(), beaten] if self.pairs else own.items()
            notes += [note]
        rate = ".2f" if max(row.runs for row in rows) <= 100 else ".3f"
        formats = {"Success": rate, interval_heading(self.confidence): rate}
        if causes := dict.fromkeys(pair.withheld for pair in self.pairs if pair.withheld):
            notes += [f"Verdicts are withheld where there are {' or '.join(causes)}."]
        note = " ".join([*notes, self._correction_in_words()]).strip()
        return _table("Results", columns, note, labels=len(self.within) + 1, formats=formats)

    def _pairs_table(self, measure: Measure) -> Table:
        pairs = self._pairs_of(measure)
        effects, test = measure.effects(pairs, any(row.in_doubt for row in self.rows))
        columns: list[tuple[str, Sequence[Cell]]] = [
            *((name, [label(pair.block[name]) for pair in pairs]) for name in self.within),
            (", ".join(self.by), [f"{label(p.level)} vs {label(p.against)}" for p in pairs]),
            *[("Up to", [pair.cap for pair in pairs])] * self._has_own_caps(pairs),
            ("A", [pair.effect_size for pair in pairs]),
            *effects.items(),
            ("p", [pair.p_value for pair in pairs]),
            ("Holm p", [pair.adjusted_p for pair in pairs]),
            ("Verdict", [*map(_verdict_in_words, pairs)]),
        ]
        note = (
            f"A is the chance that a run of the first {measure.to_win} than one of the second, "
            f"with ties as halves. p is from the two-sided {test}. Holm's correction is for "
            f"{plural(_tests_among(pairs), 'test')}, and a verdict needs Holm p ≤ {self.alpha:g}."
        )
        labels = len(self.within) + 1
        return _table(f"Tests of {measure.noun}", columns, note, labels=labels, formats=_FORMATS)

    def _has_own_caps(self, pairs: Sequence[Pair]) -> bool:
        """Whether set-ups that are compared went unequally far."""
        blocks = {tuple(label(row.factors[name]) for name in self.within) for row in self.rows}
        caps = {(*(label(row.factors[n]) for n in self.within), row.cap) for row in self.rows}
        return pairs[0].cap is not None and len(caps) > len(blocks)

    def _ranks_table(self) -> Table:
        rankings = self.rankings
        levels = [*rankings[0].mean_ranks]
        columns: list[tuple[str, Sequence[Cell]]] = [
            (", ".join(self.by), [*levels, "Friedman's χ²", "Friedman's p"])
        ]
        columns += (
            (f"By {measure.ranked_by}", [*each.mean_ranks.values(), each.statistic, each.p_value])
            for measure, each in zip(self._measures, rankings, strict=True)
        )
        note = f"Rank 1 is the {'best' if self.metric_is_fitness else 'lowest'}."
        note += " With two levels, p is the exact sign test's." * (len(levels) == 2)
        title = f"Mean ranks over {plural(rankings[0].blocks, 'block')}"
        return _table(title, columns, note, digits=3)

    def _correction_in_words(self) -> str:
        if not _tests_among(self.pairs):
            return ""
        tests = " and ".join(measure.test for measure in self._measures)
        which = "all pairs" if self.control is None else f"each against {label(self.control)}"
        counts = dict.fromkeys(f"{_tests_among(self._pairs_of(m)):,}" for m in self._measures)
        return (
            f"A level is listed as beaten if p ≤ {figure(self.alpha)} after Holm's correction "
            f"({tests} tests of {which}{' in a block' * bool(self.within)}, {' and '.join(counts)} "
            f"{'in all' if len(self._measures) == len(counts) else 'of each kind'})."
        )

    def _beaten(self, measure: Measure) -> list[str]:
        """For each row, the levels that it beats."""
        beaten = defaultdict(list)
        for pair in self._pairs_of(measure):
            if pair.verdict in (measure.win, measure.loss):
                levels = label(pair.level), label(pair.against)
                winner, loser = levels if pair.verdict == measure.win else levels[::-1]
                beaten[in_words(pair.block), winner].append(loser)
        separator = "; " if len(self.by) > 1 else ", "
        blocks = (in_words({name: row.factors[name] for name in self.within}) for row in self.rows)
        keys = zip(blocks, map(self._level, self.rows), strict=True)
        return [separator.join(beaten[key]) for key in keys]

    def _pairs_of(self, measure: Measure) -> list[Pair]:
        return [pair for pair in self.pairs if pair.measure == measure.name]

    def _level(self, row: SetUpRow) -> str:
        return label(tuple(row.factors[name] for name in self.by))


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
        by, within, control, metric, metric_is_fitness, effort_unit, confidence, alpha, unit: As in
            `StudyComparison`.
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
        if rows := [(s.name, *astuple(s.against_baseline)) for s in sides if s.against_baseline]:
            measure = self._measures[-1]
            note = (
                f"A is the chance that a run {measure.to_win} than the baseline, with ties as "
                "halves. p allows for runs that were cut short, but not for the number of tests."
            )
            title = f"Tests of {measure.noun} against the baseline {self.baseline}"
            yield Table(title, ["", "A", "Wilcoxon", "p"], rows, note)


def _tests_among(pairs: Sequence[Pair]) -> int:
    return sum(not math.isnan(pair.p_value) for pair in pairs)


def _verdict_in_words(pair: Pair) -> str:
    return f"none: {pair.withheld}" if pair.withheld else pair.verdict or ""


def _table(
    title: str, columns: Sequence[tuple[str, Sequence[Any]]], note: str, **layout: Any
) -> Table:
    header, cells = zip(*columns, strict=True)
    return Table(title, header, [*zip(*cells, strict=True)], note, **layout)


def _flat(fields: dict[str, Any]) -> dict[str, Any]:
    """With a column for each end of an interval and each part of a distribution."""
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        stem = name.removesuffix("_interval").removesuffix("_range")
        if isinstance(value, Distribution):
            parts = {part: each for part, each in vars(value).items() if part != "ranges"}
            parts |= {f"{part}_range": limits for part, limits in value.ranges.items()}
            flat |= _flat({f"{name}_{part}": each for part, each in parts.items()})
        elif stem != name:
            flat[f"{stem}_low"], flat[f"{stem}_high"] = value or (None, None)
        elif value is not None or name != "metric":
            flat[name] = value
    return flat

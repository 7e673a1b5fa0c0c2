"""The result of comparing a study's set-ups, and its tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from stopgen import _checks
from stopgen._analysis.design import in_words, label
from stopgen._analysis.tables import Cell, Result, Table, data_frame, figure
from stopgen._statistics.types import Interval
from stopgen._statistics.weighted import Distribution
from stopgen._text import plural
from stopgen._units import Position, Unit

if TYPE_CHECKING:
    import pandas

SUCCESS = "time to success"

Verdict = Literal["sooner", "later", "better", "worse", "lower", "higher", "differs"]
_WINS, _LOSSES = ("sooner", "better", "lower"), ("later", "worse", "higher")
_FORMATS = {"A": ".2f", "A range": ".2f", "p": ".3g", "Holm p": ".3g", "ERT ratio": ".2f"}


@dataclass(frozen=True, kw_only=True)
class SetUpRow:
    """One set-up. The figures of success are None without a target.

    Attributes:
        factors: Its level of each factor in `within` and `by`.
        runs: All that have reported.
        stopped: Those that a rule ended for their fitness.
        cap: How far its block's runs are counted, in the comparison's `unit`.
        successes: Those seen by the cap.
        success_rate, success_rate_interval: P(cap), allowing for caps and stops.
        expected_running_time: ERT, the mean cost of a success if failed runs restart at the cap,
            in the comparison's `effort_unit`. None if there was no success.
        effort, effort_interval: Koza's E, likewise.
        metric: The quartiles and moments of the metric, as its finished runs measured it.
        in_doubt: The runs whose metric is missing, or was not measured on equal terms.
    """

    factors: dict[str, Any]
    runs: int
    stopped: int
    cap: Position
    successes: int | None = None
    success_rate: float | None = None
    success_rate_interval: Interval | None = None
    expected_running_time: float | None = None
    effort: float | None = None
    effort_interval: Interval | None = None
    metric: Distribution | None = None
    in_doubt: int = 0


@dataclass(frozen=True, kw_only=True)
class Pair:
    """One test of one level against another, within a block.

    Attributes:
        block: The levels of `within`.
        level, against: The two levels of `by`.
        measure: "time to success", or the metric's name.
        effect_size: Vargha and Delaney's A: the chance that a run of `level` beats one of
            `against`, with ties as halves. To beat is to succeed sooner, to have the better
            fitness, or to have the lower value of any other metric.
        effect_size_range: For a metric, the least and the most A that the runs in doubt allow.
        success_difference, success_difference_interval: The rate of `level` less the other's.
        running_time_ratio: The ERT of `level` over the other's.
        textbook_p: Of the usual log-rank test, or of Mann-Whitney's on the values as measured.
            It is there for checking, and decides nothing.
        p_value: The same, allowing for few runs or for the runs in doubt.
        adjusted_p: That after Holm's correction, over all pairs of this measure in all blocks.
        verdict: What `level` is shown to be, or None: "sooner" or "later", "better" or "worse",
            "lower" or "higher". It is "differs" if neither succeeds sooner throughout.
    """

    block: dict[str, Any]
    level: Any
    against: Any
    measure: str
    effect_size: float
    effect_size_range: Interval | None = None
    success_difference: float | None = None
    success_difference_interval: Interval | None = None
    running_time_ratio: float | None = None
    textbook_p: float
    p_value: float
    adjusted_p: float
    verdict: Verdict | None


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """The levels over all blocks that have every one, ranked by ERT or by the metric's median.

    Attributes:
        measure: As in `Pair`.
        blocks: How many were ranked.
        mean_ranks: Under each level's label. 1 is the cheapest, the best or the lowest.
        statistic, p_value: Of Friedman's test, allowing for the runs in doubt.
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
        for measure in self._measures():
            if self._pairs_of(measure):
                yield self._pairs_table(measure)
        if self.rankings:
            yield self._ranks_table()

    def _main_table(self) -> Table:
        rows, caps = self.rows, {row.cap for row in self.rows}
        columns: list[tuple[str, Sequence[Cell]]] = [
            (name, [label(row.factors[name]) for row in rows]) for name in self.within
        ]
        columns += [(", ".join(self.by), [*map(self._level, rows)])]
        columns += [("Runs", [row.runs for row in rows])]
        notes = []
        has_cap = SUCCESS in self._measures() or self.metric_is_fitness
        if has_cap and len(caps) > 1:
            columns += [("Cap", [row.cap for row in rows])]
            notes += [f"Runs count up to the cap, in {self.unit}."]
        elif has_cap:
            notes += [f"Runs count up to {self.unit.at(rows[0].cap)}."]
        interval = f"{100 * self.confidence:g}% CI"
        if SUCCESS in self._measures():
            columns += [
                ("Success", [row.success_rate for row in rows]),
                (interval, [row.success_rate_interval for row in rows]),
                ("ERT", [row.expected_running_time for row in rows]),
                ("Sooner than", [self._beaten_by(row, SUCCESS) for row in rows]),
            ]
            notes += [f"ERT is the expected cost of a success, in {self.effort_unit}."]
            if stopped := sum(row.stopped for row in rows):
                notes += [f"Rates and ERT allow for {plural(stopped, 'run')} stopped by fitness."]
        if self.metric is not None:
            columns += self._metric_columns(self.metric)
            where = ", where each run ended" * (not self.metric_is_fitness)
            notes += [f"The quartiles are of {self._in_words(self.metric)}{where}."]
        rate = ".2f" if max(row.runs for row in rows) <= 100 else ".3f"
        return Table(
            "Results",
            [name for name, _ in columns],
            [*zip(*(cells for _, cells in columns), strict=True)],
            " ".join([*notes, self._correction_in_words()]).strip(),
            labels=len(self.within) + 1,
            formats={"Success": rate, interval: rate},
        )

    def _metric_columns(self, metric: str) -> list[tuple[str, Sequence[Cell]]]:
        quartiles = {"Q1": "lower_quartile", "Median": "median", "Q3": "upper_quartile"}
        columns: list[tuple[str, Sequence[Cell]]] = [
            (heading, [getattr(row.metric, name, None) for row in self.rows])
            for heading, name in quartiles.items()
        ]
        if any(row.in_doubt for row in self.rows):
            columns += [("In doubt", [row.in_doubt for row in self.rows])]
        heading = "Better than" if self.metric_is_fitness else "Lower than"
        return [*columns, (heading, [self._beaten_by(row, metric) for row in self.rows])]

    def _pairs_table(self, measure: str) -> Table:
        pairs = self._pairs_of(measure)
        effects = {"A": "effect_size"}
        if measure == SUCCESS:
            effects |= {"Δ success": "success_difference", "ERT ratio": "running_time_ratio"}
            wins, test = "succeeds sooner", "log-rank test, corrected for few runs"
        else:
            wins, test = "is better" if self.metric_is_fitness else "is lower", "Mann-Whitney test"
            if any(row.in_doubt for row in self.rows):
                effects |= {"A range": "effect_size_range"}
                test += ", with each run in doubt counted against the difference"
        figures = {**effects, "p": "p_value", "Holm p": "adjusted_p"}
        return Table(
            f"Tests of {self._in_words(measure)}",
            [*self.within, ", ".join(self.by), *figures, "Verdict"],
            [
                [
                    *map(label, pair.block.values()),
                    f"{label(pair.level)} vs {label(pair.against)}",
                    *(getattr(pair, name) for name in figures.values()),
                    pair.verdict or "",
                ]
                for pair in pairs
            ],
            f"A is the chance that a run of the first {wins} than one of the second, with ties as "
            f"halves. p is from the two-sided {test}. Holm's correction is for "
            f"{plural(len(pairs), 'test')}, and a verdict needs Holm p ≤ {self.alpha:g}.",
            labels=len(self.within) + 1,
            formats={**_FORMATS, "Δ success": ".2f"},
        )

    def _ranks_table(self) -> Table:
        rankings = self.rankings
        headings = [
            "By ERT" if each.measure == SUCCESS else f"By median {self._in_words(each.measure)}"
            for each in rankings
        ]
        rows: list[list[Cell]] = [
            [level, *(each.mean_ranks[level] for each in rankings)]
            for level in rankings[0].mean_ranks
        ]
        exact = " With two levels, p is the exact sign test's." * (len(rows) == 2)
        rows += [["Friedman's χ²", *(each.statistic for each in rankings)]]
        rows += [["Friedman's p", *(each.p_value for each in rankings)]]
        return Table(
            f"Mean ranks over {plural(rankings[0].blocks, 'block')}",
            [", ".join(self.by), *headings],
            rows,
            f"Rank 1 is the {'best' if self.metric_is_fitness else 'lowest'}.{exact}",
            digits=3,
        )

    def _correction_in_words(self) -> str:
        if not self.pairs:
            return ""
        tests = " and ".join(
            "log-rank" if measure == SUCCESS else "Mann-Whitney" for measure in self._measures()
        )
        which = "all pairs" if self.control is None else f"each against {label(self.control)}"
        count = f"{len(self._pairs_of(self.pairs[0].measure)):,}"
        return (
            f"A level is listed as beaten if p ≤ {figure(self.alpha)} after Holm's correction "
            f"({tests} tests of {which}{' in a block' * bool(self.within)}, {count} "
            f"{'in all' if len(self._measures()) == 1 else 'of each kind'})."
        )

    def _beaten_by(self, row: SetUpRow, measure: str) -> str:
        own, block = self._level(row), in_words({n: row.factors[n] for n in self.within})
        beaten = []
        for pair in self._pairs_of(measure):
            if pair.verdict in _WINS + _LOSSES and in_words(pair.block) == block:
                winner, loser = (pair.level, pair.against)[:: 1 if pair.verdict in _WINS else -1]
                beaten += [label(loser)] * (label(winner) == own)
        return ("; " if len(self.by) > 1 else ", ").join(beaten)

    def _measures(self) -> list[str]:
        has_target = self.rows[0].success_rate is not None
        return [SUCCESS] * has_target + ([] if self.metric is None else [self.metric])

    def _pairs_of(self, measure: str) -> list[Pair]:
        return [pair for pair in self.pairs if pair.measure == measure]

    def _level(self, row: SetUpRow) -> str:
        return label(tuple(row.factors[name] for name in self.by))

    def _in_words(self, measure: str) -> str:
        return "final fitness" if measure == "best" else measure


def _flat(fields: dict[str, Any]) -> dict[str, Any]:
    """With a column for each end of an interval and each part of a distribution."""
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        stem = name.removesuffix("_interval").removesuffix("_range")
        if isinstance(value, Distribution):
            flat |= {f"{name}_{part}": number for part, number in vars(value).items()}
        elif stem != name:
            flat[f"{stem}_low"], flat[f"{stem}_high"] = value or (None, None)
        elif value is not None or name != "metric":
            flat[name] = value
    return flat

"""A number that each run measured, such as its size or its seconds. These are compared by ranks.

A run that was stopped, or that ended at the target, is measured early. The set-up that loses more
runs so would seem to differ where it does not, so each such value is only known to lie in a range.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stopgen._measures.equal_terms import spent_in, whole_runs
from stopgen._measures.measure import Entrant, Measure, Pair, Sample, SetUpRow, TableColumns
from stopgen._runs.recasting import recount, slack
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._statistics.types import Floats, Interval
from stopgen._statistics.weighted import describe
from stopgen._text import plural
from stopgen._units import Unit


@dataclass(frozen=True)
class RankTest:
    """A two-sided rank test. `effect_size` is A: the chance of a win, with ties as halves."""

    effect_size: float
    statistic: float
    p_value: float


@dataclass(frozen=True, eq=False)
class Values(Sample):
    """One element a run. All but `measured` are times `sign`, so that the lower value wins.

    Attributes:
        measured: As reported, or NaN for an unfinished run and one that lacks the value.
        score: What is ranked, if that is taken at face value.
        low, high: The limits of the score that the whole run would have had.
    """

    measure: Measure
    sign: float
    measured: Floats
    score: Floats
    low: Floats
    high: Floats

    @property
    def in_doubt(self) -> int:
        return int((self.low < self.high).sum())

    def added_to(self, row: SetUpRow) -> SetUpRow:
        return replace(row, metric=describe(self.measured), in_doubt=self.in_doubt)

    def against(self, other: "Values") -> Pair:
        """Mann-Whitney's test, with each value in doubt where it most weakens the difference."""
        as_measured = _mann_whitney(*(each.score[~np.isnan(each.score)] for each in (self, other)))
        worst, best = _mann_whitney(self.high, other.low), _mann_whitney(self.low, other.high)
        wins, loses = worst.effect_size > 0.5, best.effect_size < 0.5
        return Pair(
            measure=self.measure.name,
            effect_size=as_measured.effect_size,
            effect_size_range=Interval(worst.effect_size, best.effect_size),
            textbook_statistic=as_measured.statistic,
            textbook_p=as_measured.p_value,
            p_value=worst.p_value if wins else best.p_value if loses else 1.0,
            verdict=self.measure.win if wins else self.measure.loss,
        )

    def against_baseline(self, baseline: float) -> RankTest:
        """Wilcoxon's signed-rank test of the values as measured, against one value."""
        from scipy import stats  # slow to import

        values = self.measured[~np.isnan(self.measured)]
        differences = values[values != baseline] - baseline
        wins, ties = (self.sign * differences < 0).sum(), len(values) - len(differences)
        statistic, p_value = stats.wilcoxon(differences) if len(differences) else (0.0, 1.0)
        return RankTest(float(wins + ties / 2) / len(values), float(statistic), float(p_value))

    def typical(self) -> tuple[float, float, float]:
        with np.errstate(invalid="ignore"):  # midway between the infinities, anything may be
            score, low, high = np.nanmedian(self.score), np.median(self.low), np.median(self.high)
        return float(score), float(np.fmax(low, -np.inf)), float(np.fmin(high, np.inf))


class RankedMeasure(Measure):
    """A measure with one value for each run."""

    test = "Mann-Whitney"

    def __init__(self, name: str) -> None:
        self.name, self.noun = name, "final fitness" if name == "best" else name
        self.ranked_by = f"median {self.noun}"

    def columns(self, rows: Sequence[SetUpRow], effort_unit: str) -> tuple[TableColumns, str]:
        quartiles = {"Q1": "lower_quartile", "Median": "median", "Q3": "upper_quartile"}
        columns = {
            heading: [getattr(row.metric, name) for row in rows]
            for heading, name in quartiles.items()
        }
        if any(row.in_doubt for row in rows):
            columns["In doubt"] = [row.in_doubt for row in rows]
        where = "" if self.is_read_at_the_cap else ", where each run ended"
        return columns, f"The quartiles are of {self.noun}{where}."

    def effects(self, pairs: Sequence[Pair], has_doubt: bool) -> tuple[TableColumns, str]:
        if not has_doubt:
            return {}, "Mann-Whitney test"
        test = "Mann-Whitney test, with each run in doubt counted against the difference"
        return {"A range": [pair.effect_size_range for pair in pairs]}, test

    def doubts(self, samples: Sequence[Values], set_ups: Sequence[Entrant]) -> Iterator[str]:
        unit = set_ups[0].counted.unit
        if runs := sum(sample.in_doubt for sample in samples):
            what, causes, remedy = self._doubt_in_words([entrant.runs for entrant in set_ups])
            yield (
                f"In doubt: {plural(runs, 'run')} whose {what} is missing, or was not measured on "
                f"equal terms, because of {causes}. Quartiles, A and mean ranks take the values as "
                "measured. A verdict is given only if those runs could not overturn it. For less "
                f"doubt, give all one horizon in {unit.public}, and use {remedy}."
            )

    @abstractmethod
    def _doubt_in_words(self, set_ups: Sequence[RunSet]) -> tuple[str, str, str]:
        """What is in doubt, what may have caused that, and the options that avoid it."""


class Metric(RankedMeasure):
    """Measures a metric where each run ended. The lower value wins."""

    win, loss, to_win, is_read_at_the_cap = "lower", "higher", "is lower", False

    def samples(self, block: Sequence[Entrant], cap: int) -> list[Values]:
        """A run is whole if it gave up, or had as long as any set-up's did."""
        unit, is_time = block[0].counted.unit, self.name == "seconds"
        ends = [whole_runs(entrant.runs) for entrant in block]
        needed, result = max(_budget(runs, unit) for runs in ends) * slack(unit), []
        for (runs, _, _), whole in zip(block, ends, strict=True):
            values = self._of_finished(runs)
            # The time to the target is what people mean by a run's seconds.
            is_known = whole.columns.ended_as(Outcome.GAVE_UP, *[Outcome.SOLVED] * is_time)
            is_known = (is_known | (spent_in(whole, unit) >= needed)) & ~np.isnan(values)
            low = np.where(is_known, values, np.nan_to_num(values) if is_time else -np.inf)
            result.append(Values(self, 1, values, values, low, np.where(is_known, values, np.inf)))
        return result

    def _of_finished(self, runs: RunSet) -> Floats:
        """Each run's value, or NaN. Refuses a metric that no finished run has."""
        finished = runs.columns.finished()
        numeric = {n: v for n, v in metric_values(runs).items() if not np.isnan(v[finished]).all()}
        if self.name not in numeric:
            known = ", ".join(map(repr, numeric)) or "none"
            raise ValueError(f"{runs.name} has no numeric metric {self.name!r}; it has {known}")
        return np.where(finished, numeric[self.name], np.nan)

    def _doubt_in_words(self, set_ups: Sequence[RunSet]) -> tuple[str, str, str]:
        remedy = "observe=True" + " and stop_at_success=False" * set_ups[0].has_target
        return self.name, "the target, a stop, a cap, a crash or a lower horizon", remedy


def metric_values(runs: RunSet) -> dict[str, Floats]:
    """The numeric metrics, with the best fitness and the time among them."""
    columns = runs.columns
    values = {
        "best": columns.numbers("best"),
        "seconds": columns.numbers("seconds"),
        **columns.metrics,
    }
    is_cut_off = columns.broke_off_after_success()
    return {
        name: np.where(is_cut_off, np.nan, column)
        for name, column in values.items()
        if column.dtype != object
    }


def _budget(runs: RunSet, unit: Unit) -> float:
    """What a full-length run costs."""
    is_full = runs.columns.ended_as(Outcome.HORIZON)
    if is_full.any():
        return float(spent_in(runs, unit)[is_full].min())
    return recount(runs, unit).horizon


def _mann_whitney(own: Floats, others: Floats) -> RankTest:
    """U counts the pairs in which `own` has the lower value."""
    from scipy import stats

    pairs = len(own) * len(others)
    if (own == others[0]).all() and (others == others[0]).all():
        return RankTest(0.5, pairs / 2, 1.0)
    u, p_value = stats.mannwhitneyu(others, own)
    return RankTest(float(u) / pairs, float(u), float(p_value))

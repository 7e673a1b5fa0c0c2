"""A number that each run measured, such as its size or its seconds. These are compared by ranks.

A run that was stopped, or that ended at the target, is measured early. The set-up that loses more
runs so would seem to differ where it does not, so each such value is only known to lie in a range.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stopgen._curves.curve import SIGN
from stopgen._measures.equal_terms import spent_in, whole_runs
from stopgen._measures.measure import Entrant, Measure, Pair, Sample, SetUpRow, TableColumns
from stopgen._runs.recasting import recount, slack
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._statistics.significance import mann_whitney_p, pairs_won, wilcoxon
from stopgen._statistics.types import Floats, Interval
from stopgen._statistics.weighted import QUARTILES, describe_between, figure_or_range
from stopgen._text import plural
from stopgen._units import Unit


@dataclass(frozen=True)
class RankTest:
    """A two-sided rank test. `effect_size` is A: the chance of a win, with ties as halves.

    It is None if runs that were cut short could move it. `p_value` allows for those.
    """

    effect_size: float | None
    statistic: float
    p_value: float


@dataclass(frozen=True, eq=False)
class Values(Sample):
    """One element a run. All but `limits` are times `sign`, so that the lower value wins.

    Attributes:
        limits: Two rows, between which each value would lie if its run had not been cut short.
            They are NaN for an unfinished run and one that lacks the value.
        score: What is ranked, if that is taken at face value.
        low, high: The limits of the score that the whole run would have had.
    """

    measure: Measure
    sign: float
    limits: Floats
    score: Floats
    low: Floats
    high: Floats

    @property
    def in_doubt(self) -> int:
        return int((self.low < self.high).sum())

    @property
    def is_cut(self) -> bool:
        return bool((self.limits.min(axis=0) < self.limits.max(axis=0)).any())

    def added_to(self, row: SetUpRow) -> SetUpRow:
        return replace(row, metric=describe_between(self.limits), in_doubt=self.in_doubt)

    def against(self, other: "Values") -> Pair:
        """Mann-Whitney's test, with each value in doubt where it most weakens the difference."""
        own, others = (each.score[~np.isnan(each.score)] for each in (self, other))
        won, pairs = pairs_won(own, others), len(self.score) * len(other.score)
        worst, best = (self.high, other.low), (self.low, other.high)
        least, most = pairs_won(*worst) / pairs, pairs_won(*best) / pairs
        p_value = textbook_p = mann_whitney_p(own, others)
        if self.in_doubt or other.in_doubt:
            is_clear = least > 0.5 or most < 0.5
            p_value = mann_whitney_p(*(worst if least > 0.5 else best)) if is_clear else 1.0
        is_known = least == most or not (self.is_cut or other.is_cut)
        return Pair(
            measure=self.measure.name,
            effect_size=won / (len(own) * len(others)) if is_known else None,
            effect_size_range=Interval(least, most),
            textbook_statistic=won,
            textbook_p=textbook_p,
            p_value=p_value,
            verdict=self.measure.win if least > 0.5 else self.measure.loss,
        )

    def against_baseline(self, baseline: float) -> RankTest:
        """Wilcoxon's signed-rank test against one value, with the doubt counted likewise."""
        limits = self.limits[:, ~np.isnan(self.limits[0])]
        with np.errstate(invalid="ignore"):  # the baseline may be infinite too
            best, worst = np.sort(self.sign * np.where(limits == baseline, 0, limits - baseline), 0)
        most, least = (pairs_won(each, np.zeros(1)) / len(each) for each in (best, worst))
        return RankTest(most if most == least else None, *wilcoxon(best, worst))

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
        columns: TableColumns = {
            heading: [row.metric and figure_or_range(row.metric, name) for row in rows]
            for heading, name in QUARTILES.items()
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
                f"equal terms, because of {causes}. Ranges allow for those that were cut short, "
                "and a verdict is given only if the runs in doubt could not overturn it. For less "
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
            limits = metric_limits(runs, self.name, values)
            result.append(Values(self, 1, limits, values, low, np.where(is_known, values, np.inf)))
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


def metric_limits(runs: RunSet, name: str, values: Floats) -> Floats:
    """Two rows, between which each value would lie if no stop or cap had ended its run."""
    one: Floats | float = -np.inf
    other = np.inf
    if name == "seconds":
        one = values
    elif name == "best" and runs.direction:
        sign = SIGN[runs.direction]
        record = np.fmin.reduce(sign * values, initial=np.inf)
        one, other = values, sign * best_at_the_target(runs, record)
    is_cut = whole_runs(runs).columns.ended_as(Outcome.STOPPED, Outcome.CAPPED) & ~np.isnan(values)
    return np.array([np.where(is_cut, limit, values) for limit in (one, other)])


def best_at_the_target(runs: RunSet, record: float) -> float:
    """The least error of a run that was cut short: the `record`, if others ended at a target."""
    ends_there = runs.has_target and not runs.columns.ran_on().any()
    return record if ends_there and runs.columns.ended_as(Outcome.SOLVED).any() else -np.inf


def _budget(runs: RunSet, unit: Unit) -> float:
    """What a full-length run costs."""
    is_full = runs.columns.ended_as(Outcome.HORIZON)
    if is_full.any():
        return float(spent_in(runs, unit)[is_full].min())
    return recount(runs, unit).horizon

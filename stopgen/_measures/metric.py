"""A number that each run measured, such as its test error. These are compared by ranks.

A metric belongs to the solution that the run returned. A run that stopgen cut short would have
returned another, and the set-up that loses more runs so would seem to differ where it does not. So
each such value is only known to lie in a range, as is one that is missing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from stopgen._curves.curve import SIGN, Direction
from stopgen._measures.equal_terms import spent_in, whole_runs
from stopgen._measures.measure import (
    Entrant,
    Measure,
    MetricFigures,
    Sample,
    SetUpRow,
    Verdict,
)
from stopgen._runs.columns import Column
from stopgen._runs.recasting import recount, slack
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._statistics.exact import fisher_p
from stopgen._statistics.significance import mann_whitney_p, pairs_won, wilcoxon
from stopgen._statistics.types import Bools, Floats, Interval
from stopgen._statistics.weighted import Distribution, describe_between
from stopgen._text import plural
from stopgen._units import Unit

_MANY_SET_UPS = 20  # in a block, which makes hundreds of tests
_ANSWERS = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}
_NO_VALUES = Distribution(0, None, None, None, None, None, None, None)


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
    """One element a run. All but `limits` are times the sign that makes the lower value win.

    Attributes:
        limits: Two rows, between which each value would lie if its run had not been cut short.
            They are NaN for an unfinished run and one that lacks the value.
        score: What is ranked, if that is taken at face value.
        low, high: The limits of the score that the whole run would have had.
        rivals: How many set-ups its block has.
    """

    measure: "RankedMeasure"
    limits: Floats
    score: Floats
    low: Floats
    high: Floats
    rivals: int

    @cached_property
    def in_doubt(self) -> int:
        return int((self.low < self.high).sum())

    @cached_property
    def is_cut(self) -> Bools:
        return np.asarray(self.limits.min(axis=0) < self.limits.max(axis=0))

    @cached_property
    def measured(self) -> Floats:
        return self.score[~np.isnan(self.score)]

    @property
    def as_measured(self) -> Floats:
        return np.where(self.is_cut, SIGN[self.measure.direction] * self.score, self.limits[0])

    @cached_property
    def figures(self) -> MetricFigures:
        distribution = describe_between(self.limits) or _NO_VALUES
        least, most = (np.sort(self.limits, axis=0) == 1).sum(axis=1).tolist()
        yes = least if least == most else Interval(least, most)
        return MetricFigures(
            **vars(distribution),
            direction=self.measure.direction,
            yes=yes if self.measure.is_yes_or_no else None,
            missing=len(self.score) - distribution.count,
            infinite=int(np.isinf(self.score).sum()),
            in_doubt=self.in_doubt,
        )

    def added_to(self, row: SetUpRow) -> SetUpRow:
        if not row.metrics:
            row = replace(row, metric=self.figures, in_doubt=self.in_doubt)
        return replace(row, metrics={**row.metrics, self.measure.name: self.figures})

    def against(self, other: "Values") -> dict[str, Any]:
        """The test, with each value in doubt where it most weakens the difference."""
        own, others = self.measured, other.measured
        won, measured = pairs_won(own, others), len(own) * len(others)
        least = most = won / (pairs := len(self.score) * len(other.score))
        p_value = textbook_p = self._p(own, others) if measured else 1.0
        is_known = True
        if self.in_doubt or other.in_doubt:
            worst, best = (self.high, other.low), (self.low, other.high)
            least, most = pairs_won(*worst) / pairs, pairs_won(*best) / pairs
            p_value = self._p(*worst) if least > 0.5 else self._p(*best) if most < 0.5 else 1.0
            is_known = least == most or not (self.is_cut.any() or other.is_cut.any())
        return {
            "effect_size": won / measured if is_known and measured else None,
            "effect_size_range": Interval(least, most),
            "textbook_statistic": won,
            "textbook_p": textbook_p,
            "p_value": p_value,
            "verdict": self.measure.verdicts[least <= 0.5],
        }

    def _p(self, own: Floats, others: Floats) -> float:
        if self.measure.is_yes_or_no:
            return fisher_p(np.count_nonzero(own), len(own), np.count_nonzero(others), len(others))
        return mann_whitney_p(own, others, is_hurried=self.rivals > _MANY_SET_UPS)

    def against_baseline(self, baseline: float) -> RankTest:
        """Wilcoxon's signed-rank test against one value, with the doubt counted likewise."""
        if not (limits := self.limits[:, ~np.isnan(self.limits[0])]).size:
            return RankTest(None, 0.0, 1.0)
        with np.errstate(invalid="ignore"):  # the baseline may be infinite too
            gaps = np.where(limits == baseline, 0, limits - baseline)
        best, worst = np.sort(SIGN[self.measure.direction] * gaps, axis=0)
        most, least = (pairs_won(each, np.zeros(1)) / len(each) for each in (best, worst))
        return RankTest(most if most == least else None, *wilcoxon(best, worst))

    def typical(self) -> Interval:
        middle = np.mean if self.measure.is_yes_or_no else np.median
        with np.errstate(invalid="ignore"):  # midway between the infinities, anything may be
            low, high = np.fmax(middle(self.low), -np.inf), np.fmin(middle(self.high), np.inf)
        return Interval(float(low), float(high))


class RankedMeasure(Measure):
    """A measure with one value for each run.

    Attributes:
        direction: Which of its values are better.
        verdicts: For a win, and for a loss.
        causes: What can put a value in doubt, in words.
    """

    direction: Direction
    verdicts: tuple[Verdict, Verdict] = "better", "worse"
    causes: str
    is_yes_or_no = False

    def tests(self, matches: Sequence[tuple[Values, Values]]) -> list[dict[str, Any]]:
        return [one.against(other) for one, other in matches]

    def doubts(self, samples: Sequence[Values], set_ups: Sequence[Entrant]) -> Iterator[str]:
        name = "fitness at the cap" if self.is_read_at_the_cap else self.name
        missing = sum(sample.figures.missing for sample in samples)
        if missing:
            yield (
                f"In doubt: {plural(missing, 'run')} whose {name} is missing, NaN or unfinished. "
                "The figures are of the others, and a verdict holds whatever these values were."
            )
        if (cut := sum(sample.in_doubt for sample in samples) - missing) > 0:
            what = f"{name} was" if self.is_read_at_the_cap else "metrics were"  # once for all
            yield (
                f"In doubt: {plural(cut, 'run')} whose {what} not measured on equal terms, "
                f"because of {self.causes}. Ranges allow for those that were cut short, and a "
                "verdict holds whatever they would have found. For less doubt, give all one "
                f"horizon in {set_ups[0].counted.unit.public}, and use observe=True."
            )


class Metric(RankedMeasure):
    """Measures a metric of these set-ups, where each run ended. By default the lower value wins."""

    causes, is_read_at_the_cap = "a stop, a cap or a lower horizon", False

    def __init__(self, name: str, direction: Direction | None, set_ups: Sequence[RunSet]) -> None:
        self.name, self.direction = name, direction or "min"
        if direction is None:
            self.verdicts = "lower", "higher"
        values = np.concatenate([metric_column(runs, name) for runs in set_ups])
        if not len(values := values[~np.isnan(values)]):
            known = {n: None for runs in set_ups for n in _numeric_metrics(runs)}
            raise ValueError(
                f"{set_ups[0].name} has no numeric metric {name!r}; it has "
                f"{', '.join(map(repr, known)) or 'none'}"
            )
        # An error that is 0 in every run is no answer of no.
        self.is_yes_or_no = name not in ("best", "seconds") and np.unique(values).tolist() == [0, 1]

    def samples(self, block: Sequence[Entrant], cap: int) -> list[Values]:
        """A run is whole if it ended by itself, or stopgen let it go on as long as any other."""
        unit, sign, result = block[0].counted.unit, SIGN[self.direction], []
        ends = [whole_runs(entrant.runs) for entrant in block]
        needed = max(budget_of(runs, unit) for runs in ends) * slack(unit)
        longest = {runs.unit: runs.horizon for runs in sorted(ends, key=lambda runs: runs.horizon)}
        for (runs, _, _), whole in zip(block, ends, strict=True):
            values, ended_as = metric_column(runs, self.name), whole.columns.ended_as
            is_known = ended_as(Outcome.SOLVED, Outcome.GAVE_UP) | (spent_in(whole, unit) >= needed)
            is_known |= ended_as(Outcome.HORIZON) & (longest == {runs.unit: runs.horizon})
            if not ended_as(Outcome.HORIZON).any():  # the user's own budget is then the limit
                is_known |= ended_as(Outcome.BUDGET)
            least = np.nan_to_num(values) if self.name == "seconds" else -np.inf
            is_known &= ~np.isnan(values)
            doubt = np.array([np.where(is_known, values, end) for end in (least, np.inf)])
            limits = metric_limits(runs, self.name, values)
            if self.is_yes_or_no:
                doubt, limits = doubt.clip(0, 1), limits.clip(0, 1)
            low, high = np.sort(sign * doubt, axis=0)
            result.append(Values(self, limits, sign * values, low, high, len(block)))
        return result


def metric_column(runs: RunSet, name: str) -> Floats:
    """Each run's value, or NaN if it lacks one or is unfinished."""
    columns = runs.columns
    own = columns.numbers(name if name in ("best", "seconds") else "")
    return np.where(columns.finished(), _as_numbers(columns.metrics.get(name, own)), np.nan)


def _as_numbers(column: Column) -> Floats:
    """A column of yes and no has 1 and 0. Other text that is no number, as "failed", is NaN."""
    if column.dtype != object:
        return column
    cells = [str(cell).strip().lower() for cell in column.tolist()]
    numbers = np.array([*map(_number_in, cells)])
    if np.isin(numbers[~np.isnan(numbers)], (0, 1)).all():
        numbers = np.fmax(numbers, [_ANSWERS.get(cell, np.nan) for cell in cells])
    return numbers


def _number_in(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def _numeric_metrics(runs: RunSet) -> list[str]:
    names = "best", "seconds", *runs.columns.metrics
    return [name for name in names if not np.isnan(metric_column(runs, name)).all()]


def metric_values(runs: RunSet) -> dict[str, Floats]:
    """The numeric metrics, with the best fitness and the time among them."""
    own = (name for name, column in runs.columns.metrics.items() if column.dtype != object)
    return {name: metric_column(runs, name) for name in ("best", "seconds", *own)}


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


def budget_of(runs: RunSet, unit: Unit) -> float:
    """What a full-length run costs."""
    is_full = runs.columns.ended_as(Outcome.HORIZON)
    if is_full.any():
        return float(spent_in(runs, unit)[is_full].min())
    return recount(runs, unit).horizon

"""Splits a budget between the number of runs and their length, for the best final fitness.

An error is a fitness with the sign that makes lower better.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass
from functools import reduce

import numpy as np

from stopgen._curves.curve import SIGN, Curve, error_at
from stopgen._curves.recorder import marks
from stopgen._errors import NotEnoughDataError
from stopgen._runs.breaks import BROKEN
from stopgen._runs.columns import Columns
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._statistics import special
from stopgen._statistics.effort import Cost, Pace
from stopgen._statistics.types import Floats, Ints
from stopgen._text import plural
from stopgen._units import Position, Unit

_MOST_SPLITS = 24

# A new run gains later than all of so many did at most one time in twenty.
_RUNS_TO_SEE_THE_END = 19

_RESAMPLES = 400

# A split is judged by its chance of a win in a resample this unlucky. That offsets the flattery
# of picking the best of many noisy estimates.
_CAUTION = 0.1

_FEWEST_RUNS, _MOST_RUNS = 5, 2_000

# If more than this share of a log's runs end early, their fitness probably had a part in it.
_MOST_UNEXPLAINED = 0.1


def left_alone(runs: RunSet) -> Columns:
    """The runs that were bound for the horizon from their start, which makes them a fair sample."""
    columns = runs.columns.take(slice(runs.columns.rows_before_any_in_flight()))
    had_rule = ~np.isnan(columns.numbers("audit_rate")) & np.isnan(columns.numbers("proposed_cap"))
    uncapped = np.fmin(columns.cap, columns.numbers("budget")) >= runs.horizon
    is_free = uncapped & (~had_rule | (columns.numbers("audit") == 1))
    # A search may stop any run, and those that it spared are the best.
    return columns.take(is_free & ~columns.ended_as(Outcome.STOPPED)[is_free].any())


@dataclass(frozen=True, eq=False)
class FairSample:
    """Whole runs without a target.

    Attributes:
        curves: None if some runs have only their final fitness.
        unknown: How many more broke off, and so might have had any result.
        exact: Where curves were thinned, the positions at which they still hide nothing.
    """

    sign: float
    finals: Floats
    curves: list[Curve | None] | None
    warnings: tuple[str, ...]
    unknown: int = 0
    exact: Ints | None = None

    def known_by(self, caps: Ints) -> Ints:
        """The last position by each cap at which every run's fitness is known."""
        if self.exact is None:
            return caps
        return np.asarray(np.append(0, self.exact)[self.exact.searchsorted(caps, "right")])

    def __len__(self) -> int:
        return len(self.finals)

    def errors_at(self, positions: Ints) -> Floats:
        """A row for each run. It is infinite before the run's first fitness."""
        if self.curves is None:
            return np.repeat(self.finals[:, None], len(positions), axis=1)
        return np.array([error_at(curve, self.sign, positions) for curve in self.curves])

    def last_gains(self, tolerance: float) -> Ints:
        """The position at which each run with a curve came within `tolerance` of its result."""
        gains = [
            curve.generations[(self.sign * curve.best <= final + tolerance).argmax()]
            for curve, final in zip(self.curves or (), self.finals, strict=False)
            if curve is not None
        ]
        return np.array(gains, dtype=np.int64)


def fair_sample(runs: RunSet) -> FairSample:
    """The runs whose results can stand for those of new runs, with what their reader must know."""
    unexplained, columns = _ended_early_unexplained(runs), left_alone(runs)
    broken = int(columns.ended_as(*BROKEN).sum())
    if broken > _MOST_UNEXPLAINED * len(columns.outcome):
        raise NotEnoughDataError(
            f"{broken:,} of {plural(len(columns.outcome), 'run')} crashed or got lost, and the "
            "rest may be no fair sample: run them again, with the same seeds"
        )
    is_whole = columns.whole_to(runs.horizon)
    by_design = len(runs) - len(is_whole) - unexplained
    warnings = []
    if by_design:
        warnings.append(
            f"Left out: {plural(by_design, 'run')} that a cap or a stop could end, or that waited "
            "on one in flight. Even those that ran on would bias the figures."
        )
    if unfinished := unexplained + int((~is_whole).sum()):
        warnings.append(f"Left out as unfinished: {plural(unfinished, 'run')}.")
    if is_whole.sum() > _MOST_RUNS:
        warnings.append(f"Only the first {_MOST_RUNS:,} whole runs were used.")
    columns = columns.take(np.flatnonzero(is_whole)[:_MOST_RUNS])
    if len(columns.outcome) < _FEWEST_RUNS or runs.direction is None:
        raise NotEnoughDataError(
            f"a plan without a target needs the fitness of {_FEWEST_RUNS} runs that were free to "
            f"reach the horizon ({runs.horizon}) and did, but {runs.name} has "
            f"{len(columns.outcome)}: make more with observe=True, or give a lower --horizon"
        )
    if early := int((columns.position < runs.horizon).sum()):
        warnings.append(
            f"Solved or gave up before the horizon: {plural(early, 'run')}. Each is taken to gain "
            "nothing later, and still to cost its whole length."
        )
    sign, curves, best = SIGN[runs.direction], columns.curves(), columns.numbers("best")
    pairs = list(zip(curves, best, strict=True))
    finals = sign * np.array([curve.best[-1] if curve else value for curve, value in pairs])
    if unknown := int(np.isnan(finals).sum()):
        warnings.append(f"Counted as the worst, for lack of a fitness: {plural(unknown, 'run')}.")
    has_curves = any(curves) and all(curve or np.isnan(value) for curve, value in pairs)
    finals = np.where(np.isnan(finals), np.inf, finals)
    unknown = math.ceil((broken + unexplained) * len(finals) / is_whole.sum())
    exact = _exact_positions(runs, curves) if has_curves else None
    return FairSample(sign, finals, curves if has_curves else None, tuple(warnings), unknown, exact)


def _exact_positions(runs: RunSet, curves: list[Curve | None]) -> Ints | None:
    """Thinning keeps the last report by each mark, and the last gain of each block."""
    if not (thinned := [curve for curve in curves if curve and curve.resolution > 1]):
        return None
    block, kept = max(curve.resolution for curve in thinned), np.array(marks(runs.horizon))
    if runs.unit is Unit.GENERATIONS:  # these may have had the marks of another horizon
        kept = reduce(np.intersect1d, (curve.generations for curve in thinned))
    return np.union1d(kept, [*range(block - 1, runs.horizon, block), runs.horizon])


def _ended_early_unexplained(runs: RunSet) -> int:
    """How many logs just end. Refuses many, as the runs that went on would be the lucky ones."""
    columns = runs.columns
    early = columns.ended_as(Outcome.CAPPED) & (columns.position < runs.horizon)
    if "reason" in columns.optional:  # a campaign gave these their caps beforehand
        early &= np.array([not isinstance(text, str) for text in columns.optional["reason"]], bool)
    if early.sum() > _MOST_UNEXPLAINED * len(runs):
        raise ValueError(
            f"{early.sum():,} of {plural(len(runs), 'run')} ended before the horizon "
            f"({runs.horizon}), and the rest may be no fair sample: say --gave-up if their "
            f"results are final, or use --horizon {columns.position[early].min()}"
        )
    return int(early.sum())


@dataclass(frozen=True)
class BestOf:
    """The fitness that the best of `runs` runs, each to generation `cap`, reaches half the time.

    `low` and `high` bound that `median`. Each is None if the recorded runs are too few to tell it.
    """

    runs: int
    cap: Position
    median: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Split:
    """The `advised` way to spend `budget`, beside the `longest` runs that it pays for.

    It is `limited` if splits into more runs than were recorded, which cannot be judged, might do
    better, and `extrapolated` if even the advised one has more.
    """

    budget: float
    advised: BestOf
    longest: BestOf
    limited: bool
    extrapolated: bool


@dataclass(frozen=True, eq=False)
class Splitter:
    """Judges splits by a sample of runs. Results within `tolerance` of each other tie."""

    sample: FairSample
    horizon: int
    cost: Cost | Pace
    tolerance: float
    confidence: float

    def best_of(self, runs: int, cap: int, errors: Floats) -> BestOf:
        """From the sample's errors at that cap."""
        sign = self.sample.sign
        found = median_best(errors, runs, self.confidence, self.sample.unknown)
        median, *bounds = (None if error is None else sign * error for error in found)
        return BestOf(runs, cap, median, *(bounds if sign > 0 else bounds[::-1]))

    def split(self, budget: float) -> Split:
        size, fewest = len(self.sample), max(self._runs_within(budget, self.horizon), 1)
        shortest = self.horizon if self.sample.curves is None else self._first_report()
        if (most := self._runs_within(budget, shortest)) < 1:
            cheapest = float(self.cost.through(shortest))
            raise ValueError(f"a budget of {budget:g} pays for no run: one costs {cheapest:g}")
        first = max(fewest, self._runs_within(budget, max(self._last_gain(), shortest)))
        spread = np.geomspace(first, max(first, min(most, size)), _MOST_SPLITS)
        counts = np.append(fewest, np.unique(spread.round())).astype(np.int64)
        caps = self._caps(budget, counts)
        errors = self.sample.errors_at(caps)
        choice = 1 + safest_choice(errors[:, 1:], counts[1:], self.tolerance)
        advised, longest = (
            self.best_of(int(counts[at]), int(caps[at]), errors[:, at]) for at in (choice, 0)
        )
        is_limited = most > size and 2 * advised.runs > size
        return Split(budget, advised, longest, is_limited, advised.runs > size)

    def _first_report(self) -> int:
        """No run can be shorter than this, where its first generation is all that it costs."""
        firsts = (int(curve.generations[0]) for curve in self.sample.curves or () if curve)
        return 0 if self.cost.through(0) else max(min(firsts, default=self.horizon), 1)

    def _last_gain(self) -> int:
        """The position after which no run gained, so that no split need go further."""
        gains = self.sample.last_gains(self.tolerance)
        return int(gains.max()) if len(gains) >= _RUNS_TO_SEE_THE_END else self.horizon

    def _runs_within(self, budget: float, cap: int) -> int:
        return math.floor(min(budget / float(self.cost.through(cap)), 1e15) + 1e-9)

    def _caps(self, budget: float, counts: Ints) -> Ints:
        """The longest that so many runs can be."""
        lengths, shares = range(1, self.horizon + 1), (1 + 1e-9) * budget / counts
        caps = [bisect_right(lengths, each, key=self.cost.through) for each in shares]
        return self.sample.known_by(np.array(caps, dtype=np.int64))


def median_best(
    errors: Floats, n: int, confidence: float, unknown: int = 0
) -> tuple[float | None, ...]:
    """The result that the best of n new runs reaches half the time, and its two bounds.

    That is the quantile p = 1 − 2^(−1/n) of one run's result. The number of the N results below it
    is binomial, so order statistics bound it whatever the distribution. Each of the three is None
    if the sample cannot tell it. The bounds allow for so many `unknown` results on either side.
    """
    ordered, size, p = np.sort(errors), len(errors), -np.expm1(-np.log(2) / n)
    # The chance that each order statistic lies above the quantile.
    above, tail = special.bdtr(np.arange(size + unknown), size + unknown, p), (1 - confidence) / 2
    lower, upper = ordered[above[unknown:] <= tail], ordered[above[:size] >= 1 - tail]
    middle = np.abs(special.bdtr(np.arange(size), size, p) - 0.5).round(12).argmin()
    return (
        float(ordered[middle]) if n <= size else None,
        float(lower[-1]) if len(lower) else None,
        float(upper[0]) if len(upper) else None,
    )


def chance_to_beat(
    errors: Floats, n: int, rival: Floats, m: int, weights: Floats, tolerance: float
) -> Floats:
    """How often the best of n `errors` beats the best of m `rival` ones, with a tie as a half.

    It is exact for each row of `weights`, which gives each run's share of the population.
    """
    order, rival_order = np.argsort(errors), np.argsort(rival)
    chances = -np.diff(_none_among_first(weights[:, order], n))
    rival_beyond, values = _none_among_first(weights[:, rival_order], m), errors[order]
    clearly_worse = rival[rival_order].searchsorted(values + tolerance, "right")
    no_better = rival[rival_order].searchsorted(values - tolerance, "left")
    scores = (rival_beyond[:, clearly_worse] + rival_beyond[:, no_better]) / 2
    return np.asarray((chances * scores).sum(axis=1))


def safest_choice(errors: Floats, counts: Ints, tolerance: float) -> int:
    """Which split to use. The first stands unless another beats it in nearly all resamples.

    Args:
        errors: A row for each run of the sample, and a column for each split.
        counts: The runs that each split makes.
    """
    size = len(errors)
    weights = np.random.default_rng(0).dirichlet(np.ones(size), _RESAMPLES)  # Rubin's bootstrap
    chances = [
        chance_to_beat(column, n, errors[:, 0], counts[0], weights, tolerance)
        for column, n in zip(errors.T, counts, strict=True)
    ]
    return int(np.quantile(chances, _CAUTION, axis=1).round(9).argmax())


def _none_among_first(weights: Floats, n: int) -> Floats:
    """The chance that n draws all miss the first k runs, for k from 0 to all of them."""
    return np.asarray(
        np.pad(1 - weights.cumsum(axis=1), ((0, 0), (1, 0)), constant_values=1).clip(0) ** n
    )

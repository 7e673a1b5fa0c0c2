"""The Kaplan-Meier estimate of P(g), the probability of an event by generation g."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stopgen._statistics import special
from stopgen._statistics.types import Floats, Ints

# Past the last position that any run reached, P(g) could be anything from its last value to 1.
# It is given only if that gap is this small.
OPEN_SHARE = 0.05

# Where censoring leaves one run to stand for more than this share of all runs, and for more than
# two of them, the tail is too thin to quote.
_HEAVIEST_RUN = 0.2


@dataclass(frozen=True, eq=False)
class LifeTable:
    """One row for each generation where a run ended. A run censored at g was at risk at g.

    Where a rule stopped runs, `events` includes the shares of them that would have succeeded.
    `seen` then counts the real successes, and `at_level` gives the table with those shares at a
    quantile of what they might be. It takes the arguments of `Recovery.limit`. After generation
    `audited_to`, too many runs were stopped for the audit runs to speak for. `design_effect` is
    the factor by which the successes' unequal weights raise the variance of their timing.
    """

    positions: Ints
    events: Floats
    censored: Floats
    seen: int | None = None
    at_level: "Callable[..., LifeTable] | None" = None
    audited_to: int | None = None
    design_effect: float = 1.0
    _extremes: "dict[float, tuple[LifeTable, ...]]" = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls, positions: Ints, is_event: NDArray[np.bool_], weights: Floats, horizon: int | None
    ) -> "LifeTable":
        """Tabulate runs. One that went past the horizon is censored there."""
        if horizon is not None:
            is_event = is_event & (positions <= horizon)
            positions = np.minimum(positions, horizon)
        row_of = (rows := np.unique(positions)).searchsorted(positions)
        events = np.bincount(row_of, weights * is_event, len(rows)).astype(np.float64)
        return cls(rows, events, np.bincount(row_of, weights, len(rows)) - events)

    @cached_property
    def at_risk(self) -> Floats:
        return (self.events + self.censored)[::-1].cumsum()[::-1]

    @cached_property
    def runs(self) -> int:
        return round(float(self.events.sum() + self.censored.sum()))

    @cached_property
    def successes(self) -> int:
        return int(self.events.sum()) if self.seen is None else self.seen

    @property
    def last_position(self) -> int:
        """The furthest that any run went; -1 without runs."""
        return int(self.positions[-1]) if self.runs else -1

    @cached_property
    def event_positions(self) -> Ints:
        return self.positions[self.events > 0]

    @cached_property
    def rows(self) -> Floats:
        """The positions, events, runs at risk and S until then, with one more for all later."""
        rows = np.zeros((4, len(self.positions) + 1))
        rows[0, :-1], rows[1, :-1], rows[2, :-1] = self.positions, self.events, self.at_risk
        rows[3] = self.survival
        return rows

    def rows_from(self, position: ArrayLike) -> Floats:
        """The first of those that is at or after each position."""
        return self.rows.take(self.positions.searchsorted(np.asarray(position)), axis=1)

    @cached_property
    def survival(self) -> Floats:
        """S = Π (1 − d / r): before the first row, then after each row."""
        return _running_product(1 - self.events / self.at_risk)

    @cached_property
    def reach(self) -> int:
        """The furthest that enough runs went; -1 without runs."""
        weights = self.survival[:-1] / self.at_risk
        reach = int(self.positions[weights <= heaviest_run(self.runs)].max(initial=-1))
        return reach if self.audited_to is None else min(reach, self.audited_to)

    def knows(self, position: int) -> bool:
        """Whether the runs went far enough to tell P at this position."""
        if self.reach < self.last_position:
            return position <= self.reach
        return position <= self.reach or bool(self.survival[-1] <= OPEN_SHARE)

    def reach_within(self, horizon: int) -> int:
        """How far towards the horizon the runs show all that happens."""
        all_solved = self.reach == self.last_position and self.survival[-1] == 0
        return horizon if all_solved else min(max(self.reach, 0), horizon)

    def probability(self, position: ArrayLike) -> Floats:
        return self._solved[self._rows_through(position)]

    def reached(self, position: ArrayLike) -> Floats:
        """How many runs evaluated this position."""
        return np.asarray(self.rows_from(position)[2])

    def outlasting(self, position: ArrayLike) -> Floats:
        """How many runs evaluated this position without an event."""
        at, events, reached, _ = self.rows_from(position)
        return np.asarray(reached - events * (at == position))

    def mean_length(self, cap: ArrayLike) -> Floats:
        """The mean number of generations that a run evaluates under a cap: Σ S(g − 1), g ≤ cap."""
        knots = np.concatenate(([-1], self.positions))
        lengths = _running_sum((self.positions - knots[:-1]) * self.survival[:-1])
        row = self._rows_through(cap)
        result: Floats = lengths[row] + (np.asarray(cap) - knots[row]) * self.survival[row]
        return result

    def band(self, position: ArrayLike, confidence: float) -> tuple[Floats, Floats]:
        """Pointwise limits of P(g), which allow for the doubt about stopped runs too."""
        low, high = self._beta_product(position, confidence)
        if not (extremes := self.extremes(confidence)):
            return low, high
        others = [table.probability(position) for table in extremes]
        low, high = widened(self.probability(position), low, high, others)
        return np.maximum(low, 0), np.minimum(high, 1)

    def extremes(self, confidence: float) -> "tuple[LifeTable, ...]":
        """The tables if stopped runs had recovered as rarely, and as often, as is plausible."""
        if self.at_level is None:
            return ()
        if confidence not in self._extremes:
            levels = (1 - confidence) / 2, (1 + confidence) / 2
            self._extremes[confidence] = tuple(map(self.at_level, levels))
        return self._extremes[confidence]

    def _beta_product(self, position: ArrayLike, confidence: float) -> tuple[Floats, Floats]:
        """Limits by the beta product procedure with matched moments.

        S(g) is at most Π Beta(r − d + 1, d), and at least that times Beta(y, 1), where y runs
        were seen to outlast g. Without censoring this is the Clopper-Pearson interval.
        See Fay, Brittain and Proschan, Biostatistics 14 (2013).
        """
        row, tail = self._rows_through(position), (1 - confidence) / 2
        spared, risk = self.at_risk - self.events, self.at_risk
        mean = _running_product((spared + 1) / (risk + 1))[row]
        square = mean * _running_product((spared + 2) / (risk + 2))[row]
        low = 1 - _beta_quantile(mean, square - mean**2, 1 - tail)

        y = self.outlasting(position)
        mean, square = mean * y / (y + 1), square * y / (y + 2)
        return low, 1 - _beta_quantile(mean, square - mean**2, tail)

    @cached_property
    def _solved(self) -> Floats:
        """1 − S as a sum of weighted events, so that it is exactly k / n without censoring."""
        outlasting = self.at_risk - self.events
        weights = _running_product(outlasting[:-1] / self.at_risk[1:])
        solved = _running_sum(self.events * weights) / max(self.runs, 1)
        return np.where(self.survival == 0, 1.0, np.minimum(solved, 1))

    def _rows_through(self, position: ArrayLike) -> NDArray[np.intp]:
        return self.positions.searchsorted(np.asarray(position), side="right")


def heaviest_run(runs: int) -> float:
    """The largest share of so many runs that one of them may stand for."""
    return max(_HEAVIEST_RUN, 2 / max(runs, 1)) + 1e-9


def widened(
    centre: ArrayLike, low: ArrayLike, high: ArrayLike, others: Sequence[ArrayLike]
) -> tuple[Floats, Floats]:
    """Limits that also span a second, independent doubt, by Newcombe's square-and-add.

    `others` are the estimates at the limits of that doubt.
    """
    centre = np.asarray(centre, dtype=np.float64)
    values = np.array([centre, *others])
    below = np.hypot(centre - np.asarray(low), centre - values.min(axis=0))
    above = np.hypot(np.asarray(high) - centre, values.max(axis=0) - centre)
    return centre - below, centre + above


def _beta_quantile(mean: Floats, variance: Floats, level: float) -> Floats:
    """A quantile of the beta distribution with these moments; the mean, if it has no spread."""
    spread = (variance > 1e-300) & (mean > 0) & (mean < 1)
    size = np.maximum(mean * (1 - mean) / np.where(spread, variance, 1) - 1, 1e-9)
    centre = np.where(spread, mean, 0.5)
    return np.where(spread, special.betaincinv(centre * size, (1 - centre) * size, level), mean)


def _running_sum(terms: Floats) -> Floats:
    return np.concatenate(([0.0], terms.cumsum()))


def _running_product(factors: Floats) -> Floats:
    return np.concatenate(([1.0], factors.cumprod()))

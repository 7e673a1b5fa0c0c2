"""What a run costs, as a straight line, and Koza's effort ("Genetic Programming", 1992).

R(g) = ln(1 − z) / ln(1 − P(g)), at least 1      runs for one success with probability z
I(g) = R(g) · (evaluations of one run to g)      E = min I(g)
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stopgen._statistics import special
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.types import Floats, Interval, Ints
from stopgen._units import Position

KOZAS_Z = 0.99

_LEVEL = 0.001  # at which generation 0 must be shown to cost more or less than the others


@dataclass(frozen=True)
class Cost:
    """What a run evaluates: `first` individuals in generation 0, and `step` in each later one."""

    first: float
    step: float

    def through(self, position: ArrayLike) -> Floats:
        return self.first + self.step * np.asarray(position, dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Pace:
    """A cost that need not be straight: `costs` at these `lengths`, and lines between them."""

    lengths: Floats
    costs: Floats

    @classmethod
    def of(cls, positions: Ints, costs: Floats) -> "Pace":
        """Through the means of √n groups of the n known points, as single ones are noisy."""
        known = (positions >= 0) & (costs > 0)
        t, c = positions[known] + 1.0, costs[known]
        shares = np.linspace(0, 1, math.isqrt(len(t)) + 1)[1:]
        groups = np.unique(np.quantile(t, shares, method="lower")).searchsorted(t)
        lengths, means = (np.bincount(groups, each) / np.bincount(groups) for each in (t, c))
        return cls(np.append(0, lengths), np.maximum.accumulate(np.append(0, means)))

    def through(self, position: ArrayLike) -> Floats:
        t, last_step = np.add(position, 1), np.diff(self.costs)[-1] / np.diff(self.lengths)[-1]
        beyond = np.maximum(t - self.lengths[-1], 0)
        return np.asarray(np.interp(t, self.lengths, self.costs) + last_step * beyond)


@dataclass
class CostSums:
    """Sums over runs of their length t = g + 1 and their total cost c, which are all `line` needs.

    A run costs something, so a cost of 0 stands for one that was not recorded.
    """

    runs: int = 0
    t: float = 0.0
    inverse_t: float = 0.0
    c: float = 0.0
    c_over_t: float = 0.0
    c_squared_over_t: float = 0.0

    @classmethod
    def of(cls, positions: Ints, costs: Floats) -> "CostSums":
        known = (positions >= 0) & (costs > 0)
        t, c = positions[known] + 1.0, costs[known]
        return cls(len(t), *np.array([t, 1 / t, c, c / t, c * c / t]).sum(axis=1).tolist())

    def add(self, position: int, cost: float | None, weight: int) -> None:
        if cost:
            t = position + 1
            self.runs += weight
            self.t += weight * t
            self.inverse_t += weight / t
            self.c += weight * cost
            self.c_over_t += weight * cost / t
            self.c_squared_over_t += weight * cost * cost / t

    def mean(self) -> Cost | None:
        """The same for every generation."""
        return Cost(self.c / self.t, self.c / self.t) if self.runs else None

    def line(self) -> Cost | None:
        """The fitted line, or the `mean` unless the runs clearly show that line to be better.

        In a steady-state run, generation 0 costs hundreds of times what a step does. It is None if
        longer runs cost no more than shorter ones, as then the totals are not those at their ends.
        """
        if (fitted := self._least_squares()) is None:
            return self.mean()
        a, b = fitted
        explained = a * self.c_over_t + b * self.c
        variance = (self.c_squared_over_t - explained) / (self.runs - 2)
        needed = max(special.fdtri(1, self.runs - 2, 1 - _LEVEL) * variance, 1e-12 * explained)
        if a + b <= 0 or explained - self.c**2 / self.t <= needed:
            return self.mean()
        if b < 0 or explained - self.c_over_t**2 / self.inverse_t <= needed:
            return None
        return Cost(float(f"{a + b:.8g}"), float(f"{b:.8g}"))  # exact for exact counts

    def is_flat(self) -> bool:
        return bool(self.runs) and self.line() is None

    def _least_squares(self) -> tuple[float, float] | None:
        """a and b of c = a + b t, weighted by 1 / t as c is a sum of t terms."""
        spread = self.t * self.inverse_t - self.runs**2
        if self.runs < 3 or spread <= 1e-9 * self.runs**2:
            return None
        b = (self.c * self.inverse_t - self.c_over_t * self.runs) / spread
        return (self.c - b * self.t) / self.runs, b


@dataclass(frozen=True)
class Effort:
    """E, the generation where I is least, and P and R there."""

    effort: float
    generation: Position
    probability: float
    runs: float


def runs_needed(probability: ArrayLike, z: float, ceiling: bool = False) -> Floats:
    """R: infinite where P is 0."""
    with np.errstate(divide="ignore", over="ignore"):
        runs: Floats = np.maximum(
            np.log1p(-z) / -np.abs(np.log1p(-np.asarray(probability, dtype=float))), 1
        )
    return np.ceil(runs - 1e-9) if ceiling else runs  # R = 2.0000000001 is a rounding error


def least_effort(
    positions: Ints, probability: Floats, cost: Cost, z: float, ceiling: bool = False
) -> Effort:
    runs = runs_needed(probability, z, ceiling)
    with np.errstate(over="ignore"):  # far in a model's tail, where I is never least
        individuals = runs * cost.through(positions)
    best = int(np.argmin(individuals))
    effort, position = float(individuals[best]), int(positions[best])
    return Effort(effort, position, float(probability[best]), float(runs[best]))


def observed_effort(table: LifeTable, cost: Cost, z: float, ceiling: bool = False) -> Effort:
    """Needs a success. Between successes P stays and the cost grows, so only they matter."""
    positions = table.event_positions
    return least_effort(positions, table.probability(positions), cost, z, ceiling)


def effort_interval(table: LifeTable, cost: Cost, z: float, confidence: float) -> Interval:
    """The least I along each edge of the band of P(g). Needs a success."""
    positions = table.event_positions
    low, high = table.band(positions, confidence)
    return Interval(*(least_effort(positions, edge, cost, z).effort for edge in (high, low)))

"""What a run costs up to a generation: a straight line, given or fitted to what runs recorded."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stopgen._statistics.types import Floats, Ints


@dataclass(frozen=True)
class Cost:
    """What a run evaluates: `first` individuals in generation 0, and `step` in each later one."""

    first: float
    step: float

    def through(self, generation: ArrayLike) -> Floats:
        return self.first + self.step * np.asarray(generation, dtype=np.float64)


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

    @classmethod
    def of(cls, generations: Ints, costs: Floats) -> "CostSums":
        known = (generations >= 0) & (costs > 0)
        t, c = generations[known] + 1.0, costs[known]
        return cls(len(t), *(float(terms.sum()) for terms in (t, 1 / t, c, c / t)))

    def add(self, generation: int, cost: float | None, weight: int) -> None:
        if cost:
            t = generation + 1
            self.runs += weight
            self.t += weight * t
            self.inverse_t += weight / t
            self.c += weight * cost
            self.c_over_t += weight * cost / t

    def mean(self) -> Cost | None:
        """The same for every generation."""
        return Cost(self.c / self.t, self.c / self.t) if self.runs else None

    def line(self) -> Cost | None:
        """Least squares for c = a + b t, weighted by 1 / t as c is a sum of t terms.

        In a steady-state run, generation 0 costs hundreds of times what a step does. Where the runs
        show no such line, with both costs above 0, this is the `mean`.
        """
        spread = self.t * self.inverse_t - self.runs**2
        if spread > 1e-9 * self.runs**2 > 0:
            step = (self.c * self.inverse_t - self.c_over_t * self.runs) / spread
            first = (self.c - step * self.t) / self.runs + step
            if first > 0 and step > 0:
                return Cost(float(f"{first:.8g}"), float(f"{step:.8g}"))  # exact for exact counts
        return self.mean()

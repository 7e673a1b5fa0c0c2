"""Koza's computational effort ("Genetic Programming", 1992).

R(g) = ln(1 − z) / ln(1 − P(g)), at least 1      runs for one success with probability z
I(g) = R(g) · (evaluations of one run to g)      E = min I(g)
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stopgen._statistics.cost import Cost
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.types import Floats, Interval, Ints
from stopgen._units import Position

KOZAS_Z = 0.99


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

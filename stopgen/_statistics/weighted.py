"""Quartiles and moments of what runs measured, weighted to undo censoring."""

from dataclasses import dataclass

import numpy as np

from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.types import Floats, Ints


@dataclass(frozen=True)
class Distribution:
    """`variance` has the divisor n − 1, and is None for a single value."""

    count: int
    minimum: float
    lower_quartile: float
    median: float
    upper_quartile: float
    maximum: float
    mean: float
    variance: float | None


def inverse_censoring_weights(table: LifeTable, positions: Ints) -> Floats:
    """The share of all runs that one which ended by itself at each generation stands for.

    It is S(g − 1) / r_g: 1 / n without censoring, and more where caps stopped others short of g.
    """
    return (1 - table.probability(positions - 1)) / table.reached(positions)


def success_weights(table: LifeTable, positions: Ints) -> Floats:
    """The share of all runs that each success, at these generations, stands for.

    A success that a stop cut off is stood for by the nearest that was seen.
    """
    if table.at_level is None or len(positions) == 0:
        return inverse_censoring_weights(table, positions)
    seen, row, runs = np.unique(positions, return_inverse=True, return_counts=True)
    edges = np.append((seen[:-1] + seen[1:]) // 2, table.reach)
    result: Floats = (np.diff(table.probability(edges), prepend=0) / runs)[row]
    return result


@np.errstate(invalid="ignore", over="ignore")  # an infinite value has no variance
def describe(values: Floats, weights: Floats | None = None) -> Distribution | None:
    """Leaves out NaN. With equal weights, the quartiles are those of NumPy and R by default."""
    known = ~np.isnan(values)
    if not known.any():
        return None
    order = np.argsort(values[known], kind="stable")
    shares = np.ones(len(order)) if weights is None else weights[known][order]
    values, shares = values[known][order], shares / shares.sum()
    least, most, mean = float(values[0]), float(values[-1]), float(values @ shares)
    if least == most:
        variance = 0.0 if len(values) > 1 else None
        return Distribution(len(values), least, least, least, least, least, least, variance)
    middles = np.cumsum(shares) - shares / 2
    levels = middles[0] + np.array([0.25, 0.5, 0.75]) * (middles[-1] - middles[0])
    ranks = np.round(np.interp(levels, middles, np.arange(len(values))), 6)
    below, above = values[np.floor(ranks).astype(int)], values[np.ceil(ranks).astype(int)]
    quartiles = np.where(below == above, below, below * (1 - ranks % 1) + above * (ranks % 1))
    variance = float((values - mean) ** 2 @ shares / (1 - shares @ shares))
    lower, median, upper = quartiles.tolist()
    return Distribution(len(values), least, lower, median, upper, most, mean, variance)

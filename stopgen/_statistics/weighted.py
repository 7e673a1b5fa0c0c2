"""Quartiles and moments of what runs measured, weighted to undo censoring."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.types import Floats, Interval, Ints

QUARTILES = {"Q1": "lower_quartile", "Median": "median", "Q3": "upper_quartile"}


@dataclass(frozen=True)
class Distribution:
    """Quartiles and moments. `variance` has the divisor n − 1, and is None for a single value.

    A figure that runs which were cut short could move is None, and `ranges` has its limits under
    its name.
    """

    count: int
    minimum: float | None
    lower_quartile: float | None
    median: float | None
    upper_quartile: float | None
    maximum: float | None
    mean: float | None
    variance: float | None
    ranges: Mapping[str, Interval] = field(default_factory=dict, hash=False)


def figure_or_range(distribution: Distribution, name: str) -> float | Interval | None:
    """What a table shows for one of its fields."""
    return distribution.ranges.get(name, getattr(distribution, name))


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


def describe_between(limits: Floats, unknown: int = 0) -> Distribution | None:
    """The same of values that each lie between two limits, which are the rows of `limits`.

    So many more values are `unknown` altogether. They widen the ranges, and are not counted.
    """
    low, high = np.sort(limits[:, ~np.isnan(limits).any(axis=0)], axis=0)
    if count := len(low):
        low, high = np.append(low, [-np.inf] * unknown), np.append(high, [np.inf] * unknown)
    least = describe(low)
    if least is None or (low == high).all():
        return least
    most = describe(high)
    ranges = {  # midway between the infinities, anything may be
        name: Interval(
            float(np.fmax(getattr(least, name), -np.inf)),
            float(np.fmin(getattr(most, name), np.inf)),
        )
        for name in ("minimum", *QUARTILES.values(), "maximum", "mean")
    }
    if len(low) > 1:
        ranges["variance"] = _variance_between(low, high)
    figures: dict[str, Any] = {name: a if a == b else None for name, (a, b) in ranges.items()}
    in_doubt = {name: each for name, each in ranges.items() if figures[name] is None}
    return Distribution(count, **{"variance": None} | figures, ranges=in_doubt)


@np.errstate(invalid="ignore", over="ignore")
def _variance_between(low: Floats, high: Floats) -> Interval:
    """It is least with each value as near as it can be to their mean, which bisection finds.

    It never exceeds the mean square about any point, with each value as far as it can be from it.
    """
    ends = np.append(low, high)
    below, above = (f(ends[np.isfinite(ends)], initial=0) for f in (np.min, np.max))
    for _ in range(60):
        centre = below / 2 + above / 2
        is_short = (np.clip(centre, low, high) - centre).sum() > 0
        below, above = (centre, above) if is_short else (below, centre)
    least, middle = np.clip(centre, low, high).var(ddof=1), ends.mean()
    most = (np.maximum(middle - low, high - middle) ** 2).sum() / (len(low) - 1)
    return Interval(float(np.fmax(least, 0)), float(np.fmin(most, np.inf)))

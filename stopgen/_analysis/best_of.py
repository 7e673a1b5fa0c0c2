"""The best of n runs, from the results of a sample of runs. Lower is better throughout."""

from typing import NamedTuple

import numpy as np
from scipy import special

from stopgen._statistics.types import Floats, Ints

_RESAMPLES = 400

# A split is judged by its chance of a win in a resample this unlucky. That offsets the flattery
# of picking the best of many noisy estimates.
_CAUTION = 0.1


class Median(NamedTuple):
    """The median of the best of n, and its bounds. Each is None if the sample cannot tell it."""

    value: float | None
    at_best: float | None
    at_worst: float | None


def median_best(errors: Floats, n: int, confidence: float) -> Median:
    """The result that the best of n new runs reaches half the time.

    That is the quantile p = 1 − 2^(−1/n) of one run's result. The number of the N results below it
    is binomial, so order statistics bound it whatever the distribution.
    """
    ordered, size, p = np.sort(errors), len(errors), -np.expm1(-np.log(2) / n)
    # The chance that each order statistic lies above the quantile.
    above, tail = special.bdtr(np.arange(size), size, p), (1 - confidence) / 2
    lower, upper = ordered[above <= tail], ordered[above >= 1 - tail]
    return Median(
        float(ordered[np.abs(above - 0.5).round(12).argmin()]) if n <= size else None,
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

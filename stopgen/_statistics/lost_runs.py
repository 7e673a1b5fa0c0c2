"""How many of the stopped runs were lost, going by their stated risk and by the audit runs.

A stopped run was lost with an unknown chance p. The rules' stated risk, shared among the s stopped
runs, gives the prior mean p₀, and the prior is Beta(1, 1 / p₀ − 1): one imagined loss, as in
`stops.py`. The audit runs that were flagged update it, and the number lost is beta-binomial.
"""

from typing import NamedTuple

import numpy as np

from stopgen._statistics.stops import HIGHEST_PRIOR
from stopgen._statistics.types import Bools, Floats, Interval


class LostRuns(NamedTuple):
    """The expected number, and its limits."""

    mean: float
    interval: Interval


def lost_runs(stopped: int, risk: float, losses: Bools, odds: Floats, level: float) -> LostRuns:
    """The runs lost among so many stopped ones, with a central interval of this level.

    Args:
        risk: The number that the rules expected to lose. It is above 0.
        losses: For each flagged audit run, whether its stop would have been a loss.
        odds: The stopped runs that each stands for. They count as Kish's effective sample.
    """
    weights = odds * odds.sum() / (odds @ odds) if odds.any() else odds
    alpha = 1 + weights[losses].sum()
    beta = max(stopped / risk, 1 / HIGHEST_PRIOR) - 1 + weights[~losses].sum()
    mean = float(stopped * alpha / (alpha + beta))

    k = np.arange(stopped)
    ratios = (stopped - k) * (k + alpha) / ((k + 1) * (stopped - k - 1 + beta))  # P(k + 1) / P(k)
    logs = np.append(0, np.log(ratios).cumsum())
    below = np.exp(logs - logs.max()).cumsum()
    low, high = below.searchsorted(below[-1] * np.array([1 - level, 1 + level]) / 2).tolist()
    return LostRuns(mean, Interval(min(float(low), mean), max(float(high), mean)))

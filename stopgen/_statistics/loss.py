"""An upper bound on the share of successes that caps cut off, for any shape of distribution."""

from collections.abc import Mapping

import numpy as np

from stopgen._statistics import special
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.types import Floats


class LossBound:
    """Bounds Σ w_g p_g / Σ p_g, where p_g = P(success at g) and w_g = share of caps below g.

    The masses p are Kaplan-Meier's, after adding one imagined run that succeeds at the horizon: it
    stands for the late successes that no run has shown yet. The ratio gets Greenwood's variance by
    the delta method. The bound is a quantile of the beta distribution with the ratio as its mean,
    and the size of a sample whose proportion has that variance. For one cap and no censoring it is
    exactly Wilks' tolerance bound, BetaQuantile(confidence; k, m + 1 − k) at the k-th latest of m
    successes.
    """

    def __init__(self, table: LifeTable, horizon: int, confidence: float) -> None:
        rows = (table.events > 0) & (table.positions < horizon)
        self._confidence = confidence
        self._positions = np.append(table.positions[rows], horizon)
        events = np.append(table.events[rows], table.events[~rows].sum() + 1)
        at_risk = np.append(table.at_risk[rows], table.reached(horizon)) + 1

        hazard = events / at_risk
        self._reaches = np.append(1, np.cumprod(1 - hazard)[:-1])
        total = self._reaches @ hazard
        self._mass = self._reaches * hazard / total
        self._reaches /= total
        self._misses = np.maximum(1 - hazard, 1e-300)
        self._hazard_variance = hazard * (1 - hazard) / at_risk

    def cut_off(self, caps: Mapping[int, float]) -> Floats:
        """For each generation with mass, the summed weight of the caps that lie below it."""
        rows = self._positions.searchsorted(np.array([*caps], dtype=np.int64), side="right")
        size = len(self._positions)
        return np.cumsum(np.bincount(rows, [*caps.values()], size + 1)[:size], dtype=np.float64)

    def expected(self, cut_off: Floats) -> float:
        """The estimate of the caps' summed loss. It is above 0 even at the latest success."""
        return float(cut_off @ self._mass)

    def upper(self, cut_off: Floats) -> float:
        """The bound on the weighted sum of the caps' losses."""
        most = cut_off[-1]
        if most == 0:
            return 0.0
        mean = self.expected(cut_off) / most
        centred = cut_off / most - mean
        later = np.append(np.cumsum((centred * self._mass)[:0:-1])[::-1], 0)
        by_hazard = centred * self._reaches - later / self._misses
        variance = by_hazard**2 @ self._hazard_variance
        if variance < 1e-300 or mean >= 1:
            return float(most * mean)
        size = mean * (1 - mean) / variance
        return float(most * special.betaincinv(mean * size, (1 - mean) * size, self._confidence))


def observed_loss(table: LifeTable, cap: int, horizon: int) -> float:
    """The Kaplan-Meier estimate of the relative error 1 − P(cap) / P(H). Needs a success."""
    return float(1 - table.probability(min(cap, horizon)) / table.probability(horizon))

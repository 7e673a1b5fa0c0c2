"""Where more seeds would most improve the choice of a set-up. No claim rests on this.

The set-ups' mean scores are a Gaussian process over the grid, averaged over a dozen priors by their
marginal likelihood. Seeds are valued by the knowledge gradient (Frazier, Powell and Dayanik, 2009).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stopgen._statistics import special
from stopgen._statistics.types import Floats, Ints

# Each prior is one spread of the set-ups' means, in deviations of a run, and one mix: the shares
# of that variance from each factor by itself, from all together, and from nothing in the grid.
_SPREADS = 0.2, 0.4, 0.8
_MIXES = (0, 0, 1), (0.9, 0, 0.1), (0.6, 0.3, 0.1), (0, 0.9, 0.1)
_SMOOTHNESS = 0.6  # the reach of a numeric level, as a share of all levels in their order

# With these limits, the time of a decision is linear in the number of set-ups.
_MOST_FEATURES, _MOST_RIVALS = 40, 32
_SHARES_TO_COME = 1 / 3.0 ** np.arange(4)  # of a set-up's remaining seeds


@dataclass(frozen=True, eq=False)
class Posterior:
    """The set-ups' true means, higher being better. Their covariance is diag(own) + S Sᵀ."""

    mean: Floats
    own: Floats
    shared: Floats  # S

    @property
    def leader(self) -> int:
        return int(self.mean.round(9).argmax())  # of equals the first, whatever the rounding

    @property
    def gaps(self) -> Floats:
        """How far each is behind the leader."""
        return np.asarray(self.mean[self.leader] - self.mean)

    def gap_variances(self) -> Floats:
        apart = ((self.shared - self.shared[self.leader]) ** 2).sum(axis=1)
        return np.asarray(apart + self.own + self.own[self.leader])

    def gains(self, noise: float, remaining: Ints) -> Floats:
        """For each set-up, what a further seed is expected to add to the chosen one's mean.

        One seed seldom changes a choice, so it is valued as one of the batch that gains most.

        Args:
            noise: The variance of a seed's score.
        """
        leader, gaps, places = self.leader, self.gaps, np.arange(len(self.mean))
        nearest = np.argsort(gaps / np.sqrt(self.gap_variances()), kind="stable")
        rivals = nearest[nearest != leader][:_MOST_RIVALS]
        variances = self.own + (self.shared**2).sum(axis=1)
        covariances = self.shared @ self.shared[[leader, *rivals]].T
        covariances[[leader, *rivals], range(len(rivals) + 1)] = variances[[leader, *rivals]]

        # A set-up's seeds move the gap of each rival, and its own if it is not among those.
        moves = np.abs(np.c_[variances, covariances[:, 1:]] - covariances[:, :1])
        moves[rivals, 0] = 0
        moved = np.c_[gaps, np.broadcast_to(gaps[rivals], (len(places), len(rivals)))]
        batches = np.maximum(remaining * _SHARES_TO_COME[:, None], 1)
        deviations = moves / np.sqrt(variances + noise / batches)[:, :, None] + 1e-12
        z = moved / deviations
        overtaking = deviations * (np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) - z * special.ndtr(-z))
        return np.where(remaining > 0, (overtaking.sum(axis=2) / batches).max(axis=0), 0)


class GridModel:
    """The priors of one block, from each set-up's levels of the factors that are raced."""

    def __init__(self, levels: Sequence[Sequence[Any]]) -> None:
        factors = [_likeness(column) for column in zip(*levels, strict=True)]
        factors = [each for each in factors if each.min() < 1] or [np.eye(len(levels))]
        apart = _standardised(np.sum([*map(_standardised, factors)], axis=0))
        together = _standardised(np.prod(factors, axis=0))
        features, unshared = [], []
        for of_each, of_all, of_none in _MIXES:
            kernel = of_each * apart + of_all * together
            values, vectors = np.linalg.eigh(kernel)
            kept = (vectors * np.sqrt(values.clip(0)))[:, -_MOST_FEATURES:]
            rest = (kernel.diagonal() - (kept**2).sum(axis=1)).clip(0) + of_none
            features += [np.c_[spread * kept, np.ones(len(kept))] for spread in _SPREADS]
            unshared += [spread**2 * rest for spread in _SPREADS]
        self._features, self._unshared = np.array(features), np.array(unshared)

    def posterior(self, places: Ints, means: Floats, variances: Floats) -> Posterior:
        """Of the set-ups in these places, given their mean scores and the variances of those.

        Each prior is a Bayesian regression on its features. The first axis runs over the priors.
        """
        features, unshared = self._features[:, places], self._unshared[:, places]
        scatter = unshared + variances
        weighted = (features / scatter[:, :, None]).transpose(0, 2, 1)
        root = np.linalg.cholesky(weighted @ features + np.eye(features.shape[2]))
        whitened = features @ np.linalg.inv(root).transpose(0, 2, 1)
        evidence = np.einsum("pkf,pk->pf", whitened, means / scatter)

        misfit = (means**2 / scatter + np.log(scatter)).sum(axis=1) - (evidence**2).sum(axis=1)
        misfit += 2 * np.log(root.diagonal(axis1=1, axis2=2)).sum(axis=1)
        weights = np.exp((misfit.min() - misfit) / 2)
        weights /= weights.sum()

        trust = unshared / scatter  # in a set-up's own mean, against the regression's
        whitened *= (1 - trust)[:, :, None]
        fitted = trust * means + np.einsum("pkf,pf->pk", whitened, evidence)
        mean = weights @ fitted
        shared = np.dstack([whitened, fitted - mean]) * np.sqrt(weights)[:, None, None]
        return Posterior(mean, weights @ trust * variances, np.hstack([*shared]))


def _likeness(levels: Sequence[Any]) -> Floats:
    """Numbers are alike if they are near in their order, and names only if they are the same."""
    if all(type(level) in (int, float) for level in levels):
        places = np.unique(levels, return_inverse=True)[1]
        distances = np.subtract.outer(places, places) / max(places.max(), 1)
        return np.asarray(np.exp(-((distances / _SMOOTHNESS) ** 2) / 2))
    codes = np.unique([*map(repr, levels)], return_inverse=True)[1]
    return np.asarray(np.equal.outer(codes, codes), dtype=float)


def _standardised(kernel: Floats) -> Floats:
    """Scaled so that the means which it draws have a variance of 1 among themselves."""
    return np.asarray(kernel / (kernel.diagonal().mean() - kernel.mean() or 1))

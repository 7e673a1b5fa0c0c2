"""Learns the score: a logistic regression of "a stop now would be a loss" on a run's state."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from stopgen._curves.features import Features
from stopgen._curves.past_run import History
from stopgen._statistics.types import Bools, Floats

# Weights that serve many problems, and how far those of one problem stray. See docs/method.md.
PRIOR = Features(stall=-0.25, age=-0.6, overdue=-0.4, gap=-0.35, spread=0.45)
PRIOR_DEVIATION = Features(stall=0.42, age=0.3, overdue=0.4, gap=0.44, spread=0.48)

# Every other mark is fitted. A run's states say much the same, so each counts for this little.
_EVERY, _STATE_WEIGHT = 2, 1 / 12
_MOST_STEPS, _SETTLED = 12, 0.02


class Regression(NamedTuple):
    """The weights of the features, and each past run's scores as if it had not been fitted."""

    weights: Features
    scores: Floats


def regress(history: History, features: Floats, pending: Bools) -> Regression:
    """Fit the odds that a stop would be a loss, for each generation left, by Newton's method.

    `pending` marks the states at which it would have been one. A score that is fitted to a success
    flatters it, so one more Newton step takes each run out again.
    """
    states = features[:, :-1:_EVERY]
    design = np.concatenate([states, np.ones((*states.shape[:2], 1))], axis=2)
    offset = np.log(history.horizon - history.marks[:-1:_EVERY])
    labels, counts = pending[:, :-1:_EVERY], _STATE_WEIGHT * history.going[:, :-1:_EVERY]

    mean_score = ((states @ PRIOR + offset) * counts).sum() / counts.sum()
    odds = ((labels * counts).sum() + 0.5) / ((~labels * counts).sum() + 0.5)
    prior = np.array([*PRIOR, np.log(odds) - mean_score])
    precision = np.array([*PRIOR_DEVIATION, 10.0]) ** -2

    weights = prior
    for _ in range(_MOST_STEPS):
        chance = expit(design @ weights + offset)
        slopes = ((counts * (labels - chance))[:, None] @ design)[:, 0]
        curvatures = (design * (counts * chance * (1 - chance))[..., None]).swapaxes(1, 2) @ design
        slope = slopes.sum(axis=0) - precision * (weights - prior)
        curvature = curvatures.sum(axis=0) + np.diag(precision)
        step = np.linalg.solve(curvature, slope)
        held_from, weights = weights, weights + step / max(np.abs(step).max(), 1)
        if np.abs(step).max() < _SETTLED:
            break
    del design  # to make room: a worker's memory peaks here
    without = np.linalg.solve(curvature - curvatures, (slope - slopes)[..., None])[..., 0]
    changes = (held_from + without - weights)[:, :-1, None]
    scores = features @ weights[:-1]
    held_out = (features @ changes)[..., 0] - features[pending].mean(axis=0) @ changes
    # It may only lower a score. Else runs that are all alike could fall below their own threshold.
    return Regression(Features(*weights[:-1].tolist()), scores + np.minimum(held_out, 0))

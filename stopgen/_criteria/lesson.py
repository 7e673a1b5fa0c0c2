"""What past curves teach: a score, and the thresholds that a goal may choose from."""

from dataclasses import dataclass

import numpy as np

from stopgen._criteria.curve_rule import CurveRule
from stopgen._curves.features import Features, Scale, features_of
from stopgen._curves.past_run import History
from stopgen._curves.regression import regress
from stopgen._curves.thresholds import Thresholds, thresholds_of
from stopgen._statistics.types import Bools


@dataclass(frozen=True, eq=False)
class Lesson:
    """A score for telling stuck runs, and what stopping by it would save and lose."""

    horizon: int
    earliest: int
    scale: Scale
    weights: Features
    thresholds: Thresholds
    wanted: int

    def precedent(self, choice: int) -> str:
        recovered = self.thresholds.recovered[choice]
        count = f"at most {recovered}" if recovered else "none"
        return f"{count} of {self.wanted:,} successes recovered from worse"

    def rule(self, choice: int, margin: float = 0.0) -> CurveRule:
        """The rule that stops at this one of the thresholds, or a margin below it."""
        level, precedent = float(self.thresholds.levels[choice]) - margin, self.precedent(choice)
        return CurveRule(self.horizon, self.earliest, self.scale, self.weights, level, precedent)


def lesson_on_success(history: History, earliest: int) -> Lesson | None:
    """Learn which runs will not succeed, and should stop at generation `earliest` or later.

    The worst fitness of a success stands in for the target.
    """
    solved = history.solved
    if not solved.any():
        return None
    target, typical = history.errors[solved, -1].max(), np.median(history.ends[solved]) + 1
    scale = Scale.of(history, float(target), float(typical))
    return _lesson(history, scale, history.going & solved[:, None], solved, earliest)


def _lesson(
    history: History, scale: Scale, pending: Bools, wanted: Bools, earliest: int
) -> Lesson | None:
    if not history.going.any():
        return None
    weights, scores = regress(history, features_of(history, scale), pending)
    scores[:, history.marks < earliest] = np.inf
    thresholds = thresholds_of(history, scores, pending, wanted)
    if not len(thresholds.levels):
        return None
    return Lesson(history.horizon, earliest, scale, weights, thresholds, int(wanted.sum()))

"""What past curves teach: a score, and the thresholds that a goal may choose from."""

from dataclasses import dataclass, replace

import numpy as np

from stopgen._criteria.curve_rule import CurveRule
from stopgen._curves.features import Features, Scale, features_of
from stopgen._curves.past_run import History
from stopgen._curves.regression import regress
from stopgen._curves.stakes import Stakes
from stopgen._curves.thresholds import Thresholds, thresholds_of
from stopgen._text import plural


@dataclass(frozen=True, eq=False)
class Lesson:
    """A score for telling stuck runs, and what stopping by it would save and lose."""

    horizon: int
    earliest: int
    scale: Scale
    weights: Features
    thresholds: Thresholds
    wanted: int
    noun: str

    def precedent(self, choice: int) -> str:
        recovered = self.thresholds.recovered[choice]
        count = f"at most {recovered}" if recovered else "none"
        return f"{count} of {plural(self.wanted, self.noun)} recovered from worse"

    def rule(self, choice: int, margin: float = 0.0) -> CurveRule:
        """The rule that stops at this one of the thresholds, or a margin below it."""
        level, precedent = float(self.thresholds.levels[choice]) - margin, self.precedent(choice)
        return CurveRule(self.horizon, self.earliest, self.scale, self.weights, level, precedent)


def learn(history: History, stakes: Stakes, earliest: int) -> Lesson | None:
    """Learn which runs can stop, at generation `earliest` or later. None if no run shows that."""
    if not stakes.pending.any():
        return None
    scale = Scale.of(history, stakes)
    # As a pilot from a log may have none, a median would set the later runs apart, good or bad.
    if lacks_medians := history.lacks_medians:
        history = replace(history, medians=np.full_like(history.medians, np.nan))
    weights, scores = regress(history, features_of(history, scale), stakes.pending)
    if lacks_medians:
        weights = weights._replace(spread=0.0)
    scores[:, history.marks < earliest] = np.inf
    thresholds = thresholds_of(history, scores, stakes)
    return Lesson(history.horizon, earliest, scale, weights, thresholds, stakes.count, stakes.noun)

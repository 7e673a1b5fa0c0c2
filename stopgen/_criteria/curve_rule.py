"""The learned rule: stop a run once its score falls below a threshold."""

import math
from dataclasses import astuple, dataclass, replace
from operator import mul
from typing import Any

import numpy as np

from stopgen._criteria.policy import StopCheck
from stopgen._curves.curve import SIGN, Direction
from stopgen._curves.past_run import WORST
from stopgen._curves.recorder import marks
from stopgen._curves.score import (
    PROGRESS,
    Features,
    LiveFeatures,
    Scale,
    Thresholds,
    features_of,
    regress,
    thresholds_of,
)
from stopgen._curves.wanted import Examples
from stopgen._text import plural
from stopgen._units import Unit

_NOTABLE = 3  # a shorter stall, in generations, is not named as the reason for a stop


@dataclass(frozen=True)
class CurveRule:
    """Scores a run at each mark from `earliest` on. A stop's reason ends with `precedent`."""

    horizon: int
    earliest: int
    scale: Scale
    weights: Features
    threshold: float
    precedent: str

    def new_check(self, direction: Direction, unit: Unit) -> StopCheck:
        return _LiveScore(self, direction, unit).reason_to_stop

    def to_json(self) -> Any:
        return astuple(self)

    @classmethod
    def from_json(cls, stored: Any) -> "CurveRule":
        horizon, earliest, scale, weights, threshold, precedent = stored
        return cls(horizon, earliest, Scale(*scale), Features(*weights), threshold, precedent)


@dataclass(frozen=True, eq=False)
class CurveModel:
    """A learned score, and the thresholds to choose from.

    Attributes:
        template: The rule, with its threshold yet to be set.
        wanted_runs: Those that it was learned from, as in "12 successes".
    """

    template: CurveRule
    thresholds: Thresholds
    wanted_runs: str

    @classmethod
    def fit(cls, past: Examples, earliest: int) -> "CurveModel | None":
        """For stops from generation `earliest` on. None if no wanted run has shown progress."""
        history, wanted, _ = past
        if not wanted.pending.any():
            return None
        scale = Scale.of(history, wanted)
        # If only some runs have medians, as after a pilot from a log, the score must not use them.
        if lacks_medians := history.lacks_medians:
            history = replace(history, medians=np.full_like(history.medians, np.nan))
        weights, scores = regress(history, features_of(history, scale), wanted.pending)
        if lacks_medians:
            weights = weights._replace(spread=0.0)
        scores[:, history.marks < earliest] = np.inf
        rule = CurveRule(history.horizon, earliest, scale, weights, -math.inf, "")
        return cls(rule, thresholds_of(history, scores, wanted), plural(wanted.count, wanted.noun))

    def rule(self, choice: int, margin: float = 0.0) -> CurveRule:
        """The rule that stops at this one of the thresholds, or a margin below it."""
        level, recovered = float(self.thresholds.levels[choice]), self.thresholds.recovered[choice]
        count = f"at most {recovered}" if recovered else "none"
        precedent = f"{count} of {self.wanted_runs} recovered from worse"
        return replace(self.template, threshold=level - margin, precedent=precedent)


class _LiveScore:
    """Scores one live run on just what its record will keep: the last report by each mark."""

    def __init__(self, rule: CurveRule, direction: Direction, unit: Unit) -> None:
        self._rule, self._sign, self._features = rule, SIGN[direction], LiveFeatures(rule.scale)
        self._marks = iter(marks(rule.horizon))
        self._next_mark: float = next(self._marks)
        self._best = self._median = math.nan
        self._improved_at, self._unit = 0, unit

    def reason_to_stop(self, position: int, best: float, median: float) -> str | None:
        is_low = False
        if self._next_mark == 0 < position:  # the first report stands for the marks before it
            self._best, self._median, self._improved_at = best, median, position
        while self._next_mark < position:  # the run skipped this mark
            is_low = self._is_low_at_mark()
        if best != self._best and best == best:  # NaN differs from itself
            is_low = is_low and not self._is_progress(best)
            self._best, self._improved_at = best, position
        self._median = median
        if self._next_mark == position:
            is_low = self._is_low_at_mark()
        return f"{self._state(position)}; {self._rule.precedent}" if is_low else None

    def _is_progress(self, best: float) -> bool:
        """A run's first fitness is progress too, as NaN is below nothing."""
        return not self._sign * self._best <= self._rule.scale.progress_from(self._sign * best)

    def _is_low_at_mark(self) -> bool:
        rule, mark = self._rule, int(self._next_mark)
        self._next_mark = next(self._marks, math.inf)
        error, median = self._sign * self._best, self._sign * self._median
        error = max(error, -WORST) if error < WORST else WORST
        features = self._features.at(mark, error, min(max(median, -WORST), WORST))
        score: float = sum(map(mul, features, rule.weights))
        return score < rule.threshold and mark >= rule.earliest

    def _state(self, position: int) -> str:
        if math.isnan(self._best):
            return "no fitness yet"
        place, target = f"at {self._best:.6g}", self._rule.scale.target
        if self._features.arrived:
            return f"{place}, which the best runs share and none has beaten"
        if self._sign * self._best > target:
            # To the precision of the fitness, so that a target of 0 does not read 9e-17.
            shown = 0 if abs(target) < 1e-6 * abs(self._best) else self._sign * target
            place += f", short of {shown:.6g}"
        still, slow = position - self._improved_at, self._features.stall
        if still >= _NOTABLE and 2 * still >= slow:
            return f"no improvement for {self._unit.span(still)} {place}"
        if slow >= _NOTABLE:
            return f"under {PROGRESS:.0%} of the gap closed in {self._unit.span(slow)}, {place}"
        return f"too slow, {place}"

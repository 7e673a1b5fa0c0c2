"""What a fixed set of counts shows, and whether that is precise enough."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from stopgen import _checks
from stopgen._errors import NotEnoughDataError
from stopgen._statistics.counts import Counts
from stopgen._statistics.fit import FITTERS, Fit, FitMethod
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.loss import observed_loss
from stopgen._statistics.types import Error, Interval

# With fewer, the profile interval of μ is too often narrow by luck.
FEWEST_FOR_SPREAD = 10

DRIFTED = "the later runs differ from the earlier ones"


class Estimates:
    """The figures behind an `Estimator`, which explains them. Each is worked out once.

    The counts must not change while this is in use. With `parts`, which are those of runs that
    differ, there is no pooled figure, and each interval spans theirs.
    """

    def __init__(self, counts: Counts, horizon: int | None, parts: Sequence[Counts] = ()) -> None:
        self.counts, self._horizon, self.parts = counts, horizon, parts
        self._fits: dict[tuple[FitMethod, float], Fit] = {}
        self._intervals: dict[tuple[int, float], Interval] = {}

    @cached_property
    def table(self) -> LifeTable:
        return self.counts.successes(self._horizon)

    def table_to(self, cap: int) -> LifeTable:
        return self.table if cap == self._horizon else self.counts.successes(cap)

    @cached_property
    def endings(self) -> LifeTable:
        return self.counts.endings(self._horizon)

    @property
    def runs(self) -> int:
        return self.table.runs

    @cached_property
    def successes(self) -> int:
        return self.counts.solved_by(self._horizon)  # no table is needed while they are too few

    @property
    def horizon(self) -> int | None:
        return self.table.reach if self._horizon is None and self.runs else self._horizon

    @property
    def success_rate(self) -> float | None:
        known = self.horizon is not None and self.table.knows(self.horizon)
        return self.probability(self.horizon or 0) if known else None

    def probability(self, position: int) -> float | None:
        seen = position <= self.table.last_position or self.table.knows(position)
        return float(self.table.probability(position)) if seen and not self.parts else None

    def probability_interval(self, position: int, confidence: float) -> Interval:
        if (key := (position, confidence)) not in self._intervals:
            tables = [part.successes(self._horizon) for part in self.parts] or [self.table]
            lows, highs = zip(*(table.band(*key) for table in tables), strict=True)
            self._intervals[key] = Interval(float(min(lows)), float(max(highs)))
        return self._intervals[key]

    def success_rate_interval(self, confidence: float) -> Interval:
        return self.probability_interval(self.horizon or 0, confidence)

    def epsilon(self, position: int, error: Error = "relative") -> float | None:
        if error == "absolute":
            solved = self.probability(position)
            return None if solved is None else 1 - solved
        horizon = self.horizon
        if horizon is None or not self.success_rate or self.table.reach_within(horizon) < horizon:
            return None
        return observed_loss(self.table, position, horizon)

    def fit(self, method: FitMethod = "censored", confidence: float = 0.9) -> Fit:
        if self.parts:
            raise NotEnoughDataError(f"{DRIFTED}: fit each part by itself")
        if (method, confidence) not in self._fits:
            fit = FITTERS[method](self.table, confidence)
            self._fits[method, confidence] = replace(fit, _horizon=self._horizon)
        return self._fits[method, confidence]

    def fit_or_none(self, method: FitMethod = "censored", confidence: float = 0.9) -> Fit | None:
        try:
            return self.fit(method, confidence)
        except NotEnoughDataError:
            return None


def is_precise(
    estimates: Estimates, confidence: float, mu: float | None, success_rate: float | None
) -> bool:
    """Whether each interval that has a wanted half-width is that narrow."""
    if mu is None and success_rate is None:
        raise ValueError("say how precise is enough: give mu, success_rate or both")
    mu = None if mu is None else _checks.positive("mu", mu)
    if success_rate is not None:
        low, high = estimates.success_rate_interval(confidence)
        if high - low > 2 * _checks.probability("success_rate", success_rate):
            return False
    if mu is None:
        return True
    if estimates.successes < FEWEST_FOR_SPREAD:
        return False
    fit = estimates.fit_or_none(confidence=confidence)
    return fit is not None and fit.mu_interval.high - fit.mu_interval.low <= 2 * mu

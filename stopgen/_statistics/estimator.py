"""The streaming estimator: counts in, estimates out."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

from stopgen import _checks
from stopgen._errors import NotEnoughDataError
from stopgen._statistics.counts import Counts
from stopgen._statistics.fit import FIT_METHODS, Fit, FitMethod, censored_fit, moments_fit
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.loss import observed_loss
from stopgen._statistics.types import ERRORS, Error, Interval


class Estimator:
    """Learns when runs succeed, one run at a time and in any order.

    It keeps only counts by generation and outcome, so an update is O(1) and two estimators merge
    with `+`. A figure that the runs cannot tell is None. Without a `horizon`, H is the furthest
    that enough runs went.

    >>> estimator = Estimator()
    >>> estimator.update_many([4, 9, 14, 50, 50], [True, True, True, False, False])
    >>> estimator
    Estimator(runs=5, successes=3, success_rate=0.6, mu=2.14, sigma=0.483)
    """

    def __init__(self, horizon: int | None = None) -> None:
        self._horizon = None if horizon is None else _checks.generation("horizon", horizon)
        self._counts = Counts()
        self._cached_table: LifeTable | None = None
        self._derived: dict[Hashable, Any] = {}  # fits and decisions, kept until the next update

    def update(self, generation: int, solved: bool) -> None:
        """Add a run that first succeeded at `generation`, or was censored there."""
        self._counts.add(
            _checks.generation("generation", generation), _checks.flag("solved", solved)
        )
        self._forget()

    def update_many(self, generations: Iterable[int], solved: Iterable[bool]) -> None:
        """Add many runs, or none if one of them is invalid."""
        ends = [_checks.generation("generation", value) for value in generations]
        flags = [_checks.flag("solved", value) for value in solved]
        if len(ends) != len(flags):
            raise ValueError(f"got {len(ends)} generations but {len(flags)} solved flags")
        for (generation, flag), runs in Counter(zip(ends, flags, strict=True)).items():
            self._counts.add(generation, flag, runs)
        self._forget()

    def give_up(self, generation: int, cap: int) -> None:
        """Add a run that its own rule ended at `generation`: a failure all the way to `cap`."""
        generation = _checks.generation("generation", generation)
        self._counts.give_up(generation, _checks.generation("cap", cap, minimum=generation))
        self._forget()

    def __add__(self, other: "Estimator") -> "Estimator":
        if not isinstance(other, Estimator):
            return NotImplemented
        horizons = {self._horizon, other._horizon} - {None}
        if len(horizons) > 1:
            raise ValueError(f"cannot merge horizons {self._horizon} and {other._horizon}")
        return estimator_of(self._counts + other._counts, horizons.pop() if horizons else None)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Estimator):
            return NotImplemented
        return (self._horizon, self._counts) == (other._horizon, other._counts)

    def __copy__(self) -> "Estimator":
        return estimator_of(self._counts.copy(), self._horizon)

    def __reduce__(self) -> tuple[object, ...]:
        return estimator_of, (self._counts, self._horizon)

    def __repr__(self) -> str:
        estimates = {"success_rate": self.success_rate, "mu": self.mu, "sigma": self.sigma}
        shown = (f"{k}={v if v is None else format(v, '.3g')}" for k, v in estimates.items())
        return f"Estimator(runs={self.runs}, successes={self.successes}, {', '.join(shown)})"

    @property
    def runs(self) -> int:
        return self._table.runs

    @property
    def successes(self) -> int:
        return self._table.successes

    @property
    def horizon(self) -> int | None:
        return self._table.reach if self._horizon is None and self.runs else self._horizon

    @property
    def success_rate(self) -> float | None:
        """The measured P(H). None until enough runs have gone far enough to tell."""
        known = self.horizon is not None and self._table.knows(self.horizon)
        return self.probability(self.horizon or 0) if known else None

    @property
    def mu(self) -> float | None:
        """μ of the censored fit."""
        return fit.mu if (fit := fit_or_none(self)) else None

    @property
    def sigma(self) -> float | None:
        """σ of the censored fit."""
        return fit.sigma if (fit := fit_or_none(self)) else None

    def probability(self, generation: int) -> float | None:
        """The observed P(g), by Kaplan-Meier. The modelled one is `fit().probability(g)`."""
        generation = _checks.generation("generation", generation)
        seen = generation <= self._table.last_generation or self._table.knows(generation)
        return float(self._table.probability(generation)) if seen else None

    def probability_interval(self, generation: int, confidence: float = 0.9) -> Interval:
        """The pointwise band around the observed P(g)."""
        generation = _checks.generation("generation", generation)
        low, high = self._table.band(generation, _checks.probability("confidence", confidence))
        return Interval(float(low), float(high))

    def success_rate_interval(self, confidence: float = 0.9) -> Interval:
        return self.probability_interval(self.horizon or 0, confidence)

    def epsilon(self, generation: int, *, error: Error = "relative") -> float | None:
        """The observed ε: 1 − P(g) / P(H) if relative, or 1 − P(g) if absolute."""
        solved = self.probability(generation)
        if _checks.choice("error", error, ERRORS) == "absolute":
            return None if solved is None else 1 - solved
        horizon = self.horizon
        if horizon is None or not self.success_rate or self._table.reach_within(horizon) < horizon:
            return None
        return observed_loss(self._table, generation, horizon)

    def fit(self, method: FitMethod = "censored", *, confidence: float = 0.9) -> Fit:
        """Fit the lognormal model, or raise `NotEnoughDataError` with the reason.

        "censored" is maximum likelihood, and stays right when runs were cut short. "moments" is
        the paper's fit, which looks at the successes alone.
        """
        key = (
            _checks.choice("method", method, FIT_METHODS),
            _checks.probability("confidence", confidence),
        )
        if key not in self._derived:
            fitter = censored_fit if method == "censored" else moments_fit
            self._derived[key] = fitter(self._table, key[1])
        fit: Fit = self._derived[key]
        return fit

    @property
    def _table(self) -> LifeTable:
        if self._cached_table is None:
            self._cached_table = self._counts.successes(self._horizon)
        return self._cached_table

    def _forget(self) -> None:
        self._cached_table = None
        self._derived.clear()


def estimator_of(counts: Counts, horizon: int | None) -> Estimator:
    """An estimator that takes over these counts."""
    estimator = Estimator(horizon)
    estimator._counts = counts
    return estimator


def fit_or_none(
    estimator: Estimator, method: FitMethod = "censored", confidence: float = 0.9
) -> Fit | None:
    try:
        return estimator.fit(method, confidence=confidence)
    except NotEnoughDataError:
        return None

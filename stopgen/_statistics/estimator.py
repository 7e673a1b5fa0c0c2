"""The streaming estimator: counts in, estimates out."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import cast

from stopgen import _checks
from stopgen._statistics.counts import Counts
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.fit import FIT_METHODS, Fit, FitMethod, fit_for_users
from stopgen._statistics.types import ERRORS, Error, Interval
from stopgen._units import Unit, UnitName


class Estimator:
    """Learns when runs succeed, one run at a time and in any order.

    It keeps only counts by generation and outcome, so an update is O(1) and two estimators merge
    with `+`. A figure that the runs cannot tell is None. Without a `horizon`, H is the furthest
    that enough runs went. With a `unit` of "evaluations" or "seconds", every generation below is
    a position in that unit. One that comes from runs that drifted has no pooled figure.

    >>> estimator = Estimator()
    >>> estimator.update_many([4, 9, 14, 50, 50], [True, True, True, False, False])
    >>> estimator
    Estimator(runs=5, successes=3, success_rate=0.6, mu=2.14, sigma=0.483)
    """

    def __init__(
        self, horizon: float | None = None, *, unit: UnitName | Unit = "generations"
    ) -> None:
        self._unit = Unit.named(unit)
        self._horizon = None if horizon is None else self._unit.checked("horizon", horizon)
        self._counts = Counts()
        self._parts: list[Counts] = []
        self._forget()

    def update(self, generation: float, solved: bool) -> None:
        """Add a run that first succeeded at `generation`, or was censored there."""
        self._counts.add(self._position(generation), _checks.flag("solved", solved))
        self._forget()

    def update_many(self, generations: Iterable[float], solved: Iterable[bool]) -> None:
        """Add many runs, or none if one of them is invalid."""
        ends = [self._position(value) for value in generations]
        flags = [_checks.flag("solved", value) for value in solved]
        if len(ends) != len(flags):
            raise ValueError(f"got {len(ends)} generations but {len(flags)} solved flags")
        for (generation, flag), runs in Counter(zip(ends, flags, strict=True)).items():
            self._counts.add(generation, flag, runs)
        self._forget()

    def give_up(self, generation: float, cap: float) -> None:
        """Add a run that its own rule ended at `generation`: a failure all the way to `cap`."""
        end = self._position(generation)
        self._counts.give_up(end, self._unit.checked("cap", cap, minimum=end))
        self._forget()

    def __add__(self, other: "Estimator") -> "Estimator":
        if not isinstance(other, Estimator):
            return NotImplemented
        if self._unit is not other._unit:
            raise ValueError(f"cannot merge {self.unit} and {other.unit}")
        horizons = {self._horizon, other._horizon} - {None}
        if len(horizons) > 1:
            raise ValueError(f"cannot merge horizons {self.horizon} and {other.horizon}")
        horizon = horizons.pop() if horizons else None
        return estimator_of(
            self._counts + other._counts, horizon, self._unit, self._parts + other._parts
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Estimator):
            return NotImplemented
        return parts_of(self)[:3] == parts_of(other)[:3]

    def __copy__(self) -> "Estimator":
        return estimator_of(*parts_of(self))

    def __repr__(self) -> str:
        estimates = {"success_rate": self.success_rate, "mu": self.mu, "sigma": self.sigma}
        shown = (f"{k}={v if v is None else format(v, '.3g')}" for k, v in estimates.items())
        return f"Estimator(runs={self.runs}, successes={self.successes}, {', '.join(shown)})"

    @property
    def runs(self) -> int:
        return self._estimates.runs

    @property
    def successes(self) -> int:
        return self._estimates.successes

    @property
    def horizon(self) -> int | None:
        return cast(int | None, self._unit.shown(self._estimates.horizon))

    @property
    def unit(self) -> str:
        return str(self._unit.public)

    @property
    def success_rate(self) -> float | None:
        """The measured P(H). None until enough runs have gone far enough to tell."""
        return self._estimates.success_rate

    @property
    def mu(self) -> float | None:
        """μ of the censored fit."""
        return fit_for_users(fit, self._unit).mu if (fit := self._estimates.fit_or_none()) else None

    @property
    def sigma(self) -> float | None:
        """σ of the censored fit."""
        return fit.sigma if (fit := self._estimates.fit_or_none()) else None

    def probability(self, generation: float) -> float | None:
        """Returns Kaplan-Meier's P(g), or None. The modelled one is `fit().probability(g)`."""
        return self._estimates.probability(self._position(generation))

    def probability_interval(self, generation: float, confidence: float = 0.9) -> Interval:
        """Returns the pointwise band around the observed P(g)."""
        position = self._position(generation)
        confidence = _checks.probability("confidence", confidence)
        return self._estimates.probability_interval(position, confidence)

    def success_rate_interval(self, confidence: float = 0.9) -> Interval:
        """Returns the interval of the measured P(H)."""
        return self.probability_interval(self.horizon or 0, confidence)

    def epsilon(self, generation: float, *, error: Error = "relative") -> float | None:
        """Returns the observed ε: 1 − P(g) / P(H) if relative, or 1 − P(g) if absolute."""
        position = self._position(generation)
        return self._estimates.epsilon(position, _checks.choice("error", error, ERRORS))

    def fit(self, method: FitMethod = "censored", *, confidence: float = 0.9) -> Fit:
        """Return the fitted lognormal model, or raise `NotEnoughDataError` with the reason.

        "censored" is maximum likelihood, and stays right when runs were cut short. "moments" is
        the paper's fit, which looks at the successes alone.
        """
        method = _checks.choice("method", method, FIT_METHODS)
        fit = self._estimates.fit(method, _checks.probability("confidence", confidence))
        return fit_for_users(fit, self._unit)

    def _position(self, generation: float) -> int:
        return self._unit.checked("generation", generation)

    def _forget(self) -> None:
        self._estimates = Estimates(self._counts, self._horizon, self._parts)


def estimator_of(
    counts: Counts, horizon: int | None, unit: Unit = Unit.GENERATIONS, parts: Sequence[Counts] = ()
) -> Estimator:
    """An estimator of a copy of these counts. `parts` are as for `Estimates`."""
    estimator = Estimator(unit.shown(horizon), unit=unit)
    own_counts, _, _, own_parts = parts_of(estimator)
    own_counts.include(counts)
    own_parts.extend(parts)
    return estimator


def parts_of(estimator: Estimator) -> tuple[Counts, int | None, Unit, list[Counts]]:
    """All that it holds, as `estimator_of` takes it."""
    return estimator._counts, estimator._horizon, estimator._unit, estimator._parts  # noqa: SLF001


def estimates_of(estimator: Estimator) -> Estimates:
    """The inside of an estimator, until its next update."""
    return estimator._estimates  # noqa: SLF001  # the one way in, so that users see none of it

"""A fit as users get it, where the unit is seconds."""

import math
from dataclasses import fields
from functools import cached_property
from typing import Any

from stopgen._statistics.fit import Fit
from stopgen._statistics.types import Error, Interval
from stopgen._units import Unit


class _FitInSeconds(Fit):
    """A fit to milliseconds that takes and gives seconds."""

    _inside: Fit
    _shift: float

    def __init__(self, inside: Fit) -> None:
        shift = math.log(Unit.MILLISECONDS.shown(1))
        vars(self).update({each.name: getattr(inside, each.name) for each in fields(inside)})
        vars(self).update(mu=inside.mu + shift, _inside=inside, _shift=shift)

    @cached_property
    def mu_interval(self) -> Interval:
        return Interval(*(limit + self._shift for limit in self._inside.mu_interval))

    @property
    def identified(self) -> bool:
        return self._inside.identified

    @property
    def suggested_horizon(self) -> Any:
        return Unit.MILLISECONDS.shown(self._inside.suggested_horizon)

    def probability(self, generation: float) -> float:
        return self._inside.probability(Unit.SECONDS.checked("generation", generation))

    def epsilon(
        self, generation: float, *, error: Error = "relative", horizon: float | None = None
    ) -> float:
        position = Unit.SECONDS.checked("generation", generation)
        return self._inside.epsilon(position, error=error, horizon=self._limit(horizon))

    def cap(
        self, epsilon: float, *, error: Error = "relative", horizon: float | None = None
    ) -> Any:
        cap = self._inside.cap(epsilon, error=error, horizon=self._limit(horizon))
        return Unit.MILLISECONDS.shown(cap)

    @staticmethod
    def _limit(horizon: float | None) -> int | None:
        return None if horizon is None else Unit.SECONDS.checked("horizon", horizon)


def fit_for_users(fit: Fit, unit: Unit) -> Fit:
    """The fit in the public unit."""
    return _FitInSeconds(fit) if unit is Unit.MILLISECONDS else fit

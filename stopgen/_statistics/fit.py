"""The lognormal model P(g) = SR · Φ((ln(g + 1) − μ) / σ), fitted in two ways.

Equation numbers are those of Barrero, Castaño, R-Moreno and Camacho, "Statistical Distribution of
Generation-to-Success in GP" (EuroGP 2011).
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Literal, cast

import numpy as np

from stopgen import _checks
from stopgen._errors import NotEnoughDataError
from stopgen._statistics import special
from stopgen._statistics.bounds import clopper_pearson
from stopgen._statistics.life_table import LifeTable, widened
from stopgen._statistics.likelihood import (
    LOCATION,
    LOG_SCALE,
    LOGNORMAL,
    RATE,
    Likelihood,
    spread_is_unknown,
)
from stopgen._statistics.types import ERRORS, Error, Floats, Interval, Ints
from stopgen._units import Unit

FitMethod = Literal["censored", "moments"]
FIT_METHODS: tuple[FitMethod, ...] = ("censored", "moments")

# SR counts as identified if the model expects few successes past the runs' reach, even with μ and σ
# at their upper limits, and, since real tails are heavier, if few came in that reach's last fifth.
_UNSEEN_SHARE = 0.05
_LATE_SHARE = 0.02


@dataclass(frozen=True)
class Fit:
    """A fitted lognormal model. `Estimator.fit` makes one.

    Attributes:
        method: "censored" or "moments".
        mu, sigma: The mean and the deviation of ln(g + 1), for a success at generation g.
        asymptotic_success_rate: SR, the share of runs that would succeed if they ran for ever. It
            is an extrapolation, and `identified` says whether the runs were long enough for it.
        confidence: That of the intervals.
    """

    method: FitMethod
    mu: float
    sigma: float
    asymptotic_success_rate: float
    confidence: float
    _table: LifeTable = field(repr=False, compare=False)
    _own_interval: Callable[[int], Interval] = field(repr=False, compare=False)
    _horizon: int | None = field(default=None, repr=False, compare=False)
    # What the three above count in. If that is milliseconds, all that is public is in seconds.
    _unit: Unit = field(default=Unit.GENERATIONS, repr=False, compare=False)

    @cached_property
    def mu_interval(self) -> Interval:
        return Interval(*(limit + self._shift for limit in self._interval(LOCATION)))

    @cached_property
    def sigma_interval(self) -> Interval:
        return Interval(*map(math.exp, self._interval(LOG_SCALE)))

    @cached_property
    def asymptotic_success_rate_interval(self) -> Interval:
        return self._interval(RATE)

    @property
    def identified(self) -> bool:
        """False if the runs were too short to tell SR: more successes may come after them."""
        table, last = self._table, self._table.reach
        if table.knows(table.last_position + 1):  # hardly a run is left unsolved
            return True
        if table.probability(last) == 0 or not table.knows(self._horizon or last):
            return False
        late = 1 - table.probability(int(0.8 * last)) / table.probability(last)
        return bool(
            late <= _LATE_SHARE
            and self.mu_interval.high - special.ndtri(_UNSEEN_SHARE) * self.sigma_interval.high
            <= math.log(last + 1) + self._shift
        )

    @property
    def suggested_horizon(self) -> int | None:
        """A horizon to try where SR is not identified.

        It is the model's 99th percentile, kept between 2 and 10 times the present horizon.
        """
        if self.identified:
            return None
        last = max(self._table.last_position, self._horizon or 0)
        return cast(int, self._unit.shown(max(2 * last, self._quantile(0.99, 10 * last))))

    def probability(self, generation: int) -> float:
        """Returns the modelled P(g) (Eq. 6)."""
        return self._probability(self._unit.checked("generation", generation))

    def epsilon(
        self, generation: int, *, error: Error = "relative", horizon: int | None = None
    ) -> float:
        """Returns the modelled ε: 1 − P(g) / P(H) if relative, or 1 − P(g) if absolute (Eq. 8).

        H is the furthest that any run went, unless `horizon` is given.
        """
        return max(0.0, 1 - self.probability(generation) / self._whole(error, horizon))

    def cap(
        self, epsilon: float, *, error: Error = "relative", horizon: int | None = None
    ) -> int | None:
        """Returns the first generation where the modelled ε is at most `epsilon`, or None."""
        wanted = (1 - _checks.probability("epsilon", epsilon)) * self._whole(error, horizon)
        share = wanted / self.asymptotic_success_rate
        cap = self._quantile(share, _checks.MAX_GENERATION) if share < 1 else None
        return cast(int | None, self._unit.shown(cap))

    def _interval(self, index: int) -> Interval:
        """A parameter's interval, widened by how far the fate of stopped runs could move it."""
        if self._table.at_level is None:
            return self._own_interval(index)
        centre, *others = (point[index] for point in self._plausible_points)
        stretch = 1.0 if index == RATE else math.sqrt(self._table.design_effect)
        own = [centre + stretch * (limit - centre) for limit in self._own_interval(index)]
        low, high = map(float, widened(centre, own[0], own[1], others))
        return Interval(max(low, 0), min(high, 1)) if index == RATE else Interval(low, high)

    @cached_property
    def _plausible_points(self) -> list[tuple[float, float, float]]:
        """The estimates, then those for few, for many early and for many later recoveries."""
        table, points = self._table, []
        later = [table.at_level((1 + self.confidence) / 2, "even")] if table.at_level else []
        for each in (table, *table.extremes(self.confidence), *later):
            with suppress(NotEnoughDataError):  # the fewest recoveries may leave too little to fit
                fit = FITTERS[self.method](each, self.confidence)
                points.append((fit.mu, math.log(fit.sigma), fit.asymptotic_success_rate))
        return points

    def _whole(self, error: Error, horizon: int | None) -> float:
        """What P(g) is measured against: 1, or P(H)."""
        if _checks.choice("error", error, ERRORS) == "absolute":
            return 1.0
        last = self._table.last_position
        last = last if horizon is None else self._unit.checked("horizon", horizon)
        return max(self._probability(last), 1e-300)

    @property
    def _shift(self) -> float:
        """How far `mu` lies from the mean of the logarithm of the positions used inside."""
        return math.log(self._unit.shown(1))

    def _probability(self, position: int) -> float:
        z = (math.log(position + 1) - (self.mu - self._shift)) / self.sigma
        return self.asymptotic_success_rate * float(special.ndtr(z))

    def _quantile(self, share: float, limit: int) -> int:
        return modelled_quantile(replace(self, mu=self.mu - self._shift), share, limit)


def fit_for_users(fit: Fit, unit: Unit) -> Fit:
    """The same fit, which takes and gives positions in the public unit."""
    return replace(fit, mu=fit.mu + math.log(unit.shown(1)), _unit=unit)


def modelled_probabilities(fit: Fit, generations: Ints) -> Floats:
    """The modelled P(g) at many generations."""
    return fit.asymptotic_success_rate * LOGNORMAL.cdf(generations, fit.mu, fit.sigma)


def modelled_quantile(fit: Fit, share: float, limit: int) -> int:
    """The first generation by which this share of the model's successes has come, up to `limit`."""
    log_t = min(fit.mu + fit.sigma * special.ndtri(share), math.log(limit + 1))
    return min(max(math.ceil(math.exp(log_t)) - 1, 0), limit)


def censored_fit(table: LifeTable, confidence: float) -> Fit:
    """Maximum likelihood over successes and censored runs, with profile-likelihood intervals."""
    likelihood = Likelihood(table, LOGNORMAL)
    best = likelihood.maximise()
    mu, log_sigma, rate = map(float, best.point)
    interval = partial(likelihood.interval, best, confidence=confidence)
    return Fit("censored", mu, math.exp(log_sigma), rate, confidence, table, interval)


def moments_fit(table: LifeTable, confidence: float) -> Fit:
    """The mean and deviation of ln t over the m successes, and SR = m / n (Eq. 1, 4 and 5).

    The intervals are Student's, χ² and Clopper-Pearson. Like the fit, they ignore censoring.
    """
    if len(table.event_positions) < 2 or table.successes < 2:
        raise NotEnoughDataError(spread_is_unknown(table))
    m, n, log_t = table.successes, table.runs, np.log(table.positions + 1)
    mass = float(table.events.sum())  # above m where stopped runs would have succeeded
    mu = float(log_t @ table.events / mass)
    sigma = math.sqrt((log_t - mu) ** 2 @ table.events / mass)

    tail = (1 - confidence) / 2
    margin = float(special.stdtrit(m - 1, 1 - tail)) * sigma / math.sqrt(m - 1)
    log_sigmas = np.log(sigma * np.sqrt(m / special.chdtri(m - 1, [tail, 1 - tail])))
    intervals = (
        Interval(mu - margin, mu + margin),
        Interval(*map(float, log_sigmas)),
        clopper_pearson(mass, max(n - mass, 0), confidence),
    )
    return Fit("moments", mu, sigma, mass / n, confidence, table, intervals.__getitem__)


FITTERS = {"censored": censored_fit, "moments": moments_fit}

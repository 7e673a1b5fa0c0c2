"""The censored likelihood of P(g) = SR · F(g), its maximum and its profile intervals.

    ln L = Σ d_g ln(SR · (F(g) − F(g − 1))) + Σ c_g ln(1 − SR · F(g))

F is one of the `FAMILIES`: with t = g + 1, F = G((x − location) / scale) for x = ln t or t.
A point is (location, ln scale, SR). The search is Newton's method on exact derivatives, because a
campaign refits as it goes and a general optimiser costs more than a cheap generation does.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stopgen._errors import NotEnoughDataError
from stopgen._statistics import special
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.types import Floats, Interval


@dataclass(frozen=True)
class Shape:
    """A standard distribution G, in logarithms so that far tails keep their digits."""

    log_cdf: Callable[[Floats], Floats]
    log_sf: Callable[[Floats], Floats]
    log_pdf: Callable[[Floats], Floats]
    log_pdf_slope: Callable[[Floats], Floats]


@dataclass(frozen=True)
class Family:
    name: str
    shape: Shape
    logarithmic: bool
    fixed_scale: bool = False

    def axis(self, position: ArrayLike) -> Floats:
        """x at the end of a generation: −∞ for generation −1, so that F(−1) = 0."""
        t = np.asarray(position, dtype=np.float64) + 1
        return np.where(t > 0, np.log(np.maximum(t, 1e-300)) if self.logarithmic else t, -np.inf)

    def cdf(self, position: ArrayLike, location: float, scale: float) -> Floats:
        return np.exp(self.shape.log_cdf((self.axis(position) - location) / scale))


def _bounded_exp(z: Floats) -> Floats:
    return np.exp(np.clip(z, -700, 100))


_NORMAL = Shape(
    log_cdf=lambda z: special.log_ndtr(z),
    log_sf=lambda z: special.log_ndtr(-z),
    log_pdf=lambda z: -(z * z + np.log(2 * np.pi)) / 2,
    log_pdf_slope=lambda z: -z,
)
_LOGISTIC = Shape(
    log_cdf=lambda z: special.log_expit(z),
    log_sf=lambda z: special.log_expit(-z),
    log_pdf=lambda z: special.log_expit(z) + special.log_expit(-z),
    log_pdf_slope=lambda z: -np.tanh(z / 2),
)
_SMALLEST_EXTREME = Shape(
    log_cdf=lambda z: np.log(-np.expm1(-_bounded_exp(z))),
    log_sf=lambda z: -_bounded_exp(z),
    log_pdf=lambda z: z - _bounded_exp(z),
    log_pdf_slope=lambda z: 1 - _bounded_exp(z),
)

LOGNORMAL = Family("lognormal", _NORMAL, logarithmic=True)
FAMILIES = (
    LOGNORMAL,
    Family("Weibull", _SMALLEST_EXTREME, logarithmic=True),
    Family("logistic", _LOGISTIC, logarithmic=False),
    Family("normal", _NORMAL, logarithmic=False),
    Family("exponential", _SMALLEST_EXTREME, logarithmic=True, fixed_scale=True),
)


LOCATION, LOG_SCALE, RATE = range(3)

_FAR = 1e4  # a z this large stands in for infinity
_LOWEST = np.array([-np.inf, -12.0, 1e-12])
_HIGHEST = np.array([np.inf, 35.0, 1.0])


@dataclass(frozen=True)
class Maximum:
    point: Floats
    value: float
    hessian: Floats
    converged: bool


class Likelihood:
    def __init__(self, table: LifeTable, family: Family) -> None:
        solved_at, censored = table.event_positions, table.censored > 0
        if table.successes < 2 or solved_at[-1] - solved_at[0] < 2:
            raise NotEnoughDataError(spread_is_unknown(table))
        self._table, self._family = table, family
        self._d, self._c = table.events[table.events > 0], table.censored[censored]
        self._x = family.axis(np.concatenate([solved_at, solved_at - 1, table.positions[censored]]))
        self._fixed = [LOG_SCALE] if family.fixed_scale else []

    def maximise(self) -> Maximum:
        """Climb from the successes' moments, and again from SR = 1 where that could do better."""
        table, family = self._table, self._family
        x = family.axis(table.event_positions - 0.5)
        mass = -np.diff(table.survival)[table.events > 0]
        mean = np.average(x, weights=mass)
        deviation = np.sqrt(np.average((x - mean) ** 2, weights=mass))
        log_scale = 0.0 if family.fixed_scale else np.log(deviation)
        rate = min(mass.sum(), 0.999) if len(self._c) else 1.0

        found = [self._climb(np.array([mean, log_scale, rate]), self._fixed)]
        location, scale = found[0].point[LOCATION], np.exp(found[0].point[LOG_SCALE])
        if not found[0].converged or family.cdf(table.last_position, location, scale) < 0.99:
            start = np.array([mean + 2 * deviation, log_scale + 0.7 * (not self._fixed), 1.0])
            found.append(self._climb(start, self._fixed))
        best = max(found, key=lambda maximum: maximum.value + 1e-6 * maximum.converged)
        if not best.converged:
            raise NotEnoughDataError(f"the {family.name} likelihood has no clear maximum yet")
        return best

    def interval(self, best: Maximum, index: int, confidence: float) -> Interval:
        """All values of one parameter that a likelihood-ratio test would not reject.

        For location and scale, the test's limit is the one that is exact for the mean of m normal
        values. The usual χ² limit is far too tight for a handful of successes.
        """
        level, m = (1 + confidence) / 2, self._table.successes
        z = special.ndtri(level)
        if index != RATE:
            z = np.sqrt(m * np.log1p(special.stdtrit(m - 1, level) ** 2 / (m - 1)))
        return Interval(self._limit(best, index, -z), self._limit(best, index, z))

    def _limit(self, best: Maximum, index: int, z: float) -> float:
        from scipy.optimize import brentq  # slow to import, and workers never need it

        nearest = best.point

        def excess(value: float) -> float:
            nonlocal nearest
            start = nearest.copy()
            start[index] = value
            profile = self._climb(start, [*self._fixed, index], enough=1e-7)
            nearest = profile.point
            return float(np.sqrt(2 * max(best.value - profile.value, 0)) - abs(z))

        inside = best.point[index]
        step = z / np.sqrt(max(-best.hessian[index, index], 1.0))
        for _ in range(16):
            outside = np.clip(inside + step, _LOWEST[index], _HIGHEST[index])
            if outside == inside:
                return float(inside)
            start = nearest
            if excess(outside) > 0:
                nearest = start
                try:
                    return float(brentq(excess, inside, outside, xtol=1e-4 * abs(step)))
                except ValueError:  # the profile has two branches here: take the wider limit
                    return float(outside)
            inside, step = outside, 2 * step
        return float(np.copysign(np.inf, z))

    def _climb(self, point: Floats, fixed: Sequence[int], enough: float = 1e-10) -> Maximum:
        """Ends once a step would gain less than `enough`."""
        value, gradient, hessian = self._evaluate(point)
        for _ in range(200):
            step = _newton_step(point, gradient, hessian, fixed)
            gain = float(gradient @ step)
            if gain < enough + 1e-14 * abs(value):
                return Maximum(point, value, hessian, converged=True)
            for halvings in range(30):
                trial = (point + step / 2**halvings).clip(_LOWEST, _HIGHEST)
                if (result := self._evaluate(trial))[0] > value:
                    point, (value, gradient, hessian) = trial, result
                    break
            else:
                return Maximum(point, value, hessian, converged=gain < 1e-4)
        return Maximum(point, value, hessian, converged=False)

    @np.errstate(all="ignore")  # a trial point may overflow; it then gets the value −∞
    def _evaluate(self, point: Floats) -> tuple[float, Floats, Floats]:
        """ln L, its gradient and its Hessian."""
        shape, d, c, k = self._family.shape, self._d, self._c, len(self._d)
        scale, rate, successes = np.exp(point[LOG_SCALE]), point[RATE], d.sum()
        z = ((self._x - point[LOCATION]) / scale).clip(-_FAR, _FAR)
        upper, lower, ends = slice(k), slice(k, 2 * k), slice(2 * k, None)

        # F(g) − F(g − 1), from whichever tail is the small one.
        log_cdf, log_sf, right = shape.log_cdf(z), shape.log_sf(z), z[lower] > 0
        large = np.where(right, log_sf[lower], log_cdf[upper])
        small = np.where(right, log_sf[upper], log_cdf[lower])
        log_mass = large + np.log(-np.expm1(small - large))
        log_unsolved = np.logaddexp(np.log1p(-rate), np.log(rate) + log_sf[ends])
        value = successes * np.log(rate) + d @ log_mass + c @ log_unsolved

        # Derivatives of F by location (l) and ln scale (s), each over its term's probability:
        # rows l, s, ll, ls, ss.
        density = np.exp(shape.log_pdf(z) - np.concatenate([log_mass, log_mass, log_unsolved]))
        slope = shape.log_pdf_slope(z)
        bend = 1 + slope * z
        of_f = density * np.array(
            [np.full_like(z, -1 / scale), -z, slope / scale**2, bend / scale, bend * z]
        )
        of_terms = np.hstack([of_f[:, upper] - of_f[:, lower], -rate * of_f[:, ends]])
        by_rate = np.concatenate([np.full(k, 1 / rate), -np.exp(log_cdf[ends] - log_unsolved)])
        scores, weights = np.vstack([of_terms[:2], by_rate]), np.concatenate([d, c])
        ll, ls, ss = of_terms[2:] @ weights
        lr, sr = -of_f[:2, ends] @ c + of_terms[:2, upper] @ d / rate
        hessian = np.array([[ll, ls, lr], [ls, ss, sr], [lr, sr, 0]]) - scores * weights @ scores.T
        if not np.isfinite(value + hessian.sum()):
            return -np.inf, np.zeros(3), -np.eye(3)
        return float(value), scores @ weights, hessian


def _newton_step(point: Floats, gradient: Floats, hessian: Floats, fixed: Sequence[int]) -> Floats:
    """An uphill step that leaves alone the fixed parameters, and SR where it presses on 1."""
    free = [index for index in range(3) if index not in fixed]
    curvature = -hessian.take(free, 0).take(free, 1)
    units = np.sqrt(np.abs(curvature.diagonal())) + 1e-150
    values, vectors = np.linalg.eigh(curvature / units / units[:, None])
    step = np.zeros(3)
    step[free] = vectors @ (gradient[free] / units @ vectors / (np.abs(values) + 1e-10)) / units
    if point[RATE] == 1 and step[RATE] > 0:
        return _newton_step(point, gradient, hessian, [*fixed, RATE])
    return step / max(1.0, float(abs(step[LOG_SCALE])))


def spread_is_unknown(table: LifeTable) -> str:
    """Why these runs say nothing of σ."""
    if table.successes == 0:
        return "no run has succeeded yet"
    if table.successes == 1:
        return "only one run has succeeded"
    where = " and ".join(map(str, table.event_positions))
    return f"all successes came at generation {where}, which shows no spread"

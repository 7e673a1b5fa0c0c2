"""Distributions of t = g + 1 with the form F(t) = G((x − location) / scale), x = ln t or t."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from stopgen._statistics.types import Floats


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

    def axis(self, generation: ArrayLike) -> Floats:
        """x at the end of a generation: −∞ for generation −1, so that F(−1) = 0."""
        t = np.asarray(generation, dtype=np.float64) + 1
        return np.where(t > 0, np.log(np.maximum(t, 1e-300)) if self.logarithmic else t, -np.inf)

    def cdf(self, generation: ArrayLike, location: float, scale: float) -> Floats:
        return np.exp(self.shape.log_cdf((self.axis(generation) - location) / scale))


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

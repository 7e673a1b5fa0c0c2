"""Whether the runs so far are enough."""

from stopgen import _checks
from stopgen._statistics.estimates import Estimates

# With fewer, the profile interval of μ is too often narrow by luck.
FEWEST_FOR_SPREAD = 10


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

"""The asymptotic SR as it is shown: never below what was measured, and with a word on its worth."""

from typing import NamedTuple

from stopgen._statistics.estimates import Estimates
from stopgen._statistics.fit import Fit
from stopgen._statistics.types import Interval
from stopgen._units import Unit


class Asymptote(NamedTuple):
    """The estimate, its interval, and a note that is empty if there is nothing to add."""

    rate: float
    interval: Interval
    note: str


def asymptote_of(estimates: Estimates, fit: Fit, unit: Unit) -> Asymptote:
    """The censored fit's SR, raised to the measured rate where a heavy tail leaves it below."""
    rate, (low, high) = fit.asymptotic_success_rate, fit.asymptotic_success_rate_interval
    table, notes = estimates.table, []
    reach = table.reach_within(estimates.horizon or 0)
    if (measured := float(table.probability(reach))) > rate:
        if f"{rate:.3f}" != f"{measured:.3f}":
            notes.append(f"The fit gives {rate:.3f}, but no limit is below the measured rate.")
        limits = estimates.probability_interval(reach, fit.confidence)
        rate, low, high = measured, max(low, limits.low), max(high, limits.high)
    if estimates.success_rate is None:
        high = 1.0
        notes.append(f"Too few runs went past {unit.at(reach)} to rule out later successes.")
    elif (longer := fit.suggested_horizon) is not None:
        notes.append(
            "The horizon is too short to tell it, as successes may still come later. The measured "
            f"success rate stands. For SR, try a horizon of {unit.brief(longer)}."
        )
    return Asymptote(rate, Interval(low, high), " ".join(notes))

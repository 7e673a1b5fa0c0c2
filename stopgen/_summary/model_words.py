"""What the lognormal model's figures mean, in a few words each."""

import math

from stopgen._units import Unit


def model_notes(mu: float, sigma: float, asymptote_note: str, unit: Unit) -> dict[str, str]:
    """By the figures' labels. `mu` is in this very unit."""
    median = math.exp(mu)
    half = max(round(median) - 1, 0) if unit is Unit.GENERATIONS else float(f"{median:.2g}")
    limit = "The share of runs that would succeed with no horizon."
    return {
        "μ": f"The log of the time to success: by the fit, half come by {unit.at(half)}.",
        "σ": f"Its spread: two thirds come within a factor of {math.exp(sigma):,.1f} of that.",
        "Asymptotic SR": f"{limit} {asymptote_note}".strip(),
    }

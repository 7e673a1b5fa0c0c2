"""What a user can read from an object, as plain data."""

import dataclasses
from collections.abc import Mapping

from stopgen import Estimator, Fit, Outcome

_CALLS = {
    Estimator: lambda estimator: {
        "figures": [estimator.runs, estimator.successes, estimator.horizon, estimator.success_rate],
        "at 20": [estimator.probability(20), estimator.epsilon(20)],
        "interval": estimator.success_rate_interval(),
        "fit": estimator.fit(),
    },
    Fit: lambda fit: {
        "intervals": [fit.mu_interval, fit.sigma_interval, fit.asymptotic_success_rate_interval],
        "identified": [fit.identified, fit.suggested_horizon],
        "model": [fit.probability(20), fit.epsilon(20), fit.cap(0.05)],
    },
}


def reading(thing):
    """Its public fields all the way down, and the answers of its methods."""
    if isinstance(thing, Outcome):
        return str(thing)
    if isinstance(thing, Mapping):
        return {str(key): reading(value) for key, value in thing.items()}
    if isinstance(thing, list | tuple):
        return [reading(value) for value in thing]
    parts = _CALLS[type(thing)](thing) if type(thing) in _CALLS else {}
    if dataclasses.is_dataclass(thing):
        names = (field.name for field in dataclasses.fields(thing))
        parts |= {name: getattr(thing, name) for name in names if not name.startswith("_")}
    return reading(parts) if parts else thing

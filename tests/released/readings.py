"""What a user can read from an object, as plain data."""

import dataclasses
from collections.abc import Mapping

from stopgen import Curve, Estimator, Fit, Outcome

_WORDING = {"cap_reason", "reason", "verdict", "warnings"}
_CALLS = {
    Curve: lambda curve: {
        "facts": [curve.direction, curve.resolution, curve.unit],
        "points": [str(part.tolist()) for part in (curve.generations, curve.best, curve.median)],
    },
    Estimator: lambda estimator: {
        "figures": [estimator.runs, estimator.successes, estimator.horizon, estimator.success_rate],
        "at 20": [estimator.probability(20), estimator.epsilon(20)],
        "interval": estimator.success_rate_interval(),
        "early": estimator.probability(estimator.horizon // 3),
        "fit": None if estimator.mu is None else estimator.fit(),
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
    parts = next((call(thing) for kind, call in _CALLS.items() if isinstance(thing, kind)), {})
    if dataclasses.is_dataclass(thing):
        names = (field.name for field in dataclasses.fields(thing))
        parts |= {name: getattr(thing, name) for name in names if is_public(name)}
    return reading(parts) if parts else thing


def is_public(name):
    """A record has two undocumented fields for stopgen's own use, whose names have changed."""
    return not name.startswith("_") and not name.endswith(("reported_generation", "position"))


def figures(data):
    """A result's plain data without its wording."""
    if isinstance(data, dict):
        return {key: figures(value) for key, value in data.items() if key not in _WORDING}
    return [figures(value) for value in data] if isinstance(data, list) else data

"""How well the lognormal fits, and how other families compare, allowing for censoring."""

from dataclasses import dataclass, replace

import numpy as np

from stopgen._errors import NotEnoughDataError
from stopgen._statistics import special
from stopgen._statistics.fit import Fit, modelled_probabilities, modelled_quantile
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.likelihood import FAMILIES, Likelihood
from stopgen._statistics.types import Floats, Ints

_SMALLEST_BIN = 7
_PARAMETERS = ("mu", "sigma", "asymptotic_success_rate")


@dataclass(frozen=True)
class ChiSquare:
    """Pearson's test of the censored lognormal fit. The unsolved runs are one of the `bins`."""

    statistic: float
    bins: int
    degrees_of_freedom: int
    p_value: float


def chi_square(table: LifeTable, fit: Fit) -> ChiSquare | None:
    """Σ (O − E)² / E over bins of at least 7 successes; None if there can be no test.

    A bin expects the model's probability of its generations, times the runs that censoring let
    reach them. The runs left unsolved are the last bin. If all runs were solved there is no such
    bin and SR is not a free parameter, so the degrees of freedom are the same.

    Those degrees of freedom are right for parameters fitted to the bins, and `fit` is to the runs.
    So the part of the residuals that refitting would remove is taken out, as Dzhaparidze and
    Nikulin do. Otherwise a true lognormal is rejected up to twice as often as the level says.
    """
    if table.at_level is not None:  # shares of stopped runs are no counts to test
        return None
    ends = _ends_of_bins(table, fit)
    bins = len(ends) + 1
    if (freedom := bins - len(_PARAMETERS) - 1) < 1:
        return None
    observed = np.diff(_successes_by(table, ends), prepend=0, append=table.runs)
    expected = _expected(table, fit, ends)
    nudged = (replace(fit, **{name: getattr(fit, name) * (1 - 1e-6)}) for name in _PARAMETERS)
    slopes = np.array([_expected(table, each, ends) - expected for each in nudged]) * 1e6
    scale = np.sqrt(np.maximum(expected, 1e-9))
    residuals, directions = (observed - expected) / scale, (slopes / scale).T
    residuals -= directions @ np.linalg.lstsq(directions, residuals, rcond=None)[0]
    statistic = float(residuals @ residuals)
    return ChiSquare(statistic, bins, freedom, float(special.chdtrc(freedom, statistic)))


def aic_by_family(table: LifeTable) -> dict[str, float]:
    """Akaike's criterion, lowest first, of each family that can be fitted with its own SR."""
    scores = {}
    for family in FAMILIES:
        try:
            best = Likelihood(table, family).maximise()
        except NotEnoughDataError:
            continue
        scores[family.name] = 2 * (len(_PARAMETERS) - family.fixed_scale) - 2 * best.value
    return dict(sorted(scores.items(), key=lambda item: item[1]))


def _expected(table: LifeTable, fit: Fit, ends: Ints) -> Floats:
    so_far = np.interp(modelled_probabilities(fit, ends), *_successes_by_probability(table, fit))
    return np.diff(so_far, prepend=0, append=table.runs)


def _successes_by_probability(table: LifeTable, fit: Fit) -> tuple[Floats, Floats]:
    """The modelled P at each row of the table, and the successes expected by then."""
    modelled = np.append(0, modelled_probabilities(fit, table.positions))
    outlasting = np.maximum(table.at_risk - table.events, 1)
    allowed = table.runs * np.append(1, np.cumprod(1 - table.censored / outlasting)[:-1])
    return modelled, np.append(0, np.cumsum(np.diff(modelled) * allowed))


def _ends_of_bins(table: LifeTable, fit: Fit) -> Ints:
    """About 2 m^0.4 bins (Moore's rule) that expect equal counts, and hold from 7 to twice that.

    Edges taken from the successes alone reject a true lognormal too often. Edges from the model
    alone would, where it is far off, leave all the successes in too few bins for a test. Where
    successes come only a whole population apart, an edge between two steps would expect too many.
    """
    m, last, so_far = table.successes, table.last_position, np.cumsum(table.events)
    size = max(m**0.6 / 2, _SMALLEST_BIN)
    modelled, expected = _successes_by_probability(table, fit)
    solved_at = table.event_positions
    step = max(int(np.gcd.reduce(np.diff(solved_at))), 1)
    ends: list[int] = []
    taken = level = 0.0
    while True:
        level = np.interp(np.interp(level, modelled, expected) + size, expected, modelled)
        rows = so_far.searchsorted(np.minimum([taken + _SMALLEST_BIN, taken + 2 * size], m))
        end = modelled_quantile(fit, level / fit.asymptotic_success_rate, last)
        end = int(np.clip(end + (solved_at[0] - end) % step, *table.positions[rows]))
        taken, level = float(_successes_by(table, np.array(end))), fit.probability(end)
        if m - taken < _SMALLEST_BIN:
            return np.array([*ends, last], dtype=np.int64)
        ends.append(end)


def _successes_by(table: LifeTable, positions: Ints) -> Floats:
    rows = table.positions.searchsorted(positions, side="right")
    result: Floats = np.append(0, np.cumsum(table.events))[rows]
    return result

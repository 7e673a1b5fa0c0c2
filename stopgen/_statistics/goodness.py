"""How well the lognormal fits, and how other families compare, allowing for censoring."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from stopgen._errors import NotEnoughDataError
from stopgen._statistics.families import FAMILIES
from stopgen._statistics.fit import Fit
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.likelihood import Likelihood
from stopgen._statistics.types import Ints

_SMALLEST_BIN = 7
_PARAMETERS = 3  # μ, σ and SR


@dataclass(frozen=True)
class ChiSquare:
    """Pearson's test of the censored lognormal fit. The unsolved runs are one of the `bins`."""

    statistic: float
    bins: int
    degrees_of_freedom: int
    p_value: float


def chi_square(table: LifeTable, fit: Fit) -> ChiSquare | None:
    """Σ (O − E)² / E over bins of at least 7 successes; None if they leave no degree of freedom.

    A bin expects the model's probability of its generations, times the runs that censoring let
    reach them. The runs left unsolved are the last bin. If all runs were solved there is no such
    bin and SR is not a free parameter, so the degrees of freedom are the same.
    """
    last_rows = _last_rows_of_bins(table)
    bins = len(last_rows) + 1
    if (freedom := bins - _PARAMETERS - 1) < 1:
        return None
    modelled = fit._probabilities(table.generations)
    outlasting = np.maximum(table.at_risk - table.events, 1)
    allowed = table.runs * np.append(1, np.cumprod(1 - table.censored / outlasting)[:-1])
    expected_so_far = np.cumsum(np.diff(modelled, prepend=0) * allowed)

    observed = np.diff(np.cumsum(table.events)[last_rows], prepend=0)
    expected = np.diff(expected_so_far[last_rows], prepend=0)
    unsolved, expected_unsolved = table.runs - table.successes, table.runs - expected.sum()
    statistic = float(((observed - expected) ** 2 / np.maximum(expected, 1e-9)).sum())
    statistic += float((unsolved - expected_unsolved) ** 2 / max(expected_unsolved, 1e-9))
    return ChiSquare(statistic, bins, freedom, float(special.chdtrc(freedom, statistic)))


def aic_by_family(table: LifeTable) -> dict[str, float]:
    """Akaike's criterion, lowest first, of each family that can be fitted with its own SR."""
    scores = {}
    for family in FAMILIES:
        try:
            best = Likelihood(table, family).maximise()
        except NotEnoughDataError:
            continue
        scores[family.name] = 2 * (_PARAMETERS - family.fixed_scale) - 2 * best.value
    return dict(sorted(scores.items(), key=lambda item: item[1]))


def _last_rows_of_bins(table: LifeTable) -> Ints:
    """About 2 m^0.4 bins of equal counts (Moore's rule). The last takes what is left over."""
    size = max(_SMALLEST_BIN, math.ceil(table.successes**0.6 / 2))
    so_far, taken, rows = np.cumsum(table.events), 0.0, []
    while so_far[-1] - taken >= size:
        rows.append(int(so_far.searchsorted(taken + size)))
        taken = so_far[rows[-1]]
    return np.array([*rows[:-1], len(so_far) - 1], dtype=np.int64)

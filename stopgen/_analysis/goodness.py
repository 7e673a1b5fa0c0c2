"""The part of a report on whether the lognormal fits."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from stopgen._analysis.tables import Table
from stopgen._statistics.fit import Fit
from stopgen._statistics.goodness import ChiSquare, aic_by_family, chi_square
from stopgen._statistics.life_table import LifeTable

_LEVEL = 0.05
_CLEAR_AIC_GAP = 2


@dataclass(frozen=True)
class Goodness:
    """`aic` is lowest first. `chi_square` is None with fewer than four bins of successes."""

    chi_square: ChiSquare | None
    aic: Mapping[str, float]
    verdict: str


def goodness_of(table: LifeTable, fit: Fit) -> Goodness:
    test, aic = chi_square(table, fit), aic_by_family(table)
    if table.at_level is not None:
        verdict = "Runs were stopped by their fitness, so χ² cannot test the lognormal, and AIC "
        return Goodness(None, aic, verdict + "is too rough to choose a family by.")
    if test is None:
        verdict = "There are too few successes to test the lognormal"
    else:
        verdict = (
            "The lognormal is rejected"
            if test.p_value < _LEVEL
            else "The lognormal is not rejected"
        )
        p_value = "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.3f}"
        verdict += f" (χ² = {test.statistic:.1f}, df = {test.degrees_of_freedom}, {p_value})"
    best, *others = aic
    if aic["lognormal"] - aic[best] > _CLEAR_AIC_GAP:
        verdict += f". By AIC, the {best} fits better."
    elif all(aic[other] - aic[best] > _CLEAR_AIC_GAP for other in others):
        verdict += ". By AIC, it is the best of these families."
    else:
        verdict += ". By AIC, no other family is clearly better."
    return Goodness(test, aic, verdict)


def goodness_tables(goodness: Goodness) -> Iterator[Table]:
    least = min(goodness.aic.values())
    rows = [(family, aic, round(aic - least, 1)) for family, aic in goodness.aic.items()]
    yield Table("Goodness of fit", ["", "AIC", "ΔAIC"], rows, goodness.verdict)
    if test := goodness.chi_square:
        row = "lognormal", test.statistic, test.bins, test.degrees_of_freedom, test.p_value
        yield Table("Pearson's test", ["", "χ²", "Bins", "df", "p"], [row])

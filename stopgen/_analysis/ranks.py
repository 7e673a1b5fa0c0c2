"""Two-sided rank tests of a metric, with Vargha and Delaney's effect size."""

from dataclasses import dataclass

import numpy as np

from stopgen._statistics.types import Floats


@dataclass(frozen=True)
class RankTest:
    """`effect_size` is A: the chance that this side's value is the higher, with ties as halves."""

    effect_size: float
    statistic: float
    p_value: float


def against_sample(values: Floats, others: Floats) -> RankTest:
    """The Mann-Whitney U test."""
    from scipy import stats  # slow to import

    if (values == others[0]).all() and (others == others[0]).all():
        return RankTest(0.5, len(values) * len(others) / 2, 1.0)
    u, p_value = stats.mannwhitneyu(values, others)
    return RankTest(float(u) / (len(values) * len(others)), float(u), float(p_value))


def against_baseline(values: Floats, baseline: float) -> RankTest:
    """Wilcoxon's signed-rank test of the differences from one value."""
    from scipy import stats

    effect = float(np.mean(values > baseline) + np.mean(values == baseline) / 2)
    differences = values[values != baseline] - baseline
    if len(differences) == 0:
        return RankTest(effect, 0.0, 1.0)
    statistic, p_value = stats.wilcoxon(differences)
    return RankTest(effect, float(statistic), float(p_value))

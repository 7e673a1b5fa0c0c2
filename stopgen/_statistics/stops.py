"""What the runs that a rule stopped would have done, judged by those that it let go on.

Kaplan-Meier would credit stuck runs with the successes of healthy ones. But a coin alone decides
which flagged runs go on, so those audit runs are a fair sample of the stopped ones.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from scipy import special

from stopgen._statistics.tally import arrays, tally
from stopgen._statistics.types import Floats, Ints

AuditEnd = Literal["solved", "gave_up", "censored"]

_GRID_POINTS = 24
_RISK_UNIT = 1e-9  # risks are summed as whole numbers, so that a run can be taken out exactly


@dataclass
class Stops:
    """The runs that a rule flagged. A negative `weight` takes a run back out.

    Attributes:
        stopped: By the generation of the stop, and the cap that the run had.
        went_on: Audit runs, by the generation of the flag, the last one, and how they ended.
        sums: Of the risks that rules stated, and of the flagged runs whose rule stated none.
    """

    stopped: Counter[tuple[int, int]] = field(default_factory=Counter)
    went_on: Counter[tuple[int, int, AuditEnd]] = field(default_factory=Counter)
    sums: Counter[str] = field(default_factory=Counter)

    def add_risk(self, risk: float | None, weight: int) -> None:
        """Add a run's chance of being flagged short of a success; None if its rule cannot say."""
        if risk is None:
            tally(self.sums, "unstated", weight)
        elif units := round(risk / _RISK_UNIT):
            tally(self.sums, "risk", weight * units)

    @property
    def expected_recoveries(self) -> float | None:
        """How many flagged runs would succeed, by the rules' own word."""
        return None if self.sums["unstated"] else self.sums["risk"] * _RISK_UNIT

    def audits(self, end: AuditEnd) -> Counter[int]:
        """The audit runs that ended in this way, by their last generation."""
        result: Counter[int] = Counter()
        for (_, last, how), runs in self.went_on.items():
            if how == end:
                result[last] += runs
        return result

    def parts(self) -> tuple[Counter[Any], ...]:
        return self.stopped, self.went_on, self.sums


def recovery(stops: Stops, level: float | None = None) -> tuple[Ints, Floats]:
    """Generations, and the chance that a stopped run would have succeeded by each.

    The chance is a beta posterior's mean, or its quantile at `level`. Where the rules stated their
    risk, the prior has that as its mean, and weighs as much as one recovery does. Where they did
    not, this is the audit runs' own share, with Clopper and Pearson's limits.
    """
    pairs, runs = arrays(stops.stopped)
    flagged_at, last = pairs[:, 0], int(pairs[:, 1].max())
    shares = runs / runs.sum()

    def prior_timing(generations: Ints) -> Floats:
        """Evenly in ln t, from each stop to the last cap."""
        elapsed = np.log((generations[:, None] + 1) / (flagged_at + 1))
        timing: Floats = np.clip(elapsed / np.log((last + 1) / (flagged_at + 1)), 0, 1) @ shares
        return timing

    solved_at, solved = arrays(stops.audits("solved"))
    spaced = np.geomspace(flagged_at.min() + 1, last, _GRID_POINTS).round().astype(np.int64)
    grid = np.union1d(spaced, solved_at[solved_at <= last])
    recovered = (grid[:, None] >= solved_at) @ solved
    # An audit run that was cut short counts for the part of the wait that it showed.
    cut_at, cut = arrays(stops.audits("censored"))
    audits = solved.sum() + stops.audits("gave_up").total() + prior_timing(cut_at) @ cut

    alpha, beta = _prior(stops)
    mass, total = recovered + alpha * prior_timing(grid), audits + alpha + beta
    if level is None:
        return grid, mass / max(total, 1e-9)
    if level > 0.5:  # one more recovery, as soon as it could come
        mass = recovered + (grid[:, None] > flagged_at) @ shares
        return grid, _quantile(mass, audits + beta - recovered, level)
    return grid, _quantile(mass, total - mass + 1 - alpha, level)


def _prior(stops: Stops) -> tuple[float, float]:
    if not (expected := stops.expected_recoveries):
        return 0.0, 0.0
    chance = min(expected / (stops.stopped.total() + stops.went_on.total()), 0.5)
    return 1.0, 1 / chance - 1


def _quantile(alpha: Floats, beta: Floats, level: float) -> Floats:
    inside = special.betaincinv(np.maximum(alpha, 1e-9), np.maximum(beta, 1e-9), level)
    return np.maximum.accumulate(np.where(alpha < 1e-9, 0, np.where(beta < 1e-9, 1, inside)))

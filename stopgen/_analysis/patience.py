"""The part of a plan on how long to wait for an improvement."""

from typing import NamedTuple

import numpy as np

from stopgen._analysis.fair_sample import left_alone
from stopgen._criteria.terms import Terms
from stopgen._curves.curve import SIGN, Curve
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._statistics.order import tolerance_limit, values_needed
from stopgen._statistics.types import Ints
from stopgen._text import plural


class Patience(NamedTuple):
    """The patience that meets ε at the confidence, the one that does on average, and why."""

    sure: int | None
    on_average: int | None
    reason: str


def patience_for(runs: RunSet, terms: Terms) -> Patience | None:
    """From the longest stall of each success; None if the runs have no curves."""
    if "curve" not in runs.columns.optional:
        return None
    if terms.error != "relative":
        return Patience(None, None, "it is given only for the relative error")
    columns = left_alone(runs)
    whole = columns.ended_as(Outcome.SOLVED, Outcome.GAVE_UP) | (columns.generation >= runs.horizon)
    if (cut := int((~whole).sum())) > terms.epsilon * len(whole):
        return Patience(None, None, f"{plural(cut, 'run')} ended early, which hides long stalls")
    solved = columns.take(columns.ended_as(Outcome.SOLVED))
    curves = solved.curves()
    if any(curve is not None and curve.direction is None for curve in curves):
        return Patience(None, None, "it needs to know which fitness is better: give --direction")

    stalls = np.array([*map(longest_stall, curves, solved.generation.tolist())], dtype=np.int64)
    sure, on_average = (tolerance_limit(stalls, terms.epsilon, c) for c in (terms.confidence, None))
    seen = plural(len(stalls), "success")
    if sure is not None:
        reason = f"{int((stalls > sure).sum()):,} of {seen} stalled for longer"
    else:
        reason = f"{seen}, of {values_needed(terms.epsilon, terms.confidence):,} needed"
        if on_average is None:
            reason += f", or {values_needed(terms.epsilon, None):,} to meet ε on average"
    if len(whole) < len(runs):
        reason += "; only runs that no cap or stop could end are counted"
    if gave_up := int(columns.ended_as(Outcome.GAVE_UP).sum()):
        reason += f"; what was lost where {plural(gave_up, 'run')} gave up comes on top of ε"
    return Patience(sure, on_average, reason)


def longest_stall(curve: Curve | None, solved_at: int) -> int:
    """The least patience with which `Stagnation` lets this run reach its success."""
    if curve is None:
        return max(solved_at, 1)
    gains = _gains(curve, solved_at)
    hidden = min(curve.resolution - 1, solved_at)  # thinning can hide a stall this long
    return max(int(np.diff(gains, append=solved_at).max(initial=1)), hidden)


def effect_of_patience(runs: RunSet, patience: int) -> tuple[float, float]:
    """The shares of the compute and the successes that it would have cost the unstopped runs."""
    columns = left_alone(runs)
    ends = np.minimum(columns.generation, runs.horizon)
    stops, solved = ends.copy(), columns.ended_as(Outcome.SOLVED)
    for row, curve in enumerate(columns.curves()):
        if curve is not None:
            gains = _gains(curve, ends[row])
            stalls = gains[np.diff(gains, append=ends[row]) > patience]
            stops[row] = stalls[0] + patience if len(stalls) else ends[row]
    spent, whole = (int(runs.unit.cost_of(each[ends >= 0]).sum()) for each in (stops, ends))
    return 1 - spent / whole, float((stops < ends)[solved].mean())


def _gains(curve: Curve, end: int) -> Ints:
    """Where the best fitness improved, before this position."""
    known = ~np.isnan(curve.best) & (curve.generations < end)
    errors = np.minimum.accumulate(SIGN[curve.direction or "min"] * curve.best[known])
    return curve.generations[known][np.unique(errors, return_index=True)[1][::-1]]

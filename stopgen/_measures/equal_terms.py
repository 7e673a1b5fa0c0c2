"""Puts set-ups on equal terms: one unit of cost, and each run as it stood at one cost."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from stopgen._curves.costs import amount_at
from stopgen._measures.effort import evaluation_cost
from stopgen._runs.recasting import (
    EQUAL_COSTS,
    amounts_of,
    at_their_ends,
    can_recount,
    recount,
    with_horizon,
)
from stopgen._runs.run_set import RunSet
from stopgen._statistics.types import Floats
from stopgen._units import Unit

_CURVES_FOR_A_PACE = 30
_CLEARLY = 3  # standard errors


class EqualTerms(NamedTuple):
    """How set-ups are counted.

    Attributes:
        cap: The user's, in `unit`.
        generations: The user's cap instead, if it is in generations and the unit had to change.
        is_unfair: Whether generations are counted though they differ in cost.
        lacks_costs: Whether they are counted only because some runs record no evaluations.
    """

    unit: Unit
    cap: int | None
    warnings: tuple[str, ...] = ()
    generations: int | None = None
    is_unfair: bool = False
    lacks_costs: bool = False

    def are_fair_to(self, *set_ups: RunSet) -> bool:
        """Whether the unit is known to cost the same in these, or is the user's own choice."""
        if not self.lacks_costs:
            return True
        least, most = _costs_of_a_generation(set_ups)
        return all(map(evaluation_cost, set_ups)) and most <= EQUAL_COSTS * least

    def counted(self, runs: RunSet) -> RunSet:
        if self.generations is not None and self.generations < runs.horizon:
            runs = with_horizon(runs, self.generations)
        return recount(runs, self.unit)


def terms_for(
    blocks: Sequence[Sequence[RunSet]], unit: str | None, cap: float | None = None
) -> EqualTerms:
    """The user's unit, or the runs' own. Generations give way to evaluations if they are unfair."""
    everything = [runs for block in blocks for runs in block]
    others = (runs.unit for runs in everything if runs.unit is not Unit.GENERATIONS)
    chosen = next(others, Unit.GENERATIONS) if unit is None else Unit.named(unit)
    limit = None if cap is None else chosen.checked("cap", cap)
    if chosen is not Unit.GENERATIONS or max(map(len, blocks)) < 2:
        return EqualTerms(chosen, limit)

    has_evaluations = all(map(_has_evaluations, everything))
    least, most = max(map(_costs_of_a_generation, blocks), key=lambda pair: pair[1] / pair[0])
    lacks_costs = unit is None and not has_evaluations
    if most <= EQUAL_COSTS * least:
        return EqualTerms(chosen, limit, lacks_costs=lacks_costs)
    one, other = (f"{cost:,.{int(most < 20)}f}" for cost in (least, most))
    differ = f"A generation costs {one} evaluations in one set-up and {other} in another"
    if unit is None and has_evaluations:
        changed = f"{differ}, so they are compared by evaluations."
        return EqualTerms(Unit.EVALUATIONS, None, (changed,), generations=limit)
    advice = "Give --unit evaluations." if has_evaluations else "Some runs record no evaluations."
    unfair = f"{differ}, so counting generations favours the costlier. {advice}"
    return EqualTerms(chosen, limit, (unfair,), is_unfair=True, lacks_costs=lacks_costs)


def _has_evaluations(runs: RunSet) -> bool:
    """Totals that do not grow with the generation say nothing of what a success cost."""
    is_flat = runs.counts.solved and runs.columns.costs("evaluations").is_flat()
    return can_recount(runs, Unit.EVALUATIONS) and not is_flat


class _Mean(NamedTuple):
    """The evaluations of a generation, with their standard error."""

    value: float
    error: float


def _costs_of_a_generation(block: Sequence[RunSet]) -> tuple[float, float]:
    """The least and the most, over runs of one length. Both are 1 unless they clearly differ.

    Where runs keep an uneven pace, equal totals may hide a difference that curves show half way.
    """
    known = [recount(runs, Unit.GENERATIONS) for runs in block]
    length = min(
        int(np.median(runs.columns.position.clip(0))) if len(runs) else 0 for runs in known
    )
    for cost_of, generation in (_cost_by_totals, length), (_cost_by_curves, length // 2):
        costs = [cost for runs in known if (cost := cost_of(runs, generation))]
        for least, most in product(sorted(costs), sorted(costs, reverse=True)):
            is_clear = most.value - least.value > _CLEARLY * math.hypot(least.error, most.error)
            if is_clear and most.value > EQUAL_COSTS * least.value:
                return least.value, most.value
    return 1, 1


def _cost_by_totals(runs: RunSet, generation: int) -> _Mean | None:
    columns = runs.columns
    if (cost := evaluation_cost(runs) or columns.costs("evaluations").mean()) is None:
        return None
    mean = float(cost.through(generation)) / (generation + 1)
    # Each run's pace against the others' shows how far chance may have moved that.
    paces = columns.evaluations() / cost.through(columns.position.clip(0))
    return _Mean(mean, 0.0 if runs.population else mean * _standard_error(paces[paces > 0]))


def _cost_by_curves(runs: RunSet, generation: int) -> _Mean | None:
    curves = filter(None, runs.columns.curves()[:_CURVES_FOR_A_PACE])
    spent = np.array([amount_at(curve, Unit.EVALUATIONS, generation) for curve in curves])
    known = spent[spent > 0] / (generation + 1)
    return _Mean(float(known.mean()), _standard_error(known)) if len(known) else None


def _standard_error(values: Floats) -> float:
    return math.sqrt(values.var(ddof=1) / len(values)) if len(values) > 1 else 0.0


def whole_runs(runs: RunSet) -> RunSet:
    """With each run that ran on taken at its end, and not at its success."""
    return replace(runs, columns=at_their_ends(runs.columns))


def spent_in(runs: RunSet, unit: Unit) -> Floats:
    """What each run had cost when it was measured, which can be past its horizon."""
    return np.fmax(amounts_of(runs, unit), runs.columns.position if unit is runs.unit else -1)

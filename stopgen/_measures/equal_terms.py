"""Puts set-ups on equal terms: one unit of cost, and each run as it stood at one cost."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stopgen._measures.effort import evaluation_cost
from stopgen._runs.recasting import amounts_of, at_their_ends, can_recount, recount, with_horizon
from stopgen._runs.run_set import RunSet
from stopgen._statistics.types import Floats, Ints
from stopgen._units import Unit

_EQUAL_COSTS = 1.05  # up to this ratio, as the evaluations of a generation vary by chance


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
        return all(map(evaluation_cost, set_ups)) and most <= _EQUAL_COSTS * least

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

    has_evaluations = all(can_recount(runs, Unit.EVALUATIONS) for runs in everything)
    least, most = max(map(_costs_of_a_generation, blocks), key=lambda pair: pair[1] / pair[0])
    lacks_costs = unit is None and not has_evaluations
    if most <= _EQUAL_COSTS * least:
        return EqualTerms(chosen, limit, lacks_costs=lacks_costs)
    differ = f"A generation costs {least:,.0f} evaluations in one set-up and {most:,.0f} in another"
    if unit is None and has_evaluations:
        changed = f"{differ}, so they are compared by evaluations."
        return EqualTerms(Unit.EVALUATIONS, None, (changed,), generations=limit)
    advice = "Give --unit evaluations." if has_evaluations else "Some runs record no evaluations."
    unfair = f"{differ}, so counting generations favours the costlier. {advice}"
    return EqualTerms(chosen, limit, (unfair,), is_unfair=True, lacks_costs=lacks_costs)


def slack(unit: Unit) -> float:
    """The share of a budget that counts as all of it, since whole generations never fill one."""
    return 1 if unit is Unit.GENERATIONS else 1 / _EQUAL_COSTS


def _costs_of_a_generation(block: Sequence[RunSet]) -> tuple[float, float]:
    """The least and the most, on average over runs of one length, among those that tell."""
    known = [recount(runs, Unit.GENERATIONS) for runs in block]
    length = min(
        int(np.median(runs.columns.position.clip(0))) if len(runs) else 0 for runs in known
    )
    costs = [
        float(cost.through(length)) / (length + 1)
        for runs in known
        if (cost := evaluation_cost(runs))
    ]
    return min(costs, default=1), max(costs, default=1)


def position_at(runs: RunSet, unit: Unit, cost: int | Ints) -> Floats:
    """Where each run stood at a cost, in the unit of its curve, if its pace was even.

    Args:
        runs: With none that ran on.
        cost: One, or a column of several, for which there is then a row each.
    """
    if unit is runs.unit:
        return np.asarray(cost + np.zeros(len(runs)))
    share = unit.cost_of(cost) / np.maximum(unit.cost_of(amounts_of(runs, unit)), 1)
    spent = np.floor(share * runs.unit.cost_of(runs.columns.position) + 1e-9)
    return np.asarray(spent - runs.unit.cost_of(0))


def even_pace_warning(unit: Unit) -> str:
    return (
        f"The fitness at equal {unit.public} is read from each run's curve, as if the run had "
        "kept an even pace. That is an estimate, unless all its generations cost the same. For "
        f'exact values, run with unit="{unit.public}".'
    )


def whole_runs(runs: RunSet) -> RunSet:
    """With each run that ran on taken at its end, and not at its success."""
    return replace(runs, columns=at_their_ends(runs.columns))


def spent_in(runs: RunSet, unit: Unit) -> Floats:
    """What each run had cost when it was measured, which can be past its horizon."""
    return np.fmax(amounts_of(runs, unit), runs.columns.position if unit is runs.unit else -1)

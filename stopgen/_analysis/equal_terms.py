"""Puts set-ups on equal terms: one unit of cost, one cap and one target."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stopgen._analysis.common import evaluation_cost, reach_of
from stopgen._readers.options import ReadOptions
from stopgen._runs.record import Outcome
from stopgen._runs.recounting import can_recount, recount
from stopgen._runs.run_set import RunSet, with_horizon
from stopgen._units import Unit

_EQUAL_COSTS = 1.05  # up to this ratio, as the evaluations of a generation vary by chance


class Terms(NamedTuple):
    """How set-ups are counted.

    Attributes:
        cap: The user's, in `unit`.
        generations: The user's cap instead, if it is in generations and the unit had to change.
        is_unfair: Whether generations are counted though they seem to differ in cost.
    """

    unit: Unit
    cap: int | None
    generations: int | None
    warnings: tuple[str, ...]
    is_unfair: bool = False

    def counted(self, runs: RunSet) -> RunSet:
        if self.generations is not None and self.generations < runs.horizon:
            runs = with_horizon(runs, self.generations)
        return recount(runs, self.unit)


def unit_apart(options: ReadOptions) -> tuple[str | None, ReadOptions]:
    """The unit, and the options to read with. Runs that a reader recounts lose their curves."""
    rest = options.copy()
    return rest.get("unit") if rest.get("horizon") is not None else rest.pop("unit", None), rest


def slack(unit: Unit) -> float:
    """The share of a budget that counts as all of it, since whole generations never fill one."""
    return 1 if unit is Unit.GENERATIONS else 1 / _EQUAL_COSTS


def terms_for(
    blocks: Sequence[Sequence[RunSet]], unit: str | None, cap: float | None = None
) -> Terms:
    """The user's unit, or the runs' own. Generations give way to evaluations if they are unfair."""
    everything = [runs for block in blocks for runs in block]
    others = (runs.unit for runs in everything if runs.unit is not Unit.GENERATIONS)
    chosen = next(others, Unit.GENERATIONS) if unit is None else Unit.named(unit)
    limit = None if cap is None else chosen.checked("cap", cap)
    if chosen is not Unit.GENERATIONS or max(map(len, blocks)) < 2:
        return Terms(chosen, limit, None, ())

    has_evaluations = all(can_recount(runs, Unit.EVALUATIONS) for runs in everything)
    least, most = max(map(_costs_of_a_generation, blocks), key=lambda pair: pair[1] / pair[0])
    if most <= _EQUAL_COSTS * least:
        assumed = (
            "Not all of these runs record evaluations, so the comparison assumes that a "
            "generation costs the same in each set-up."
        )
        if has_evaluations:
            return Terms(chosen, limit, None, ())
        if name := next(filter(None, map(_differing_population, blocks)), None):
            assumed += (
                f" But {name} differs, which favours the larger: report each run's evaluations, "
                "or give the table a column of them."
            )
        return Terms(chosen, limit, None, (assumed,), is_unfair=name is not None)
    differ = f"A generation costs {least:,.0f} evaluations in one set-up and {most:,.0f} in another"
    if unit is None and has_evaluations:
        changed = f"{differ}, so they are compared by evaluations."
        return Terms(Unit.EVALUATIONS, None, limit, (changed,))
    advice = "Give --unit evaluations." if has_evaluations else "Some runs record no evaluations."
    unfair = f"{differ}, so counting generations favours the costlier. {advice}"
    return Terms(chosen, limit, None, (unfair,), is_unfair=True)


def _differing_population(block: Sequence[RunSet]) -> str | None:
    """A factor that sounds like the population's size, and is not the same for all."""
    names = (name for name in block[0].factors if name.casefold().startswith("pop"))
    return next((n for n in names if len({repr(runs.factors.get(n)) for runs in block}) > 1), None)


def _costs_of_a_generation(block: Sequence[RunSet]) -> tuple[float, float]:
    """The least and the most, on average over runs of one length, among those that tell."""
    known = [recount(runs, Unit.GENERATIONS) for runs in block]
    length = min(
        int(np.median(runs.columns.generation.clip(0))) if len(runs) else 0 for runs in known
    )
    costs = [
        float(cost.through(length)) / (length + 1)
        for runs in known
        if (cost := evaluation_cost(runs))
    ]
    return min(costs, default=1), max(costs, default=1)


def common_cap(set_ups: Sequence[RunSet], cap: int | None) -> int:
    """How far the successes of all can be counted. Refuses a `cap` beyond that."""
    for runs in set_ups:
        if not runs.estimates.runs:
            raise ValueError(f"{runs.name} has no runs to compare")
    # Where every run was solved, a later cap would have changed nothing.
    bounded = [runs for runs in set_ups if runs.estimates.successes < runs.estimates.runs]
    return _least([(reach_of(runs), runs) for runs in bounded], cap, max(map(reach_of, set_ups)))


def common_end(set_ups: Sequence[RunSet], cap: int | None) -> int:
    """Where the fitness of all can be read: at the shortest horizon that any run needed."""
    bounded = [
        (runs.horizon, runs)
        for runs in set_ups
        if (~runs.columns.ended_as(Outcome.SOLVED, Outcome.GAVE_UP) | runs.columns.ran_on()).any()
    ]
    return _least(bounded, cap, max(runs.horizon for runs in set_ups))


def _least(limits: Sequence[tuple[int, RunSet]], cap: int | None, default: int) -> int:
    if not limits:
        return default if cap is None else cap
    limit, runs = min(limits, key=lambda pair: pair[0])
    if cap is not None and cap > limit:
        raise ValueError(f"the cap can be at most {runs.unit.brief(limit)}, where {runs.name} ends")
    return limit if cap is None else cap


def check_alike(set_ups: Sequence[RunSet]) -> None:
    """Refuses set-ups of which only some have a target."""
    if len({runs.has_target for runs in set_ups}) > 1:
        with_one = next(runs.name for runs in set_ups if runs.has_target)
        raise ValueError(
            f"{with_one} has a target, and not all the others do: to go by the final fitness of "
            'all, give --goal best (goal="best")'
        )


def check_one_direction(set_ups: Sequence[RunSet]) -> None:
    if len({runs.direction for runs in set_ups} - {None}) > 1:
        raise ValueError("a lower fitness is better in some of these, and a higher one in others")


def target_warning(set_ups: Sequence[RunSet]) -> Iterator[str]:
    """If the campaigns declared different targets, to an adapter or in their config."""
    known = ((runs.name, {**runs.factors, **runs.set_up}) for runs in set_ups)
    declared = [(name, facts["target"]) for name, facts in known if "target" in facts]
    for name, target in declared:
        if repr(target) != repr(declared[0][1]) and target != declared[0][1]:
            yield (
                f"{declared[0][0]} and {name} have different targets, so a success is not the same "
                "thing in both. To keep problems apart, use --by and --within."
            )
            return

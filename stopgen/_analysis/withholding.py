"""Why two set-ups get no verdict, whatever their runs show.

A new cause is a name in `Cause`, its words in `EXPLANATIONS`, and a test in `Causes.between`.
"""

import math
from collections.abc import Iterable
from functools import cache, partial
from typing import Any

from stopgen._measures.effort import evaluation_cost
from stopgen._measures.equal_terms import EqualTerms, spent_in, whole_runs
from stopgen._measures.final_fitness import FinalFitness
from stopgen._measures.measure import Cause, Measure
from stopgen._measures.metric import Metric, budget_of
from stopgen._measures.time_to_success import TimeToSuccess
from stopgen._readers.names import tells
from stopgen._runs.recasting import EQUAL_COSTS
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._runs.set_up import conflict
from stopgen._units import Unit

# Each follows "No verdict, because", and ends with the remedy.
EXPLANATIONS: dict[Cause, str] = {
    "different problems": (
        "the set-ups ran on different problems. Compare another factor within each, with --by and "
        "--within. If that factor names no problem, rename it."
    ),
    "different targets": (
        "the set-ups have different targets or directions, so a success is not the same thing in "
        "both. Judge all by the easiest with --target, or keep them apart with --by and --within."
    ),
    "unknown costs": (
        "some runs record no evaluations, so a generation may cost more in one set-up than in "
        "another, and p says only whether they differ generation for generation. Report "
        "evaluations=, or give --population. If generations do cost the same, say so with --unit "
        'generations (unit="generations").'
    ),
    "unequal budgets": (
        "a metric is measured where a run ends, and some set-ups had spent more by then. Give all "
        "one horizon in evaluations, or to compare them generation for generation, give --unit "
        'generations (unit="generations").'
    ),
    "drift": "a set-up's later runs differ from its earlier ones. Compare each part by itself.",
}


class Causes:
    """Finds what rules out a verdict between two set-ups. Each one is looked at only once."""

    def __init__(self, set_ups: Iterable[RunSet], terms: EqualTerms, drifted: set[RunSet]) -> None:
        self._terms, self._drifted = terms, drifted
        self._problems = {runs: _problem(runs) for runs in set_ups}
        self._targets = {
            runs: (runs.set_up.get("target"), runs.factors.get("target"), runs.direction)
            for runs in self._problems
        }
        self._without_costs = {runs for runs in self._problems if not evaluation_cost(runs)}
        self._budget = cache(partial(_limit_and_spent, unit=terms.unit))

    def between(self, measure: Measure, one: RunSet, other: RunSet) -> Cause | None:
        if one in self._drifted or other in self._drifted:
            return "drift"
        if (problem := self._problems[one]) and conflict(problem, self._problems[other]):
            return "different problems"
        is_alike = self._targets[one] == self._targets[other]
        if not is_alike and _targets_differ(one, other) and _target_decides(measure, one, other):
            return "different targets"
        is_doubtful = measure.is_read_at_the_cap and self._terms.lacks_costs
        if is_doubtful and (
            self._without_costs & {one, other} or not self._terms.are_fair_to(one, other)
        ):
            return "unknown costs"
        if isinstance(measure, Metric) and measure.name != "seconds":  # which is a cost itself
            limits, spent = zip(self._budget(one), self._budget(other), strict=True)
            if max(spent) > EQUAL_COSTS * min(limits):
                return "unequal budgets"
        return None


def voids_p(cause: Cause | None) -> bool:
    """Without costs a test still holds generation for generation, though that makes no winner."""
    return cause not in (None, "unknown costs")


def _problem(runs: RunSet) -> dict[str, Any]:
    return {name: level for name, level in runs.factors.items() if tells(name, "problem")}


def _limit_and_spent(runs: RunSet, unit: Unit) -> tuple[float, float]:
    """The cost at which the horizon ended runs, if it ended any, and the most used of that budget.

    A lower horizon in the unit itself is no such limit, as it only puts its runs in doubt.
    """
    whole = whole_runs(runs)
    budget = budget_of(whole, unit)
    is_limited = runs.unit is not unit and whole.columns.ended_as(Outcome.HORIZON).any()
    return budget if is_limited else math.inf, min(budget, spent_in(whole, unit).max())


def _target_decides(measure: Measure, *set_ups: RunSet) -> bool:
    """It decides where a metric is measured, if a run ends there."""
    if isinstance(measure, FinalFitness):
        return False  # all that is as good as the easier target is a tie
    ended = (runs.columns.ended_as(Outcome.SOLVED) & ~runs.columns.ran_on() for runs in set_ups)
    return isinstance(measure, TimeToSuccess) or any(rows.any() for rows in ended)


def _targets_differ(*set_ups: RunSet) -> bool:
    """A target that an adapter declared, or that runs were judged again by, outranks a config's."""
    is_declared = any("target" in runs.set_up for runs in set_ups)
    facts = (runs.set_up if is_declared else runs.factors for runs in set_ups)
    targets = ({"target": each["target"]} if "target" in each else {} for each in facts)
    return bool(conflict(*targets)) or {runs.direction for runs in set_ups} >= {"min", "max"}

"""Warnings about runs that were taken up again, in ways that can inflate the success rate."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from stopgen._criteria.terms import unit_of
from stopgen._statistics.counts import Counts
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.tally import arrays
from stopgen._summary.doubts import with_failures
from stopgen._summary.facts import Facts
from stopgen._text import plural

_NEGLIGIBLE = 0.01  # as a share of the success rate


def rerun_warning(facts: Facts) -> Iterator[str]:
    """Long runs break off more often, so a rerun by another path is a second chance for them."""
    abandoned, criterion = facts.breaks.abandoned, facts.criterion
    stretches = Counter({each[:2]: runs for each, runs in abandoned.items() if not each.retraced})
    if stretches.total() <= criterion.epsilon * facts.outcomes.total():
        return
    table, horizon = facts.estimates.table, criterion.horizon
    end = horizon if table.knows(horizon) else table.reach
    if (rate := _probability_with(stretches, table, end)) < (1 - _NEGLIGIBLE) * table.probability(
        end
    ):
        by_then = f" by {unit_of(criterion).at(end)}" * (end < horizon)
        yield (
            f"{plural(stretches.total(), 'attempt')} crashed or broke off, and then ran again. "
            "The estimates leave those out, which is right only if each rerun took the same path, "
            "as it does with the same seed. If not, count them as censored: the success rate"
            f"{by_then} is then {rate:.3f}."
        )


def _probability_with(stretches: Counter[tuple[int, int]], table: LifeTable, end: int) -> float:
    """Kaplan-Meier's P(end), with one more run at risk throughout each stretch."""
    pairs, runs = arrays(stretches)
    first, last = pairs.T
    steps = np.bincount(table.generations.searchsorted(first), runs, len(table.generations) + 1)
    steps -= np.bincount(table.generations.searchsorted(last, "right"), runs, len(steps))
    hazards = table.events / (table.at_risk + np.cumsum(steps)[:-1])
    return float(1 - np.prod(1 - hazards[table.generations <= end]))


def selection_warning(facts: Facts) -> Iterator[str]:
    """The runs that were resumed stand for those that were not, however they were chosen."""
    resumed, paused = facts.breaks.resumed_from, facts.breaks.paused
    latest = max(resumed, default=-1)
    censored, cut_short = (
        Counter({generation: runs for generation, runs in part.items() if generation <= latest})
        for part in (paused.censored, paused.cut_short)
    )
    left, estimates = censored.total() + cut_short.total(), facts.estimates
    if left > facts.criterion.epsilon * facts.outcomes.total():
        others = estimates.counts - Counts(censored=censored, cut_short=cut_short)
        rate = with_failures(Estimates(others, estimates.horizon), left)
        yield (
            f"Only {resumed.total():,} of the {resumed.total() + left:,} runs that ran out of "
            "budget or were interrupted have been resumed, and they stand for the rest. If you "
            "chose the promising ones, the success rate is too high: resume them all."
            + ("" if rate is None else f" With the rest as failures, it is {rate:.3f}.")
        )

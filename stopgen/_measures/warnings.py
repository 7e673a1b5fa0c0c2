"""Warnings that a success rate may be biased: by crashes, reruns, budgets, slips or stops."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from stopgen._measures.facts import Facts
from stopgen._measures.results import ALARM_LEVEL
from stopgen._runs.breaks import BROKEN
from stopgen._runs.record import Outcome
from stopgen._statistics.bounds import clopper_pearson
from stopgen._statistics.counts import Counts
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.stops import Flagged, Stops
from stopgen._statistics.tally import arrays
from stopgen._text import plural

_NEGLIGIBLE = 0.01  # a bias, as a share of the success rate
_CLEARLY = 0.9  # the confidence of the interval that must lie above ε


def bias_warnings(facts: Facts) -> Iterator[str]:
    yield from worker_warning(facts.outcomes)
    yield from _crash_warning(facts)
    yield from _rerun_warning(facts)
    yield from _selection_warning(facts)
    yield from _budget_warning(facts)
    yield from _slip_warnings(facts)
    yield from _stop_warnings(facts)


def worker_warning(outcomes: Counter[Outcome]) -> Iterator[str]:
    if lost := outcomes[Outcome.LOST]:
        yield f"A worker died or went silent, and {plural(lost, 'run')} got lost."


def too_many_broken(outcomes: Counter[Outcome], epsilon: float) -> int:
    """The crashed and lost runs if they exceed ε of all runs, and else 0."""
    broken = sum(outcomes[outcome] for outcome in BROKEN)
    return broken if broken > epsilon * outcomes.total() else 0


def _crash_warning(facts: Facts) -> Iterator[str]:
    if broken := too_many_broken(facts.outcomes, facts.criterion.epsilon):
        rate = rate_if_crashes_fail(facts)
        yield (
            f"{broken:,} of {plural(facts.outcomes.total(), 'run')} crashed or got lost, and the "
            "estimates take those to be like the others."
            + ("" if rate is None else f" Counted as failures, the success rate is {rate:.3f}.")
        )


def rate_if_crashes_fail(facts: Facts) -> float | None:
    """None unless the crashed and lost runs exceed ε of all runs."""
    broken = too_many_broken(facts.outcomes, facts.criterion.epsilon)
    return _with_failures(facts, facts.broken, broken) if broken else None


def _with_failures(facts: Facts, left_out: Counts, failures: int) -> float | None:
    """The success rate if so many failures take the place of the runs that are left out."""
    sound = Estimates(facts.estimates.counts - left_out, facts.estimates.horizon)
    # Few capped runs reach the horizon, so failures censored there would weigh far too much.
    if sound.success_rate is None:
        return None if sound.runs else 0.0
    return sound.success_rate * sound.runs / (sound.runs + failures)


def _rerun_warning(facts: Facts) -> Iterator[str]:
    """Long runs break off more often, so a rerun by another path is a second chance for them."""
    abandoned, criterion = facts.breaks.abandoned, facts.criterion
    stretches = Counter({each[:2]: runs for each, runs in abandoned.items() if not each.retraced})
    if stretches.total() <= criterion.epsilon * facts.outcomes.total():
        return
    table, horizon = facts.estimates.table, criterion.horizon
    end = horizon if table.knows(horizon) else table.reach
    rate = _probability_with(stretches, table, end)
    if rate < (1 - _NEGLIGIBLE) * table.probability(end):
        by_then = f" by {facts.unit.at(end)}" * (end < horizon)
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
    steps = np.bincount(table.positions.searchsorted(first), runs, len(table.positions) + 1)
    steps -= np.bincount(table.positions.searchsorted(last, "right"), runs, len(steps))
    hazards = table.events / (table.at_risk + np.cumsum(steps)[:-1])
    return float(1 - np.prod(1 - hazards[table.positions <= end]))


def _selection_warning(facts: Facts) -> Iterator[str]:
    """The runs that were resumed stand for those that were not, however they were chosen."""
    resumed, paused = facts.breaks.resumed_from, facts.breaks.paused
    latest = max(resumed, default=-1)
    censored, cut_short = (
        Counter({position: runs for position, runs in part.items() if position <= latest})
        for part in (paused.censored, paused.cut_short)
    )
    left = censored.total() + cut_short.total()
    if left > facts.criterion.epsilon * facts.outcomes.total():
        rate = _with_failures(facts, Counts(censored=censored, cut_short=cut_short), left)
        yield (
            f"Only {resumed.total():,} of the {resumed.total() + left:,} runs that ran out of "
            "budget or were interrupted have been resumed, and they stand for the rest. If you "
            "chose the promising ones, the success rate is too high: resume them all."
            + ("" if rate is None else f" With the rest as failures, it is {rate:.3f}.")
        )


def _budget_warning(facts: Facts) -> Iterator[str]:
    estimates, brief = facts.estimates, facts.unit.brief
    if (runs := facts.outcomes[Outcome.BUDGET]) and estimates.success_rate is None:
        yield (
            f"{plural(runs, 'run')} ran out of budget short of the horizon of "
            f"{brief(facts.criterion.horizon)}, so the success rate there is not known. Give new "
            f"runs a larger budget, or lower the horizon to {brief(estimates.table.reach)}."
        )


def _slip_warnings(facts: Facts) -> Iterator[str]:
    """Signs of a mistake in the user's own script."""
    counts, horizon = facts.estimates.counts, facts.criterion.horizon
    started = max(facts.estimates.runs, facts.outcomes.total())  # some have yet to report
    if started >= 3 and counts.solved[0] >= 0.9 * started:
        yield (
            "Nearly every run was solved in its initial population. Check the target, whether "
            "higher or lower fitness is better, and that each run starts from a new population."
        )
    if not counts.gave_up:
        return
    last, unit = replace(counts, stops=Stops()).endings(None).last_position, facts.unit
    at_last = sum(runs for (end, cap), runs in counts.gave_up.items() if end == last)
    if at_last >= max(3, counts.gave_up.total() / 2) and last < horizon:
        yield (
            f"{at_last:,} runs gave up at {unit.at(last)}, and no run went further. They count "
            f"as failures up to the horizon of {unit.brief(horizon)}. If your loop simply ends "
            f"there, the success rate is only that by {unit.at(last)}: give "
            f"budget={unit.shown(last)}, or lower the horizon."
        )


def _stop_warnings(facts: Facts) -> Iterator[str]:
    """What the audit runs say of the rules that stop runs by their fitness."""
    estimates, counts, epsilon = facts.estimates, facts.estimates.counts, facts.criterion.epsilon
    if blind := round(sum(each.stopped for each in counts.recoveries() if not each.audits)):
        yield (
            f"No audit run has ended yet, so what was lost by stopping {plural(blind, 'run')} is "
            "not known. Estimates that are given count them as failures, and only the intervals "
            "allow for more."
        )
    for flagged in counts.stops.by_rule():
        if flagged.rule and (loss := _least_loss(flagged, estimates)) > epsilon:
            yield (
                f"Your rule {flagged.rule} loses clearly more than ε = {epsilon:g} of the "
                f"successes, at least {loss:.1%}: {_recovered(flagged)}. Make it more patient, or "
                'use method="curves".'
            )
        if beats_its_risk(flagged):
            yield (
                f"Stops lose more than their rules expected: {_recovered(flagged)}, where "
                f"{flagged.risk_of_audits:.1f} should have. If the set-up changed, the promise "
                "does not hold: start a new campaign."
            )


def _recovered(flagged: Flagged) -> str:
    audits = plural(flagged.went_on.total(), "audit run")
    return f"{flagged.recoveries:,} of {audits} succeeded after the stop was due"


def _least_loss(flagged: Flagged, estimates: Estimates) -> float:
    """A lower limit of the share of successes that the rule loses where no run is let go on."""
    if not flagged.recoveries:
        return 0.0
    audits, table = flagged.went_on.total(), estimates.table
    chance = clopper_pearson(flagged.recoveries, audits - flagged.recoveries, _CLEARLY).low
    flagged_share = (audits + flagged.stopped.total()) / flagged.runs
    lost, as_estimated = flagged_share * chance, flagged_share * flagged.recoveries / audits
    kept = max(float(table.probability(table.last_position)) - as_estimated, 0)
    return lost / (kept + lost)


def beats_its_risk(flagged: Flagged) -> bool:
    """Whether audit runs recovered too often for a Poisson count with the stated mean."""
    if not flagged.recoveries or flagged.risk_of_audits is None:
        return False
    return bool(special.pdtrc(flagged.recoveries - 1, flagged.risk_of_audits) < ALARM_LEVEL)

"""Warnings of lost workers, short budgets, slips in a script, and stops that lose too much."""

import math
from collections import Counter
from collections.abc import Iterator

from stopgen._measures.facts import Facts, loop_end
from stopgen._runs.breaks import BROKEN
from stopgen._runs.drift import ALARM_LEVEL, FEWEST_RUNS
from stopgen._runs.record import Outcome
from stopgen._statistics import special
from stopgen._statistics.bounds import clopper_pearson
from stopgen._statistics.counts import Counts
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.stops import Flagged
from stopgen._text import plural

_CLEARLY = 0.9  # the confidence of the interval that must lie above ε


def run_warnings(facts: Facts) -> Iterator[str]:
    yield from worker_warning(facts.outcomes)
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
    if (last := loop_end(facts.estimates)) is not None:
        unit = facts.unit
        yield (
            f"Many runs gave up at {unit.at(last)}, and no run went further, so the success rate "
            f"at the horizon of {unit.brief(horizon)} is not known. If your loop simply ends "
            f"there, give budget={unit.shown(last)}, or lower the horizon."
        )


def _stop_warnings(facts: Facts) -> Iterator[str]:
    """What the audit runs say of the rules that stop runs by their fitness."""
    estimates, counts, epsilon = facts.estimates, facts.estimates.counts, facts.criterion.epsilon
    for flagged in counts.stops.by_rule():
        if flagged.rule and (loss := _least_loss(flagged, estimates)) > epsilon:
            yield (
                f"Your rule {flagged.rule} loses clearly more than ε = {epsilon:g} of the "
                f"successes, at least {loss:.1%}: {_recovered(flagged)}. Make it more patient, or "
                'use method="curves".'
            )
        if _beats_its_risk(flagged):
            yield (
                f"Stops lose more than their rules expected: {_recovered(flagged)}, where "
                f"{flagged.risk_of_audits:.1f} should have. If the set-up changed, the promise "
                "does not hold: start a new campaign."
            )


def recovery_warning(facts: Facts) -> Iterator[str]:
    """If the latest audit runs recover too often. If all do so, the warnings on stops say it."""
    order = facts.start_order
    if not order.counts.stops.went_on or recover_too_often(order.counts):
        return
    for share in 0.75, 0.5:
        splits = [n for n in order.milestones if FEWEST_RUNS <= n <= share * order.runs]
        if splits and recover_too_often(order.since(splits[-1])):
            yield (
                f"The last {order.runs - splits[-1]:,} runs recover from a due stop more often "
                f"than their rules expected. {order.advice}"
            )
            return


def recover_too_often(counts: Counts) -> bool:
    return any(map(_beats_its_risk, counts.stops.by_rule()))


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
    kept = clopper_pearson(kept * table.runs, (1 - kept) * table.runs, _CLEARLY).high
    return math.floor(1000 * lost / (kept + lost)) / 1000  # down, to the digits that are shown


def _beats_its_risk(flagged: Flagged) -> bool:
    """Whether audit runs recovered too often for a Poisson count with the stated mean."""
    if not flagged.recoveries or flagged.risk_of_audits is None:
        return False
    return bool(special.pdtrc(flagged.recoveries - 1, flagged.risk_of_audits) < ALARM_LEVEL)

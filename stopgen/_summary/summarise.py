"""Works out a campaign's summary, from sums and arrays, without walking its runs."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

from stopgen._criteria.criterion import safe_cap
from stopgen._criteria.decision import Decision, frozen_at
from stopgen._criteria.evidence import Account
from stopgen._persistence.snapshot import Snapshot
from stopgen._runs.record import Outcome, as_reported
from stopgen._statistics.estimates import Estimates
from stopgen._summary.advice import recommendation
from stopgen._summary.asymptote import asymptote_of
from stopgen._summary.doubts import rate_if_crashes_fail
from stopgen._summary.effects import figures_of_stopping
from stopgen._summary.facts import Facts, facts_of_campaign
from stopgen._summary.health import store_warnings
from stopgen._summary.restart_gain import restart_gain
from stopgen._summary.summary import Summary
from stopgen._summary.waiting import with_wait
from stopgen._summary.warnings import warnings_from
from stopgen._summary.without_target import assessment_of_campaign, figures_of_results
from stopgen._units import in_public_unit


def summarise(snapshot: Snapshot) -> Summary:
    """The summary, as users get it: in their unit."""
    settings, totals = snapshot.settings, snapshot.totals
    criterion, horizon = settings.criterion, settings.criterion.horizon
    estimates = Estimates(totals.counts, horizon)
    evidence = Estimates(snapshot.evidence.counts, horizon)
    facts = facts_of_campaign(snapshot, estimates)
    assessment = None if settings.goal.has_target else assessment_of_campaign(snapshot)
    summary = Summary(
        name=snapshot.name,
        criterion=criterion,
        observe=settings.observe,
        planned_runs=settings.planned_runs,
        runs=totals.outcomes.total(),
        pilot_runs=totals.pilot_runs,
        successes=totals.outcomes[Outcome.SOLVED],
        outcomes={outcome: totals.outcomes[outcome] for outcome in Outcome},
        reach=estimates.table.reach_within(horizon),
        live_cap=_live_cap(snapshot, evidence),
        standalone_cap=safe_cap(criterion, estimates)
        if settings.observe
        else _with_wait(safe_cap(criterion, evidence), snapshot),
        generations=totals.generations,
        evaluations=totals.evaluations or None,
        seconds=max(totals.seconds, 0.0),
        in_flight=(),
        seconds_left=_seconds_left(snapshot),
        warnings=(*store_warnings(snapshot), *warnings_from(facts, assessment)),
        rule=settings.rule_name,
        generations_abandoned=totals.abandoned,
        unit=settings.unit,
        **(
            figures_of_results(snapshot, assessment)
            if assessment
            else _figures_of_successes(snapshot, facts) | figures_of_stopping(snapshot, evidence)
        ),
    )
    summary = in_public_unit(summary, settings.unit)
    return replace(
        summary,
        in_flight=tuple(map(as_reported, snapshot.in_flight)),
        recommendation=recommendation(summary),
    )


def _figures_of_successes(snapshot: Snapshot, facts: Facts) -> dict[str, Any]:
    settings, totals, estimates = snapshot.settings, snapshot.totals, facts.estimates
    confidence = settings.criterion.confidence
    reach = estimates.table.reach_within(settings.criterion.horizon)
    fit = estimates.fit_or_none(confidence=confidence)
    rate, interval, note = asymptote_of(estimates, fit, settings.unit) if fit else (None, None, "")
    return {
        "success_rate": estimates.success_rate,
        "success_rate_interval": estimates.success_rate_interval(confidence),
        "success_rate_at_reach": estimates.probability(reach),
        "success_rate_at_reach_interval": estimates.probability_interval(reach, confidence),
        "success_rate_if_crashes_fail": rate_if_crashes_fail(facts),
        "mu": fit.mu if fit else None,
        "mu_interval": fit.mu_interval if fit else None,
        "sigma": fit.sigma if fit else None,
        "sigma_interval": fit.sigma_interval if fit else None,
        "asymptotic_success_rate": rate,
        "asymptotic_success_rate_interval": interval,
        "asymptote_note": note,
        "identified": fit.identified if fit else None,
        "restart_gain": None
        if settings.goal.keeps_epsilon
        else restart_gain(estimates, totals.spent, totals.outcomes[Outcome.SOLVED], settings.unit),
    }


def _live_cap(snapshot: Snapshot, evidence: Estimates) -> Decision:
    settings = snapshot.settings
    if (cap := snapshot.frozen_cap) is not None:
        return frozen_at(cap, evidence.epsilon(cap), settings.unit)
    account = snapshot.accounts.get(settings.account, Account())
    policy = settings.goal.policy(snapshot.evidence, account, settings.planned_runs)
    return _with_wait(policy.decision, snapshot)


def _with_wait(decision: Decision, snapshot: Snapshot) -> Decision:
    learned, seen = (each.counts.solved.total() for each in (snapshot.evidence, snapshot.totals))
    is_waiting = snapshot.settings.goal.has_target and snapshot.settings.rule_name is None
    return with_wait(decision, snapshot.awaited, learned, seen) if is_waiting else decision


def _seconds_left(snapshot: Snapshot) -> float | None:
    """The runs to come, at the pace of the latest ones. Unknown while no run is in flight."""
    planned_runs = snapshot.settings.planned_runs
    outcomes, ends = snapshot.totals.outcomes, snapshot.recent_ends
    if planned_runs is None or len(ends) < 5 or not outcomes[Outcome.RUNNING]:
        return None
    to_end = planned_runs - outcomes.total() + outcomes[Outcome.RUNNING]
    # The longest pause is left out: it may be the night before the campaign was reopened.
    pauses = sorted(later - earlier for earlier, later in pairwise(sorted(ends)))
    usual = pauses[:-1] if pauses[-1] > sum(pauses) / 2 else pauses
    return to_end * sum(usual) / len(usual) if to_end > 0 else None

"""Works out a campaign's summary, from sums and arrays, without walking its runs."""

from collections import Counter, defaultdict
from itertools import pairwise
from typing import Any, NamedTuple

from stopgen._criteria.criterion import safe_cap
from stopgen._criteria.decision import Decision, frozen_at
from stopgen._criteria.evidence import Account
from stopgen._persistence.snapshot import Snapshot
from stopgen._persistence.totals import Totals, horizon_of
from stopgen._runs.record import Outcome
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.loss import LossBound
from stopgen._statistics.savings import effect_of_stopping, limit_of_effect
from stopgen._statistics.types import Interval
from stopgen._summary.health import rate_if_crashes_fail, warnings_for
from stopgen._summary.summary import Summary
from stopgen._summary.without_target import figures_of_results


def summarise(snapshot: Snapshot) -> Summary:
    settings, totals = snapshot.settings, snapshot.totals
    criterion, horizon = settings.criterion, settings.criterion.horizon
    estimates = Estimates(totals.counts, horizon)
    evidence = Estimates(snapshot.evidence.counts, horizon)
    return Summary(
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
        standalone_cap=safe_cap(criterion, estimates if settings.observe else evidence),
        generations=totals.generations,
        evaluations=totals.evaluations or None,
        seconds=max(totals.seconds, 0.0),
        in_flight=snapshot.in_flight,
        seconds_left=_seconds_left(snapshot),
        rule=settings.rule_name,
        **(
            _figures_of_successes(snapshot, estimates, evidence)
            if settings.goal.has_target
            else figures_of_results(snapshot)
        ),
    )


def _figures_of_successes(
    snapshot: Snapshot, estimates: Estimates, evidence: Estimates
) -> dict[str, Any]:
    """The fields of `Summary` that depend on whether there is a target."""
    settings, totals = snapshot.settings, snapshot.totals
    criterion, horizon = settings.criterion, settings.criterion.horizon
    confidence, reach = criterion.confidence, estimates.table.reach_within(horizon)
    fit = estimates.fit_or_none(confidence=confidence)
    cost = _observed_cost(totals) if settings.observe else _estimated_cost(totals, horizon)
    saved_interval, forgone_interval = _doubt_about_stops(snapshot, cost)
    if not (settings.stop_at_success or settings.observe or totals.counts.gave_up):
        cost, saved_interval = _with_runs_running_on(cost, totals, horizon), None
    return {
        "success_rate": estimates.success_rate,
        "success_rate_interval": estimates.success_rate_interval(confidence),
        "success_rate_at_reach": estimates.probability(reach),
        "success_rate_at_reach_interval": estimates.probability_interval(reach, confidence),
        "success_rate_if_crashes_fail": rate_if_crashes_fail(totals, criterion),
        "mu": fit.mu if fit else None,
        "mu_interval": fit.mu_interval if fit else None,
        "sigma": fit.sigma if fit else None,
        "sigma_interval": fit.sigma_interval if fit else None,
        "asymptotic_success_rate": fit.asymptotic_success_rate if fit else None,
        "asymptotic_success_rate_interval": fit.asymptotic_success_rate_interval if fit else None,
        "identified": fit.identified if fit else None,
        "generations_saved": cost.saved,
        "share_saved": cost.share_saved,
        "successes_forgone": cost.forgone,
        "share_forgone": cost.share_forgone,
        "share_forgone_bound": None
        if totals.outcomes[Outcome.STOPPED]
        else _loss_bound(snapshot, evidence, cost.share_forgone),
        "warnings": tuple(warnings_for(snapshot, estimates, fit)),
        "share_saved_interval": saved_interval,
        "share_forgone_interval": forgone_interval,
    }


class _Cost(NamedTuple):
    """What stopping runs early saved and lost, in all and as shares."""

    saved: float | None = None
    forgone: float | None = None
    share_saved: float | None = None
    share_forgone: float | None = None


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _observed_cost(totals: Totals) -> _Cost:
    saved, forgone = totals.generations_past_proposal, totals.successes_past_proposal
    spent, successes = totals.generations_observed, totals.successes_observed
    return _Cost(saved, forgone, _share(saved, spent), _share(forgone, successes))


def _estimated_cost(totals: Totals, horizon: int) -> _Cost:
    successes = totals.outcomes[Outcome.SOLVED]
    effect = effect_of_stopping(totals.counts, totals.capped_at, totals.pilot_stops, horizon)
    if effect is None:
        return _Cost()
    saved, forgone = effect
    share_saved = _share(saved, totals.generations + saved)
    if saved and not totals.counts.solved:  # nothing shows that any run can succeed
        return _Cost(saved, None, share_saved, None)
    return _Cost(saved, forgone, share_saved, _share(forgone, successes + forgone))


def _with_runs_running_on(cost: _Cost, totals: Totals, horizon: int) -> _Cost:
    """A run that was ended early would have gone all the way, whether or not it had succeeded."""
    saved = sum(
        runs * max(min(horizon, limit) - generation, 0)
        for (generation, limit), runs in (totals.capped_at + totals.stopped_at).items()
    )
    return cost._replace(saved=saved, share_saved=_share(saved, totals.generations + saved))


def _doubt_about_stops(snapshot: Snapshot, cost: _Cost) -> tuple[Interval | None, Interval | None]:
    """The limits of the shares saved and forgone, where stops alone ended runs early."""
    totals, confidence = snapshot.totals, snapshot.settings.criterion.confidence
    stopped, successes = totals.outcomes[Outcome.STOPPED], totals.outcomes[Outcome.SOLVED]
    if snapshot.settings.observe or not stopped or totals.capped_at or cost.saved is None:
        return None, None
    limits = [
        limit_of_effect(totals.counts, totals.pilot_stops, (1 + side * confidence) / 2)
        for side in (-1, 1)
    ]
    return (
        Interval(*(saved / (totals.generations + saved) for saved, _ in limits)),
        Interval(*(_share(forgone, successes + forgone) or 0.0 for _, forgone in limits)),
    )


def _live_cap(snapshot: Snapshot, evidence: Estimates) -> Decision:
    if (cap := snapshot.frozen_cap) is not None:
        return frozen_at(cap, evidence.epsilon(cap))
    settings = snapshot.settings
    account = snapshot.accounts.get(settings.account, Account())
    return settings.goal.policy(snapshot.evidence, account, settings.planned_runs).decision


def _loss_bound(snapshot: Snapshot, evidence: Estimates, estimate: float | None) -> float | None:
    """Over the caps of every account, as the estimate is, and each against its own horizon."""
    criterion, counts = snapshot.settings.criterion, evidence.counts
    caps_under = defaultdict[int, Counter[int]](Counter)
    for key, account in snapshot.accounts.items():
        caps_under[min(horizon_of(key), criterion.horizon)] += account.caps
    lost = in_all = 0.0
    for horizon, caps in caps_under.items():
        table = evidence.table if horizon == criterion.horizon else counts.successes(horizon)
        bound, rate = LossBound(table, horizon, criterion.confidence), table.probability(horizon)
        lost += float(rate) * bound.upper(bound.cut_off(caps))
        in_all += float(rate) * caps.total()
    return max(lost / in_all, estimate or 0.0) if in_all and not snapshot.settings.observe else None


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

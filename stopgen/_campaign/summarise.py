"""Works out a campaign's summary, at a cost that does not grow with its runs."""

from collections import Counter
from itertools import pairwise

from stopgen._campaign.health import rate_if_crashes_fail, warnings_for
from stopgen._campaign.journal import Journal
from stopgen._campaign.ledger import Ledger
from stopgen._campaign.record import Outcome
from stopgen._campaign.settings import Settings
from stopgen._campaign.summary import Summary
from stopgen._criteria.decision import Decision
from stopgen._criteria.live import Account, live_decision
from stopgen._statistics.estimator import Estimator, estimator_of, fit_or_none
from stopgen._statistics.loss import LossBound
from stopgen._statistics.savings import generations_saved, successes_forgone


def summarise(name: str, settings: Settings, journal: Journal) -> Summary:
    ledger, criterion = journal.ledger, settings.criterion
    totals, horizon = ledger.totals, criterion.horizon
    estimator = estimator_of(totals.counts.copy(), horizon)
    evidence = estimator_of(ledger.evidence, horizon)
    account = ledger.accounts.get(settings.account, Account())
    fit = fit_or_none(estimator, confidence=criterion.confidence)
    successes = totals.outcomes[Outcome.SOLVED]

    saved: float | None
    forgone: float | None
    if settings.observe:
        saved, forgone = totals.generations_past_proposal, totals.successes_past_proposal
        full_cost, all_successes = float(totals.generations), float(successes)
    else:
        saved = generations_saved(totals.counts, totals.capped_at, horizon)
        forgone = successes_forgone(totals.counts, totals.capped_at, horizon)
        full_cost, all_successes = totals.generations + (saved or 0), successes + (forgone or 0)

    share_forgone = None if forgone is None or not all_successes else forgone / all_successes
    reach = estimator._table.reach_within(horizon)

    live = frozen_decision(ledger, evidence) or live_decision(
        criterion, evidence, account, settings.planned_runs
    )
    return Summary(
        name=name,
        criterion=criterion,
        observe=settings.observe,
        planned_runs=settings.planned_runs,
        runs=totals.outcomes.total(),
        pilot_runs=totals.pilot_runs,
        successes=successes,
        outcomes={outcome: totals.outcomes[outcome] for outcome in Outcome},
        success_rate=estimator.success_rate,
        success_rate_interval=estimator.success_rate_interval(criterion.confidence),
        reach=reach,
        success_rate_at_reach=estimator.probability(reach),
        success_rate_at_reach_interval=estimator.probability_interval(reach, criterion.confidence),
        success_rate_if_crashes_fail=rate_if_crashes_fail(totals, criterion),
        mu=fit.mu if fit else None,
        mu_interval=fit.mu_interval if fit else None,
        sigma=fit.sigma if fit else None,
        sigma_interval=fit.sigma_interval if fit else None,
        asymptotic_success_rate=fit.asymptotic_success_rate if fit else None,
        asymptotic_success_rate_interval=fit.asymptotic_success_rate_interval if fit else None,
        identified=fit.identified if fit else None,
        live_cap=live,
        standalone_cap=criterion._guarded.decide(estimator if settings.observe else evidence),
        generations=totals.generations,
        evaluations=totals.evaluations or None,
        seconds=max(totals.seconds, 0.0),
        generations_saved=saved,
        share_saved=None if saved is None or not full_cost else saved / full_cost,
        successes_forgone=forgone,
        share_forgone=share_forgone,
        share_forgone_bound=_loss_bound(evidence, ledger, settings, share_forgone),
        in_flight=tuple(entry.record for entry in ledger.in_flight()),
        seconds_left=_seconds_left(ledger, settings.planned_runs),
        warnings=tuple(warnings_for(journal, criterion, estimator, fit)),
    )


def frozen_decision(ledger: Ledger, evidence: Estimator | None = None) -> Decision | None:
    if (cap := ledger.declared("frozen_cap")) is None:
        return None
    epsilon = None if evidence is None else evidence.epsilon(cap)
    return Decision(cap, epsilon, f"frozen at generation {cap}")


def _loss_bound(
    evidence: Estimator, ledger: Ledger, settings: Settings, estimate: float | None
) -> float | None:
    """Over the caps of every account, as the estimate is."""
    caps = sum((account.caps for account in ledger.accounts.values()), Counter[int]())
    if not caps or not evidence.successes or settings.observe:
        return None
    bound = LossBound(evidence._table, settings.criterion.horizon, settings.criterion.confidence)
    return max(bound.upper(bound.cut_off(caps)) / caps.total(), estimate or 0.0)


def _seconds_left(ledger: Ledger, planned_runs: int | None) -> float | None:
    """The runs to come, at the pace of the latest ones. Unknown while no run is in flight."""
    outcomes, ends = ledger.totals.outcomes, ledger.recent_ends
    if planned_runs is None or len(ends) < 5 or not outcomes[Outcome.RUNNING]:
        return None
    to_end = planned_runs - outcomes.total() + outcomes[Outcome.RUNNING]
    # The longest pause is left out: it may be the night before the campaign was reopened.
    pauses = sorted(later - earlier for earlier, later in pairwise(sorted(ends)))
    usual = pauses[:-1] if pauses[-1] > sum(pauses) / 2 else pauses
    return to_end * sum(usual) / len(usual) if to_end > 0 else None

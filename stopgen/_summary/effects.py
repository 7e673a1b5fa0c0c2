"""What a campaign's caps and stops have saved, and the successes that they have cost."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from stopgen._persistence.snapshot import Snapshot
from stopgen._persistence.totals import Totals, horizon_of
from stopgen._runs.record import Outcome
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.loss import LossBound
from stopgen._statistics.savings import effect_of_stopping, generations_short, limit_of_effect
from stopgen._statistics.types import Interval


def figures_of_stopping(snapshot: Snapshot, evidence: Estimates) -> dict[str, Any]:
    """Those fields of `Summary`, where there is a target."""
    settings, totals = snapshot.settings, snapshot.totals
    horizon = settings.criterion.horizon
    cost = _observed_cost(totals) if settings.observe else _estimated_cost(totals, horizon)
    saved_interval, forgone_interval = _doubt_about_stops(snapshot, cost)
    has_run_on = totals.run_on_capped_at or totals.run_on_stops
    if has_run_on and not (settings.observe or totals.counts.gave_up):
        cost, saved_interval = _with_runs_running_on(cost, totals, horizon), None
    return {
        "generations_saved": cost.saved,
        "share_saved": cost.share_saved,
        "share_saved_interval": saved_interval,
        "successes_forgone": cost.forgone,
        "share_forgone": cost.share_forgone,
        "share_forgone_interval": forgone_interval,
        "share_forgone_bound": None
        if totals.outcomes[Outcome.STOPPED]
        else _loss_bound(snapshot, evidence, cost.share_forgone),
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
    saved, forgone = totals.spent_past_proposal, totals.successes_past_proposal
    spent, successes = totals.spent_observed, totals.successes_observed
    return _Cost(saved, forgone, _share(saved, spent), _share(forgone, successes))


def _estimated_cost(totals: Totals, horizon: int) -> _Cost:
    successes = totals.outcomes[Outcome.SOLVED]
    effect = effect_of_stopping(
        totals.counts, totals.capped_at, totals.stopped_under, totals.pilot_stops, horizon
    )
    if effect is None:
        return _Cost()
    saved, forgone = effect
    share_saved = _share(saved, totals.spent + saved)
    if saved and not totals.counts.solved:  # nothing shows that any run can succeed
        return _Cost(saved, None, share_saved, None)
    return _Cost(saved, forgone, share_saved, _share(forgone, successes + forgone))


def _with_runs_running_on(cost: _Cost, totals: Totals, horizon: int) -> _Cost:
    """Those that were ended early would have gone all the way. The others' saving is estimated."""
    capped_at = totals.capped_at - totals.run_on_capped_at
    left_out = totals.pilot_stops + totals.run_on_stops
    others = effect_of_stopping(totals.counts, capped_at, totals.stopped_under, left_out, horizon)
    if others is None:
        return cost._replace(saved=None, share_saved=None)
    exact = generations_short(totals.run_on_capped_at + totals.run_on_stopped_at, horizon)
    saved = exact + others.generations
    return cost._replace(saved=saved, share_saved=_share(saved, totals.spent + saved))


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
        Interval(*(saved / (totals.spent + saved) for saved, _ in limits)),
        Interval(*(_share(forgone, successes + forgone) or 0.0 for _, forgone in limits)),
    )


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

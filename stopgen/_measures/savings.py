"""What a campaign's caps, stops and restarts have saved, and the successes that they have cost."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from stopgen._measures.facts import CampaignFacts
from stopgen._persistence.ledger import Snapshot
from stopgen._persistence.settings import promise_of
from stopgen._persistence.totals import Totals
from stopgen._runs.record import Outcome
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.loss import LossBound
from stopgen._statistics.savings import effect_of_stopping, length_short, limit_of_effect
from stopgen._statistics.types import Interval
from stopgen._units import Length, Position, Unit


@dataclass(frozen=True)
class RestartGain:
    """The cost of a success with restarts, and with longer runs. Costs are in the campaign's unit.

    Attributes:
        cost_per_success: All that the campaign spent, over its successes.
        longest: The horizon, or the furthest that enough runs went to tell what happens by then.
        cost_of_longest: An estimate of what a success costs if every run may go on to `longest`.
            None if no run succeeded by then.
        gain: That over `cost_per_success`: the factor by which restarts raised the successes for
            the same cost.
        gain_at_horizon: Limits of that factor against runs to the horizon, if `longest` is short
            of it. They take all the unsolved runs to succeed right after `longest`, or none of them
            ever to, and do not allow for chance.
    """

    cost_per_success: Length
    longest: Position
    cost_of_longest: Length | None
    gain: float | None
    gain_at_horizon: Interval | None


def effects_on_successes(facts: CampaignFacts) -> dict[str, Any]:
    """The fields of `Summary` on what ending runs early has saved and forgone."""
    snapshot = facts.snapshot
    settings, totals = snapshot.settings, snapshot.totals
    horizon = settings.criterion.horizon
    effect = _observed_effect(totals) if settings.observe else _estimated_effect(totals, horizon)
    saved_interval, forgone_interval = _doubt_about_stops(snapshot, effect)
    has_run_on = totals.run_on_capped_at or totals.run_on_stops
    if has_run_on and not (settings.observe or totals.counts.gave_up):
        effect, saved_interval = _with_runs_running_on(effect, totals, horizon), None
    return {
        "generations_saved": effect.saved,
        "share_saved": effect.share_saved,
        "share_saved_interval": saved_interval,
        "successes_forgone": effect.forgone,
        "share_forgone": effect.share_forgone,
        "share_forgone_interval": forgone_interval,
        "share_forgone_bound": _loss_bound(snapshot, facts.evidence, effect.share_forgone),
        "restart_gain": None if settings.goal.keeps_epsilon else _restart_gain(facts),
    }


class _Effect(NamedTuple):
    """What stopping runs early saved and lost, in all and as shares."""

    saved: float | None = None
    forgone: float | None = None
    share_saved: float | None = None
    share_forgone: float | None = None


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _observed_effect(totals: Totals) -> _Effect:
    saved, forgone = totals.spent_past_proposal, totals.successes_past_proposal
    spent, successes = totals.spent_observed, totals.successes_observed
    return _Effect(saved, forgone, _share(saved, spent), _share(forgone, successes))


def _estimated_effect(totals: Totals, horizon: int) -> _Effect:
    successes = totals.outcomes[Outcome.SOLVED]
    found = effect_of_stopping(
        totals.counts, totals.capped_at, totals.stopped_under, totals.pilot_stops, horizon
    )
    if found is None:
        return _Effect()
    saved, forgone = found
    share_saved = _share(saved, totals.spent + saved)
    if saved and not totals.counts.solved:  # nothing shows that any run can succeed
        return _Effect(saved, None, share_saved, None)
    return _Effect(saved, forgone, share_saved, _share(forgone, successes + forgone))


def _with_runs_running_on(effect: _Effect, totals: Totals, horizon: int) -> _Effect:
    """Those that were ended early would have gone all the way. The others' saving is estimated."""
    capped_at = totals.capped_at - totals.run_on_capped_at
    left_out = totals.pilot_stops + totals.run_on_stops
    others = effect_of_stopping(totals.counts, capped_at, totals.stopped_under, left_out, horizon)
    if others is None:
        return effect._replace(saved=None, share_saved=None)
    exact = length_short(totals.run_on_capped_at + totals.run_on_stopped_at, horizon)
    saved = exact + others.length
    return effect._replace(saved=saved, share_saved=_share(saved, totals.spent + saved))


def _doubt_about_stops(
    snapshot: Snapshot, effect: _Effect
) -> tuple[Interval | None, Interval | None]:
    """The limits of the shares saved and forgone, where stops alone ended runs early."""
    totals, confidence = snapshot.totals, snapshot.settings.criterion.confidence
    stopped, successes = totals.outcomes[Outcome.STOPPED], totals.outcomes[Outcome.SOLVED]
    if snapshot.settings.observe or not stopped or totals.capped_at or effect.saved is None:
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
    if snapshot.settings.observe or snapshot.totals.outcomes[Outcome.STOPPED]:
        return None
    criterion, counts = snapshot.settings.criterion, evidence.counts
    caps_under = defaultdict[int, Counter[int]](Counter)
    for key, account in snapshot.accounts.items():
        caps_under[min(promise_of(key).horizon, criterion.horizon)] += account.caps
    lost = in_all = 0.0
    for horizon, caps in caps_under.items():
        table = evidence.table if horizon == criterion.horizon else counts.successes(horizon)
        bound, rate = LossBound(table, horizon, criterion.confidence), table.probability(horizon)
        lost += float(rate) * bound.upper(bound.cut_off(caps))
        in_all += float(rate) * caps.total()
    return max(lost / in_all, estimate or 0.0) if in_all else None


def _restart_gain(facts: CampaignFacts) -> RestartGain | None:
    """None until a success has cost something."""
    estimates, unit = facts.estimates, facts.unit
    spent, successes = facts.snapshot.totals.spent, facts.outcomes[Outcome.SOLVED]
    if not successes or not spent:
        return None
    horizon, cost = estimates.horizon or 0, spent / successes
    longest = horizon if estimates.table.knows(horizon) else max(estimates.table.reach, 0)
    if not (solved := float(estimates.table.probability(longest))):
        return RestartGain(cost, longest, None, None, None)
    endings = estimates.counts.endings(horizon)
    length = float(endings.mean_length(longest)) - (unit is not Unit.GENERATIONS)
    going = 1 - float(endings.probability(longest))
    at_best = (length + going) / min(solved + going, 1)
    at_worst = (length + going * (horizon - longest)) / solved
    limits = Interval(at_best / cost, at_worst / cost) if longest < horizon else None
    return RestartGain(cost, longest, length / solved, length / solved / cost, limits)

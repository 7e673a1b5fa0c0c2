"""What a campaign's caps, stops and restarts have saved, and the successes that they have cost."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from stopgen._measures.facts import CampaignFacts
from stopgen._measures.support import by_audits_alone, support_of
from stopgen._persistence.ledger import Snapshot
from stopgen._persistence.settings import promise_of
from stopgen._persistence.totals import Totals
from stopgen._runs.record import Outcome
from stopgen._statistics.counts import Counts
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.loss import LossBound
from stopgen._statistics.savings import effect_of_stopping, length_short, limit_of_effect
from stopgen._statistics.types import Floats, Interval
from stopgen._units import Length, Position

# Restarts seldom let a run reach the horizon. No estimate is given with wider limits.
_WIDEST_GAIN = 2.0  # the upper limit over the lower
_WIDEST_SHARE = 0.3
_LENGTH_POINTS = 200


@dataclass(frozen=True)
class RestartGain:
    """What a success costs with restarts, and without. Costs are in the campaign's unit.

    Attributes:
        cost_per_success: All that the campaign spent, over its successes.
        longest: The horizon, or the furthest that enough runs went to tell what happens by then.
        cost_of_longest: What a success costs if every run may go on to the horizon. It and `gain`
            are None where too few runs went there to tell.
        gain: The factor by which restarts raised the successes for the same cost. Where runs are
            only observed, it is what restarts would have done.
        gain_at_horizon: The limits of that factor, at the campaign's confidence.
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
    horizon, restarts = settings.criterion.horizon, not settings.goal.keeps_epsilon
    if restarts:  # such a rule stops nearly every run, so it cannot know its own risk
        totals = replace(totals, counts=by_audits_alone(totals.counts))
    effect = _observed_effect(totals) if settings.observe else _estimated_effect(totals, horizon)
    has_run_on = totals.run_on_capped_at or totals.run_on_stops
    if has_run_on and not (settings.observe or totals.counts.gave_up):
        effect = _with_runs_running_on(effect, totals, horizon)
    was_cut = totals.outcomes[Outcome.CAPPED] or totals.outcomes[Outcome.STOPPED]
    is_sound = support_of(facts).is_sound
    if was_cut and not settings.observe:
        if not is_sound:  # the runs that went on cannot stand for the others
            effect = _Effect()
        elif restarts:
            effect = _with_doubt_about_restarts(effect, totals, facts)
        else:
            effect = _with_doubt_about_stops(effect, snapshot)
    return {
        "generations_saved": effect.saved,
        "share_saved": effect.share_saved,
        "share_saved_interval": effect.saved_interval,
        "successes_forgone": effect.forgone,
        "share_forgone": effect.share_forgone,
        "share_forgone_interval": effect.forgone_interval,
        "share_forgone_bound": (
            _loss_bound(snapshot, facts.evidence, effect.share_forgone) if is_sound else None
        ),
        "restart_gain": _restart_gain(facts, effect) if restarts else None,
    }


class _Effect(NamedTuple):
    """What stopping runs early saved and lost, in all and as shares."""

    saved: float | None = None
    forgone: float | None = None
    share_saved: float | None = None
    share_forgone: float | None = None
    saved_interval: Interval | None = None
    forgone_interval: Interval | None = None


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


def _with_doubt_about_stops(effect: _Effect, snapshot: Snapshot) -> _Effect:
    """With the limits of the shares saved and forgone, where stops alone ended runs early."""
    totals, confidence = snapshot.totals, snapshot.settings.criterion.confidence
    successes = totals.outcomes[Outcome.SOLVED]
    if totals.capped_at or effect.saved is None:
        return effect
    limits = [
        limit_of_effect(totals.counts, totals.pilot_stops, (1 + side * confidence) / 2)
        for side in (-1, 1)
    ]
    saved = Interval(*(saved / (totals.spent + saved) for saved, _ in limits))
    forgone = Interval(*(_share(forgone, successes + forgone) or 0.0 for _, forgone in limits))
    is_counted = totals.run_on_stops and not totals.counts.gave_up
    return effect._replace(saved_interval=None if is_counted else saved, forgone_interval=forgone)


def _with_doubt_about_restarts(effect: _Effect, totals: Totals, facts: CampaignFacts) -> _Effect:
    """With limits from those of a full-length run, and without an estimate that they leave open."""
    horizon, outcomes = facts.criterion.horizon, totals.outcomes
    runs, successes = outcomes.total() - outcomes[Outcome.RUNNING], outcomes[Outcome.SOLVED]
    lengths, rates = _at_full_length(totals.counts, horizon, facts.criterion.confidence)
    room = length_short(totals.capped_at, horizon) + sum(
        n * (horizon - stop) for (_, stop, _), n in totals.counts.stops.stopped.items()
    )
    saved = np.clip([runs * facts.unit.cost_of(n - 1) - totals.spent for n in lengths], 0, room)
    if totals.run_on_capped_at or totals.run_on_stops:  # no success would have ended those runs
        saved[1] = room
        saved[0] = saved[0] if totals.counts.gave_up else effect.saved or saved[0]
    cut = outcomes[Outcome.CAPPED] + outcomes[Outcome.STOPPED]
    forgone = np.clip([runs * rate - successes for rate in rates], 0, cut)

    def judged(limits: Floats, had: int, share: float | None) -> tuple[Interval, bool]:
        shares = [_share(limit, had + limit) or 0.0 for limit in limits.tolist()]
        shares += [] if share is None else [share]
        return Interval(min(shares), max(shares)), max(shares) - min(shares) <= _WIDEST_SHARE

    saved_interval, knows_saved = judged(saved, totals.spent, effect.share_saved)
    forgone_interval, knows_forgone = judged(forgone, successes, effect.share_forgone)
    if not knows_saved:
        effect = effect._replace(saved=None, share_saved=None)
    if not knows_forgone:
        effect = effect._replace(forgone=None, share_forgone=None)
    return effect._replace(
        saved_interval=saved_interval, forgone_interval=forgone_interval if successes else None
    )


def _at_full_length(counts: Counts, horizon: int, confidence: float) -> tuple[Interval, Interval]:
    """The limits of the mean length of a run that may go to the horizon, and of its success."""
    table, endings = counts.successes(horizon), counts.endings(horizon)
    grid = np.unique(np.geomspace(1, horizon + 1, _LENGTH_POINTS).round().astype(np.int64)) - 1
    ended = endings.probability(grid)
    solved_limits = np.array(table.band(grid, confidence))
    shifts = [solved_limits - table.probability(grid), endings.band(grid, confidence) - ended]
    fewest = np.maximum(np.min(shifts, axis=(0, 1)), -ended)
    most = np.minimum(np.max(shifts, axis=(0, 1)), 1 - ended)
    length = float(endings.mean_length(horizon))
    lengths = (length - float(shift[:-1] @ np.diff(grid)) for shift in (most, fewest))
    return Interval(*lengths), Interval(*solved_limits[:, -1].tolist())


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


def _restart_gain(facts: CampaignFacts, effect: _Effect) -> RestartGain | None:
    """None until a success has cost something."""
    spent, successes = facts.snapshot.totals.spent, facts.outcomes[Outcome.SOLVED]
    if not successes or not spent:
        return None
    cost, gain, limits = spent / successes, None, None

    def factor(share_saved: float, share_forgone: float) -> float:
        return (1 - share_forgone) / (1 - share_saved)

    is_measured = facts.snapshot.settings.observe or facts.reach >= facts.criterion.horizon
    if is_measured and effect.share_saved is not None and effect.share_forgone is not None:
        gain = factor(effect.share_saved, effect.share_forgone)
    if (saved := effect.saved_interval) and (forgone := effect.forgone_interval):
        limits = Interval(factor(saved.low, forgone.high), factor(saved.high, forgone.low))
        gain = gain if limits.high <= _WIDEST_GAIN * limits.low else None
    in_full = gain and cost * (1 if facts.snapshot.settings.observe else gain)
    return RestartGain(cost, facts.reach, in_full, gain, limits)

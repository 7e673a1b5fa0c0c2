"""What capped and stopped runs would have done had they gone on, judged by the runs that did."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from stopgen._statistics.counts import Counts
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.stops import Recovery
from stopgen._statistics.tally import arrays
from stopgen._statistics.types import Floats, Ints


class Effect(NamedTuple):
    """The length that caps and stops saved, and the successes that they cost."""

    length: float
    successes: float


def effect_of_stopping(
    counts: Counts,
    capped_at: Counter[tuple[int, int]],
    stopped_under: Counter[tuple[int, int]],
    pilot_stops: Counter[str],
    horizon: int,
) -> Effect | None:
    """Of the capped runs and the stopped ones; None if too few runs went on to tell.

    Args:
        counts: All runs. They may hold pilot runs too, of which each rule stopped `pilot_stops`.
        capped_at: By the cap, and by the position that the run could have reached without it.
        stopped_under: The stopped runs, by the same two.
    """
    length = successes = 0.0
    caps, cut_off = {cap for cap, _ in capped_at}, capped_at.copy()
    for recovery, own in _own_shares(counts, pilot_stops):
        if not recovery.audits:
            return None
        length += own * recovery.length_saved()
        successes += own * recovery.successes()
        if capped_at:  # under a cap, that cap would have ended some of the stopped runs
            for end, position, _, runs in recovery.fates(recovery.chance):
                if end == "censored" and position in caps:
                    alike = {key: n for key, n in stopped_under.items() if key[0] == position}
                    each = own * runs / max(sum(alike.values()), 1)
                    cut_off += Counter({key: n * each for key, n in alike.items()})
    of_caps = _effect_of_caps(counts, cut_off, horizon)
    return of_caps and Effect(length + of_caps.length, successes + of_caps.successes)


def limit_of_effect(counts: Counts, pilot_stops: Counter[str], level: float) -> Effect:
    """A quantile of each effect of the stops. It says nothing of caps."""
    shares = _own_shares(counts, pilot_stops)
    return Effect(
        sum(own * recovery.length_saved(level) for recovery, own in shares),
        sum(own * recovery.successes(level) for recovery, own in shares),
    )


def length_short(ended_at: Counter[tuple[int, int]], horizon: int) -> int:
    """What was saved in runs that would have gone all the way. The keys are as in `capped_at`."""
    return sum(runs * max(min(limit, horizon) - end, 0) for (end, limit), runs in ended_at.items())


def _own_shares(counts: Counts, pilot_stops: Counter[str]) -> list[tuple[Recovery, float]]:
    """Each rule's recovery, with the share of its stops that were not of pilot runs, if any."""
    shares = ((r, 1 - pilot_stops[r.flagged.rule] / r.stopped) for r in counts.recoveries())
    return [(recovery, own) for recovery, own in shares if own > 0]


def _effect_of_caps(
    counts: Counts, capped_at: Counter[tuple[int, int]], horizon: int
) -> Effect | None:
    pairs, runs = arrays(capped_at)
    caps, limits = pairs.reshape(-1, 2).T
    limits = np.minimum(limits, horizon)
    is_short = caps < limits
    caps, limits, runs = caps[is_short], limits[is_short], runs[is_short]
    if not len(runs):
        return Effect(0.0, 0.0)
    whole = counts.unstopped()
    table, endings = whole.successes(horizon), whole.endings(horizon)
    if not table.knows(int(limits.max())) or caps.min() >= table.last_position:
        return None
    running = 1 - endings.probability(caps)
    ends = np.minimum(limits, endings.last_position)  # what no run reached does not count
    further = np.maximum(endings.mean_length(ends) - endings.mean_length(caps), 0)
    solved = np.minimum(_solved_later(table, caps, limits) / running, 1)
    return Effect(float(runs @ (further / running)), float(runs @ solved))


def _solved_later(table: LifeTable, caps: Ints, limits: Ints) -> Floats:
    """P(cap < T ≤ limit).

    Caps settle just past the successes seen so far, so Kaplan-Meier alone finds about half of the
    true loss. One imagined success at the limit, as in the bound, makes up for that.
    """
    failures = table.outlasting(limits)
    never = (1 - table.probability(limits)) * failures / (failures + 1)
    return 1 - table.probability(caps) - never

"""What capped and stopped runs would have done had they gone on, judged by the runs that did."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from stopgen._statistics.counts import Counts
from stopgen._statistics.recovery import Recovery
from stopgen._statistics.tally import arrays


class Effect(NamedTuple):
    """The generations that caps and stops saved, and the successes that they cost."""

    generations: float
    successes: float


def effect_of_stopping(
    counts: Counts, capped_at: Counter[int], pilot_stops: Counter[str], horizon: int
) -> Effect | None:
    """Of the runs capped at these generations, and the stopped ones.

    `counts` may hold pilot runs too, of which each rule stopped `pilot_stops`.
    """
    generations = successes = 0.0
    for recovery, own in _own_shares(counts, pilot_stops):
        if not recovery.audits:
            return None
        generations += own * recovery.generations_saved()
        successes += own * recovery.successes()
        if capped_at:  # under a cap, that cap would have ended some of the stopped runs
            for end, generation, _, runs in recovery.fates(recovery.chance):
                if end == "censored" and generation in capped_at:
                    capped_at = capped_at + Counter({generation: own * runs})
    whole = counts.unstopped()
    if not _foreseeable(whole, capped_at, horizon):
        return None
    return Effect(
        generations + _generations_saved(whole, capped_at, horizon),
        successes + _successes_forgone(whole, capped_at, horizon),
    )


def limit_of_effect(counts: Counts, pilot_stops: Counter[str], level: float) -> Effect:
    """A quantile of each effect of the stops. It says nothing of caps."""
    shares = _own_shares(counts, pilot_stops)
    return Effect(
        sum(own * recovery.generations_saved(level) for recovery, own in shares),
        sum(own * recovery.successes(level) for recovery, own in shares),
    )


def _own_shares(counts: Counts, pilot_stops: Counter[str]) -> list[tuple[Recovery, float]]:
    """Each rule's recovery, with the share of its stops that were not of pilot runs, if any."""
    shares = ((r, 1 - pilot_stops[r.flagged.rule] / r.stopped) for r in counts.recoveries())
    return [(recovery, own) for recovery, own in shares if own > 0]


def _generations_saved(counts: Counts, capped_at: Counter[int], horizon: int) -> float:
    """Σ E[length − cap | still running at the cap]."""
    table, (caps, runs) = counts.endings(horizon), arrays(capped_at)
    end = min(horizon, table.last_generation)  # what no run reached is not counted as saved
    further = np.maximum(table.mean_length(end) - table.mean_length(caps), 0)
    return float(runs @ (further / (1 - table.probability(caps))))


def _successes_forgone(counts: Counts, capped_at: Counter[int], horizon: int) -> float:
    """Σ P(success by the horizon | still running at the cap).

    Caps settle just past the successes seen so far, so Kaplan-Meier alone finds about half of the
    true loss. One imagined success at the horizon, as in the bound, makes up for that.
    """
    table, (caps, runs) = counts.successes(horizon), arrays(capped_at)
    failures = table.censored[table.generations == horizon].sum()
    never = (1 - table.probability(horizon)) * failures / (failures + 1)
    running = 1 - counts.endings(horizon).probability(caps)
    return float(runs @ np.minimum((1 - table.probability(caps) - never) / running, 1))


def _foreseeable(counts: Counts, capped_at: Counter[int], horizon: int) -> bool:
    table = counts.successes(horizon)
    return not capped_at or (table.knows(horizon) and min(capped_at) < table.last_generation)

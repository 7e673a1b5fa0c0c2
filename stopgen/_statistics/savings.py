"""What capped and stopped runs would have done had they gone on, judged by the runs that did."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from stopgen._statistics.counts import Counts
from stopgen._statistics.tally import arrays


class Effect(NamedTuple):
    """The generations that caps and stops saved, and the successes that they cost."""

    generations: float
    successes: float


def effect_of_stopping(
    counts: Counts, capped_at: Counter[int], stopped: int, horizon: int, level: float | None = None
) -> Effect | None:
    """Of the runs capped at these generations, and so many stopped ones.

    `counts` may hold pilot runs too. `level` picks a quantile of the stopped runs' chance of
    success, in place of the estimate.
    """
    whole, by_stops = counts.unstopped(level), Effect(0.0, 0.0)
    if stopped:
        if level is None and not (counts.stops.went_on or counts.stops.expected_recoveries):
            return None
        own = stopped / counts.stops.stopped.total()
        further = _generations(whole) - _generations(counts)
        by_stops = Effect(own * further, own * (whole.solved.total() - counts.solved.total()))
        reached_cap = whole.censored - counts.censored
        capped_at = capped_at + Counter({g: own * n for g, n in reached_cap.items() if g < horizon})
    if not _foreseeable(whole, capped_at, horizon):
        return None
    return Effect(
        max(by_stops.generations, 0) + _generations_saved(whole, capped_at, horizon),
        by_stops.successes + _successes_forgone(whole, capped_at, horizon),
    )


def _generations(counts: Counts) -> float:
    """The sum of the runs' last generations."""
    singles = counts.solved + counts.censored + counts.cut_short
    pairs = counts.gave_up + counts.stops.stopped
    return sum(g * runs for g, runs in singles.items()) + sum(g * n for (g, _), n in pairs.items())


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

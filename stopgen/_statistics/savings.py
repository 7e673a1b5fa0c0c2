"""What capped runs would have done had they gone on, judged by the runs that did.

Each estimate is None if too few runs show what follows the caps.
"""

from collections import Counter

import numpy as np

from stopgen._statistics.counts import Counts, arrays


def generations_saved(counts: Counts, capped_at: Counter[int], horizon: int) -> float | None:
    """Σ E[length − cap | still running at the cap]."""
    if not _foreseeable(counts, capped_at, horizon):
        return None
    table, (caps, runs) = counts.endings(horizon), arrays(capped_at)
    end = min(horizon, table.last_generation)  # what no run reached is not counted as saved
    further = np.maximum(table.mean_length(end) - table.mean_length(caps), 0)
    return float(runs @ (further / (1 - table.probability(caps))))


def successes_forgone(counts: Counts, capped_at: Counter[int], horizon: int) -> float | None:
    """Σ P(success by the horizon | still running at the cap).

    Caps settle just past the successes seen so far, so Kaplan-Meier alone finds about half of the
    true loss. One imagined success at the horizon, as in the bound, makes up for that.
    """
    if not _foreseeable(counts, capped_at, horizon):
        return None
    table, (caps, runs) = counts.successes(horizon), arrays(capped_at)
    failures = table.censored[table.generations == horizon].sum()
    never = (1 - table.probability(horizon)) * failures / (failures + 1)
    running = 1 - counts.endings(horizon).probability(caps)
    return float(runs @ np.minimum((1 - table.probability(caps) - never) / running, 1))


def _foreseeable(counts: Counts, capped_at: Counter[int], horizon: int) -> bool:
    table = counts.successes(horizon)
    return not capped_at or (table.knows(horizon) and min(capped_at) < table.last_generation)

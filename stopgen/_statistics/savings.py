"""What capped runs would have done had they gone on, judged by the runs that did.

Each estimate is None if no run shows what follows the caps.
"""

from collections.abc import Mapping

import numpy as np

from stopgen._statistics.counts import Counts
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.types import Floats, Ints


def generations_saved(counts: Counts, capped_at: Mapping[int, int], horizon: int) -> float | None:
    """Σ E[length − cap | still running at the cap]."""
    table = counts.endings(horizon)
    caps, runs = _foreseeable(table, capped_at, horizon)
    if capped_at and len(caps) == 0:
        return None
    further = table.mean_length(horizon) - table.mean_length(caps)
    return float(runs @ (further / (1 - table.probability(caps))))


def successes_forgone(counts: Counts, capped_at: Mapping[int, int], horizon: int) -> float | None:
    """Σ P(success by the horizon | unsolved at the cap).

    Caps settle just past the successes seen so far, so Kaplan-Meier alone finds about half of the
    true loss. One imagined success at the horizon, as in the bound, makes up for that.
    """
    table = counts.successes(horizon)
    if capped_at and len(_foreseeable(table, capped_at, horizon)[0]) == 0:
        return None
    caps, runs = _arrays(capped_at)
    failures = table.censored[table.generations == horizon].sum()
    never = (1 - table.probability(horizon)) * failures / (failures + 1)
    return float(runs @ (1 - never / (1 - table.probability(caps))))


def _foreseeable(
    table: LifeTable, capped_at: Mapping[int, int], horizon: int
) -> tuple[Ints, Floats]:
    """The caps that some run outlasted, if the runs went far enough to tell P(H)."""
    caps, runs = _arrays(capped_at)
    known = (caps < table.last_generation) & (
        table.last_generation >= horizon or table.survival[-1] == 0
    )
    return caps[known], runs[known]


def _arrays(capped_at: Mapping[int, int]) -> tuple[Ints, Floats]:
    return np.array([*capped_at], dtype=np.int64), np.array([*capped_at.values()], dtype=np.float64)

"""What capped runs would have done had they gone on, judged by the runs that did."""

from collections.abc import Mapping

import numpy as np

from stopgen._statistics.counts import Counts
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.types import Floats, Ints


def generations_saved(counts: Counts, capped_at: Mapping[int, int], horizon: int) -> float | None:
    """Σ E[length − cap | still running at the cap]; None if no run shows what follows."""
    table, (caps, runs) = counts.endings(horizon), _arrays(capped_at)
    return _per_survivor(
        table, caps, runs * (table.mean_length(horizon) - table.mean_length(caps)), horizon
    )


def successes_forgone(counts: Counts, capped_at: Mapping[int, int], horizon: int) -> float | None:
    """Σ P(success by the horizon | unsolved at the cap); None if no run shows what follows."""
    table, (caps, runs) = counts.successes(horizon), _arrays(capped_at)
    return _per_survivor(
        table, caps, runs * (table.probability(horizon) - table.probability(caps)), horizon
    )


def _per_survivor(table: LifeTable, caps: Ints, amounts: Floats, horizon: int) -> float | None:
    if len(caps) == 0:
        return 0.0
    if not table.knows(horizon):
        return None
    # Where every uncapped run was solved before the cap, nothing is known of these few runs.
    seen_to_end = (caps < table.last_generation) & (table.survival[-1] == 0)
    known = seen_to_end | (table.last_generation >= horizon)
    if not known.any():
        return None
    return float(amounts[known] @ (1 / (1 - table.probability(caps[known]))))


def _arrays(capped_at: Mapping[int, int]) -> tuple[Ints, Floats]:
    return np.array([*capped_at], dtype=np.int64), np.array([*capped_at.values()], dtype=np.float64)

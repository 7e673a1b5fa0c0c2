"""The fitness curves that the page draws: those of the runs in flight and of the latest runs."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from stopgen._curves.curve import Direction
from stopgen._runs.record import Outcome, RunRecord, latest_outcome
from stopgen._statistics.types import Floats, Ints
from stopgen._units import Unit

MOST_TRACES = 100


@dataclass(frozen=True, eq=False)
class Trace:
    """A run's best fitness wherever it changed, and at its end, in the unit that users see.

    Its `outcome` is "running" for as long as it goes on, even after a success.
    """

    id: str
    outcome: Outcome
    direction: Direction | None
    generation: Ints
    best: Floats


def traces_of(records: Iterable[RunRecord], unit: Unit) -> list[Trace]:
    """Each run once. One without a finite fitness has no trace."""
    traces = []
    for record in {record.id: record for record in records}.values():
        if (curve := record.curve) is None:
            continue
        with suppress(ValueError):  # one damaged curve must not take the page down
            is_finite = np.isfinite(curve.best)
            generation, best = unit.shown(curve.generations[is_finite]), curve.best[is_finite]
            if len(best):
                kept = np.append(True, best[1:] != best[:-1])
                kept[-1] = True
                goes_on = latest_outcome(record) is Outcome.RUNNING
                outcome = Outcome.RUNNING if goes_on else record.outcome
                traces.append(
                    Trace(record.id, outcome, curve.direction, generation[kept], best[kept])
                )
    return traces

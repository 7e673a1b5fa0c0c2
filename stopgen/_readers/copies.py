"""Leaves out the runs that were read twice, or that repeat another run."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate, pairwise

import numpy as np

from stopgen._curves.curve import Curve
from stopgen._curves.path import Path
from stopgen._readers.source_runs import SourceRuns
from stopgen._runs.columns import OUTCOMES, Columns
from stopgen._runs.copies import Copies, Trace
from stopgen._runs.record import Outcome
from stopgen._units import Unit


def copies_among(sources: Sequence[SourceRuns], columns: Columns, horizon: int) -> list[int]:
    """The rows to leave out of these columns, which hold the runs of each source in turn."""
    if len(sources) == 1 and "curve" not in columns.optional:
        return []
    curves = [curve for source in sources for curve in _curves(source)]
    is_timed, best = sources[0].unit is Unit.MILLISECONDS, columns.numbers("best")
    generations = columns.numbers("generation")
    ends = np.where(np.isnan(generations), columns.position, generations)

    @lru_cache(maxsize=16)
    def trace_at(row: int) -> Trace:
        path = None
        with suppress(ValueError):  # a stored curve may be damaged
            if (curve := curves[row]) is not None:
                path = Path.of(curve, horizon, is_timed)
        return Trace(path, OUTCOMES[columns.outcome[row]], float(ends[row]), float(best[row]))

    # A campaign has compared its own runs. Of others, only those that begin alike need a key.
    is_one_campaign = len(sources) == 1 and sources[0].is_recorded
    firsts = [None if is_one_campaign else _first_fitness(curve) for curve in curves]
    copies, sharing = Copies(trace_at), Counter(firsts)
    for row in np.flatnonzero(~columns.ended_as(Outcome.RUNNING)).tolist():
        if curves[row] is not None:
            path = (
                trace_at(row).path if firsts[row] is not None and sharing[firsts[row]] > 1 else None
            )
            copies.add(row, path.key if path else "")
    for start, stop in pairwise(accumulate(map(len, sources), initial=0)):
        if stop - start > 1:
            # Among many files, only those that begin alike are held against each other.
            copies.begin_source(start, columns.position[start : start + 2].tobytes())
            copies.follow(stop - 1)
    return sorted(copies.places)


def _curves(source: SourceRuns) -> list[Curve | None]:
    """A log's are taken as they stand, since thinning them would take longer than reading them."""
    if (log := source.logged_curves) is None:
        return source.columns.curves()
    median = np.full(len(log.best), np.nan) if log.median is None else log.median
    return [
        Curve(log.position[start:stop], log.best[start:stop], median[start:stop], log.direction)
        if start < stop
        else None
        for start, stop, _ in log.spans.tolist()
    ]


def _first_fitness(curve: Curve | None) -> float | None:
    """None without a sound curve."""
    with suppress(ValueError):
        if curve is not None:
            return math.inf if math.isnan(first := float(curve.best[0])) else first
    return None

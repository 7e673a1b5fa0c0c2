"""What the plots of final fitness show, as plain figures of a bounded size."""

from dataclasses import dataclass

import numpy as np

from stopgen._curves.curve import SIGN, Direction
from stopgen._runs.finals import Finals
from stopgen._runs.record import Outcome
from stopgen._statistics.types import Bools, Floats, Ints

_MOST_POINTS, _MOST_BINS = 1000, 30


@dataclass(frozen=True, eq=False)
class ResultSeries:
    """The finished runs in start order. Of many, the arrays by `run` hold an even sample.

    Attributes:
        run: The run's number among them, from 1. Every run that set a record is there.
        fitness, best_so_far: Its result, and the best up to it. NaN where there is none.
        generation, is_stopped: Where it ended, and whether a rule or a cap ended it. If the runs
            were only `observed`, these say what would have been.
        share_stopped: The share of such runs up to it.
        bin_edges, bin_stopped, bin_others: A histogram of all the results. Wild ones would flatten
            it, so those that are `beyond` it are only counted.
    """

    direction: Direction | None
    horizon: int
    observed: bool
    run: Ints
    fitness: Floats
    best_so_far: Floats
    generation: Floats
    is_stopped: Bools
    share_stopped: Floats
    bin_edges: Floats
    bin_stopped: Ints
    bin_others: Ints
    beyond: int


def result_series(finals: Finals, direction: Direction | None, horizon: int) -> ResultSeries:
    sign, fitness, ends = SIGN[direction or "min"], finals["fitness"], finals["generation"]
    is_stopped = finals.ended_as(Outcome.STOPPED, Outcome.CAPPED)
    observed = bool(not is_stopped.any() and (finals["observed_end"] >= 0).any())
    if observed:
        is_stopped, ends = finals["observed_end"] < ends, np.fmin(finals["observed_end"], ends)
    best = sign * np.fmin.accumulate(sign * fitness)
    is_record = (fitness == best) & (best != np.append(np.nan, best[:-1]))
    rows = np.union1d(_sample(np.arange(len(best))), _sample(np.flatnonzero(is_record)))
    edges = _bin_edges(fitness[np.isfinite(fitness)], sign)
    stopped, others = (np.histogram(fitness[kind], edges)[0] for kind in (is_stopped, ~is_stopped))
    return ResultSeries(
        direction,
        horizon,
        observed,
        rows + 1,
        fitness[rows],
        best[rows],
        ends[rows],
        is_stopped[rows],
        is_stopped.cumsum()[rows] / (rows + 1),
        edges,
        stopped,
        others,
        int((~np.isnan(fitness)).sum() - stopped.sum() - others.sum()),
    )


def _sample(rows: Ints) -> Ints:
    """Evenly spaced, with the first and the last."""
    places = np.linspace(0, len(rows) - 1, min(len(rows), _MOST_POINTS))
    return np.take(rows, places.round().astype(np.int64))


def _bin_edges(fitness: Floats, sign: float) -> Floats:
    """From the best result to the worst that is no wild failure."""
    errors = np.clip(sign * fitness, -1e300, 1e300) if len(fitness) else np.zeros(1)
    best, most = errors.min(), np.quantile(errors, 0.75, method="lower")
    worst = errors[errors <= most + 3 * (most - best)].max() if most > best else errors.max()
    if worst - best <= 1e-9 * abs(best):
        return np.sort(sign * (best + np.array([-1, 1]) * (0.05 * abs(best) or 0.5)))
    bins = int(np.clip(2 * np.sqrt(len(errors)), 5, _MOST_BINS))
    if (errors == errors.round()).all() and worst - best < 2**40:  # whole bins, or they form a comb
        width = np.ceil((worst - best + 1) / bins)
        return np.sort(sign * np.arange(best - 0.5, worst + width, width))
    return np.sort(sign * np.linspace(best, worst, bins + 1))

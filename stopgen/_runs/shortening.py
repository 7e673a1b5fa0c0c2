"""What is still known of runs that are taken to have ended sooner than they did."""

from dataclasses import replace

import numpy as np

from stopgen._curves.curve import cut_at
from stopgen._runs.columns import CODE, OUTCOMES, Column, Columns
from stopgen._runs.record import Outcome
from stopgen._statistics.types import Bools, Ints

_AT_THE_END = "evaluations", "seconds", "reported_generation"  # a run that ran on has two of each


def shortened(old: Columns, ends: Ints, cut_runs: str, after: str) -> tuple[Columns, list[str]]:
    """The runs, each ended by its generation in `ends`, with warnings. Outcomes stay as they are.

    Args:
        cut_runs: Names the runs that end sooner, in a warning.
        after: Names their new end, likewise.
    """
    generation = np.minimum(old.generation, ends)
    cut, optional, warnings = generation < old.generation, dict(old.optional), []
    if "proposed_stop" in optional:  # a rule is not asked at a run's last generation
        stop = optional["proposed_stop"]
        optional["proposed_stop"] = np.where(stop >= ends, np.nan, stop)
    if not cut.any():
        return replace(old, optional=optional), []

    if line := old.costs("evaluations").line():
        share = np.ones(len(cut))
        share[cut] = line.through(generation[cut]) / line.through(old.generation[cut])
        optional["evaluations"] = np.round(old.numbers("evaluations") * share)
        if (np.abs(old.evaluations() - line.through(old.generation)) > 0.5).any():
            warnings.append(f"The evaluations of {cut_runs} are estimates.")
    # Time is far from linear, as programs grow.
    optional["seconds"] = np.where(cut, np.nan, old.numbers("seconds"))

    if "reported_generation" in optional:
        optional["reported_generation"] = np.where(cut, np.nan, optional["reported_generation"])

    curves, best, is_rough = _read_from_curves(old, generation)
    if "curve" in optional:
        optional["curve"] = curves
    has_lost_best = (np.isnan(best) & ~np.isnan(old.numbers("best"))).any()
    if has_lost_best:  # the rest would be a biased sample
        del optional["best"]
    elif "best" in optional:
        optional["best"] = best
        if is_rough:
            warnings.append(f"The best fitness of {cut_runs} is an estimate, from thinned curves.")
    if old.metrics or has_lost_best:
        warnings.append(f"Metrics are left out, as they were measured after {after}.")
    return Columns(old.outcome, generation, old.cap, optional), warnings


def at_their_ends(old: Columns) -> Columns:
    """The whole of each run that ran on, as if it had had no success."""
    ran_on, outcome = old.ran_on(), old.outcome.copy()
    for row in np.flatnonzero(ran_on):
        outcome[row] = CODE[Outcome(old.optional["last_outcome"][row])]
    optional = {name: c for name, c in old.optional.items() if not name.startswith("last_")}
    for name in optional.keys() & set(_AT_THE_END):
        optional[name] = np.where(ran_on, old.numbers(f"last_{name}"), optional[name])
    return replace(old, outcome=outcome, generation=old.last_generations(), optional=optional)


def with_successes(ends: Columns, old: Columns, rows: Bools) -> Columns:
    """The reverse, for these rows: `ends` says where they got to, and `old` when they succeeded."""
    optional, names = dict(ends.optional), np.array([str(one) for one in OUTCOMES], dtype=object)
    optional["last_outcome"] = np.where(rows, names[ends.outcome], np.array(None))
    optional["last_generation"] = np.where(rows, ends.generation, np.nan)
    for name in _AT_THE_END:
        optional[f"last_{name}"] = np.where(rows, ends.numbers(name), np.nan)
        optional[name] = np.where(rows, old.numbers(name), ends.numbers(name))
    return replace(
        ends,
        outcome=np.where(rows, old.outcome, ends.outcome),
        generation=np.where(rows, old.generation, ends.generation),
        optional=optional,
    )


def _read_from_curves(old: Columns, generation: Ints) -> tuple[Column, Column, bool]:
    """Each run's curve and best fitness at that generation, and whether any may be out of date."""
    curves, best, is_rough = np.array(old.curves(), dtype=object), old.numbers("best").copy(), False
    cut = generation < old.generation
    best[cut] = np.nan
    for row in np.flatnonzero(cut) if "curve" in old.optional else ():
        if (curve := curves[row]) is not None:
            end = int(generation[row])
            curves[row], best[row] = cut_at(curve, end), curve.best_at(end)
            is_rough |= curve.resolution > 1 and end not in curve.generations
    return curves, best, is_rough

"""Reads a curve by what its points cost, in a unit other than its own."""

import numpy as np

from stopgen._curves.curve import Curve, amounts_at_points
from stopgen._statistics.types import Floats
from stopgen._units import Unit


def amount_at(curve: Curve, unit: Unit, position: float) -> float:
    """How far the run had got at a position, or NaN. Between two points, it is an estimate."""
    amounts = amounts_at_points(curve, unit)
    return float(np.interp(position, curve.generations, amounts, left=np.nan, right=np.nan))


def recounted(curve: Curve, own: Unit, unit: Unit, amounts: Floats) -> Curve | None:
    """The curve with its points at these amounts. None if they lack its beginning, or fall."""
    known = np.flatnonzero(~np.isnan(amounts))
    if np.isnan(amounts[0]) or (np.diff(amounts[known]) < 0).any():
        return None
    kept = known[np.diff(amounts[known], append=np.inf) > 0]  # the last, of those that cost alike
    costs = {str(own.public): own.shown(curve.generations), **curve.costs}
    costs.pop(str(unit.public), None)

    # An improvement on a report that is not kept came at some time since the point before.
    best, positions = curve.best[kept], amounts[kept]
    may_hide = np.diff(np.cumsum(np.isnan(amounts))[kept]) > 0
    if curve.resolution > 1:
        may_hide |= np.diff(curve.generations[kept]) > 1
    resolution = int(np.diff(positions)[may_hide & (best[1:] != best[:-1])].max(initial=1))
    costs = {name: column[kept] for name, column in costs.items()}
    return Curve(positions, best, curve.median[kept], curve.direction, resolution, costs=costs)


def best_possible_at(curve: Curve, position: float) -> float:
    """`best_at`, or else the next point's best, if thinning may hide that it had come by then."""
    after = int(curve.generations.searchsorted(position, side="right"))
    if after == len(curve.best) or curve.generations[after] - position >= curve.resolution:
        return curve.best_at(position)
    generations = amounts_at_points(curve, Unit.GENERATIONS)
    is_known = after and (
        curve.generations[after - 1] == position or generations[after] - generations[after - 1] == 1
    )
    return float(curve.best[after - 1 if is_known else after])

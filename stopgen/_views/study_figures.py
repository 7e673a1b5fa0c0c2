"""What the figures of a study show: a panel for each block, with a line for each level."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stopgen._analysis import equal_terms
from stopgen._analysis.common import reach_of
from stopgen._analysis.design import Design
from stopgen._analysis.final_values import direction_in, even_pace_warning, position_at
from stopgen._curves.curve import SIGN, Direction
from stopgen._runs.columns import Columns
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._runs.shortening import at_their_ends
from stopgen._statistics.types import Floats, Ints
from stopgen._text import plural
from stopgen._units import Unit

_MOST_POINTS = 500
_LEVELS = 0.25, 0.5, 0.75

# Below this share of runs cut short, the quartiles are as good as those of whole runs.
FEW_CUT = 0.05


@dataclass(frozen=True, eq=False)
class Line:
    """One set-up's estimate and band at each of `position`, which is in the public unit.

    `cut` is the share of its runs that had been cut short by then, and count as they stood.
    """

    position: Floats
    middle: Floats
    low: Floats
    high: Floats
    cut: Floats


@dataclass(frozen=True, eq=False)
class Panel:
    """A block, with each of its `lines` under the label of its level."""

    factors: dict[str, Any]
    lines: dict[str, Line]
    direction: Direction | None = None


def convergence_panels(design: Design, terms: equal_terms.Terms) -> Iterator[Panel]:
    """The quartiles of the best fitness so far, over all runs. None drops out when it ends."""
    for block in design.blocks:
        equal_terms.check_one_direction(set_ups := [*block.set_ups.values()])
        if (direction := direction_in(set_ups)) is None:
            _curves_of(set_ups[0])  # without them, a direction would not help
            raise ValueError("say which fitness is better, with --direction (direction=)")
        lines = {
            level: _convergence(
                runs, terms.unit, _grid(terms.counted(runs).horizon), SIGN[direction]
            )
            for level, runs in block.set_ups.items()
        }
        yield Panel(block.factors, lines, direction)


def convergence_warnings(design: Design, unit: Unit) -> Iterator[str]:
    """What the figure assumes, and what it leaves out."""
    if any(runs.unit is not unit for runs in design.set_ups):
        yield even_pace_warning(unit)
    for runs in design.set_ups:
        has_reported = runs.columns.generation >= 0
        if lacking := int(has_reported.sum()) - sum(map(bool, runs.columns.curves())):
            yield f"{runs.name}: the figure leaves out {plural(lacking, 'run')} without a curve."


def success_panels(design: Design, terms: equal_terms.Terms, confidence: float) -> Iterator[Panel]:
    """P(g) with its pointwise band, as far as each set-up's runs can tell it."""
    if not all(runs.has_target for runs in design.set_ups):
        raise ValueError("these runs have no target: give --target (target=), or plot convergence")
    for block in design.blocks:
        lines = {}
        for level, runs in block.set_ups.items():
            table = (counted := terms.counted(runs)).counts.successes(reach := reach_of(counted))
            events = table.event_generations
            grid = np.union1d([0, reach], events if len(events) < _MOST_POINTS else _grid(reach))
            low, high = table.band(grid, confidence)
            shown = terms.unit.shown(grid)
            lines[level] = Line(shown, table.probability(grid), low, high, np.zeros(len(grid)))
        yield Panel(block.factors, lines)


def _grid(end: int) -> Ints:
    """Denser at first, where fitness changes fastest."""
    spans = np.linspace(0, end, _MOST_POINTS // 2), np.geomspace(1, max(end, 1), _MOST_POINTS // 2)
    return np.unique(np.concatenate(spans).round().clip(0, end).astype(np.int64))


def _curves_of(runs: RunSet) -> Columns:
    """The whole of each run that has a curve."""
    has_curve = np.array([curve is not None for curve in runs.columns.curves()])
    if not has_curve.any():
        raise ValueError(
            f"{runs.name} has no fitness curves: report best= at each generation, or read logs "
            "that have a row for each"
        )
    return at_their_ends(runs.columns).take(has_curve)


def _convergence(runs: RunSet, unit: Unit, grid: Ints, sign: float) -> Line:
    columns = _curves_of(runs)
    positions = position_at(replace(runs, columns=columns), unit, grid[:, None])
    errors = np.empty(positions.shape)
    for run, curve in enumerate(filter(None, columns.curves())):
        so_far = np.fmin.accumulate(np.append(np.inf, sign * curve.best))
        errors[:, run] = so_far[curve.generations.searchsorted(positions[:, run], "right")]
    errors.sort(axis=1)
    places = np.array(_LEVELS) * (len(columns.outcome) - 1)
    below, above = errors[:, np.floor(places).astype(int)], errors[:, np.ceil(places).astype(int)]
    with np.errstate(invalid="ignore"):  # a run is infinitely bad until its first fitness
        quartiles = sign * np.where(below == above, below, below + (above - below) * (places % 1))
    first, median, third = np.where(np.isfinite(quartiles), quartiles, np.nan).T
    is_final = columns.ended_as(Outcome.SOLVED, Outcome.GAVE_UP, Outcome.HORIZON)
    cut = ((positions > columns.generation) & ~is_final).mean(axis=1)
    return Line(unit.shown(grid), median, first, third, cut)

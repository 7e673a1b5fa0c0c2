"""The charts of a study: a panel for each block, with a line for each level."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

from stopgen._analysis.design import Block, Design, in_words
from stopgen._curves.curve import SIGN
from stopgen._measures.equal_terms import EqualTerms
from stopgen._measures.facts import reach_of
from stopgen._measures.final_fitness import common_direction
from stopgen._measures.results import BETTER
from stopgen._runs.columns import Columns
from stopgen._runs.recasting import whole_in
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._statistics.types import Floats, Ints
from stopgen._text import plural, printable
from stopgen._units import Unit
from stopgen._views.chart import SET_UP_COLOURS, Axis, Chart, Layer, Panels, position_axis

_MOST_POINTS = 500
_QUARTILES = 0.25, 0.5, 0.75
_FEW_CUT = 0.05  # below this share of runs cut short, the quartiles are as good as whole runs'
_LOG_SPAN = 100  # a median that spans this ratio gets a logarithmic axis
_ROUNDING = 1e-12  # a jump to this share of the worst fitness is one to 0


@dataclass(frozen=True, eq=False)
class _Progress:
    """One set-up's estimate and band at each of `position`, which is in the public unit.

    From the point `first_cut` on, many of its runs had been cut short, and count as they stood.
    """

    position: Floats
    middle: Floats
    low: Floats
    high: Floats
    first_cut: int


def convergence_panels(design: Design, terms: EqualTerms) -> Panels:
    """The quartiles of the best fitness so far, over all runs. None drops out when it ends."""
    charts: list[Chart] = []
    for block in design.blocks:
        set_ups = [*block.set_ups.values()]
        if (direction := common_direction(set_ups)) is None:
            _curves_of(set_ups[0], set_ups[0].unit)  # without them, a direction would not help
            raise ValueError("say which fitness is better, with --direction (direction=)")
        lines = [
            _convergence(runs, terms.unit, _grid(terms.counted(runs).horizon), SIGN[direction])
            for runs in set_ups
        ]
        y = _fitness_axis(f"Best fitness ({BETTER[direction]})", lines)
        charts.append(_panel(f"convergence-{len(charts)}", design, block, lines, terms.unit, y))
    key = [Layer("line", "Median", "soft"), Layer("band", "Quartiles", "soft")]
    if any(layer.style == "dotted" for chart in charts for layer in chart.layers):
        held = f"Over {_FEW_CUT:.0%} of runs cut short, and held at their last best"
        key.append(Layer("line", held, "soft", style="dotted"))
    return Panels(charts, ", ".join(design.by), [*_levels(design).values()], key)


def convergence_warnings(design: Design) -> Iterator[str]:
    """What the figure leaves out."""
    for runs in design.set_ups:
        has_reported = runs.columns.position >= 0
        if lacking := int(has_reported.sum()) - sum(map(bool, runs.columns.curves())):
            yield f"{runs.name}: the figure leaves out {plural(lacking, 'run')} without a curve."


def success_panels(design: Design, terms: EqualTerms, confidence: float) -> Panels:
    """P(g) with its pointwise band, as far as each set-up's runs can tell it."""
    if not all(runs.has_target for runs in design.set_ups):
        raise ValueError("these runs have no target: give --target (target=), or plot convergence")
    charts, y = [], Axis("Share solved", -0.02, 1.02)
    for place, block in enumerate(design.blocks):
        lines = [_success(terms.counted(runs), confidence) for runs in block.set_ups.values()]
        charts.append(_panel(f"success-{place}", design, block, lines, terms.unit, y))
    has_stops = any(runs.counts.stops.stopped for runs in design.set_ups)
    estimate = "Estimated, allowing for stopped runs" if has_stops else "Observed"
    key = [Layer("line", estimate, "soft"), Layer("band", f"{100 * confidence:g}% band", "soft")]
    return Panels(charts, ", ".join(design.by), [*_levels(design).values()], key)


def _levels(design: Design) -> dict[str, Layer]:
    """How each level looks, in every panel."""
    return {
        level: Layer("line", printable(level), colour, shape=place)
        for place, (level, colour) in enumerate(zip(design.levels, cycle(SET_UP_COLOURS)))
    }


def _panel(
    name: str, design: Design, block: Block, lines: Sequence[_Progress], unit: Unit, y: Axis
) -> Chart:
    """The first level lies on top, and every band below every line."""
    levels, bands, layers, marks = _levels(design), [], [], []
    for level, line in reversed([*zip(block.set_ups, lines, strict=True)]):
        look, x, cut = replace(levels[level], is_stepped=True), line.position, line.first_cut
        bands.append(replace(look, kind="band", x=x, y=line.low, top=line.high))
        layers.append(replace(look, x=x[: cut + 1], y=line.middle[: cut + 1]))
        if cut < len(x):
            layers.append(replace(look, x=x[cut:], y=line.middle[cut:], style="dotted"))
        # Each level's markers are shifted, so that those of lines that coincide can all be seen.
        marked = (np.arange(4) + 0.1 + 0.8 * [*levels].index(level) / len(levels)) / 4 * x[-1]
        heights = line.middle[x.searchsorted(marked, "right") - 1]
        marks.append(replace(look, kind="points", x=marked, y=heights, style="bold"))
    title = "\n".join(printable(in_words(dict([factor]))) for factor in block.factors.items())
    right = float(max(line.position[-1] for line in lines)) or 1
    return Chart(name, title, position_axis(unit, 0, right), y, bands + layers + marks)


def _fitness_axis(label: str, lines: Sequence[_Progress]) -> Axis:
    """Errors that span decades get a logarithmic axis, with a place for an error of 0."""
    values = np.concatenate([part for line in lines for part in (line.low, line.middle, line.high)])
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0.0, 0.0)
    medians = np.concatenate([line.middle for line in lines])
    medians = medians[medians > _ROUNDING * max(high, 0)]
    if not len(medians) or low < 0 or medians.max() < _LOG_SPAN * medians.min():
        margin = 0.05 * high - 0.05 * low or 0.05 * abs(low) or 0.05
        return Axis(label, low - margin, high + margin, follows_data=True)
    if low > 0:
        margin = high**0.05 / low**0.05
        return Axis(label, low / margin, high * margin, "log", follows_data=True)
    least = 10.0 ** np.floor(np.log10(values[values > 0].min()))
    return Axis(label, -0.2 * least, 1.5 * high, "symlog", least=least)


def _success(runs: RunSet, confidence: float) -> _Progress:
    table = runs.counts.successes(reach := reach_of(runs))
    events = table.event_positions
    grid = np.union1d([0, reach], events if len(events) < _MOST_POINTS else _grid(reach))
    low, high = table.band(grid, confidence)
    return _Progress(runs.unit.shown(grid), table.probability(grid), low, high, len(grid))


def _grid(end: int) -> Ints:
    """Denser at first, where fitness changes fastest."""
    spans = np.linspace(0, end, _MOST_POINTS // 2), np.geomspace(1, max(end, 1), _MOST_POINTS // 2)
    return np.unique(np.concatenate(spans).round().clip(0, end).astype(np.int64))


def _curves_of(runs: RunSet, unit: Unit) -> Columns:
    """The whole of each run that has a curve, counted in this unit."""
    has_curve = np.array([curve is not None for curve in runs.columns.curves()])
    if not has_curve.any():
        raise ValueError(
            f"{runs.name} has no fitness curves: report best= at each generation, or read logs "
            "that have a row for each"
        )
    columns = whole_in(runs, unit).columns.take(has_curve)
    if not all(columns.curves()):
        raise ValueError(
            f"not all the curves of {runs.name} have their {unit.public}: report those at each "
            f"generation, or give --unit {runs.unit.public} (unit=)"
        )
    return columns


def _convergence(runs: RunSet, unit: Unit, grid: Ints, sign: float) -> _Progress:
    columns = _curves_of(runs, unit)
    errors = np.empty((len(grid), len(columns.outcome)))
    for run, curve in enumerate(filter(None, columns.curves())):
        so_far = np.fmin.accumulate(np.append(np.inf, sign * curve.best))
        errors[:, run] = so_far[curve.generations.searchsorted(grid, "right")]
    errors.sort(axis=1)
    places = np.array(_QUARTILES) * (len(columns.outcome) - 1)
    below, above = errors[:, np.floor(places).astype(int)], errors[:, np.ceil(places).astype(int)]
    with np.errstate(invalid="ignore"):  # a run is infinitely bad until its first fitness
        quartiles = sign * np.where(below == above, below, below + (above - below) * (places % 1))
    first, median, third = np.where(np.isfinite(quartiles), quartiles, np.nan).T
    is_final = columns.ended_as(Outcome.SOLVED, Outcome.GAVE_UP, Outcome.HORIZON)
    cut = ((grid[:, None] > columns.position) & ~is_final).mean(axis=1)
    return _Progress(unit.shown(grid), median, first, third, int((cut <= _FEW_CUT).sum()))

"""The charts of a study: a panel for each block, with a line for each level."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

from stopgen._analysis.design import Block, Design, in_words
from stopgen._curves.curve import SIGN, error_at
from stopgen._measures.equal_terms import EqualTerms
from stopgen._measures.facts import RunFacts, criterion_for
from stopgen._measures.final_fitness import best_if_unstopped, common_direction
from stopgen._measures.results import BETTER
from stopgen._measures.support import support_of
from stopgen._runs.columns import Columns
from stopgen._runs.recasting import whole_in
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._statistics.types import Floats, Ints
from stopgen._text import plural, printable
from stopgen._units import Unit
from stopgen._views.chart import (
    SET_UP_COLOURS,
    Axis,
    Chart,
    Layer,
    Panels,
    has_values,
    position_axis,
)

_MOST_POINTS = 500
_QUARTILES = 0.25, 0.5, 0.75
_LOG_SPAN = 100  # a median that spans this ratio gets a logarithmic axis
_ROUNDING = 1e-12  # a jump to this share of the worst fitness is one to 0


@dataclass(frozen=True, eq=False)
class _Progress:
    """One set-up's estimate and band at each of `position`, which is in the public unit.

    Where runs that were cut short could move the estimate, it is NaN, and lies between the two
    rows of `limits`.
    """

    position: Floats
    middle: Floats
    low: Floats
    high: Floats
    limits: Floats | None = None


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
        medians = [np.append(e.middle, () if e.limits is None else e.limits) for e in lines]
        bands = [part for line in lines for part in (line.low, line.high)]
        y = value_axis(
            f"Best fitness ({BETTER[direction]})", *map(np.concatenate, (medians, bands))
        )
        charts.append(_panel(f"convergence-{len(charts)}", design, block, lines, terms.unit, y))
    key = [Layer("line", "Median", "soft"), Layer("band", "Quartiles", "soft")]
    if any(layer.style == "dotted" for chart in charts for layer in chart.layers):
        limits = "Limits of the median, where runs were cut short"
        key.append(Layer("line", limits, "soft", style="dotted"))
    return Panels(charts, ", ".join(design.by), [*looks_of(design).values()], key)


def drift_warnings(design: Design) -> Iterator[str]:
    """Which set-ups get no line."""
    for runs in design.set_ups:
        if RunFacts(runs).drift:
            yield (
                f"{runs.name} is not drawn, as its later runs differ from its earlier ones: plot "
                "each part by itself."
            )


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
    band = f"{100 * confidence:g}% band"
    if any(not has_values(e.y) for chart in charts for e in chart.layers if e.kind == "line"):
        band += ", alone where the runs give no single rate"
    key = [Layer("line", estimate, "soft"), Layer("band", band, "soft")]
    return Panels(charts, ", ".join(design.by), [*looks_of(design).values()], key)


def looks_of(design: Design) -> dict[str, Layer]:
    """How each level looks, in every panel."""
    return {
        level: Layer("line", printable(level), colour, shape=place)
        for place, (level, colour) in enumerate(zip(design.levels, cycle(SET_UP_COLOURS)))
    }


def title_of(block: Block) -> str:
    return "\n".join(printable(in_words(dict([factor]))) for factor in block.factors.items())


def _panel(
    name: str, design: Design, block: Block, lines: Sequence[_Progress], unit: Unit, y: Axis
) -> Chart:
    """The first level lies on top, and every band below every line."""
    levels, bands, layers, marks = looks_of(design), [], [], []
    for level, line in reversed([*zip(block.set_ups, lines, strict=True)]):
        look, x = replace(levels[level], is_stepped=True), line.position
        if RunFacts(block.set_ups[level]).drift:
            continue
        bands.append(replace(look, kind="band", x=x, y=line.low, top=line.high))
        layers.append(replace(look, x=x, y=line.middle))
        if line.limits is not None:
            layers += [replace(look, x=x, y=limit, style="dotted") for limit in line.limits]
        # Each level's markers are shifted, so that those of lines that coincide can all be seen.
        marked = (np.arange(4) + 0.1 + 0.8 * [*levels].index(level) / len(levels)) / 4 * x[-1]
        heights = line.middle[x.searchsorted(marked, "right") - 1]
        marks.append(replace(look, kind="points", x=marked, y=heights, style="bold"))
    right = float(max(line.position[-1] for line in lines)) or 1
    return Chart(name, title_of(block), position_axis(unit, 0, right), y, bands + layers + marks)


def value_axis(label: str, medians: Floats, others: Floats) -> Axis:
    """Medians that span decades get a logarithmic axis, with a place for an error of 0."""
    values = np.append(medians, others)
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0.0, 0.0)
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
    facts = RunFacts(runs, criterion_for(runs, confidence=confidence))
    events = runs.counts.successes(reach := facts.reach).event_positions
    grid = np.union1d([0, reach], events if len(events) < _MOST_POINTS else _grid(reach))
    return _Progress(runs.unit.shown(grid), *support_of(facts).curve(grid))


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
    errors = np.transpose([error_at(curve, sign, grid) for curve in columns.curves()])
    is_final = columns.ended_as(Outcome.SOLVED, Outcome.GAVE_UP, Outcome.HORIZON)
    is_cut = (grid[:, None] > columns.position) & ~is_final
    least = np.where(is_cut, _least_errors(runs, sign), errors)
    worst, best = _quartiles(errors), _quartiles(least)
    is_known = worst[1] == best[1]
    median, first, third = (
        np.where(np.isfinite(each), sign * each, np.nan)
        for each in (np.where(is_known, worst[1], np.nan), best[0], worst[2])
    )
    if is_known.all():
        return _Progress(unit.shown(grid), median, first, third)
    # The limits start from the last point that is known, so that the line has no gap.
    limits = sign * np.array([worst[1], best[1]])
    is_drawn = (~is_known | np.append(~is_known[1:], False)) & np.isfinite(limits)
    return _Progress(unit.shown(grid), median, first, third, np.where(is_drawn, limits, np.nan))


def _least_errors(runs: RunSet, sign: float) -> Floats:
    """For each run that has a curve, the best that it could have reached if it was cut short."""
    curves = runs.columns.curves()
    final = np.array([np.fmin.reduce(sign * c.best) if c else np.nan for c in curves])
    return best_if_unstopped(runs, final, np.fmin.reduce(final))[[c is not None for c in curves]]


@np.errstate(invalid="ignore")  # a run is infinitely bad until its first fitness
def _quartiles(errors: Floats) -> Floats:
    """A row for each quartile, from a row of all runs' errors for each position."""
    errors, places = np.sort(errors, axis=1), np.array(_QUARTILES) * (errors.shape[1] - 1)
    below, above = errors[:, np.floor(places).astype(int)], errors[:, np.ceil(places).astype(int)]
    between = np.where(below == above, below, below + (above - below) * (places % 1))
    return np.where(np.isnan(between), below, between).T

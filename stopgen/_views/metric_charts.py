"""The charts of a comparison: each metric's distribution, and the mean ranks over all blocks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from stopgen._analysis.compare import Judge
from stopgen._analysis.comparison import noun_of
from stopgen._analysis.design import Design
from stopgen._analysis.tables import figure
from stopgen._measures.measure import Ranking
from stopgen._measures.metric import RankedMeasure, Values
from stopgen._measures.results import BETTER
from stopgen._statistics.significance import critical_difference
from stopgen._statistics.types import Floats, Interval
from stopgen._views.chart import Axis, Chart, Layer, Panels
from stopgen._views.study_charts import looks_of, title_of, value_axis

_HALF_WIDTH = 0.33  # of a set-up's box
_FAR = 3  # a run further outside all the boxes than so many times their span is off the scale


def distribution_panels(design: Design, judge: Judge) -> Panels:
    """A panel for each block. With several metrics, a row for each block and a column for each."""
    looks, charts = looks_of(design), list[Chart]()
    metrics = [
        (n, each) for n, each in enumerate(judge.measures) if isinstance(each, RankedMeasure)
    ]
    for row, (block, set_ups) in enumerate(zip(design.blocks, judge.blocks, strict=True)):
        for column, (place, measure) in enumerate(metrics):
            samples = {level: e.samples[place] for level, e in set_ups.items() if e.row.metrics}
            values = {level: each for level, each in samples.items() if isinstance(each, Values)}
            way = next((each.measure for each in values.values()), measure).direction
            title, label = title_of(block), f"{noun_of(measure.name)} ({BETTER[way]})"
            if len(metrics) > 1:
                title, label = label.replace(" (", "\n(") * (row == 0), block.name * (column == 0)
            x, layers = _set_ups(values, looks)
            y = Axis(label, 0, 1.02, "percent") if measure.is_yes_or_no else _axis(label, layers)
            charts.append(Chart(f"metric-{len(charts)}", title, x, y, layers))
    key = [Layer("line", "Median", "ink"), Layer("band", "Quartiles", "soft")]
    key *= not all(measure.is_yes_or_no for _, measure in metrics)
    if any(layer.style == "cross" for chart in charts for layer in chart.layers):
        key.append(Layer("points", "Cut short", "soft", style="cross"))
    if any(map(_is_off_the_scale, charts)):
        key.append(Layer("points", "Off the scale", "soft", shape=3))
    levels = [replace(look, kind="points", shape=0) for look in looks.values()]
    return Panels(charts, ", ".join(design.by), levels, key, len(metrics) if metrics[1:] else None)


def _set_ups(set_ups: dict[str, Values], looks: dict[str, Layer]) -> tuple[Axis, list[Layer]]:
    """Each level has its place on the axis, which counts any values that are missing."""
    layers, names = list[Layer](), [""] * len(looks)
    for level, values in set_ups.items():
        figures, place = values.figures, [*looks].index(level)
        look = replace(looks[level], x=place + np.array([-_HALF_WIDTH, _HALF_WIDTH]), shape=0)
        names[place] = f"{figures.missing:,} n/a" * bool(figures.missing)
        if figures.count and figures.yes is not None:
            least, most = figures.limits("mean")  # a fainter bar shows any doubt
            layers += [replace(look, kind="bars", y=[most], style="faint")]
            layers += [replace(look, kind="bars", y=[least])]
        elif figures.count:
            layers += _box(look, values, place)
    return Axis("", -0.6, len(looks) - 0.4, names=names), layers


def _box(look: Layer, values: Values, place: int) -> Iterator[Layer]:
    """As in the table, the box holds the quartiles wherever runs in doubt might put them."""
    figures, y = values.figures, values.as_measured
    low, high = figures.quartiles
    yield replace(look, kind="band", y=[low, low], top=[high, high])
    outline = place + _HALF_WIDTH * np.array([-1, 1, 1, -1, -1]), [low, low, high, high, low]
    x = place + 1.6 * _HALF_WIDTH * (np.arange(len(y)) * 0.618 % 1 - 0.5)  # spread without chance
    yield replace(look, kind="points", x=x[~values.is_cut], y=y[~values.is_cut])
    if (is_cut := values.is_cut).any():
        yield replace(look, kind="points", x=x[is_cut], y=y[is_cut], style="cross")
    yield Layer("line", "", "ink", *outline, style="faint")
    if figures.median is not None:
        yield Layer("line", "", "ink", look.x, [figures.median] * 2)


def _axis(label: str, layers: Sequence[Layer]) -> Axis:
    """One wild test error must not flatten all the boxes."""
    runs, boxes = (
        _finite([end for each in layers if each.kind == kind for end in (each.y, each.top)])
        for kind in ("points", "band")
    )
    if len(boxes) and boxes.min() < boxes.max():
        scaled = np.log if min(boxes.min(), runs.min(initial=1)) > 0 else np.asarray
        low, high = scaled([boxes.min(), boxes.max()])
        runs = runs[np.abs(scaled(runs) - (low + high) / 2) <= (_FAR + 0.5) * (high - low)]
    return value_axis(label, runs, boxes)


def _finite(parts: Sequence[ArrayLike]) -> Floats:
    values = np.concatenate([[], *parts])
    return np.asarray(values[np.isfinite(values)])


def _is_off_the_scale(chart: Chart) -> bool:
    y = np.concatenate([[], *(layer.y for layer in chart.layers if layer.kind == "points")])
    return chart.y is not None and bool(((y < chart.y.low) | (y > chart.y.high)).any())


def rank_panels(design: Design, rankings: Sequence[Ranking], alpha: float) -> Panels:
    """A critical-difference diagram for each measure. See Demšar, JMLR 7 (2006)."""
    charts = [_ranks(each, looks_of(design), alpha) for each in rankings]
    key = [
        Layer("line", f"No difference shown by Nemenyi's test at {alpha:g}", "ink", style="thick")
    ]
    return Panels(charts, "", [], key, min(len(charts), 2))


def _ranks(ranking: Ranking, looks: dict[str, Layer], alpha: float) -> Chart:
    """The best comes first. Each level's line rises through the bars that join it to others."""
    ranks = dict(sorted(ranking.mean_ranks.items(), key=lambda item: item[1]))
    count, gap = len(ranks), critical_difference(len(ranks), ranking.blocks, alpha)
    limits = [ranking.ranges.get(level, Interval(rank, rank)) for level, rank in ranks.items()]
    groups = alike(limits, gap if ranking.p_value <= alpha else math.inf)
    top, layers, places = count + len(groups), [], [*ranks.values()]
    for row, (level, own) in enumerate(zip(ranks, limits, strict=True)):
        look, y = replace(looks[level], label=""), count - 1 - row
        layers += [
            replace(look, x=[places[row]] * 2, y=[y, top - 0.5], style="faint"),
            replace(look, x=own, y=[y, y]),
            replace(look, kind="points", x=[places[row]], y=[y], style="bold"),
        ]
    for row, (first, last) in enumerate(groups):
        ends = [places[first] - 0.02, places[last] + 0.02]
        layers.append(Layer("line", "", "ink", ends, [top - 1 - row] * 2, style="thick"))
    ruler = [1, 1, 1, 1 + gap, 1 + gap, 1 + gap], top + np.array([-0.2, 0.2, 0, 0, 0.2, -0.2])
    layers.append(Layer("line", "", "soft", *ruler))
    names = [*reversed(ranks), *[""] * len(groups), f"CD = {gap:.2f}"]
    x = Axis(f"Mean rank over {ranking.blocks:,} blocks", 0.8, max(count, 1 + gap) + 0.2)
    title = f"{noun_of(ranking.measure)} (Friedman's p = {figure(ranking.p_value, 2)})"
    return Chart(
        f"ranks-{ranking.measure}", title, x, Axis("", -0.6, top + 0.6, names=names), layers
    )


def alike(ranks: Sequence[Interval], gap: float) -> list[tuple[int, int]]:
    """The first and the last of each longest run of levels, where none is surely `gap` apart."""
    groups: list[tuple[int, int]] = []
    for first, own in enumerate(ranks):
        last = max(place for place, other in enumerate(ranks) if other.low - own.high < gap)
        if last > max(first, groups[-1][1] if groups else 0):
            groups.append((first, last))
    return groups

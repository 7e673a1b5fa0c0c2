"""The charts of final fitness, for runs without a target."""

from collections.abc import Iterator

import numpy as np

from stopgen._statistics.types import Floats, Ints
from stopgen._summary.result_words import BETTER, fitness_in_words
from stopgen._text import plural
from stopgen._units import Unit
from stopgen._views.page.chart import Axis, Chart, Layer, has_values, position_axis
from stopgen._views.result_figures import ResultSeries


def result_charts(series: ResultSeries, horizon: float, unit: Unit) -> list[Chart]:
    if not has_values(series.fitness):
        return []
    label = f"Final fitness ({BETTER[series.direction]})"
    low, high = series.bin_edges[[0, -1]]
    margin = 0.08 * high - 0.08 * low
    fitness = Axis(label, low - margin, high + margin)
    runs = Axis("Runs", 0, 1.02 * max(int(series.run[-1]), 2), "count")
    charts = [_best(series, runs, fitness), _distribution(series, Axis(label, low, high))]
    if series.share_stopped.any():
        ends = position_axis(unit, 0, 1.02 * horizon)
        lengths = [*_points(series, series.generation * (horizon / series.horizon))]
        share = Axis("Would be stopped" if series.observed else "Stopped so far", 0, 1, "percent")
        line = Layer("line", "", "stopped", series.run, series.share_stopped)
        charts += [
            Chart("lengths", "Where runs were stopped", ends, fitness, lengths),
            Chart("stopped-history", "Share of runs stopped", runs, share, [line]),
        ]
    return charts


def _best(series: ResultSeries, runs: Axis, fitness: Axis) -> Chart:
    label = f"best so far: {fitness_in_words(series.best_so_far[-1])}"
    record = Layer("steps", label, "blue", series.run, series.best_so_far)
    drawn, total = len(series.run), series.run[-1]
    note = f"Of {total:,} finished runs, {drawn:,} are drawn." * bool(drawn < total)
    layers = [*_points(series, series.run), record]
    return Chart("best", "Best so far, by run", runs, fitness, layers, note)


def _distribution(series: ResultSeries, fitness: Axis) -> Chart:
    (others, stopped), edges = _labels(series), series.bin_edges
    layers = [Layer("bars", others, "horizon", edges, series.bin_others)]
    total = series.bin_others + series.bin_stopped
    if series.bin_stopped.any():
        layers.append(Layer("bars", stopped, "stopped", edges, series.bin_stopped, total))
    runs = Axis("Runs", 0, 1.08 * max(int(total.max()), 1), "count")
    note = f"{plural(series.beyond, 'run')} off the scale." * bool(series.beyond)
    return Chart("results", "Final fitness", fitness, runs, layers, note)


def _labels(series: ResultSeries) -> tuple[str, str]:
    if series.observed:
        return "would go on", "would be stopped"
    return "ran to its end", "stopped early"


def _points(series: ResultSeries, x: Floats | Ints) -> Iterator[Layer]:
    kinds = ("horizon", ~series.is_stopped), ("stopped", series.is_stopped)
    for label, (colour, is_kind) in zip(_labels(series), kinds, strict=True):
        if len(rows := np.flatnonzero(is_kind)):
            names = [f"Finished run no. {number:,}" for number in series.run[rows].tolist()]
            yield Layer("points", label, colour, x[rows], series.fitness[rows], names=names)

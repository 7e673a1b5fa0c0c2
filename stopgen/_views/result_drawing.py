"""Each plot of final fitness, drawn on a Matplotlib axes."""

from typing import Any

import numpy as np

from stopgen._statistics.types import Floats
from stopgen._summary.colours import BLUE, PURPLE
from stopgen._summary.result_words import BETTER, fitness_in_words
from stopgen._text import plural
from stopgen._views.drawing import say, tidy  # first, as it explains a missing Matplotlib
from stopgen._views.result_figures import ResultSeries

# isort: split
from matplotlib import ticker
from matplotlib.axes import Axes

_OTHERS = "#8d99a6"
_NO_RESULT = "No run has a result yet"


def draw_best(ax: Axes, series: ResultSeries) -> None:
    if not np.isfinite(series.fitness).any():
        return say(ax, _NO_RESULT)
    _scatter(ax, series, series.run.astype(float))
    label = f"Best so far: {fitness_in_words(series.best_so_far[-1])}"
    ax.step(series.run, series.best_so_far, where="post", color=BLUE, label=label, zorder=3)
    _runs_axis(ax, series)
    is_sample = len(series.run) < series.run[-1]
    sample = f", of which {len(series.run):,} are drawn" * bool(is_sample)
    _finish(ax, f"Runs{sample}", _fitness_label(series))


def draw_distribution(ax: Axes, series: ResultSeries) -> None:
    if not np.isfinite(series.fitness).any():
        return say(ax, _NO_RESULT)
    edges, below = series.bin_edges, np.zeros_like(series.bin_others)
    counts = series.bin_others, series.bin_stopped
    for runs, (label, colour) in zip(counts, _kinds(series), strict=True):
        if runs.any():
            style: dict[str, Any] = {"color": colour, "ec": "white", "lw": 0.5, "label": label}
            ax.bar(edges[:-1], runs, np.diff(edges), below, align="edge", **style)
            below = below + runs
    if series.beyond:
        ax.plot([], [], " ", label=f"{plural(series.beyond, 'run')} off the scale")
    ax.set_ylim(0, 1.05 * max(below.max(), 1))
    ax.xaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))  # long labels fit
    ax.xaxis.set_major_formatter("{x:.6g}")
    ax.yaxis.set_major_locator(ticker.MaxNLocator(6, integer=True))
    _finish(ax, _fitness_label(series), "Runs")


def _kinds(series: ResultSeries) -> list[tuple[str, str]]:
    if series.observed:
        return [("Would go on", _OTHERS), ("Would be stopped", PURPLE)]
    return [("Ran to its end", _OTHERS), ("Stopped early", PURPLE)]


def _scatter(ax: Axes, series: ResultSeries, x: Floats) -> None:
    """A result that is off the scale is drawn at its edge, as a triangle."""
    low, high = series.bin_edges[[0, -1]]
    margin = 0.06 * (high - low)
    fitness, y = series.fitness, np.clip(series.fitness, low - margin, high + margin)
    marks = ("o", (fitness >= low) & (fitness <= high)), ("^", fitness > high), ("v", fitness < low)
    kinds = ~series.is_stopped, series.is_stopped
    for is_kind, (label, colour) in zip(kinds, _kinds(series), strict=True):
        name: str | None = label
        for marker, has_it in marks:
            if (rows := is_kind & has_it).any():
                ax.plot(x[rows], y[rows], marker, color=colour, ms=4, mew=0, alpha=0.8, label=name)
                name = None
    ax.set_ylim(low - 1.5 * margin, high + 1.5 * margin)
    ax.yaxis.set_major_formatter("{x:.6g}")


def _runs_axis(ax: Axes, series: ResultSeries) -> None:
    ax.set_xlim(0, 1.02 * max(series.run[-1], 2))
    ax.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True, steps=[1, 2, 2.5, 5, 10]))
    ax.xaxis.set_major_formatter("{x:,.0f}")


def _fitness_label(series: ResultSeries) -> str:
    return f"Final fitness ({BETTER[series.direction]})"


def _finish(ax: Axes, x_label: str, y_label: str) -> None:
    # Above the axes, as the points may fill them.
    place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
    ax.legend(ncols=3, fontsize="small", frameon=False, columnspacing=1, handlelength=1.2, **place)
    tidy(ax, x_label, y_label)

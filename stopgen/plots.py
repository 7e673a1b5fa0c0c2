"""Plots for a paper, and the HTML report. This module needs the extra "plot".

Each plot takes anything that `read_runs` takes, or what it returns. It draws on `ax`, or on a new
figure, and returns the axes. The cap that it marks is the standalone cap.
"""

import os
from typing import TYPE_CHECKING

from stopgen import _checks
from stopgen._analysis.final_fitness import finals_of
from stopgen._analysis.report import report
from stopgen._errors import warn
from stopgen._readers.read import Source, read_run_set
from stopgen._runs.run_set import Runs, RunSet
from stopgen._views import drawing, result_drawing
from stopgen._views.figures import runs_history, runs_series
from stopgen._views.result_figures import ResultSeries, result_series

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = [
    "best",
    "effort",
    "epsilon",
    "final_fitness",
    "histogram",
    "history",
    "save_html",
    "success",
]


def success(source: Source, ax: "Axes | None" = None, *, label: str | None = None) -> "Axes":
    """The observed P(g) with its band, against the lognormal's.

    To set several sources on one `ax`, give each a `label`. Each then has a colour of its own, a
    dashed lognormal, and no mark for the cap.
    """
    drawing.draw_success(ax := _axes(ax), runs_series(_read(source)), label)
    return ax


def histogram(source: Source, ax: "Axes | None" = None) -> "Axes":
    """When runs first succeed, allowing for caps and stops, with the fitted density."""
    drawing.draw_histogram(ax := _axes(ax), runs_series(_read(source)))
    return ax


def epsilon(source: Source, ax: "Axes | None" = None) -> "Axes":
    """The observed and modelled ε of a cap at each generation."""
    drawing.draw_epsilon(ax := _axes(ax), runs_series(_read(source)))
    return ax


def effort(
    source: Source, ax: "Axes | None" = None, *, z: float = 0.99, per_step: int | None = None
) -> "Axes":
    """Koza's I at each generation, without the ceiling. `z` and `per_step` are as for `report`."""
    curves = runs_series(_read(source), _checks.probability("z", z), per_step)
    drawing.draw_effort(ax := _axes(ax), curves)
    return ax


def history(
    source: Source, ax: "Axes | None" = None, *, quantity: drawing.Quantity = "success_rate"
) -> "Axes":
    """How "success_rate", "mu", "sigma", "cap" or "share_stopped" moved as the runs came in."""
    quantity = _checks.choice("quantity", quantity, [*drawing.QUANTITIES])
    runs = _read(source, needs_target=quantity != "share_stopped")
    drawing.draw_history(ax := _axes(ax), runs_history(runs), quantity)
    return ax


def best(source: Source, ax: "Axes | None" = None) -> "Axes":
    """Each finished run's final fitness in start order, and the best so far. It needs no target."""
    series = _results(source)
    result_drawing.draw_best(ax := _axes(ax), series)
    return ax


def final_fitness(source: Source, ax: "Axes | None" = None) -> "Axes":
    """A histogram of the final fitness, with the runs that were stopped early set apart."""
    series = _results(source)
    result_drawing.draw_distribution(ax := _axes(ax), series)
    return ax


def save_html(source: Source, path: str | os.PathLike[str]) -> None:
    """Write the figures, the plots and the tables of `report` as one self-contained page."""
    from stopgen._views.page.saving import save_page  # the plots work without Jinja2

    runs = read_run_set(source)
    save_page(path, runs, report(runs.for_users()), source)


def _results(source: Source) -> ResultSeries:
    runs = _read(source, needs_target=False)
    finals = finals_of(runs)
    if runs.direction is None and len(finals):
        raise ValueError('say which fitness is better: pass read_runs(source, direction="min")')
    return result_series(finals, runs.direction, runs.horizon)


def _read(source: Source, needs_target: bool = True) -> RunSet:
    """A plot has no place for what the reader had to assume."""
    runs = read_run_set(source)
    if needs_target and not runs.has_target:
        raise ValueError("these runs have no target: use plots.best or plots.final_fitness")
    for warning in () if isinstance(source, Runs) else runs.warnings:
        warn(warning)
    return runs


def _axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    from matplotlib import pyplot  # it picks a window system, which a given ax does not need

    return pyplot.figure(figsize=(4.8, 3.2), layout="constrained").add_subplot()

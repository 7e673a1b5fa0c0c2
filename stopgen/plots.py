"""Plots for a paper, and the HTML report. This module needs the extra "plot".

Each plot takes anything that `read_runs` takes, or what it returns. It draws on `ax`, or on a new
figure, and returns the axes. The cap that it marks is the standalone cap.
"""

import os
from typing import TYPE_CHECKING

from stopgen import _checks
from stopgen._analysis.report import report
from stopgen._errors import warn
from stopgen._readers.read import Source, read_run_set
from stopgen._runs.run_set import Runs, RunSet
from stopgen._views import drawing
from stopgen._views.figures import runs_history, runs_series

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["effort", "epsilon", "histogram", "history", "save_html", "success"]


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
    drawing.draw_history(ax := _axes(ax), runs_history(_read(source)), quantity)
    return ax


def save_html(source: Source, path: str | os.PathLike[str]) -> None:
    """Write the figures, the plots and the tables of `report` as one self-contained page."""
    from stopgen._views.page.saving import save_page  # the plots work without Jinja2

    runs = read_run_set(source)
    save_page(path, runs, report(runs.for_users()), source)


def _read(source: Source) -> RunSet:
    """A plot has no place for what the reader had to assume."""
    runs = read_run_set(source)
    for warning in () if isinstance(source, Runs) else runs.warnings:
        warn(warning)
    return runs


def _axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    from matplotlib import pyplot  # it picks a window system, which a given ax does not need

    return pyplot.figure(figsize=(4.8, 3.2), layout="constrained").add_subplot()

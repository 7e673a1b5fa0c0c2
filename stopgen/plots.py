"""Plots for a paper, and the HTML report. This module needs the extra "plot".

Each plot takes anything that `read_runs` takes, or what it returns. It draws on `ax`, or on a new
figure, and returns the axes. The cap that it marks is the standalone cap. `convergence` and
`success_curves` show several set-ups in several panels, so they return the whole figure.
"""

import os
from typing import TYPE_CHECKING

from stopgen import _checks
from stopgen._analysis.design import Design, Factors, read_design
from stopgen._analysis.equal_terms import Terms
from stopgen._analysis.report import report
from stopgen._errors import warn
from stopgen._readers.read import ReadOptions, Source, read_run_set
from stopgen._runs.run_set import Runs, RunSet
from stopgen._summary.without_target import finals_of
from stopgen._units import Unit
from stopgen._views import curve_drawing, drawing, result_drawing, study_drawing, study_figures
from stopgen._views.figures import runs_history, runs_series
from stopgen._views.result_figures import ResultSeries, result_series

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from typing_extensions import Unpack

__all__ = [
    "best",
    "convergence",
    "curves",
    "effort",
    "epsilon",
    "final_fitness",
    "histogram",
    "history",
    "save_html",
    "success",
    "success_curves",
]

_HEADINGS = {unit.heading for unit in Unit}


def success(source: Source, ax: "Axes | None" = None, *, label: str | None = None) -> "Axes":
    """Returns axes with the observed P(g) and its band, against the lognormal's.

    To set several sources on one `ax`, give each a `label`. Each then has a colour of its own, a
    dashed lognormal, and no mark for the cap.
    """
    series = runs_series(_read(source))
    if ax is not None and ax.lines and ax.get_xlabel() in _HEADINGS - {series.unit.heading}:
        raise ValueError(
            f"these runs count {series.unit}, unlike those on the axes: read all with one unit="
        )
    drawing.draw_success(ax := _axes(ax), series, label)
    return ax


def histogram(source: Source, ax: "Axes | None" = None) -> "Axes":
    """Returns axes with when runs succeed, allowing for caps and stops, and the fitted density."""
    drawing.draw_histogram(ax := _axes(ax), runs_series(_read(source)))
    return ax


def epsilon(source: Source, ax: "Axes | None" = None) -> "Axes":
    """Returns axes with the observed and modelled ε of a cap at each generation."""
    drawing.draw_epsilon(ax := _axes(ax), runs_series(_read(source)))
    return ax


def effort(
    source: Source, ax: "Axes | None" = None, *, z: float = 0.99, per_step: int | None = None
) -> "Axes":
    """Returns axes with Koza's I, without the ceiling. `z` and `per_step` are as for `report`."""
    curves = runs_series(_read(source), _checks.probability("z", z), per_step)
    drawing.draw_effort(ax := _axes(ax), curves)
    return ax


def history(
    source: Source, ax: "Axes | None" = None, *, quantity: drawing.Quantity = "success_rate"
) -> "Axes":
    """Returns axes with "success_rate", "mu", "sigma", "cap" or "share_stopped", run by run.

    The cap is the one that the runs so far support, with a gap where they support none.
    """
    quantity = _checks.choice("quantity", quantity, [*drawing.QUANTITIES])
    runs = _read(source, needs_target=quantity != "share_stopped")
    drawing.draw_history(ax := _axes(ax), runs_history(runs), quantity, runs.unit)
    return ax


def best(source: Source, ax: "Axes | None" = None) -> "Axes":
    """Returns axes with each finished run's final fitness in start order, and the best so far."""
    series = _results(source)
    result_drawing.draw_best(ax := _axes(ax), series)
    return ax


def final_fitness(source: Source, ax: "Axes | None" = None) -> "Axes":
    """Returns axes with a histogram of the final fitness, in which stopped runs are set apart."""
    series = _results(source)
    result_drawing.draw_distribution(ax := _axes(ax), series)
    return ax


def curves(source: Source, ax: "Axes | None" = None) -> "Axes":
    """The curves of the latest 200 runs, coloured by outcome, with a cross at each early stop.

    Returns:
        The axes.
    """
    curve_drawing.draw_curves(ax := _axes(ax), _read(source, needs_target=False))
    return ax


def convergence(
    source: Source,
    figure: "Figure | None" = None,
    *,
    by: Factors = None,
    within: Factors = None,
    **options: "Unpack[ReadOptions]",
) -> "Figure":
    """The median and the quartiles of the best fitness so far, for each set-up.

    A run that has ended keeps its last best. Where over 5% of the runs were cut short by a stop,
    a cap or a crash, the line is dotted: whole runs might have done better, but not worse.
    In a unit other than that of its curve, a run is taken to keep an even pace, with a warning.

    Args:
        source: A study, a store, campaigns or logs, with fitness curves.
        figure: An empty one to draw on, which gets a size to suit. By default a new one.
        by: The factor that has a line for each level. By default each campaign has one.
        within, options: As for `compare`. Each block is a panel.

    Returns:
        The figure. Its `axes` are the panels.
    """
    design, terms = _read_study(source, by, within, options, "best")
    panels = [*study_figures.convergence_panels(design, terms)]
    for warning in study_figures.convergence_warnings(design, terms.unit):
        warn(warning)
    study_drawing.draw_convergence(figure := _figure(figure), design, panels, terms.unit)
    return figure


def success_curves(
    source: Source,
    figure: "Figure | None" = None,
    *,
    by: Factors = None,
    within: Factors = None,
    confidence: float = 0.9,
    **options: "Unpack[ReadOptions]",
) -> "Figure":
    """P(g) for each set-up, allowing for caps and stops.

    Args:
        source, figure, by, within, options: As for `convergence`, but curves are not needed.
        confidence: Of the pointwise bands.

    Returns:
        The figure. Its `axes` are the panels.
    """
    confidence = _checks.probability("confidence", confidence)
    design, terms = _read_study(source, by, within, options)
    panels = [*study_figures.success_panels(design, terms, confidence)]
    figure = _figure(figure)
    study_drawing.draw_success_curves(figure, design, panels, terms.unit, confidence)
    return figure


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


def _read_study(
    source: Source, by: Factors, within: Factors, options: ReadOptions, metric: str | None = None
) -> tuple[Design, Terms]:
    design, terms = read_design(source, by, within, options, metric=metric)
    if len(design.blocks) > study_drawing.MOST_PANELS:
        raise ValueError(
            f"a figure holds at most {study_drawing.MOST_PANELS} panels, and this would have "
            f"{len(design.blocks):,}: choose some of the set-ups"
        )
    assumed = (text for runs in design.set_ups for text in runs.warnings)
    for warning in dict.fromkeys([*design.warnings, *assumed, *terms.warnings * terms.is_unfair]):
        warn(warning)
    return design, terms


def _figure(figure: "Figure | None") -> "Figure":
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    figure.set_layout_engine("constrained")
    return figure


def _axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    from matplotlib import pyplot  # it picks a window system, which a given ax does not need

    return pyplot.figure(figsize=(4.8, 3.2), layout="constrained").add_subplot()

"""Plots for a paper, and the HTML report. This module needs the extra "plot".

Each plot takes anything that `read_runs` takes, or what it returns. It draws on `ax`, or on a new
figure, and returns the axes. The cap that it marks is the standalone cap. Those that take `by`
show several set-ups in several panels, so they return the whole figure.
"""

import os
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, get_args

from stopgen import _checks
from stopgen._analysis.compare import Judge
from stopgen._analysis.design import Design, Factors, read_design
from stopgen._analysis.report import report
from stopgen._errors import warn
from stopgen._measures import Metrics, named_metrics
from stopgen._measures.effort import evaluation_cost
from stopgen._measures.equal_terms import EqualTerms
from stopgen._measures.facts import RACE_ADVICE, RunFacts
from stopgen._races.answer import stored_race
from stopgen._races.plan import latest_plan
from stopgen._races.result import RaceResult
from stopgen._readers.factors import of_one_set_up
from stopgen._readers.read import ReadOptions, Source, read_run_set, read_set_ups, read_whole
from stopgen._runs.run_set import Runs, RunSet
from stopgen._units import Unit
from stopgen._views import fitness_charts, metric_charts, study_charts, success_charts
from stopgen._views.drawing import draw, draw_panels
from stopgen._views.race_chart import race_panels
from stopgen._views.roster import records_at
from stopgen._views.series import (
    ResultSeries,
    SuccessSeries,
    result_series,
    shown_runs,
    success_series,
)
from stopgen._views.success_charts import Quantity

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from typing_extensions import Unpack

__all__ = [
    "best",
    "convergence",
    "critical_difference",
    "curves",
    "distributions",
    "effort",
    "epsilon",
    "final_fitness",
    "histogram",
    "history",
    "race",
    "save_html",
    "success",
    "success_curves",
]

_MOST_CURVES, _MOST_PANELS = 200, 60
_HEADINGS = {unit.heading for unit in Unit}


def success(source: Source, ax: "Axes | None" = None, *, label: str | None = None) -> "Axes":
    """Returns axes with the observed P(g) and its band, against the lognormal's.

    To set several sources on one `ax`, give each a `label`. Each then has a colour of its own, a
    dashed lognormal, and no mark for the cap.
    """
    series = _successes(source)
    if ax is not None and ax.lines and ax.get_xlabel() in _HEADINGS - {series.unit.heading}:
        raise ValueError(
            f"these runs count {series.unit}, unlike those on the axes: read all with one unit="
        )
    if label is None:
        return draw(success_charts.success_chart(series), ax)
    return draw(success_charts.labelled_success_chart(series, label), ax, is_overlay=True)


def histogram(source: Source, ax: "Axes | None" = None) -> "Axes":
    """Returns axes with when runs succeed, allowing for caps and stops, and the fitted density."""
    return draw(success_charts.histogram_chart(_successes(source)), ax)


def epsilon(source: Source, ax: "Axes | None" = None) -> "Axes":
    """Returns axes with the observed and modelled ε of a cap at each generation."""
    return draw(success_charts.epsilon_chart(_successes(source)), ax)


def effort(
    source: Source, ax: "Axes | None" = None, *, z: float = 0.99, per_step: int | None = None
) -> "Axes":
    """Returns axes with Koza's I, without the ceiling. `z` and `per_step` are as for `report`."""
    runs, z = _read(source), _checks.probability("z", z)
    shown = replace(shown_runs(runs), z=z, cost=evaluation_cost(runs, per_step))
    return draw(success_charts.effort_chart(success_series(shown)), ax)


def history(
    source: Source, ax: "Axes | None" = None, *, quantity: Quantity = "success_rate"
) -> "Axes":
    """Returns axes with "success_rate", "mu", "sigma", "cap" or "share_stopped", run by run.

    The cap is the one that the runs so far support, with a gap where they support none.
    """
    quantity = _checks.choice("quantity", quantity, get_args(Quantity))
    runs = shown_runs(_read(source, needs_target=quantity != "share_stopped"))
    return draw(success_charts.history_chart(runs.history(), quantity, runs.unit), ax)


def best(source: Source, ax: "Axes | None" = None) -> "Axes":
    """Returns axes with each finished run's final fitness in start order, and the best so far."""
    return draw(fitness_charts.best_chart(_results(source)), ax)


def final_fitness(source: Source, ax: "Axes | None" = None) -> "Axes":
    """Returns axes with a histogram of the final fitness, in which stopped runs are set apart."""
    return draw(fitness_charts.final_fitness_chart(_results(source)), ax)


def curves(source: Source, ax: "Axes | None" = None) -> "Axes":
    """The curves of the latest 200 runs, coloured by outcome, with a cross at each early stop.

    Returns:
        The axes.
    """
    runs = _read(source, needs_target=False)
    traces = fitness_charts.traces_of(records_at(runs, range(len(runs))[-_MOST_CURVES:]), runs.unit)
    note = f"The latest {_MOST_CURVES} runs" if len(runs) > _MOST_CURVES else ""
    end, unit = runs.unit.shown(runs.horizon), runs.unit.public
    return draw(fitness_charts.curves_chart(traces, end, end, unit, note, counts=True), ax)


def convergence(
    source: Source,
    figure: "Figure | None" = None,
    *,
    by: Factors = None,
    within: Factors = None,
    **options: "Unpack[ReadOptions]",
) -> "Figure":
    """The median and the quartiles of the best fitness so far, for each set-up.

    A run that has ended keeps its last best. Where runs that were cut short could move the
    median, two dotted lines give its limits, and the band widens to hold the quartiles.

    Args:
        source: A study, a store, campaigns or logs, with fitness curves.
        figure: An empty one to draw on, which gets a size to suit. By default a new one.
        by: The factor that has a line for each level. By default each campaign has one.
        within, options: As for `compare`. Each block is a panel.

    Returns:
        The figure. Its `axes` are the panels.
    """
    design, terms = _read_study(source, by, within, options, ["best"])
    panels = study_charts.convergence_panels(design, terms)
    for warning in study_charts.convergence_warnings(design):
        warn(warning)
    return draw_panels(panels, figure)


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
    return draw_panels(study_charts.success_panels(design, terms, confidence), figure)


def distributions(
    source: Source,
    figure: "Figure | None" = None,
    *,
    by: Factors = None,
    within: Factors = None,
    metric: Metrics = None,
    **options: "Unpack[ReadOptions]",
) -> "Figure":
    """Each metric's median and quartiles by set-up, with the runs as points.

    Args:
        source, figure, by, within, options: As for `convergence`, but curves are not needed.
        metric: As for `compare`, and by default the final fitness. A yes or no gets bars.

    Returns:
        The figure. Its `axes` are the panels: a row for each block, and a column for each metric.
    """
    metrics = named_metrics(metric or "best")
    design, terms = _read_study(source, by, within, options, metrics)
    panels = metric_charts.distribution_panels(design, Judge(design, terms, metrics))
    return draw_panels(panels, figure)


def critical_difference(
    source: Source,
    figure: "Figure | None" = None,
    *,
    by: Factors = None,
    within: Factors = None,
    metric: Metrics = None,
    alpha: float = 0.05,
    **options: "Unpack[ReadOptions]",
) -> "Figure":
    """The table's mean ranks over the blocks, with bars that join those not shown to differ.

    Two levels differ if Friedman's test finds any difference, and Nemenyi's then finds theirs.

    Args:
        source, figure, by, within, options: As for `convergence`, but curves are not needed.
        metric: As for `compare`. By default the time to success, or else the final fitness.
        alpha: The level of both tests.

    Returns:
        The figure. Its `axes` are the panels, one for each metric.
    """
    metrics, alpha = named_metrics(metric), _checks.probability("alpha", alpha)
    design, terms = _read_study(source, by, within, options, metrics, has_block_panels=False)
    rankings = Judge(design, terms, metrics).rankings() if len(design.levels) > 1 else ()
    if not rankings:
        raise ValueError(
            "mean ranks need two levels of --by (by=), two blocks of --within (within=) that have "
            "every level, and no set-up whose runs drift"
        )
    shown = [each for each in rankings if each.measure in metrics or not metrics]
    return draw_panels(metric_charts.rank_panels(design, shown, alpha), figure)


def race(source: "RaceResult | Source", figure: "Figure | None" = None) -> "Figure":
    """A line for each set-up of a race, which ends where it got no more seeds.

    Args:
        source: The result of a race, or its study, store or export.
        figure: As for `convergence`. Each block is a panel.

    Returns:
        The figure.
    """
    if not isinstance(source, RaceResult):
        if (plan := latest_plan(set_ups := read_set_ups(source))) is None:
            raise ValueError("these runs were not raced: plot what replay_race makes of them")
        source = stored_race(set_ups, plan)
    _refuse_too_many_panels(len(source.blocks()))
    return draw_panels(race_panels(source), figure)


def save_html(source: Source, path: str | os.PathLike[str]) -> None:
    """Write the page of a campaign, a set of runs or a whole study as one self-contained file."""
    from stopgen._views.page.saving import save_page  # the plots work without Jinja2

    save_page(path, found := read_whole(source), report(found), source)


def _successes(source: Source) -> SuccessSeries:
    return success_series(shown_runs(_read(source)))


def _results(source: Source) -> ResultSeries:
    facts = RunFacts(_read(source, needs_target=False))
    if facts.direction is None and len(facts.finals):
        raise ValueError('say which fitness is better: pass read_runs(source, direction="min")')
    return result_series(facts)


def _read(source: Source, needs_target: bool = True) -> RunSet:
    """A plot has no place for what the reader had to assume."""
    runs = of_one_set_up(read_run_set(source))
    if needs_target and not runs.has_target:
        raise ValueError("these runs have no target: use plots.best or plots.final_fitness")
    if needs_target and RunFacts(runs).is_raced:
        raise ValueError(RACE_ADVICE)
    for warning in () if isinstance(source, Runs) else runs.warnings:
        warn(warning)
    return runs


def _refuse_too_many_panels(panels: int) -> None:
    if panels > _MOST_PANELS:
        raise ValueError(
            f"a figure holds at most {_MOST_PANELS} panels, and this would have {panels:,}: choose "
            "some of the set-ups"
        )


def _read_study(
    source: Source,
    by: Factors,
    within: Factors,
    options: ReadOptions,
    metrics: Collection[str] = (),
    has_block_panels: bool = True,
) -> tuple[Design, EqualTerms]:
    design, terms = read_design(source, by, within, options, metrics=metrics)
    if latest_plan(design.set_ups):
        raise ValueError(f"these runs come from a race: plot that. {RACE_ADVICE}")
    if has_block_panels:
        _refuse_too_many_panels(len(design.blocks) * max(len(metrics), 1))
    assumed = [text for runs in design.set_ups for text in runs.warnings]
    assumed += study_charts.drift_warnings(design)
    for warning in dict.fromkeys([*design.warnings, *assumed, *terms.warnings * terms.is_unfair]):
        warn(warning)
    return design, terms

"""The page as one self-contained file."""

import os
from pathlib import Path

from stopgen._analysis.common import criterion_for
from stopgen._analysis.final_fitness import finals_of
from stopgen._analysis.report import Report
from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._criteria.criterion import StoppingCriterion
from stopgen._runs.run_set import RunSet
from stopgen._statistics.effort import KOZAS_Z
from stopgen._stores import is_store, resolve
from stopgen._summary.summarise import summarise
from stopgen._views.figures import Figures, campaign_figures, runs_history, series_of
from stopgen._views.page.render import report_page
from stopgen._views.result_figures import result_series
from stopgen._views.watcher import Watcher


def save_page(
    path: str | os.PathLike[str],
    runs: RunSet,
    report: Report,
    source: object,
    name: str | None = None,
) -> None:
    """If `source` is a campaign or its store, the page also shows what its caps did."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"the page's file must end in .html, so that it replaces no data: {path}")
    criterion = criterion_for(runs, epsilon=report.epsilon, confidence=report.confidence)
    live = _campaign_in(source, name)
    if live and live.summary and live.summary.criterion != criterion:  # another ε or horizon
        live = None
    if runs.has_target:
        figures = _figures_of_successes(runs, report, criterion, live)
    else:
        figures = live or Figures(
            None, None, (), result_series(finals_of(runs), runs.direction, runs.horizon)
        )
    Path(path).write_text(report_page(figures, report), encoding="utf-8")


def _figures_of_successes(
    runs: RunSet, report: Report, criterion: StoppingCriterion, live: Figures | None
) -> Figures:
    if live is None or live.curves is None:
        summary, cap, history = None, report.cap, runs_history(runs, criterion)
    else:
        summary, cap, history = live.summary, live.curves.cap, live.history
    effort = report.effort  # the plot must be that of the table
    cost = effort.cost if effort and effort.unit == "evaluations" else None
    curves = series_of(runs.estimates, criterion, cap, cost, effort.z if effort else KOZAS_Z)
    return Figures(summary, curves, history)


def _campaign_in(source: object, name: str | None) -> Figures | None:
    if isinstance(source, Campaign):
        snapshot = coordinator_of(source).snapshot(thorough=True)
        return campaign_figures(summarise(snapshot), snapshot)
    if isinstance(source, str | os.PathLike) and is_store(resolve(source)):
        return Watcher(source).look(name).figures
    return None

"""The page as one self-contained file."""

import os
from pathlib import Path

from stopgen._analysis.common import criterion_for
from stopgen._analysis.report import Report
from stopgen._campaign.campaign import Campaign
from stopgen._readers.runs import Runs
from stopgen._statistics.effort import KOZAS_Z
from stopgen._stores import is_store, resolve
from stopgen._views.page.render import report_page
from stopgen._views.snapshot import Snapshot, campaign_snapshot, curves_of, runs_history
from stopgen._views.watcher import Watcher


def save_page(
    path: str | os.PathLike[str],
    runs: Runs,
    report: Report,
    source: object,
    name: str | None = None,
) -> None:
    """If `source` is a campaign or its store, the page also shows what its caps did."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"the page's file must end in .html, so that it replaces no data: {path}")
    criterion = criterion_for(runs, epsilon=report.epsilon, confidence=report.confidence)
    live = _campaign_in(source, name)
    if live is None or live.curves.criterion != criterion:  # another ε or horizon
        summary, cap, history = None, report.cap, runs_history(runs, criterion)
    else:
        summary, cap, history = live.summary, live.curves.cap, live.history
    effort = report.effort  # the plot must be that of the table
    cost = effort.cost if effort and effort.unit == "evaluations" else None
    curves = curves_of(runs.estimator, criterion, cap, cost, effort.z if effort else KOZAS_Z)
    snapshot = Snapshot(summary, curves, history)
    Path(path).write_text(report_page(snapshot, report), encoding="utf-8")


def _campaign_in(source: object, name: str | None) -> Snapshot | None:
    if isinstance(source, Campaign):
        return campaign_snapshot(source.summary(), source._journal)
    if isinstance(source, str | os.PathLike) and is_store(resolve(source)):
        return Watcher(source).look(name).snapshot
    return None

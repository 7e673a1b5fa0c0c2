"""The page as one self-contained file."""

import os
from pathlib import Path

from stopgen._analysis.common import criterion_for
from stopgen._analysis.report import Report
from stopgen._readers.runs import Runs
from stopgen._views.page.render import report_page
from stopgen._views.snapshot import Snapshot, campaign_snapshot, runs_curves, runs_history


def save_page(runs: Runs, report: Report, path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"the page's file must end in .html, so that it replaces no data: {path}")
    criterion = criterion_for(runs, epsilon=report.epsilon, confidence=report.confidence)
    if runs._campaign is not None and criterion == runs._criterion:
        snapshot = campaign_snapshot(*runs._campaign())
    else:  # the campaign's summary would speak of another ε or horizon
        snapshot = Snapshot(None, runs_curves(runs, criterion), runs_history(runs, criterion))
    Path(path).write_text(report_page(snapshot, report), encoding="utf-8")

"""The page as one self-contained file."""

import os
import time
from dataclasses import replace
from pathlib import Path

from stopgen._analysis.common import criterion_for, evidence_of
from stopgen._analysis.report import Report
from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._campaign.pilot import is_pilot_id
from stopgen._criteria.criterion import safe_cap
from stopgen._persistence.entries import RunEntry
from stopgen._persistence.follower import Follower, chosen_name
from stopgen._persistence.snapshot import Snapshot
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._statistics.effort import KOZAS_Z
from stopgen._stores import is_store, resolve
from stopgen._summary.summarise import summarise
from stopgen._summary.without_target import finals_of
from stopgen._units import in_public_unit
from stopgen._views.figures import Figures, campaign_figures, runs_history, series_of, stated_for
from stopgen._views.page.render import report_page
from stopgen._views.result_figures import result_series
from stopgen._views.roster import in_flight, recorded_roster, records_at
from stopgen._views.traces import MOST_TRACES, traces_of

_MOST_LISTED = 2000  # of each outcome


def save_page(
    path: str | os.PathLike[str],
    runs: RunSet,
    report: Report,
    source: object,
    name: str | None = None,
) -> None:
    """If `source` is a campaign or its store, the page also shows what its caps did."""
    path = Path(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"the page's file must end in .html, so that it replaces no data: {path}")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")
    snapshot, live = _campaign_in(source, name), None
    if snapshot is not None and _holds(snapshot, runs):
        live = campaign_figures(summarise(snapshot), snapshot)

    outcomes = {outcome: int(runs.columns.ended_as(outcome).sum()) for outcome in Outcome}
    roster = recorded_roster(runs, _MOST_LISTED)
    drawn = records_at(runs, range(len(runs))[-MOST_TRACES:])
    if snapshot and live and (summary := live.summary):
        drawn = [record for record in drawn if not is_pilot_id(record.id)]
        outcomes, drawn = dict(summary.outcomes), [*drawn, *snapshot.in_flight[:MOST_TRACES]]
        flying = [RunEntry(record) for record in snapshot.in_flight]
        roster[Outcome.RUNNING] = in_flight(flying, summary, time.time(), 1, _MOST_LISTED)
    traces, config = traces_of(drawn, runs.unit), runs.set_up.get("config") or {}
    page = report_page(report, _figures(runs, report, live), outcomes, roster, traces, config)
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise type(error)(f"cannot write {path}: {error.strerror}") from None


def _figures(runs: RunSet, report: Report, live: Figures | None) -> Figures:
    """The report's own ε and confidence, with the campaign's history where there is one."""
    if not runs.has_target:
        return live or Figures(
            None, None, (), result_series(finals_of(runs), runs.direction, runs.horizon)
        )
    criterion = criterion_for(runs, epsilon=report.epsilon, confidence=report.confidence)
    evidence = evidence_of(runs)
    decisions = [in_public_unit(safe_cap(criterion, evidence), runs.unit)]
    if live and live.summary:
        stated = stated_for(criterion, evidence, decisions := [live.summary.live_cap, *decisions])
    else:
        stated = stated_for(replace(criterion, method="guarded"), evidence, decisions)
        live = Figures(None, None, runs_history(runs, criterion))
    cap = runs.unit.checked("cap", decisions[0].cap)
    effort = report.effort  # the plot must be that of the table
    cost = effort.cost if effort and effort.unit == "evaluations" else None
    curves = series_of(runs.estimates, criterion, cap, cost, effort.z if effort else KOZAS_Z)
    return replace(live, curves=curves, stated=stated)


def _campaign_in(source: object, name: str | None) -> Snapshot | None:
    if isinstance(source, Campaign):
        return coordinator_of(source).snapshot(thorough=True)
    if isinstance(source, str | os.PathLike) and is_store(location := resolve(source)):
        return Follower(location, chosen_name(location, name)).snapshot()
    return None


def _holds(snapshot: Snapshot, runs: RunSet) -> bool:
    """Whether these are the campaign's runs as it judged them, by its horizon and its target.

    The snapshot is the later of the two, so a campaign under way may have gained successes.
    """
    settings, totals = snapshot.settings, snapshot.totals
    if (settings.criterion.horizon, settings.goal.has_target) != (runs.horizon, runs.has_target):
        return False
    if runs.columns.ended_as(Outcome.RUNNING).any():
        return runs.counts.solved <= totals.counts.solved
    return runs.counts.solved == totals.counts.solved

"""The page as one self-contained file."""

import os
import time
from dataclasses import replace
from pathlib import Path

from stopgen._analysis.set_up_report import Report
from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._drafts import draft_of
from stopgen._persistence.entries import RunEntry
from stopgen._persistence.journal import Follower, chosen_name
from stopgen._persistence.ledger import Snapshot
from stopgen._runs.record import Outcome, is_pilot_id
from stopgen._runs.run_set import RunSet
from stopgen._stores import is_store, resolve
from stopgen._summary.summarise import summarise
from stopgen._views.figures import figures_of
from stopgen._views.fitness_charts import MOST_TRACES, traces_of
from stopgen._views.page.render import report_page
from stopgen._views.roster import in_flight, recorded_roster, records_at
from stopgen._views.series import shown_campaign, shown_runs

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
    shown = shown_runs(runs, epsilon=report.epsilon, confidence=report.confidence)
    if effort := report.effort:  # the chart must be that of the table
        cost = effort.cost if effort.unit == "evaluations" else None
        shown = replace(shown, z=effort.z, cost=cost)
    roster = recorded_roster(runs, _MOST_LISTED)
    drawn = records_at(runs, range(len(runs))[-MOST_TRACES:])

    if (snapshot := _campaign_in(source, name)) and _holds(snapshot, runs):
        live = shown_campaign(summary := summarise(snapshot), snapshot)
        # The estimates and the standalone cap stay those of the report's own ε and confidence.
        caps = summary.live_cap, *shown.decisions
        shown = replace(
            shown, own_facts=live.facts, decisions=caps, history=live.history, summary=summary
        )
        latest = *drawn, *snapshot.in_flight[:MOST_TRACES]
        drawn = [*{run.id: run for run in latest if not is_pilot_id(run.id)}.values()]
        flying = [RunEntry(record) for record in snapshot.in_flight]
        roster[Outcome.RUNNING] = in_flight(flying, summary, time.time(), 1, _MOST_LISTED)
    traces, config = traces_of(drawn, runs.unit), runs.set_up.get("config") or {}
    page = report_page(report, figures_of(shown), roster, traces, config)
    with draft_of(path) as draft:
        draft.write_text(page, encoding="utf-8")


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

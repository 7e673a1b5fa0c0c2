"""The page as one self-contained file."""

import os
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from stopgen._analysis.report import StudyReport, report
from stopgen._analysis.result import Result
from stopgen._analysis.set_up_report import Report, subject_of
from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._curves.curve import SIGN
from stopgen._drafts import draft_of
from stopgen._persistence.entries import RunEntry
from stopgen._persistence.journal import Follower, campaign_names
from stopgen._persistence.ledger import Snapshot
from stopgen._readers.read import SetUps
from stopgen._runs.record import Outcome, is_pilot_id
from stopgen._runs.run_set import Runs, RunSet, run_set_of
from stopgen._stores import is_server, is_store, resolve
from stopgen._summary.summarise import summarise
from stopgen._summary.summary import summary_aim
from stopgen._views.answer import answer_of
from stopgen._views.figures import figures_of
from stopgen._views.fitness_charts import MOST_TRACES
from stopgen._views.page.render import saved_page
from stopgen._views.roster import Listing, in_flight, paging, records_at, row_of
from stopgen._views.series import ShownRuns, shown_campaign, shown_runs
from stopgen._views.study import StudyView
from stopgen._views.view import CampaignView, best_run_of

_MOST_ROWS, _MOST_ROWS_IN_ALL, _MOST_PAGES = 2000, 10_000, 100


def save_page(
    path: str | os.PathLike[str],
    found: Runs | Iterable[Runs],
    result: Result,
    source: object,
    name: str | None = None,
) -> None:
    """`result` is the report on what was `found`. Campaigns as its `source` add their caps."""
    path = Path(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"the page's file must end in .html, so that it replaces no data: {path}")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")
    set_ups = [*map(run_set_of, [found] if isinstance(found, Runs) else found)]
    snapshots = _campaigns_in(source, name)
    if isinstance(result, Report):
        only = next(iter(snapshots.values()), None)
        title, study = result.name, StudyView([_view(set_ups[0], result, _MOST_ROWS, only)])
    else:
        is_file = isinstance(source, str | os.PathLike) and not is_server(resolve(source))
        title = Path(str(source)).name if is_file else "Study"
        study = _study(set_ups, result, snapshots)
    page = saved_page(title, study)
    with draft_of(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _study(set_ups: list[RunSet], result: Result, snapshots: dict[str, Snapshot]) -> StudyView:
    """Of very many set-ups, those with the most runs have pages."""
    reports = {e.name: e.report for e in result.set_ups} if isinstance(result, StudyReport) else {}
    paged = sorted(set_ups, key=len, reverse=True)[:_MOST_PAGES]
    rows, views = min(_MOST_ROWS, _MOST_ROWS_IN_ALL // len(paged)), []
    for runs in set_ups:
        snapshot = snapshots.get(runs.name) or snapshots.get("default")  # read under another name
        own = reports.get(runs.name)
        if not (own or snapshot) and runs.estimates.runs:
            own = report(runs.for_users())
        view = _view(runs, own, rows, snapshot)
        views.append(view if runs in paged else replace(view, table=None))
    study = StudyView(views)
    # The snapshots are the later, so the last run may have ended in between.
    is_whole = all(len(r) >= v.progress.done for r, v in zip(set_ups, views, strict=True))
    is_whole &= not any(runs.columns.ended_as(Outcome.RUNNING).any() for runs in set_ups)
    confidence = next((each.confidence for each in reports.values()), 0.9)
    return replace(study, answer=answer_of(set_ups, study.is_finished and is_whole, confidence))


def _view(
    runs: RunSet, result: Report | None, most_rows: int, snapshot: Snapshot | None
) -> CampaignView:
    terms = {"epsilon": result.epsilon, "confidence": result.confidence} if result else {}
    view, shown = _listed(runs, result, most_rows), shown_runs(runs, **terms)
    if result and (effort := result.effort):  # the chart must be that of the table
        cost = effort.cost if effort.unit == "evaluations" else None
        shown = replace(shown, z=effort.z, cost=cost)
    if snapshot:
        view = replace(view, snapshot=snapshot)
    if snapshot and _holds(snapshot, runs):
        return _with_its_campaign(view, shown, snapshot, terms)
    return replace(view, figures=figures_of(shown))


def _with_its_campaign(
    view: CampaignView, shown: ShownRuns, snapshot: Snapshot, terms: dict[str, float]
) -> CampaignView:
    """Its caps stay those that it gave. Its intervals and its advice go by the report's terms."""
    summary, now = summarise(snapshot, **terms), time.time()
    live = shown_campaign(summary, snapshot.judged_by(**terms))
    caps = summary.live_cap, *shown.decisions
    shown = replace(
        shown, own_facts=live.facts, decisions=caps, history=live.history, summary=summary
    )
    flying = in_flight([*map(RunEntry, snapshot.in_flight)], summary, now, 1, _MOST_ROWS)
    return replace(
        view,
        summary=summary,
        figures=figures_of(shown),
        aim=summary_aim(replace(summary, criterion=snapshot.settings.criterion)),
        updated=now,
        roster={**view.roster, Outcome.RUNNING: flying},
        drawn=[*{run.id: run for run in (*view.drawn, *snapshot.in_flight[:MOST_TRACES])}.values()],
    )


def _listed(runs: RunSet, result: Report | None, most_rows: int) -> CampaignView:
    """Its table has the best run, then those that did not finish, and then the latest."""
    columns = runs.columns
    own = np.flatnonzero([not is_pilot_id(each) for each in columns.numbers("id").tolist()])
    errors = SIGN[runs.direction or "min"] * columns.numbers("best")[own]
    best = own[np.lexsort((errors, ~columns.ended_as(Outcome.SOLVED)[own]))[: bool(runs.direction)]]
    kept = own[np.lexsort((-own, columns.finished()[own], ~np.isin(own, best)))[:most_rows]]
    choices = records_at(runs, sorted(kept.tolist(), reverse=True))
    rows = tuple(row_of(RunEntry(record), runs.unit) for record in choices)
    lists = {outcome: tuple(row for row in rows if row.outcome is outcome) for outcome in Outcome}
    return CampaignView(
        runs.name,
        notice=None if len(runs) else "There are no runs yet.",
        report=result,
        aim=subject_of(result) if result else "",
        set_up={**runs.set_up, "config": runs.factors},
        roster={outcome: Listing(len(each), 1, 1, 0, each) for outcome, each in lists.items()},
        table=replace(paging(len(own), 1, most_rows), rows=rows),
        drawn=records_at(runs, own[-MOST_TRACES:].tolist()),
        choices=choices,
        best_run=best_run_of(result, next(iter(records_at(runs, best.tolist())), None)),
    )


def _campaigns_in(source: object, name: str | None) -> dict[str, Snapshot]:
    if isinstance(source, str | os.PathLike) and is_store(location := resolve(source)):
        names = campaign_names(location) if name is None else [name]
        return {each: Follower(location, each).snapshot() for each in names}
    items = source if isinstance(source, SetUps) and isinstance(source, Iterable) else [source]
    snapshots = {}
    for each in (coordinator_of(item) for item in items if isinstance(item, Campaign)):
        snapshot = each.snapshot(thorough=True)
        snapshots[snapshot.name] = snapshot
        each.close()  # a study has more campaigns than a server has connections
    return snapshots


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

"""Works out what each page shows: a live campaign, the overview and the saved report."""

import time
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlencode

from stopgen._analysis.report import Report, subject_of, tables_of
from stopgen._analysis.tables import table_html
from stopgen._runs.record import Outcome
from stopgen._summary.summary import Summary, reads_curves, summary_aim, summary_rows
from stopgen._text import plural
from stopgen._units import Unit
from stopgen._views.figures import Figures
from stopgen._views.overview import flattened, standings
from stopgen._views.page.columns import Column, columns_of, sorted_by
from stopgen._views.page.result_charts import result_charts
from stopgen._views.page.run_chart import run_chart
from stopgen._views.page.success_charts import history_charts, success_charts
from stopgen._views.page.template import LIVE_SCRIPTS, SAVED_SCRIPTS, fill
from stopgen._views.page.tiles import main_tiles, model_tiles, terms_of
from stopgen._views.roster import Roster
from stopgen._views.traces import Trace
from stopgen._views.watcher import CampaignView
from stopgen._views.wording import ago

# For so many seconds the empty list of runs in flight stays, or the page would jump between runs.
_PAUSE_BETWEEN_RUNS = 120


def live_page(store: str, view: CampaignView, is_refresh: bool = False) -> str:
    scripts = () if is_refresh else LIVE_SCRIPTS
    query: dict[str, object] = {} if view.name is None else {"campaign": view.name}
    query |= {str(outcome): each.page for outcome, each in view.roster.items() if each.page > 1}
    values: dict[str, Any] = {
        "title": view.name or store,
        "store": store,
        "campaigns": len(view.names) if set(view.names) - {view.name} else 0,
        "address": f"./?{urlencode(query)}" if query else "./",
        "aim": "",
    }
    if (figures := view.figures) is None or view.summary is None or view.updated is None:
        return fill("campaign.html", scripts, **values, waiting=view.notice)
    values |= _of_summary(view.summary, view.config)
    values |= _of_runs(figures, view.summary, view.summary.outcomes, view.roster, view.traces)
    is_under_way = 0 < view.summary.runs < (view.summary.planned_runs or 0)
    if view.last_heard is not None:
        is_under_way |= view.updated - view.last_heard < _PAUSE_BETWEEN_RUNS
        values["facts"].append(f"last heard {ago(view.last_heard, view.updated)}")
    return fill(
        "campaign.html",
        scripts,
        **values,
        updated=view.updated,
        now=view.updated,
        outage=view.notice,
        is_under_way=is_under_way,
        time_left=dict(summary_rows(view.summary)).get("Time left"),
        lacks_fitness=view.summary.generations and "run_chart" not in values,
        tiles=main_tiles(view.summary, view.summary),
        link=lambda outcome, page: f"./?{urlencode(query | {str(outcome): page})}",
    )


def overview_page(
    store: str, views: Sequence[CampaignView], order: str = "name", is_refresh: bool = False
) -> str:
    """`order` is the key of a column, with a minus before it for the descending order."""
    rows = standings(views)
    columns = columns_of(rows)
    chosen = next((each for each in columns if each.key == order.removeprefix("-")), columns[0])
    is_descending = order == f"-{chosen.key}"

    def address(column: Column, descending: bool) -> str:
        return f"overview?{urlencode({'sort': '-' * descending + column.key})}"

    def link(column: Column) -> str:
        return address(column, not is_descending if column is chosen else column.starts_descending)

    notices = {view.notice for view in views}
    return fill(
        "overview.html",
        () if is_refresh else LIVE_SCRIPTS,
        title=store,
        store="",
        aim=plural(len(rows), "campaign"),
        address=address(chosen, is_descending),
        waiting=None if rows else views[0].notice,
        outage=views[0].notice if rows and len(notices) == 1 else None,
        updated=min((view.updated for view in views if view.updated), default=None),
        columns=columns,
        rows=sorted_by(chosen, rows, is_descending),
        sort=chosen.key,
        is_descending=is_descending,
        link=link,
    )


def report_page(
    report: Report,
    figures: Figures,
    outcomes: Mapping[Outcome, int],
    roster: Roster,
    traces: Sequence[Trace],
    config: Mapping[str, Any],
) -> str:
    """`outcomes` counts the runs, and a campaign's summary among the `figures` adds its savings."""
    summary, now = figures.summary, time.time()
    values = _of_summary(summary, config) if summary else {"aim": subject_of(report), "facts": []}
    values |= _of_runs(figures, report, outcomes, roster, traces)
    on_top = values.setdefault("warnings", report.warnings)
    return fill(
        "campaign.html",
        SAVED_SCRIPTS,
        **values,
        title=report.name,
        store="report",
        saved=now,
        now=now if any(row.last_heard for row in roster[Outcome.RUNNING].rows) else None,
        tiles=main_tiles(report, summary),
        table_warnings=[warning for warning in report.warnings if warning not in on_top],
        tables=[(table_html(table), len(table.header)) for table in tables_of(report)],
    )


def _of_summary(summary: Summary, config: Mapping[str, Any]) -> dict[str, Any]:
    pilot = [plural(summary.pilot_runs, "pilot run")] if summary.pilot_runs else []
    spent = [f"spent {dict(summary_rows(summary))['Spent']}"] if summary.generations else []
    return {
        "aim": summary_aim(summary),
        "config": list(flattened(config)),
        "recommendation": summary.recommendation,
        "planned_runs": summary.planned_runs,
        "facts": [*pilot, *spent],
        "warnings": summary.warnings,
    }


def _of_runs(
    figures: Figures,
    estimates: Summary | Report,
    outcomes: Mapping[Outcome, int],
    roster: Roster,
    traces: Sequence[Trace],
) -> dict[str, Any]:
    summary, curves, results = figures.summary, figures.curves, figures.results
    runs, running = sum(outcomes.values()), outcomes.get(Outcome.RUNNING, 0)
    terms = terms_of(estimates)
    horizon, unit = terms.horizon, Unit(terms.unit)
    values: dict[str, Any] = {
        "progress": _progress(runs, running, summary.planned_runs if summary else None),
        "outcomes": outcomes,
        "roster": roster,
        "position": unit.heading,
        "charts": result_charts(results, horizon, unit) if results else [],
    }
    if traces:
        cap = summary.live_cap.cap if summary else horizon
        values["run_chart"] = run_chart(traces, runs, horizon, cap, unit)
    if curves and (runs > running or (summary and summary.pilot_runs)):
        values["charts"] = success_charts(figures, curves)
        if not curves.bin_share.any():
            band = "The band shows how high the success rate could still be."
            values["lack"] = "No run has succeeded yet.", band
        elif figures.history:
            by_curves = reads_curves(summary) if summary else curves.has_stops
            cap_title = "Live cap" if summary else "Standalone cap"
            values["history"] = history_charts(
                figures.history, None if by_curves else cap_title, unit
            )
            values["model_tiles"] = model_tiles(summary or estimates)
    if not values["charts"]:
        stage = "started" if not runs else "finished" if runs == running else "a result"
        values["lack"] = f"No run has {stage} yet.", "More charts appear with the first results."
    return values


def _progress(runs: int, running: int, planned_runs: int | None) -> str:
    if not running:
        return f"{runs:,} of {plural(planned_runs, 'run')}" if planned_runs else plural(runs, "run")
    ended = runs - running
    whole = f"{ended:,} of {plural(planned_runs, 'run')}" if planned_runs else plural(ended, "run")
    return f"{whole} ended, {running:,} running"

"""Fills in each page: a live campaign, the overview and the saved report."""

import base64
import hashlib
import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from stopgen._analysis.result import table_html
from stopgen._analysis.set_up_report import Report, subject_of, tables_of
from stopgen._analysis.tables import figure
from stopgen._measures.results import fitness_in_words
from stopgen._runs.record import Outcome
from stopgen._summary.summary import Summary, outcome_in_words, summary_aim, summary_lines
from stopgen._text import plural, printable
from stopgen._views.chart import PALETTE
from stopgen._views.figures import Figures
from stopgen._views.fitness_charts import Trace, curves_chart
from stopgen._views.overview import (
    OverviewColumn,
    columns_of,
    flattened,
    overview_rows,
    setting_in_words,
    sorted_by,
)
from stopgen._views.roster import Roster, ago
from stopgen._views.watcher import CampaignView

try:
    import jinja2
except ImportError:
    raise ImportError('HTML needs Jinja2: install stopgen with the extra "plot"') from None

_SAVED_SCRIPTS = ("vendor/chart.umd.min.js", "charts.js")
_LIVE_SCRIPTS = (*_SAVED_SCRIPTS, "vendor/morphdom-umd.min.js", "live.js")

# For so many seconds the empty list of runs in flight stays, or the page would jump between runs.
_PAUSE_BETWEEN_RUNS = 120


def live_page(store: str, view: CampaignView, is_refresh: bool = False) -> str:
    scripts = () if is_refresh else _LIVE_SCRIPTS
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
        return _fill("campaign.html", scripts, **values, waiting=view.notice)
    values |= _of_summary(view.summary, view.config)
    values |= _of_runs(figures, view.summary, view.roster, view.traces)
    is_under_way = 0 < view.summary.runs < (view.summary.planned_runs or 0)
    if view.last_heard is not None:
        is_under_way |= view.updated - view.last_heard < _PAUSE_BETWEEN_RUNS
        values["facts"].append(f"last heard {ago(view.last_heard, view.updated)}")
    return _fill(
        "campaign.html",
        scripts,
        **values,
        updated=view.updated,
        now=view.updated,
        outage=view.notice,
        is_under_way=is_under_way,
        time_left=summary_lines(view.summary).get("time_left"),
        lacks_fitness=view.summary.generations and "run_chart" not in values,
        link=lambda outcome, page: f"./?{urlencode(query | {str(outcome): page})}",
    )


def overview_page(
    store: str, views: Sequence[CampaignView], order: str = "name", is_refresh: bool = False
) -> str:
    """`order` is the key of a column, with a minus before it for the descending order."""
    rows = overview_rows(views)
    columns = columns_of(rows)
    chosen = next((each for each in columns if each.key == order.removeprefix("-")), columns[0])
    is_descending = order == f"-{chosen.key}"

    def address(column: OverviewColumn, descending: bool) -> str:
        return f"overview?{urlencode({'sort': '-' * descending + column.key})}"

    def link(column: OverviewColumn) -> str:
        return address(column, not is_descending if column is chosen else column.starts_descending)

    notices = {view.notice for view in views}
    return _fill(
        "overview.html",
        () if is_refresh else _LIVE_SCRIPTS,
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
    roster: Roster,
    traces: Sequence[Trace],
    config: Mapping[str, Any],
) -> str:
    """The page of a report. If its runs are a campaign's, it also shows what that saved."""
    summary, now = figures.runs.summary, time.time()
    values = _of_summary(summary, config) if summary else {"aim": subject_of(report), "facts": []}
    values |= _of_runs(figures, report, roster, traces)
    on_top = values.setdefault("warnings", report.warnings)
    return _fill(
        "campaign.html",
        _SAVED_SCRIPTS,
        **values,
        title=report.name,
        store="report",
        saved=now,
        now=now if any(row.last_heard for row in roster[Outcome.RUNNING].rows) else None,
        table_warnings=[warning for warning in report.warnings if warning not in on_top],
        tables=[(table_html(table), len(table.header)) for table in tables_of(report)],
    )


def _of_summary(summary: Summary, config: Mapping[str, Any]) -> dict[str, Any]:
    pilot = [plural(summary.pilot_runs, "pilot run")] if summary.pilot_runs else []
    spent = [f"spent {summary_lines(summary)['spent'].text}"] if summary.generations else []
    return {
        "aim": summary_aim(summary),
        "config": list(flattened(config)),
        "recommendation": summary.recommendation,
        "planned_runs": summary.planned_runs,
        "facts": [*pilot, *spent],
        "warnings": summary.warnings,
    }


def _of_runs(
    figures: Figures, estimates: Summary | Report, roster: Roster, traces: Sequence[Trace]
) -> dict[str, Any]:
    shown, summary, outcomes = figures.runs, figures.runs.summary, figures.runs.own_facts.outcomes
    runs, running = outcomes.total(), outcomes[Outcome.RUNNING]
    values: dict[str, Any] = {
        "progress": _progress(runs, running, summary.planned_runs if summary else None),
        "outcomes": {outcome: outcomes[outcome] for outcome in Outcome},
        "roster": roster,
        "position": shown.unit.heading,
        **vars(figures.cards(estimates)),
    }
    if traces:
        cap = summary.live_cap.cap if summary else shown.horizon
        note = f"Of {runs:,} runs, {len(traces):,} are drawn: the latest, and those in flight."
        note = note if len(traces) < runs else ""
        values["run_chart"] = curves_chart(traces, shown.horizon, cap, shown.unit, note)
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


def _fill(template: str, scripts: tuple[str, ...], **values: Any) -> str:
    """Without `scripts` it has no style either, as for a page that has both already."""
    colours = " ".join(f"--{name}: {colour};" for name, colour in PALETTE.items())
    style = f":root {{ {colours} }}\n{_asset('page.css')}" if scripts else ""
    shell = {"scripts": map(_asset, scripts), "style": style, "policy": content_policy()}
    return _environment().get_template(template).render(shell | values)


@cache
def content_policy() -> str:
    """Lets the page run its own scripts and ask its own server, and nothing else."""
    digests = (hashlib.sha256(_asset(script).encode()).digest() for script in _LIVE_SCRIPTS)
    scripts = " ".join(f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)
    return (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; "
        f"script-src {scripts}"
    )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(
        ago=ago,
        figure=figure,
        fitness=fitness_in_words,
        moment=lambda seconds: datetime.fromtimestamp(seconds).astimezone(),
        outcome=outcome_in_words,
        plural=plural,
        setting=setting_in_words,
        text=printable,
    )
    return environment


@cache
def _asset(name: str) -> str:
    return files("stopgen._views.page").joinpath(name).read_text(encoding="utf-8")

"""Fills in the pages of a campaign and of a study, live or saved."""

import base64
import hashlib
import json
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime
from functools import cache, partial
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from stopgen._analysis.result import table_html
from stopgen._analysis.set_up_report import tables_of
from stopgen._analysis.tables import figure
from stopgen._measures.results import fitness_in_words
from stopgen._persistence.entries import RunEntry
from stopgen._summary.summary import outcome_in_words, summary_lines
from stopgen._text import plural, printable
from stopgen._views.chart import PALETTE
from stopgen._views.fitness_charts import choice_data, curves_chart, search_chart, traces_of
from stopgen._views.overview import columns_of, flattened, overview_rows, setting_in_words
from stopgen._views.roster import ago, row_of
from stopgen._views.run_index import run_columns
from stopgen._views.sorting import chosen_column
from stopgen._views.study import StudyView
from stopgen._views.view import CampaignView

try:
    import jinja2
except ImportError:
    raise ImportError('HTML needs Jinja2: install stopgen with the extra "plot"') from None

_SCRIPTS = ("vendor/chart.umd.min.js", "charts.js")
_SAVED_SCRIPTS = (*_SCRIPTS, "saved.js")
_LIVE_SCRIPTS = (*_SCRIPTS, "vendor/morphdom-umd.min.js", "live.js")

_Link = Callable[..., str]  # gives the page's address, with some keys of its query changed


def live_page(
    store: str, view: CampaignView, asked: Mapping[str, str], is_refresh: bool = False
) -> str:
    """`asked` is the query of the page's address."""
    asked = {"campaign": view.name or "", **asked}
    return _fill(
        _campaign(view, asked, partial(_address, "./", asked), title=view.name or store),
        () if is_refresh else _LIVE_SCRIPTS,
        title=view.name or store,
        store=store,
        campaigns=len(view.names) if set(view.names) - {view.name} else 0,
        address=_address("./", asked),
        updated=view.updated,
        outage=view.figures and view.notice,
    )


def study_page(store: str, study: StudyView, sort: str = "", known: str | None = None) -> str:
    """A page that is open already says which version of the answer is `known` to it."""

    def opening(name: str, run: str = "") -> str:
        return _address("./", {"campaign": name, "run": run})

    link = partial(_address, "overview", {"sort": sort})
    return _fill(
        _study(study, sort, link, opening, title=store, known=known),
        _LIVE_SCRIPTS if known is None else (),
        title=store,
        address=link(),
        updated=study.updated,
        outage=study.updated and study.outage,
    )


def saved_page(title: str, study: StudyView) -> str:
    """The page of one view, or of several with the page inside of each that has a `table`."""

    def link(**changes: object) -> str:
        return f"?{urlencode({key: printable(str(value)) for key, value in changes.items()})}"

    def opening(name: str, run: str = "") -> str | None:
        return f"#{link(campaign=name, run=run)}" if name in pages else None

    now, listed = time.time(), (view for view in study.views if view.table)
    pages = {view.name: _campaign(view, {}, link, title=view.name, saved=now) for view in listed}
    values = {"title": title, "store": "report", "saved": now}
    if len(study.views) == 1:
        return _fill(pages[study.views[0].name], _SAVED_SCRIPTS, **values)
    main = _study(study, "", link, opening, **values)
    return _fill(main, _SAVED_SCRIPTS, **values, campaigns=len(study.views), pages=pages)


def _address(path: str, asked: Mapping[str, object], **changes: object) -> str:
    query = {key: value for key, value in {**asked, **changes}.items() if value}
    return f"{path}?{urlencode(query, errors='replace')}" if query else path


def _study(
    study: StudyView, sort: str, link: _Link, opening: Callable[..., object], **values: Any
) -> str:
    rows = overview_rows(study)
    column, is_descending = chosen_column(columns := columns_of(rows), sort)
    rows = [rows[place] for place in (column or columns[0]).order_of(rows, is_descending)]
    values |= {"study": study, "answer": study.answer, "rows": rows, "columns": columns}
    return _rendered("study.html", **values, sort=sort or "name", link=link, opening=opening)


def _campaign(view: CampaignView, asked: Mapping[str, str], link: _Link, **values: Any) -> str:
    values |= {"view": view, "asked": asked, "link": link}
    if (figures := view.figures) is None or (of := view.report or view.summary) is None:
        return _rendered("campaign.html", **values, waiting=view.notice)
    shown, summary, report = figures.runs, view.summary, view.report
    cards, facts, runs = figures.cards(of), shown.own_facts, view.progress.started
    if search := (summary or of).search:
        values["search_chart"] = search_chart(facts.finals.with_unfinished(), search)
    if not (cards.charts or of.raced):
        stage = "a result" if runs > view.progress.running else "finished" if runs else "started"
        lack = f"No run has {stage} yet.", "More charts appear with the first results."
        cards = replace(cards, lack=lack)
    choices = traces_of(view.choices, facts.unit)
    if (traces := view.traces) or choices:
        cap = summary.live_cap.cap if summary else shown.horizon
        note = f"Of {runs:,} runs, {len(traces):,} are drawn: the latest, and those in flight."
        note *= len(traces) < runs
        values["run_chart"] = curves_chart(traces, shown.horizon, cap, shown.unit, note, choices)
    warnings = (summary or of).warnings
    return _rendered(
        "campaign.html",
        **values,
        **vars(cards),
        lines=summary_lines(summary) if summary else {},
        solution=of.best_solution,
        warnings=warnings,
        columns=run_columns(shown.unit.heading, facts.direction),
        position=shown.unit.heading,
        chosen=next((row_of(RunEntry(run), facts.unit) for run in view.choices), None),
        curves={trace.id: choice_data(trace) for trace in choices},
        table_warnings=[text for text in of.warnings if text not in warnings],
        tables=[*tables_of(report)] if report else [],
    )


def _solution_in_full(solution: object) -> str:
    """It keeps its lines and tabs, so that a copy of a program still runs."""
    text = solution if isinstance(solution, str) else json.dumps(solution, ensure_ascii=False)
    return re.sub("[^\n\t]+", lambda part: printable(part[0]), text.replace("\r\n", "\n"))


def _fill(main: str, scripts: tuple[str, ...], **values: Any) -> str:
    """Without `scripts` it has no style either, as for a page that has both already."""
    colours = " ".join(f"--{name}: {colour};" for name, colour in PALETTE.items())
    style = f":root {{ {colours} }}\n{_asset('page.css')}" if scripts else ""
    shell = {"scripts": map(_asset, scripts), "style": style, "policy": content_policy()}
    return _rendered("page.html", main=main, **shell, **values)


def _rendered(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def content_policy() -> str:
    """Lets the page run its own scripts and ask its own server, and nothing else."""
    names = dict.fromkeys(_LIVE_SCRIPTS + _SAVED_SCRIPTS)
    digests = (hashlib.sha256(_asset(script).encode()).digest() for script in names)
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
        flattened=flattened,
        moment=lambda seconds: datetime.fromtimestamp(seconds).astimezone(),
        outcome=outcome_in_words,
        plural=plural,
        setting=setting_in_words,
        solution=_solution_in_full,
        table=table_html,
        text=printable,
    )
    return environment


@cache
def _asset(name: str) -> str:
    return files("stopgen._views.page").joinpath(name).read_text(encoding="utf-8")

"""Fills the page's template."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any

from stopgen._analysis.report import Report, subject_of, tables_of
from stopgen._analysis.tables import figure, table_html
from stopgen._runs.record import Outcome
from stopgen._summary.colours import COLOURS
from stopgen._summary.summary import outcome_in_words, summary_aim, summary_rows
from stopgen._text import duration, printable
from stopgen._views.figures import Figures
from stopgen._views.page.charts import charts
from stopgen._views.page.tiles import report_tiles, summary_tiles
from stopgen._views.watcher import CampaignView

try:
    import jinja2
except ImportError:
    raise ImportError('HTML needs Jinja2: install stopgen with the extra "plot"') from None


def live_page(store: str, view: CampaignView) -> str:
    return _fill(
        view.figures,
        title=view.name or store,
        store=store,
        names=view.names,
        notice=view.notice,
        script=_asset("live.js"),
    )


def report_page(figures: Figures, report: Report) -> str:
    own = figures.summary.warnings if figures.summary else ()
    return _fill(
        figures,
        title=report.name,
        tables=[(table_html(table), len(table.header)) for table in tables_of(report)],
        warnings=list(dict.fromkeys([*own, *report.warnings])),
        **(
            {}
            if figures.summary
            else {
                "tiles": report_tiles(report),
                "aim": subject_of(report),
            }
        ),
    )


@cache
def content_policy() -> str:
    """Lets the page run its one script and ask its own server, and nothing else."""
    digest = base64.b64encode(hashlib.sha256(_asset("live.js").encode()).digest()).decode()
    return (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; "
        f"script-src 'sha256-{digest}'"
    )


def _fill(figures: Figures | None, **values: Any) -> str:
    common: dict[str, Any] = {"style": _asset("page.css"), "policy": content_policy()}
    if figures is not None and (figures.history or figures.results):
        common["has_results"] = figures.results is not None
        common["large_charts"], common["small_charts"] = charts(figures)
    if figures is not None and (summary := figures.summary):
        common |= {
            "summary": summary,
            "aim": summary_aim(summary),
            "words": dict(summary_rows(summary)),
            "tiles": summary_tiles(summary),
            "warnings": summary.warnings,
            "outcomes": [
                (outcome_in_words(o), n, COLOURS[o])
                for o, n in summary.outcomes.items()
                if n or o is not Outcome.SOLVED or not summary.results
            ],
        }
    return _template().render(common | values)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(figure=figure, duration=duration, text=printable)
    return environment.from_string(_asset("page.html"))


@cache
def _asset(name: str) -> str:
    return files("stopgen._views.page").joinpath(name).read_text(encoding="utf-8")

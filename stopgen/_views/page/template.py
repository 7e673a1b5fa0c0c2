"""Fills the templates, and puts the style sheet and the scripts in the page."""

import base64
import hashlib
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any

from stopgen._analysis.tables import figure
from stopgen._summary.colours import COLOURS
from stopgen._summary.summary import outcome_in_words
from stopgen._text import plural, printable
from stopgen._views import wording

try:
    import jinja2
except ImportError:
    raise ImportError('HTML needs Jinja2: install stopgen with the extra "plot"') from None

SAVED_SCRIPTS = ("vendor/chart.umd.min.js", "charts.js")
LIVE_SCRIPTS = (*SAVED_SCRIPTS, "vendor/morphdom-umd.min.js", "live.js")


def fill(template: str, scripts: tuple[str, ...], **values: Any) -> str:
    """Without `scripts` it has no style either, as for a page that has both already."""
    colours = " ".join(f"--{outcome}: {colour};" for outcome, colour in COLOURS.items())
    style = f":root {{ {colours} }}\n{_asset('page.css')}" if scripts else ""
    shell = {"scripts": map(_asset, scripts), "style": style, "policy": content_policy()}
    return _environment().get_template(template).render(shell | values)


@cache
def content_policy() -> str:
    """Lets the page run its own scripts and ask its own server, and nothing else."""
    digests = (hashlib.sha256(_asset(script).encode()).digest() for script in LIVE_SCRIPTS)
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
        ago=wording.ago,
        figure=figure,
        fitness=wording.fitness_or_dash,
        moment=lambda seconds: datetime.fromtimestamp(seconds).astimezone(),
        outcome=outcome_in_words,
        plural=plural,
        saving=wording.saving_in_brief,
        setting=wording.setting_in_words,
        text=printable,
    )
    return environment


@cache
def _asset(name: str) -> str:
    return files("stopgen._views.page").joinpath(name).read_text(encoding="utf-8")

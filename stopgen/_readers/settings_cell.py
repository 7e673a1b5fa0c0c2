"""What a campaign knows besides its runs, as the one cell that an export repeats in each row."""

import json
from dataclasses import fields

from stopgen import _checks
from stopgen._criteria.criterion import StoppingCriterion
from stopgen._curves.curve import DIRECTIONS
from stopgen._readers.source_runs import SourceRuns
from stopgen._readers.table import RawTable
from stopgen._runs.run_set import SETTINGS, RunSet
from stopgen._runs.set_up import RACE, SET_UP_KEYS, plain_config
from stopgen._text import plain_data

# The horizon and the unit have columns of their own.
_TERMS = [each.name for each in fields(StoppingCriterion) if each.name not in ("horizon", "unit")]
_KEYS = *SET_UP_KEYS, RACE


def settings_cell(runs: RunSet, with_config: bool) -> str | None:
    """As JSON. None for runs that no campaign made."""
    if runs.criterion is None:
        return None
    keys = (key for key in _KEYS if key in runs.set_up and (with_config or key != "config"))
    settings = {name: getattr(runs.criterion, name) for name in _TERMS}
    return json.dumps(settings | plain_data({key: runs.set_up[key] for key in keys}))


def take_settings(table: RawTable, runs: SourceRuns) -> None:
    """Give the runs their campaign's settings. Rows of several campaigns share none."""
    if len(texts := set(table.labels(SETTINGS))) > 1 or None in texts:
        return
    try:
        settings, horizon = dict(json.loads(texts.pop())), max(int(runs.reach.max()), 1)
        terms = {name: settings[name] for name in _TERMS if name in settings}
        terms["min_cap"] = min(terms.get("min_cap", 0), horizon)
        runs.criterion = StoppingCriterion(horizon=horizon, unit=runs.unit, **terms)
        set_up = {key: settings[key] for key in _KEYS if key in settings}
        _checks.choice("direction", set_up.get("direction", "min"), DIRECTIONS)
        plain_config(set_up.get("config", {}))
        runs.set_up = {**runs.set_up, **set_up}
    except (TypeError, ValueError, RecursionError):
        problem = "which is not as it was exported: export again, or remove the column"
        raise table.error(f"{table.cell(SETTINGS, 0)}, {problem}", 0) from None

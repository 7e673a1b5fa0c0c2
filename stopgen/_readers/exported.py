"""Runs from an exported table, with the fields that only it has."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

import numpy as np

from stopgen import _checks
from stopgen._criteria.criterion import StoppingCriterion
from stopgen._curves.curve import DIRECTIONS, Curve
from stopgen._readers import names
from stopgen._readers.cells import RawColumn, level_in, packed, text_in, unmarked, word_in
from stopgen._readers.joining import assemble
from stopgen._readers.options import Options
from stopgen._readers.per_run import runs_from_rows
from stopgen._readers.roles import KnownColumns, factor_names
from stopgen._readers.source_runs import SourceRuns
from stopgen._readers.table import IN_EVERY_EXPORT, RawTable, listed
from stopgen._runs.columns import OPTIONAL_FIELDS, Column, Columns, is_missing
from stopgen._runs.record import Outcome, old_rule_was_learned, old_stop_rule
from stopgen._runs.run_set import (
    AS_GENERATIONS,
    FACTOR_PREFIX,
    FIELDS_IN_THE_UNIT,
    NO_TARGET,
    SET_UP,
    SETTINGS,
    RunSet,
)
from stopgen._runs.set_up import RACE, SET_UP_KEYS, plain_config
from stopgen._statistics.types import Ints
from stopgen._text import plain_data
from stopgen._units import Unit

# Release 0.1.0 lacked these, and could write metrics of the same names.
STOP_FIELDS = ("proposed_stop", "audit_rate", "stop_risk")
RESUME_FIELDS = ("resumed_from", "abandoned")

# Release 0.2.0 lacked these. Each stands before the column given here, and a metric after it.
_LATER_FIELDS = {"solved_late": "note", "stop_rule": "audit_rate", "solution": "audit"}

_CURVE_START = re.compile(r"(evaluations:|seconds:)?(min|max|any):\d+:")
# A table with one row a run is read by its column "generation", so the positions take that title.
_TITLES = AS_GENERATIONS | {name: f"own {name}" for name in AS_GENERATIONS.values()}
_FIELDS = {title: name for name, title in _TITLES.items()}

# The horizon and the unit have columns of their own.
_TERMS = [k for k in StoppingCriterion.__dataclass_fields__ if k not in ("horizon", "unit")]
_KEYS = *SET_UP_KEYS, RACE
_OWN = (*IN_EVERY_EXPORT, "solved")
_DIRECTION_WORDS = (*DIRECTIONS, "any")


def curve_mark(unit: Unit) -> str:
    """What the text of a curve starts with in this unit."""
    return "" if unit is Unit.GENERATIONS else f"{unit.public}:"


def runs_from_export(table: RawTable) -> SourceRuns:
    """Read it as any table with one row a run, and add what that leaves out."""
    has_curves = _has_curves(table)
    # A DataFrame of runs has no curves, so only its words tell this column from a metric.
    direction = table.labels(NO_TARGET)[0] if NO_TARGET in table.columns else None
    lacks_target = NO_TARGET in table.columns and (has_curves or direction in _DIRECTION_WORDS)
    is_a_campaigns = has_curves or lacks_target or SETTINGS in table.columns
    if is_a_campaigns:  # these meet a target later, as a campaign's do
        table.options = replace(table.options, target=None, goal=None)
    unit = _take_unit(table)
    known, titled = KnownColumns(table), _fields(table, has_curves, unit)
    sizes = table.counts("population") if "population" in table.columns else np.zeros(1)
    population = int(sizes[0]) if sizes[0] > 0 and (sizes == sizes[0]).all() else None
    shared = ["population"] * bool(population) + [NO_TARGET] * lacks_target
    known.used |= {*titled, *shared, "outcome", SETTINGS}
    runs = runs_from_rows(table, known)
    fields = {_FIELDS.get(title, title): column for title, column in titled.items()}
    if "audit_rate" in fields and "stop_rule" not in fields:
        fields["stop_rule"] = _old_stop_rules(table, runs.columns.with_fields(fields))
    runs.columns, runs.population = runs.columns.with_fields(fields), population
    runs.is_recorded, runs.unit = is_a_campaigns or not known.has_target, unit
    if lacks_target:
        is_odd = (table.labels(NO_TARGET) != direction) | (direction not in _DIRECTION_WORDS)
        table.refuse(NO_TARGET, is_odd, "but must be min in all rows, or max: correct it")
        runs.has_target, runs.set_up = False, {} if direction == "any" else {"direction": direction}
    if SETTINGS in table.columns:
        _take_settings(table, runs)
    return runs


def _later_fields(titles: list[str]) -> list[str]:
    """Those of `_LATER_FIELDS` that are stopgen's own in this table, and no metric or factor."""
    own = titles[titles.index("outcome") :]
    return [k for k, end in _LATER_FIELDS.items() if end in own and k in own[: own.index(end)]]


def _old_stop_rules(table: RawTable, columns: Columns) -> Column:
    """The "stop_rule" that an export of 0.2.0 lacks. It may have been written without reasons."""
    rates, risks, reasons = map(columns.numbers, ("audit_rate", "stop_risk", "reason"))
    is_unclear, rules = ~np.isnan(rates) & np.isnan(risks), np.full(len(table), None)
    for row in np.flatnonzero(is_unclear):  # only learned rules state a risk
        rules[row] = old_stop_rule(str(reasons[row]), rates[row])
        is_unclear[row] = rules[row] is None and not old_rule_was_learned(reasons[row])
    table.note(
        "No reason says whose rule the run had, so it is taken as stopgen's. If it was your own, "
        "put a column stop_rule with its name before audit_rate: the success rate depends on it.",
        np.flatnonzero(is_unclear),
    )
    return rules


def _take_unit(table: RawTable) -> Unit:
    """The table's unit. Its columns are changed to those that stopgen uses inside."""
    words = table.labels("unit") if table.columns.keys() >= {"unit", "position"} else None
    if words is None or words[0] not in ("evaluations", "seconds"):  # 0.1.0 may have such metrics
        return Unit.GENERATIONS
    table.refuse("unit", words != words[0], f"but must be {words[0]} in all rows: correct it")
    unit = Unit.named(words[0])
    for name in table.columns.keys() & FIELDS_IN_THE_UNIT if unit is Unit.MILLISECONDS else ():
        table.columns[name] = RawColumn([np.round(table.numbers(name) / unit.shown(1))])
    table.columns = {_TITLES.get(k, k): cells for k, cells in table.columns.items() if k != "unit"}
    return unit


def _has_curves(table: RawTable) -> bool:
    """Whether "curve" is stopgen's own column. Release 0.1.0 could write a metric of that name."""
    if "curve" not in table.columns:
        return False
    texts = [*filter(None, table.labels("curve"))]
    return not texts or any(map(_CURVE_START.match, texts))


def _fields(table: RawTable, has_curves: bool, unit: Unit) -> dict[str, Column]:
    """The columns that hold fields of `RunRecord`, by their titles."""
    present, own = table.columns.keys(), {"reason", "note", "audit", "budget", "proposed_cap"}
    outcomes = table.columns["outcome"].values()
    if unit is not Unit.GENERATIONS:
        own |= {"own generation", "own last_generation"}
    if present >= {"last_generation", "last_outcome"}:
        own.update(names.RUN_ON_FIELDS)
    if has_curves:
        own.update(RESUME_FIELDS, STOP_FIELDS, ["earlier_horizon"])
    elif "proposed_stop" in present and "stopped" in map(word_in, outcomes):
        own.update(STOP_FIELDS)
    own.update(name for name in _later_fields(list(present)) if _LATER_FIELDS[name] in own)
    fields = {name: _field(table, name) for name in present if name in own}
    for name in fields.keys() & {"audit_rate", "stop_risk"}:
        is_odd = (fields[name] < 0) | (fields[name] > 1)
        table.refuse(name, is_odd, "but must be from 0 to 1: correct it")
    if (ends := fields.get("last_outcome")) is not None:
        is_end = np.isin(ends, [str(each) for each in Outcome if each is not Outcome.SOLVED])
        is_odd = np.where(np.isnan(fields["last_generation"]), ~is_missing(ends), ~is_end)
        table.refuse("last_outcome", is_odd, "but must say how last_generation ended: correct it")
    return fields | {"curve": _curves(table, curve_mark(unit))} if has_curves else fields


def _field(table: RawTable, name: str) -> Column:
    if name == "audit":
        return table.flags(name, blank_is_no=True).astype(np.float64)
    readers = {bool: table.counts, int: table.counts, float: table.numbers}
    return readers.get(OPTIONAL_FIELDS[_FIELDS.get(name, name)], table.labels)(name)


def _curves(table: RawTable, mark: str) -> Column:
    curves = table.labels("curve")
    for row in np.flatnonzero(~is_missing(curves)).tolist():
        text = curves[row].removeprefix(mark)
        try:
            Curve.from_text(text).best_at(0)  # a copy: unpacked curves take more memory
        except ValueError:
            problem = "which is not a whole curve: export again, or remove the column"
            raise table.error(f"{table.cell('curve', row)}, {problem}", row) from None
        curves[row] = Curve.from_text(text)
    return curves


def settings_cell(runs: RunSet, with_config: bool) -> str | None:
    """What a campaign knows besides its runs, as JSON for each row. None for other runs."""
    if runs.criterion is None:
        return None
    keys = (key for key in _KEYS if key in runs.set_up and (with_config or key != "config"))
    settings = {name: getattr(runs.criterion, name) for name in _TERMS}
    return json.dumps(settings | plain_data({key: runs.set_up[key] for key in keys}))


def _take_settings(table: RawTable, runs: SourceRuns) -> None:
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


# The export of a whole store, which reads as that store would


def is_exported_store(table: RawTable) -> bool:
    """A metric of the same name would stand after the runs' own columns."""
    return table.is_export and SET_UP in takewhile(lambda title: title not in _OWN, table.columns)


def set_ups_in(table: RawTable, every: bool) -> Iterator[RunSet]:
    """The set-up that the options name, or else all, if `every` or a grouping keeps them apart."""
    set_ups, options = table.labels(SET_UP), table.options
    table.refuse(SET_UP, is_missing(set_ups), "so the run is of no set-up: fill it in")
    rows_of: dict[str, list[int]] = {}
    for row, name in enumerate(set_ups.tolist()):
        rows_of.setdefault(name, []).append(row)
    is_unclear = options.name is None and len(rows_of) > 1 and not (every or options.group_by)
    if is_unclear or options.name not in (None, *rows_of):
        advice = f"choose from {listed(rows_of)} with --name, or say --group-by={SET_UP}"
        problem = "it holds several set-ups" if is_unclear else "no set-up has that name"
        raise table.error(f"{problem}: {advice}")
    cells = {title: np.fromiter(each.values(), object) for title, each in table.columns.items()}
    if SET_UP not in factor_names(table.columns, options):
        del cells[SET_UP]
    for name, rows in rows_of.items():
        if options.name in (None, name):
            yield _set_up(table, name, np.array(rows), cells)


def _set_up(table: RawTable, name: str, rows: Ints, cells: dict[str, Column]) -> RunSet:
    titles = list(table.columns)
    factors = set(takewhile(lambda title: title not in _OWN, titles[titles.index(SET_UP) + 1 :]))
    decimal = table.options.decimal or ("," if table.separator == ";" else ".")
    config, columns = {}, {}
    always_kept = (*_OWN, "curve", *_later_fields(list(cells)))
    for title, column in cells.items():
        own = column[rows].tolist()
        if title in factors and len(set(map(text_in, own))) == 1:
            config[unmarked(title, FACTOR_PREFIX)] = level_in(own[0], decimal)
        elif title in always_kept or any(map(text_in, own)):
            columns[title] = RawColumn([packed(own)])  # an empty one is another set-up's
    options = Options(decimal=table.options.decimal)  # the others are for the whole reading
    origin = replace(table.origin, options=options, notes=[*table.origin.notes])
    part = replace(table, origin=origin, columns=columns, lines=table.lines[rows])
    runs = assemble(name, [runs_from_export(part)], options)
    return replace(runs, set_up={**runs.set_up, "config": config})

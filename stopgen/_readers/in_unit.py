"""Joins runs in the unit that the user asks for, which may not be that of their sources."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stopgen._errors import InputError
from stopgen._readers.assemble import assemble
from stopgen._readers.batch import FAILED, Batch
from stopgen._readers.options import Options, with_keywords
from stopgen._readers.stored import batch_of
from stopgen._readers.table import Note
from stopgen._runs.columns import Column
from stopgen._runs.recounting import recount
from stopgen._runs.run_set import RunSet
from stopgen._units import Unit, milliseconds


def joined(name: str, batches: Sequence[Batch], notes: Sequence[Note], options: Options) -> RunSet:
    """One set of runs, by default in the unit that all the batches have."""
    kinds = {batch.unit: batch.origin.name for batch in batches}
    if len(kinds) > 1:
        if options.unit is None:
            found = " and ".join(f"{each} counts {unit.public}" for unit, each in kinds.items())
            raise InputError(f"{found}: {with_keywords('choose one for all with --unit')}")
        parts = (joined(name, [b for b in batches if b.unit is u], [], options) for u in kinds)
        plain = replace(options, group_by=None)
        return assemble(name, [batch_of(part, plain) for part in parts], notes, options)
    if options.unit in (None, *kinds):
        return assemble(name, batches, notes, options)
    unit = Unit.named(options.unit)
    own = assemble(name, batches, notes, replace(options, horizon=None))
    runs = recount(own, unit, options.horizon_in(unit))
    logs = [_log_in(unit, batch, runs.horizon, own.population) for batch in batches]
    if None in logs:
        return runs
    on_horizon = runs.warnings[len(own.warnings) :] if options.horizon is None else ()
    notes = [*notes, *(Note("", text) for text in on_horizon)]
    options = replace(options, horizon=unit.shown(runs.horizon))
    return assemble(name, [log for log in logs if log is not None], notes, options)


def _log_in(unit: Unit, batch: Batch, horizon: int, population: int | None) -> Batch | None:
    """A log's runs as they stood at the horizon, with their curves. None if a row lacks a cost."""
    if (curves := batch.logged_curves) is None or batch.row_costs is None:
        return None
    costs = dict(batch.row_costs)
    if population:
        costs.setdefault("evaluations", population * (curves.generation + 1.0))
    if (amounts := costs.get(str(unit.public))) is None:
        return None
    amounts = milliseconds(amounts) if unit is Unit.MILLISECONDS else amounts
    starts, stops, _ = curves.spans.T
    own = [amounts[start:stop] for start, stop in zip(starts, stops, strict=True)]
    if any(np.isnan(each).any() for each in own):
        return None
    in_time = starts + np.array([np.searchsorted(each, horizon, "right") for each in own])
    is_open = (batch.columns.outcome == FAILED) & (amounts[stops - 1] < horizon)
    went_on = is_open & batch.failures_went_on
    is_cut = (in_time < stops) | went_on
    last = np.where(is_cut, horizon, amounts[stops - 1]).astype(np.int64)

    def at_the_end(column: Column) -> Column:
        blank = np.array(None) if column.dtype == object else np.nan
        return np.where(in_time > starts, column[in_time - 1], blank)

    spent = {**batch.row_costs, "reported_generation": curves.generation}
    fields = {name: np.where(went_on, np.nan, at_the_end(each)) for name, each in spent.items()}
    if str(unit.public) in fields:
        fields[str(unit.public)][is_cut] = unit.shown(horizon)
    if "best" in batch.columns.optional:
        fields["best"] = at_the_end(curves.best)
        if better := {"min": np.fmin, "max": np.fmax}.get(curves.direction or ""):
            seen = (curves.best[start:stop] for start, stop in zip(starts, in_time, strict=True))
            fields["best"] = np.array([better.reduce(each, initial=np.nan) for each in seen])
    columns = replace(
        batch.columns.with_fields(fields),
        outcome=np.where(is_cut, np.uint8(FAILED), batch.columns.outcome),
        generation=last,
        metrics={name: at_the_end(column) for name, column in batch.row_metrics.items()},
    )
    positions, spans = np.nan_to_num(amounts).astype(np.int64), np.c_[starts, in_time, last]
    curves = replace(curves, generation=positions, spans=spans)
    return replace(batch, columns=columns, reach=last, logged_curves=curves, unit=unit)

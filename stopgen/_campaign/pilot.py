"""Turns earlier runs into entries that give evidence but no credit."""

import hashlib
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from stopgen._curves.recorder import thinned
from stopgen._errors import SetupMismatchError
from stopgen._persistence.entries import RunEntry
from stopgen._runs.columns import Columns
from stopgen._runs.copies import path_text
from stopgen._runs.recasting import recount
from stopgen._runs.record import Outcome, RunRecord, as_inside, is_pilot_id, old_no_target
from stopgen._runs.run_set import Runs, RunSet, run_set_of
from stopgen._runs.set_up import SetUp
from stopgen._units import Unit


def direction_of(entries: Iterable[RunEntry]) -> SetUp:
    """What the pilot's curves say of its set-up, as a list of records says nothing else."""
    curves = (entry.record.curve for entry in entries)
    directions = {curve.direction for curve in curves if curve and curve.direction}
    if len(directions) > 1:
        raise SetupMismatchError("the pilot mixes set-ups: its runs differ in direction")
    return {"direction": directions.pop()} if directions else {}


def _lacks_target(record: RunRecord) -> bool:
    return old_no_target(record.reason) if record.no_target is None else record.no_target


def check_target(entries: Collection[RunEntry]) -> None:
    """Refuse runs that had no target."""
    records = [entry.record for entry in entries]
    if any(map(_lacks_target, records)) and not any(record.solved for record in records):
        raise SetupMismatchError(
            "the pilot's runs had no target, and would all count as failures: judge them by "
            "yours, with stopgen.read_runs(source, target=...)"
        )


def new_pilot_entries(
    runs: Iterable[RunRecord], known: Mapping[str, RunEntry], horizon: int, unit: Unit
) -> list[RunEntry]:
    """The entries of the runs that are not yet known. Each gets an id by which it is known again.

    That comes from its start time. Rows of a table have none, and two tables can have equal rows,
    so there it comes from the table's name and all its rows so far.
    """
    entries: dict[str, RunEntry] = {}
    origin = f"pilot-{len(known)}"  # tells one pilot from the next
    rows = hashlib.sha256(ascii(getattr(runs, "name", "")).encode())
    for record in _counted_in(unit, runs, horizon):
        if record.outcome is Outcome.RUNNING:
            break  # of the later runs, only the quick ones have ended
        own = known.get(record.id)
        if record.position is None or (own and own.record.started == record.started):
            continue
        run_id = record.id
        if not is_pilot_id(run_id):
            rows.update(ascii((record.id, record.solved, record.position)).encode())
            key = hashlib.sha256(repr(record.started).encode()) if record.started else rows
            run_id = f"pilot-{key.hexdigest()[:12]}:{record.id}"
        if run_id not in known:
            success = None if record.last_outcome is None else record.position
            curve = None if record.curve is None else thinned(record.curve, horizon, success)
            adopted = replace(
                record,
                id=run_id,
                proposed_cap=None,
                earlier_horizon=None,
                updated=time.time(),
                curve=curve,
            )
            if record.proposed_cap is not None:  # it was only observed, so no rule could stop it
                adopted = replace(
                    adopted, proposed_stop=None, audit_rate=None, stop_risk=None, stop_rule=None
                )
            entries[run_id] = RunEntry(adopted, origin=origin, path=path_text(adopted, horizon))
    return list(entries.values())


def _counted_in(unit: Unit, pilot: Iterable[RunRecord], horizon: int) -> list[RunRecord]:
    """The records as a campaign of this unit holds them inside."""
    if isinstance(pilot, Runs):
        runs = run_set_of(pilot)
        starts = [0.0] * len(runs)
    else:
        records = [as_inside(_checked(record)) for record in pilot]
        units = {Unit(record.unit or Unit.GENERATIONS) for record in records}
        if units <= {unit}:
            return records
        if len(units) > 1:
            raise SetupMismatchError("the pilot mixes set-ups: its runs differ in their unit")
        furthest = max(record.cap for record in records)
        columns, has_target = Columns.of(records), not any(map(_lacks_target, records))
        runs = RunSet("the pilot", furthest, columns, has_target=has_target, unit=units.pop())
        starts = [record.started for record in records]
    if runs.unit is not unit:  # its curves were not kept where this campaign's rules would look
        runs = recount(runs, unit, horizon)
        runs = replace(runs, columns=runs.columns.without("curve"))
    return [replace(r, started=started) for r, started in zip(runs.records(), starts, strict=True)]


def _checked(record: object) -> RunRecord:
    if not isinstance(record, RunRecord):
        raise TypeError(
            f"a pilot is a list of run records, but it held {record!r}: to use a file, pass "
            "stopgen.read_runs(path)"
        )
    return record

"""The runs that the views name, a row each, and the pages of their lists."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stopgen._persistence.entries import RunEntry, has_died
from stopgen._persistence.journal import Follower
from stopgen._runs.record import Outcome, RunRecord, at_its_end
from stopgen._runs.run_set import RunSet
from stopgen._summary.summary import Summary
from stopgen._text import duration
from stopgen._units import Unit

ENDINGS = (Outcome.LOST, Outcome.CRASHED, Outcome.INTERRUPTED, Outcome.STOPPED)
PAGE_SIZE = 100

_PLAIN_REASONS = {
    Outcome.SOLVED: "",
    Outcome.HORIZON: "reached the horizon",
    Outcome.GAVE_UP: "its loop ended by itself",
    Outcome.BUDGET: "its own budget ran out",
}

# No run is silent sooner than the first, nor before the second while nothing shows the runs' pace.
_LEAST_SILENCE, _SILENCE_AT_FIRST = 10.0, 60.0


@dataclass(frozen=True, slots=True)
class RunRow:
    """One run in a list.

    Attributes:
        generation: The last that it reported. `position` is how far it got in the `unit` of its
            campaign, which is also that of its `cap`.
        reason: Why it ended. For a run in flight, anything that sets it apart from the others.
        last_heard: The Unix time of its last word, if the source knows it.
        is_silent: Whether it is in flight, and its next word is long overdue.
        worker: The process and the machine that ran it, if the source knows them.
    """

    id: str
    outcome: Outcome
    generation: int | None
    position: float | None
    cap: float
    unit: Unit
    best: float | None
    seconds: float | None
    reason: str
    last_heard: float | None
    is_silent: bool
    worker: str | None


@dataclass(frozen=True)
class Listing:
    """One `page` of the `total` runs of a list. `skipped` runs come before its `rows`.

    `silent` counts the silent runs of every page.
    """

    total: int
    page: int
    pages: int
    skipped: int
    rows: tuple[RunRow, ...] = ()
    silent: int = 0


Roster = Mapping[Outcome, Listing]


def live_roster(
    follower: Follower, summary: Summary, now: float, pages: Mapping[Outcome, int], size: int
) -> Roster:
    """These pages of each list, the latest run first. A page costs the same among any number."""
    flying = follower.latest(Outcome.RUNNING, follower.count(Outcome.RUNNING))
    roster = {Outcome.RUNNING: in_flight(flying, summary, now, pages.get(Outcome.RUNNING, 1), size)}
    unit = Unit.named(summary.unit)
    for outcome in ENDINGS:
        place = paging(follower.count(outcome), pages.get(outcome, 1), size)
        entries = follower.latest(outcome, size, place.skipped)
        roster[outcome] = replace(place, rows=tuple(row_of(entry, unit) for entry in entries))
    return roster


def in_flight(
    entries: Sequence[RunEntry], summary: Summary, now: float, page: int, size: int
) -> Listing:
    """The silent runs first, and then the oldest."""
    usual_pace = summary.seconds / summary.generations if summary.generations else None
    marked = [(_is_silent(entry, usual_pace, now), entry) for entry in entries]
    marked.sort(key=lambda pair: (not pair[0], pair[1].record.started))
    place, unit = paging(len(marked), page, size), Unit.named(summary.unit)
    rows = (row_of(entry, unit, is_silent) for is_silent, entry in marked[place.skipped :][:size])
    return replace(place, rows=tuple(rows), silent=sum(is_silent for is_silent, _ in marked))


def records_at(runs: RunSet, rows: Sequence[int]) -> list[RunRecord]:
    """These runs, named by their place among all where the source gives no names."""
    places = np.array(rows, dtype=np.int64)
    chosen = runs.columns.take(places)
    if "id" not in chosen.optional:
        chosen = chosen.with_fields({"id": (places + 1).astype(str).astype(object)})
    return list(chosen.records())


def last_heard(record: RunRecord) -> float:
    """The Unix time of the run's last word. One that runs on keeps the stamp of its success."""
    return record.updated + (at_its_end(record).seconds or 0) - (record.seconds or 0)


def ago(then: float | None, now: float) -> str:
    if then is None:
        return "–"
    seconds = max(now - then, 0)  # another machine's clock may be ahead
    return f"{seconds:.0f} s ago" if seconds < 10 else f"{duration(seconds)} ago"


def paging(total: int, page: int, size: int) -> Listing:
    """The nearest page that there is, as yet without its rows."""
    last = max(math.ceil(total / size), 1)
    page = min(max(page, 1), last)
    return Listing(total, page, last, (page - 1) * size)


def _is_silent(entry: RunEntry, usual_pace: float | None, now: float) -> bool:
    """A run writes at its first report after a pause: a tenth of its age, or at most a minute."""
    end = at_its_end(entry.record)
    age = end.seconds or 0.0
    own_pace = None if end.generation is None else age / (end.generation + 1)
    paces = [pace for pace in (own_pace, usual_pace) if pace is not None]
    allowed = 2 * min(age / 10, 60) + 5 * max(paces) if paces else _SILENCE_AT_FIRST
    return now - last_heard(entry.record) > max(allowed, _LEAST_SILENCE) or has_died(entry.worker)


def row_of(entry: RunEntry, unit: Unit, is_silent: bool = False) -> RunRow:
    record, end = entry.record, at_its_end(entry.record)
    host, pid = entry.worker.partition("/")[0], entry.worker.rpartition("/")[2]
    reason = _reason(end, unit, entry.worker)
    success = f"solved at {unit.brief(record.position or 0)}" * record.solved
    return RunRow(
        record.id,
        record.outcome,
        end.generation,
        unit.shown(end.position),
        unit.shown(record.cap),
        unit.public,
        record.best,
        end.seconds,
        "; ".join(filter(None, [success, reason])),
        last_heard(record) if record.updated else None,
        is_silent,
        f"process {pid} on {host}" if pid else None,
    )


def _reason(record: RunRecord, unit: Unit, worker: str) -> str:
    if record.outcome in (Outcome.LOST, Outcome.RUNNING) and has_died(worker):
        return record.note or "its worker died"
    if record.outcome is Outcome.LOST:
        return record.note or "its worker died or went silent"
    if record.outcome is Outcome.STOPPED:
        return record.note or f"stopped at {unit.brief(record.position or 0)}"
    if record.outcome is Outcome.CAPPED:
        return record.note or record.reason or "reached its cap"
    if record.outcome is not Outcome.RUNNING:
        return record.note or _PLAIN_REASONS.get(record.outcome, "no reason recorded")
    if record.proposed_stop is not None:
        return f"let past a stop at {unit.brief(record.proposed_stop)}"
    return "audit run" * (record.audit and record.audit_rate is None)  # else it may never matter

"""A campaign's state, folded from the entries of its log."""

import time
from collections import defaultdict
from dataclasses import dataclass, replace
from statistics import median_high
from typing import Any

from stopgen._criteria.evidence import Account, Evidence
from stopgen._curves.curve import Direction
from stopgen._persistence.activity import Activity
from stopgen._persistence.backlog import Backlog
from stopgen._persistence.entries import Declaration, Entry, RunEntry, without_curve
from stopgen._persistence.run_table import Kind, RunTable
from stopgen._persistence.totals import Totals
from stopgen._persistence.workers import has_died
from stopgen._runs.evidence import learn_from
from stopgen._runs.finals import FinalsLog
from stopgen._runs.record import FINAL, Outcome, RunRecord, latest_outcome
from stopgen._runs.set_up import SET_UP_KEYS, SetUp
from stopgen._statistics.counts import Counts

MILESTONE_GROWTH = 1.15


@dataclass(frozen=True, eq=False)
class Milestone:
    """The evidence after so many runs, and the median cap since the milestone before.

    That is the cap of the campaign's own runs, unless `is_pilot` says that there were none.
    """

    runs: int
    counts: Counts
    cap: int
    is_pilot: bool = False


class Ledger:
    """Every run once, with the sums that decisions and summaries need.

    With `as_proposed`, the evidence cuts each run at its proposed cap, as a campaign that stops
    runs would. Unless it `keeps_all_curves`, it lets go of those that no rule or resume needs.
    `changes` counts the entries that were news.
    """

    def __init__(self, as_proposed: bool = False, keeps_all_curves: bool = True) -> None:
        self.runs = RunTable()
        self.totals = Totals()
        self.accounts: defaultdict[str, Account] = defaultdict(Account)
        self.evidence = Evidence()
        self.milestones: list[Milestone] = []
        self.activity = Activity()
        self.created: float | None = None
        self.as_proposed = as_proposed
        self.keeps_all_curves = keeps_all_curves
        self.lacks_curves = False
        self.curve_directions: set[Direction] = set()
        self.finals: FinalsLog | None = None
        self.changes = 0
        self._declarations: dict[str, Declaration] = {}
        self._own_caps: list[int] = []  # since the last milestone
        self._pilot_caps: list[int] = []

    @property
    def awaited(self) -> str | None:
        """The run in flight that holds up learning."""
        rows = self.runs.rows[self.evidence.runs : self.evidence.runs + 1]
        return next((row.record.id for row in rows if isinstance(row, RunEntry)), None)

    def declared(self, key: str) -> Any:
        return self._declarations[key].value if key in self._declarations else None

    def declared_at(self, key: str) -> float:
        return self._declarations[key].time if key in self._declarations else 0.0

    def declarations(self) -> list[Declaration]:
        return list(self._declarations.values())

    def set_up(self) -> SetUp:
        return {key: self.declared(key) for key in SET_UP_KEYS if key in self._declarations}

    def records(self) -> list[RunRecord]:
        return [entry.record for entry in self.runs.values()]

    def in_flight(self) -> list[RunEntry]:
        return [self.runs[run_id] for run_id in self.activity.in_flight]

    def apply(self, entry: Entry) -> None:
        if isinstance(entry, Declaration):
            self._declare(entry)
        elif (known := self.runs.get(entry.record.id)) is None or entry.rank > known.rank:
            self._replace(known, entry)
        elif _is_same_but_for_its_curve(known, entry):
            self._note_result(entry)
            if self.keeps_all_curves:
                self.runs[entry.record.id] = entry

    def load(self, backlog: Backlog) -> None:
        """Take over a whole log. The ledger must hold no run yet."""
        for declaration in backlog.declarations:
            self._declare(declaration)
        self.runs, self.activity = backlog.runs, backlog.activity
        self.totals, self.accounts = backlog.totals, backlog.accounts
        self.curve_directions, self.lacks_curves = backlog.curve_directions, backlog.lacks_curves
        self.changes += 1
        for kind in *backlog.kinds.values(), *(Kind(entry, 1) for entry in self.in_flight()):
            if kind.runs:
                self.totals.add_ending(kind.example, kind.runs)
                self._weigh_in_account(kind.example, 0.0, kind.runs)

    def keep_finals(self) -> None:
        """Hold every run's result from now on. Few campaigns need that, and it unpacks curves."""
        self.finals = FinalsLog()
        self.runs.unpack()
        for entry in self.runs.values():
            self._note_result(entry)

    def mark_lost(self, lost_after: float) -> None:
        """Give up on silent runs and dead workers. Any later word from the run undoes it."""
        silent_since = time.time() - lost_after
        for entry in self.in_flight():
            if entry.time < silent_since or has_died(entry.worker):
                record = replace(entry.record, outcome=Outcome.LOST)
                self._replace(entry, replace(entry, record=record))

    def learn(self) -> None:
        """Extend the evidence as far as the start order allows."""
        evidence, rows = self.evidence, self.runs.rows
        alike: dict[Kind, int] = {}  # packed runs, which are weighed together when they must be
        due = self._next_milestone()
        for place in range(evidence.runs, len(rows)):
            if isinstance(entry := rows[place], Kind):
                alike[entry] = alike.get(entry, 0) + 1
                entry = entry.example
            elif self.activity.is_awaited(entry.record.id):
                break
            else:
                self._weigh_alike(alike)
                self._weigh_evidence(entry, 1)
            evidence.runs += 1
            if not entry.record.audit or entry.record.audit_rate is not None:
                caps = self._pilot_caps if entry.account is None else self._own_caps
                caps.append(_intended_cap(entry))
            if evidence.runs >= due and (caps := self._own_caps or self._pilot_caps):
                self._weigh_alike(alike)
                counts, cap = evidence.counts.copy(), median_high(caps)
                self.milestones.append(Milestone(evidence.runs, counts, cap, not self._own_caps))
                self._own_caps, self._pilot_caps, due = [], [], self._next_milestone()
        self._weigh_alike(alike)

    def rebuilt(self) -> "Ledger":
        """The same entries with fresh sums, for when an update was cut off half-way."""
        ledger = Ledger(self.as_proposed, self.keeps_all_curves)
        for declaration in self._declarations.values():
            ledger.apply(declaration)
        for entry in self.runs.values():
            ledger.apply(entry)
        ledger.created = self.created
        ledger.lacks_curves |= self.lacks_curves
        ledger.curve_directions |= self.curve_directions
        return ledger

    def _declare(self, entry: Declaration) -> None:
        known = self._declarations.get(entry.key)
        if known is None or (entry.time < known.time) == (entry.key in SET_UP_KEYS):
            self.changes += 1
            self._declarations[entry.key] = entry
        self.created = min(entry.time, self.created or entry.time)

    def _replace(self, old: RunEntry | None, new: RunEntry) -> None:
        run_id = new.record.id
        self.runs[run_id] = new
        self.changes += 1
        if (curve := new.record.curve) is not None and curve.direction is not None:
            self.curve_directions.add(curve.direction)
        if old is None:
            self._make_room_for(run_id)
        else:
            self._weigh(old, -1)
        self._weigh(new, 1)
        if old is not None and (place := self.runs.places[run_id]) < self.evidence.runs:
            self._relearn(place, old, new)
        self._note_result(new)
        self.activity.note(old, new)

    def _note_result(self, entry: RunEntry) -> None:
        if self.finals is not None and entry.account is not None:
            self.finals.put(entry.record)

    def _make_room_for(self, run_id: str) -> None:
        if self.keeps_all_curves:
            return
        for displaced in self.activity.displaced_by(run_id):
            entry = self.runs[displaced]
            if entry.record.curve is not None and latest_outcome(entry.record) in FINAL:
                self.runs[entry.record.id] = without_curve(entry)
                self.lacks_curves = True

    def _weigh(self, entry: RunEntry, weight: int) -> None:
        self.totals.add(entry, weight)
        self._weigh_in_account(entry, entry.price or 0.0, weight)

    def _weigh_in_account(self, entry: RunEntry, price: float, weight: int) -> None:
        if entry.account is not None:
            self.accounts[entry.account].add(
                _intended_cap(entry), entry.record.audit, price, weight
            )

    def _relearn(self, place: int, old: RunEntry, new: RunEntry) -> None:
        """Milestones change too, or a run that is resumed long after would look like drift."""
        self._weigh_evidence(old, -1)
        self._weigh_evidence(new, 1)
        for number, milestone in enumerate(() if old.record.outcome in FINAL else self.milestones):
            if milestone.runs > place:
                revised = Evidence(milestone.counts.copy())
                learn_from(revised, old.record, -1, self.as_proposed)
                learn_from(revised, new.record, 1, self.as_proposed)
                self.milestones[number] = replace(milestone, counts=revised.counts)

    def _next_milestone(self) -> float:
        return self.milestones[-1].runs * MILESTONE_GROWTH if self.milestones else 0

    def _weigh_alike(self, alike: dict[Kind, int]) -> None:
        for kind, runs in alike.items():
            self._weigh_evidence(kind.example, runs)
        alike.clear()

    def _weigh_evidence(self, entry: RunEntry, weight: int) -> None:
        learn_from(self.evidence, entry.record, weight, self.as_proposed)


def _is_same_but_for_its_curve(known: RunEntry, entry: RunEntry) -> bool:
    record = known.record
    return record.curve is None and record.outcome in FINAL and entry.rank == known.rank


def _intended_cap(entry: RunEntry) -> int:
    return entry.record.cap if entry.record.proposed_cap is None else entry.record.proposed_cap

"""A campaign's state, folded from the entries of its log."""

import time
from collections import OrderedDict, defaultdict, deque
from dataclasses import dataclass, replace
from statistics import median_high
from typing import Any

from stopgen._criteria.evidence import RECENT_RUNS, Account, Evidence
from stopgen._curves.curve import Direction
from stopgen._persistence.entries import Declaration, Entry, RunEntry, without_curve
from stopgen._persistence.totals import Totals
from stopgen._persistence.workers import has_died
from stopgen._runs.evidence import learn_from
from stopgen._runs.finals import FinalsLog
from stopgen._runs.record import FINAL, Outcome, RunRecord, latest_outcome
from stopgen._runs.set_up import SET_UP_KEYS, SetUp
from stopgen._statistics.counts import Counts

# A run in flight holds up learning until this many others have ended without a word from it, or
# four for each run in flight if that is more.
_PATIENCE = 100

_MILESTONE_GROWTH = 1.15

# The outcomes whose runs someone who watches the campaign may want listed.
LISTED = frozenset(Outcome) - FINAL | {Outcome.STOPPED}

# Curves would take most of a campaign's memory, so those of older runs are left to the store.
# Learning lags behind the runs in flight, so each of those keeps some more at hand.
_CURVES_AT_HAND, _MORE_FOR_EACH_IN_FLIGHT = RECENT_RUNS, 12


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
    `listed` holds the ids of its own runs by latest outcome, in the order that they came to it.
    """

    def __init__(self, as_proposed: bool = False, keeps_all_curves: bool = True) -> None:
        self.runs: dict[str, RunEntry] = {}
        self.totals = Totals()
        self.accounts: defaultdict[str, Account] = defaultdict(Account)
        self.evidence = Evidence()
        self.milestones: list[Milestone] = []
        self.recent_ends: deque[float] = deque(maxlen=100)
        self.created: float | None = None
        self.as_proposed = as_proposed
        self.keeps_all_curves = keeps_all_curves
        self.lacks_curves = False
        self.curve_directions: set[Direction] = set()
        self.finals: FinalsLog | None = None
        self.listed: dict[Outcome, dict[str, None]] = {outcome: {} for outcome in LISTED}
        self.changes = 0
        self._latest_ids: deque[str] = deque()
        self._declarations: dict[str, Declaration] = {}
        self._unlearned: OrderedDict[str, None] = OrderedDict()
        self._revisable: dict[str, int] = {}  # the places of runs that were learned unfinished
        self._ended = 0
        self._in_flight: dict[str, int] = {}  # how many runs had ended when each was last heard
        self._own_caps: list[int] = []  # since the last milestone
        self._pilot_caps: list[int] = []

    @property
    def awaited(self) -> str | None:
        """The run in flight that holds up learning."""
        return next(iter(self._unlearned), None)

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
        return [self.runs[run_id] for run_id in self._in_flight]

    def apply(self, entry: Entry) -> None:
        if isinstance(entry, Declaration):
            self._declare(entry)
        elif (known := self.runs.get(entry.record.id)) is None or entry.rank > known.rank:
            self._replace(known, entry)
        elif _is_same_but_for_its_curve(known, entry):
            self.changes += 1
            self._note_result(entry)
            if self.keeps_all_curves:
                self.runs[entry.record.id] = entry

    def keep_finals(self) -> None:
        """Hold every run's result from now on. Few campaigns need that, and it unpacks curves."""
        self.finals = FinalsLog()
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
        while self._unlearned:
            run_id = next(iter(self._unlearned))
            patience = max(_PATIENCE, 4 * len(self._in_flight))
            if run_id in self._in_flight and self._ended - self._in_flight[run_id] < patience:
                return
            del self._unlearned[run_id]
            entry = self.runs[run_id]
            self._weigh_evidence(entry, 1)
            if entry.record.outcome not in FINAL:
                self._revisable[run_id] = self.evidence.runs
            self.evidence.runs += 1
            if not entry.record.audit or entry.record.audit_rate is not None:
                caps = self._pilot_caps if entry.account is None else self._own_caps
                caps.append(_intended_cap(entry))
            due = self.milestones[-1].runs * _MILESTONE_GROWTH if self.milestones else 0
            if (caps := self._own_caps or self._pilot_caps) and self.evidence.runs >= due:
                runs, counts = self.evidence.runs, self.evidence.counts.copy()
                self.milestones.append(
                    Milestone(runs, counts, median_high(caps), is_pilot=not self._own_caps)
                )
                self._own_caps, self._pilot_caps = [], []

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
        self._list(old, new)
        if (curve := new.record.curve) is not None and curve.direction is not None:
            self.curve_directions.add(curve.direction)
        if old is None:
            self._unlearned[run_id] = None
            self._make_room_for(run_id)
        else:
            self._weigh(old, -1)
        self._weigh(new, 1)
        self._note_result(new)
        if new.record.outcome is Outcome.RUNNING:
            self._in_flight[run_id] = self._ended
        elif self._in_flight.pop(run_id, None) is not None:
            self._ended += 1
            self.recent_ends.append(new.time)

    def _list(self, old: RunEntry | None, new: RunEntry) -> None:
        before, now = old and latest_outcome(old.record), latest_outcome(new.record)
        if before is not now:
            if before in LISTED:
                self.listed[before].pop(new.record.id, None)
            if now in LISTED and new.account is not None:
                self.listed[now][new.record.id] = None

    def _note_result(self, entry: RunEntry) -> None:
        if self.finals is not None and entry.account is not None:
            self.finals.put(entry.record)

    def _make_room_for(self, run_id: str) -> None:
        if self.keeps_all_curves:
            return
        self._latest_ids.append(run_id)
        most = _CURVES_AT_HAND + _MORE_FOR_EACH_IN_FLIGHT * len(self._in_flight)
        while len(self._latest_ids) > most:
            entry = self.runs[self._latest_ids.popleft()]
            if entry.record.curve is not None and latest_outcome(entry.record) in FINAL:
                self.runs[entry.record.id] = without_curve(entry)
                self.lacks_curves = True

    def _weigh(self, entry: RunEntry, weight: int) -> None:
        self.totals.add(entry, weight)
        if entry.account is not None:
            self.accounts[entry.account].add(
                _intended_cap(entry), entry.record.audit, entry.price or 0.0, weight
            )
        if entry.record.id not in self._unlearned:
            self._weigh_evidence(entry, weight)
        if (place := self._revisable.get(entry.record.id)) is not None:
            self._revise_milestones(place, entry, weight)

    def _revise_milestones(self, place: int, entry: RunEntry, weight: int) -> None:
        """Or a run that is resumed long after would look like a change in the later runs."""
        record = replace(entry.record, curve=None)
        for number, milestone in enumerate(self.milestones):
            if milestone.runs > place:
                revised = Evidence(milestone.counts.copy())
                learn_from(revised, record, weight, self.as_proposed)
                self.milestones[number] = replace(milestone, counts=revised.counts)

    def _weigh_evidence(self, entry: RunEntry, weight: int) -> None:
        learn_from(self.evidence, entry.record, weight, self.as_proposed)


def _is_same_but_for_its_curve(known: RunEntry, entry: RunEntry) -> bool:
    record = known.record
    return record.curve is None and record.outcome in FINAL and entry.rank == known.rank


def _intended_cap(entry: RunEntry) -> int:
    return entry.record.cap if entry.record.proposed_cap is None else entry.record.proposed_cap

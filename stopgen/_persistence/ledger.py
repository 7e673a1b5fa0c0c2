"""A campaign's state, folded from the entries of its log."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from statistics import median_high
from typing import Any

import msgspec

from stopgen._criteria.policy import Account, Evidence
from stopgen._curves.curve import SIGN, Direction
from stopgen._fingerprints.words import Fingerprint
from stopgen._persistence.calls import Calls
from stopgen._persistence.entries import CallEntry, Declaration, Entry, RunEntry, has_died
from stopgen._persistence.run_table import RunTable
from stopgen._persistence.settings import Settings, promise_of
from stopgen._persistence.totals import Totals
from stopgen._runs.copies import Copies, Trace, path_text, trace_of
from stopgen._runs.drift import MILESTONE_GROWTH
from stopgen._runs.evidence import learn_from
from stopgen._runs.finals import Finals, FinalsLog
from stopgen._runs.record import (
    FINAL,
    FINISHED,
    UNNAMED,
    Outcome,
    RunRecord,
    latest_outcome,
    rank_of,
)
from stopgen._runs.set_up import RACE, SET_UP_KEYS, SetUp
from stopgen._runs.solution import UNCHANGED
from stopgen._statistics.counts import Counts

# The outcomes whose runs someone who watches the campaign may want listed.
LISTED = frozenset(Outcome) - FINAL | {Outcome.STOPPED}

# The declaration of how many runs the campaign had when a budget or another limit last ended it.
LIMIT_REACHED = "limit_reached"

# A run in flight holds up learning until this many others have ended without a word from it, or
# four for each run in flight if that is more.
_PATIENCE = 100

_RUNNING = Outcome.RUNNING  # looking up a member is slow

# The best entry and its rank by either sign, as a direction may be declared only later.
_Leaders = dict[float, tuple[tuple[bool, float, float], RunEntry]]


@dataclass(frozen=True, eq=False)
class Milestone:
    """The evidence after so many runs, and the median cap since the milestone before.

    That is the cap of the campaign's own runs, unless `is_pilot` says that there were none.
    """

    runs: int
    counts: Counts
    cap: int
    is_pilot: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Snapshot:
    """A copy of a ledger's sums, which later runs leave as it is.

    Its cost does not grow with the runs, unless `records` were asked for. `outage` and `damage`
    say what is wrong with the store, and `rescued` which runs have yet to reach it. `finals` leaves
    out pilot runs, and is kept only if no target is needed. `awaited` names the run in flight
    that holds up learning. `unfinished_seeds` have a finished run, but their function has not
    returned, and `open_calls` counts any such seed. `best` is the record of `Ledger.best`.
    `planned_runs` is None once a limit has ended the campaign.
    """

    name: str
    settings: Settings
    set_up: SetUp
    fingerprint: Fingerprint
    frozen_cap: int | None
    totals: Totals
    evidence: Evidence
    accounts: Mapping[str, Account]
    milestones: tuple[Milestone, ...]
    in_flight: tuple[RunRecord, ...]
    recent_ends: tuple[float, ...]
    outage: str | None
    damage: tuple[str, ...]
    finals: Finals | None
    records: tuple[RunRecord, ...]
    rescued: str | None = None
    awaited: str | None = None
    unfinished_seeds: int = 0
    open_calls: int = 0
    best: RunRecord | None = None
    planned_runs: int | None = None

    def judged_by(self, **terms: Any) -> "Snapshot":
        """The same runs under other terms of the criterion, such as another confidence."""
        criterion = replace(self.settings.criterion, **terms)
        return replace(self, settings=replace(self.settings, criterion=criterion))


class Ledger:
    """Every run once, with the sums that decisions and summaries need.

    Applying an entry adds only its costs. All that goes by how runs ended is added when it is next
    needed, and then once for all the packed runs that ended alike. That makes a long log quick.

    Attributes:
        in_flight: For each such run, how many others had ended when it was last heard.
        listed: The ids of the campaign's own runs by latest outcome, in the order they came to it.
        recent_ends: The times at which the last runs ended.
        finals: Every run's result, once `keep_finals` has been called.
        copies: Which runs repeat another. They keep their ids, and add to nothing.
        changes: Counts the entries that were news.
        changed_runs: Gathers the ids of their runs, once a follower has put a set here.
        edition: The highest of any entry. The entries of earlier editions are set aside.
    """

    def __init__(self, packs: bool) -> None:
        self.runs = RunTable(packs)
        self.calls = Calls()
        self.in_flight: dict[str, int] = {}
        self.listed: dict[Outcome, dict[str, None]] = {outcome: {} for outcome in LISTED}
        self.recent_ends: deque[float] = deque(maxlen=100)
        self.created: float | None = None
        self.curve_directions: set[Direction] = set()
        self.finals: FinalsLog | None = None
        self.changes = self.edition = 0
        self.changed_runs: set[str] | None = None
        self.copies = Copies(self._trace_at, self._count_copy)
        self._leaders: _Leaders = {}
        self._origins: set[str] = set()
        self._origin: str | None = None  # the latest to end its first run
        self._declarations: dict[str, Declaration] = {}
        self._ended = 0
        self._totals = Totals()
        self._accounts: defaultdict[str, Account] = defaultdict(Account)
        self._summed = 0  # those two hold the endings of the runs before this place
        self.evidence = Evidence()
        self.milestones: list[Milestone] = []
        self._as_proposed = False
        self._own_caps: list[int] = []  # since the last milestone
        self._pilot_caps: list[int] = []

    @property
    def totals(self) -> Totals:
        self._sum_new_runs()
        return self._totals

    @property
    def accounts(self) -> defaultdict[str, Account]:
        self._sum_new_runs()
        return self._accounts

    @property
    def awaited(self) -> str | None:
        """The run in flight that holds up learning."""
        place = self.evidence.runs
        return self.runs.at(place).record.id if place < len(self.runs) else None

    @property
    def direction(self) -> Direction | None:
        """The declared one, or else the one that all the runs' curves agree on."""
        declared, seen = self.declared("direction"), self.curve_directions
        return next(iter(seen)) if declared is None and len(seen) == 1 else declared

    def best(self, direction: Direction | None) -> RunRecord | None:
        """The best of the campaign's own runs, finished or not. Only a success needs no direction.

        What a run had found still counts after it has started again from nothing.
        """
        leaders = dict(self._leaders)
        for run_id in self.in_flight:
            _offer(leaders, self.runs[run_id])
        record = leaders[SIGN[direction or "min"]][1].completed().record if leaders else None
        return record if record and (direction or record.solved) else None

    def is_done(self, run_id: str) -> bool:
        """Whether the call of the seed behind this run has returned, or else it has a result."""
        entry = None if run_id in self.calls.open else self.runs.get(run_id)
        return entry is not None and (bool(entry.call) or latest_outcome(entry.record) in FINISHED)

    def declared(self, key: str) -> Any:
        return self._declarations[key].value if key in self._declarations else None

    def declared_at(self, key: str) -> float:
        return self._declarations[key].time if key in self._declarations else 0.0

    def declarations(self) -> list[Declaration]:
        return list(self._declarations.values())

    def set_up(self) -> SetUp:
        values = {key: self.declared(key) for key in (*SET_UP_KEYS, RACE)}
        return {key: value for key, value in values.items() if value is not None}

    def records(self, settings: Settings) -> Iterable[RunRecord]:
        """Without a target, a report counts each cap's saving against the horizon of its day."""
        horizon, has_target = settings.criterion.horizon, settings.goal.has_target
        for entry in self._distinct():
            record, own = entry.record, promise_of(entry.account or "").horizon
            is_earlier = not has_target and own < horizon and record.outcome is Outcome.CAPPED
            yield replace(record, earlier_horizon=own) if is_earlier else record

    def apply(
        self,
        entries: Iterable[Entry],
        notice: Callable[[RunEntry | None, RunEntry], None] | None = None,
    ) -> None:
        """Take in entries. For each that is news of a run, `notice` gets the old and the new."""
        runs = self.runs
        for new in entries:
            if isinstance(new, CallEntry):  # a call is of one edition, so it needs no number
                self.changes += self.calls.hear(new, runs)
                continue
            if new.edition != self.edition:
                if new.edition < self.edition:
                    continue
                self._begin_edition(new.edition)
                runs = self.runs
            if isinstance(new, Declaration):
                self._declare(new)
                continue
            if (place := runs.places.get(new.record.id)) is None:
                old, was_copy = None, False
                runs.add(new, len(self.in_flight))
            else:
                old = runs.at(place)
                if new.record.solution == UNCHANGED:
                    _share_solution(old, new)
                is_plainly_newer = old.record.outcome is _RUNNING and new.revision > old.revision
                if (old.is_first or not is_plainly_newer) and new.rank <= old.rank:
                    self._take_curve_back(place, old, new)
                    continue
                was_copy = self.copies.restore(place)
                runs.put(place, new)  # first, as after Ctrl-C all else is rebuilt from the runs
                if place < self._summed or place < self.evidence.runs:
                    self._revise(place, old, new)
            self._note(old, new)
            if was_copy and place is not None and old and _ends_alike(old, new):
                self.copies.leave_out([place])
            elif (
                new.path
                or self.copies.is_following
                or (new.record.curve and self.copies.are_all_alike)
                or new.origin not in self._origins
            ):
                self._look_for_copies(new)
            if notice is not None:
                notice(old, new)

    def keep_finals(self) -> None:
        """Hold every run's result from now on. Few campaigns need that, and it unpacks curves."""
        self.finals = FinalsLog()
        for entry in self._distinct():
            self._note_result(entry)

    def mark_lost(self, lost_after: float) -> None:
        """Give up on silent runs and dead workers. Any later word from the run undoes it."""
        silent_since, places = time.time() - lost_after, self.runs.places
        for entry in [self.runs[run_id] for run_id in self.in_flight]:
            if entry.time < silent_since or has_died(entry.worker):
                lost, place = _as_lost(entry), places[entry.record.id]
                was_copy = self.copies.restore(place)
                self.runs.put(place, lost)
                self._revise(place, entry, lost)
                self._note(entry, lost)
                self.copies.leave_out([place] * was_copy)

    def learn(self, as_proposed: bool) -> None:
        """Extend the evidence as far as the start order allows.

        With `as_proposed`, each run is cut at its proposed cap, as if runs were being stopped.
        """
        if as_proposed != self._as_proposed:
            self._as_proposed, self.evidence = as_proposed, Evidence()
            self.milestones, self._own_caps, self._pilot_caps = [], [], []
        evidence = self.evidence
        evidence.has_direction = self.declared("direction") is not None
        end = self._first_awaited()
        while evidence.runs < end:
            due = math.ceil(self.milestones[-1].runs * MILESTONE_GROWTH) if self.milestones else 0
            stop = min(max(due, evidence.runs + 1), end)
            for entry, runs in self.runs.endings(evidence.runs, stop, self.copies.places):
                learn_from(evidence, entry.record, runs, as_proposed)
                if not entry.record.audit or entry.record.audit_rate is not None:
                    caps = self._pilot_caps if entry.account is None else self._own_caps
                    caps += [_intended_cap(entry)] * runs
            evidence.runs = stop
            if stop >= due and (caps := self._own_caps or self._pilot_caps):
                counts, cap = evidence.counts.copy(), median_high(caps)
                self.milestones.append(Milestone(stop, counts, cap, not self._own_caps))
                self._own_caps, self._pilot_caps = [], []

    def rebuilt(self) -> "Ledger":
        """The same entries with fresh sums, for when an update was cut off half-way."""
        ledger = Ledger(self.runs.packs)
        ledger.apply(self.declarations())
        ledger.apply(self.runs.values())
        ledger.created, ledger.calls = self.created, self.calls
        for _, entry in self._leaders.values():  # whole, unlike the packed runs
            _offer(ledger._leaders, entry)
        ledger.runs.lacks_curves |= self.runs.lacks_curves
        ledger.curve_directions |= self.curve_directions
        return ledger

    def _begin_edition(self, edition: int) -> None:
        """Forget all but when the campaign began."""
        created, changes = self.created, self.changes
        Ledger.__init__(self, self.runs.packs)
        self.edition, self.created, self.changes = edition, created, changes + 1

    def _distinct(self) -> Iterable[RunEntry]:
        entries, copies = enumerate(self.runs.values()), self.copies.places
        return (entry for place, entry in entries if place not in copies)

    def _look_for_copies(self, entry: RunEntry) -> None:
        record, copies, is_pilot = entry.record, self.copies, entry.account is None
        if (record.last_outcome or record.outcome) is _RUNNING:
            return
        place = self.runs.places[record.id]
        if entry.path or record.curve:
            copies.add(place, (entry.path or "").partition(":")[0])
        if entry.origin not in self._origins:
            self._origins.add(entry.origin)
            if is_pilot or record.id.startswith(UNNAMED):  # a named run is not made twice
                self._origin = entry.origin
                copies.begin_source(place, is_pilot)
        elif entry.origin == self._origin:
            copies.follow(place)

    def _trace_at(self, place: int) -> Trace:
        entry = self.runs.at(place)
        # Older releases stored no path.
        path = entry.path or path_text(entry.record, promise_of(entry.account or "").horizon)
        return trace_of(entry.record, path, entry.account is None)

    def _count_copy(self, place: int, weight: int) -> None:
        """Take a run out of every sum, or put it back."""
        entry = self.runs.at(place).completed()
        self._totals.copies -= weight
        if self.changed_runs is not None:
            self.changed_runs.add(entry.record.id)
        self._add_cost(entry, weight)
        if place < self._summed:
            self._add_ending(entry, weight)
        if place < self.evidence.runs:
            learn_from(self.evidence, entry.record, weight, self._as_proposed)
        if (listed := self.listed.get(latest_outcome(entry.record))) is not None:
            listed.pop(entry.record.id, None)
            if weight > 0 and entry.account is not None:
                listed[entry.record.id] = None
        if weight > 0:
            self._note_result(entry)
        elif self.finals is not None:
            self.finals.remove(entry.record)

    def _declare(self, entry: Declaration) -> None:
        known = self._declarations.get(entry.key)
        if known is None or (entry.time < known.time) == (entry.key in SET_UP_KEYS):
            self.changes += 1
            self._declarations[entry.key] = entry
        self.created = min(entry.time, self.created or entry.time)

    def _revise(self, place: int, old: RunEntry, new: RunEntry) -> None:
        """Change a run's ending in those of the sums and the evidence that hold it already."""
        if place < self._summed:
            self._sum_new_runs()  # the order of an account's caps decides how sums over them round
            self._add_ending(old.completed(), -1)
            self._add_ending(new.completed(), 1)
        if place < self.evidence.runs:
            self._relearn(place, old.completed().record, new.completed().record)

    def _note(self, old: RunEntry | None, new: RunEntry) -> None:
        """Take in what depends on the order of the entries, as sums of floats do."""
        record, before = new.record, None
        self.changes += 1
        if self.changed_runs is not None:
            self.changed_runs.add(record.id)
        if new.call or (old is not None and old.call):
            self.calls.note(old, new)
        if old is not None:
            before = old.record.last_outcome or old.record.outcome
            if old.record.position is not None or old.price:
                self._add_cost(old, -1)
        if record.position is not None or new.price:
            self._add_cost(new, 1)
        if record.curve is not None and (direction := record.curve.direction) is not None:
            self.curve_directions.add(direction)
        if self.finals is not None:
            self._note_result(new)
        if record.outcome is _RUNNING:
            self.in_flight[record.id] = self._ended
            if old is not None and before is _RUNNING and old.attempt != new.attempt:
                _offer(self._leaders, _as_lost(old.completed()))
        else:
            _offer(self._leaders, new)
            if self.in_flight.pop(record.id, None) is not None:
                self._ended += 1
                self.recent_ends.append(record.updated)
        if before is not (now := record.last_outcome or record.outcome):
            if before in LISTED:
                self.listed[before].pop(record.id, None)
            if now in LISTED and new.account is not None:
                self.listed[now][record.id] = None

    def _note_result(self, entry: RunEntry) -> None:
        if self.finals is not None and entry.account is not None:
            self.finals.put(entry.completed().record)

    def _take_curve_back(self, place: int, known: RunEntry, again: RunEntry) -> None:
        """When the log is read again, a run's own entry brings the curve that packing let go."""
        if known.record.solution == UNCHANGED:  # the entries have come out of order
            _share_solution(again, known)
        had_none = known.record.curve is None and known.record.outcome in FINAL
        if had_none and (again.record.curve or again.record.solution) and again.rank == known.rank:
            if place not in self.copies.places:
                self._note_result(again)
            if not self.runs.packs:
                self.runs.put(place, again)

    def _add_cost(self, entry: RunEntry, weight: int) -> None:
        self._totals.add_cost(entry, weight)
        if entry.price and entry.account is not None:
            self._accounts[entry.account].spent += entry.price * weight

    def _add_ending(self, entry: RunEntry, weight: int) -> None:
        self._totals.add_ending(entry, weight)
        if entry.account is not None:
            self._accounts[entry.account].add(_intended_cap(entry), entry.record.audit, 0.0, weight)

    def _sum_new_runs(self) -> None:
        start, self._summed = self._summed, len(self.runs.places)
        if start < self._summed:
            for entry, runs in self.runs.endings(start, self._summed, self.copies.places):
                self._add_ending(entry, runs)

    def _first_awaited(self) -> int:
        """The place of the first run that learning should wait for, or else the number of runs."""
        patience = max(_PATIENCE, 4 * len(self.in_flight))
        for place, run_id in self.runs.running_from(self.evidence.runs) if self.in_flight else ():
            if self._ended - self.in_flight[run_id] < patience:
                return place
        return len(self.runs)

    def _relearn(self, place: int, old: RunRecord, new: RunRecord) -> None:
        """Milestones change too, or a run that is resumed long after would look like drift."""
        learn_from(self.evidence, old, -1, self._as_proposed)
        learn_from(self.evidence, new, 1, self._as_proposed)
        for number, milestone in enumerate(() if old.outcome in FINAL else self.milestones):
            if milestone.runs > place:
                revised = Evidence(milestone.counts.copy())
                learn_from(revised, old, -1, self._as_proposed)
                learn_from(revised, new, 1, self._as_proposed)
                self.milestones[number] = replace(milestone, counts=revised.counts)


def _offer(leaders: _Leaders, entry: RunEntry) -> None:
    record = entry.record
    if entry.account is not None and (record.best is not None or record.outcome == "solved"):
        for sign in SIGN.values():
            rank = rank_of(record, sign)
            if sign not in leaders or rank <= leaders[sign][0]:
                leaders[sign] = rank, entry


def _share_solution(source: RunEntry, entry: RunEntry) -> None:
    if source.record.solution and source.record.best == entry.record.best:
        entry.record = replace(entry.completed().record, solution=source.record.solution)


def _as_lost(entry: RunEntry) -> RunEntry:
    return msgspec.structs.replace(entry, record=replace(entry.record, outcome=Outcome.LOST))


def _ends_alike(old: RunEntry, new: RunEntry) -> bool:
    """Whether the news is only of metrics and the like, so that a copy is still one."""
    first, second = ((each.path, each.record.outcome, each.record.position) for each in (old, new))
    return first == second


def _intended_cap(entry: RunEntry) -> int:
    return entry.record.cap if entry.record.proposed_cap is None else entry.record.proposed_cap

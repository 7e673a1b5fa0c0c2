"""Carries out what a `Campaign` is asked to do, under its journal's lock."""

import os
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from stopgen._campaign.changes import ChangeGuard
from stopgen._campaign.pilot import check_target, direction_of, new_pilot_entries
from stopgen._campaign.referee import Referee
from stopgen._campaign.run_state import ASK_FOR_DIRECTION, RunState
from stopgen._campaign.seed import CURRENT_SEED, CurrentSeed
from stopgen._campaign.starter import Starter
from stopgen._curves.curve import Direction
from stopgen._errors import RunFinishedError, SetupMismatchError, logger, warn
from stopgen._fingerprints.words import Fingerprint
from stopgen._persistence.entries import CallEntry, RunEntry
from stopgen._persistence.journal import Journal, Listener
from stopgen._persistence.ledger import LIMIT_REACHED, Ledger, Snapshot
from stopgen._persistence.settings import Settings, promise_of
from stopgen._runs.record import Outcome, RunRecord, as_reported, latest_outcome
from stopgen._runs.set_up import RACE, SetUp, check_horizon, check_same, conflict
from stopgen._text import plural
from stopgen._units import Unit


class Coordinator:
    """The inside of one `Campaign` object, which checks every argument before it gets here.

    Attributes:
        origin: Names that object, and its copies in other processes.
        location: Its store's, resolved; None in memory.
        phase: In [0, 1). It shifts which runs are audit runs.
        cap_until_read: In a copy, the original's cap, for as long as the store has never answered.
    """

    def __init__(
        self, origin: str, location: str | None, name: str, settings: Settings, phase: float
    ) -> None:
        self.origin, self.location, self.name, self.phase = origin, location, name, phase
        self.cap_until_read: int | None = None
        self.hooks = Hooks(origin, settings.unit)
        self._journal = Journal(location, name, self.hooks)
        self.shown_location = self._journal.shown_location
        self.guard = ChangeGuard(self._journal, origin)
        self._declared: set[str] = set()  # by this object
        self._announced: Settings | None = None
        self._use(settings)

    @property
    def identity(self) -> Hashable:
        """Equal for all objects that stand for the same campaign."""
        return self.origin if self.location is None else (self.location, self.name)

    @property
    def is_copy(self) -> bool:
        """Whether the original is in another process."""
        return self._journal.home != os.getpid()

    @property
    def current_seed(self) -> CurrentSeed | None:
        """The seed that this thread is working on, if it is one of this campaign."""
        seed = CURRENT_SEED.get()
        return seed if seed and seed.campaign == self.identity else None

    @property
    def edition(self) -> int:
        """How often the campaign had been redone when the store was last read."""
        return self._journal.ledger.edition

    @property
    def last_known_cap(self) -> int | None:
        frozen: int | None = self._journal.ledger.declared("frozen_cap")
        return self.hooks.cap if frozen is None else frozen

    @property
    def declared_set_up(self) -> SetUp:
        return self._journal.ledger.set_up()

    @property
    def was_stored_with_stops(self) -> bool:
        stored = self._journal.ledger.declared("settings")
        return stored is not None and not Settings.from_dict(stored).observe

    @property
    def direction(self) -> Direction | None:
        return self.declared_direction or self._journal.ledger.direction

    @property
    def declared_direction(self) -> Direction | None:
        if not self._journal.was_read:  # a worker's copy
            self.sync()
        direction: Direction | None = self._journal.ledger.declared("direction")
        return direction

    def open(self, config: dict[str, Any] | None) -> None:
        """Read the store, and refuse it if it holds another set-up."""
        with self._journal.locked():
            self._journal.read()
            ledger = self._journal.ledger
            self.guard.edition = ledger.edition
            if ledger.runs and (stored := ledger.declared("settings")):
                units = Settings.from_dict(stored).unit, self.settings.unit
                check_same("unit", *(str(unit.public) for unit in units))
            self._check_horizon()
            if self.settings.goal.has_target:
                _refuse_runs_without_target(ledger)
            unchecked = ledger.totals.outcomes.total() if ledger.declared("config") is None else 0
            if config is not None:
                self.declare_once("config", config)
            if not ledger.runs or ledger.declared("settings") is None:
                self._announce()
            self.glance()
        if config is not None and unchecked:
            warn(f"this config is taken to be that of {plural(unchecked, 'run')} made without one")

    def mark_as_copy(self) -> None:
        """Say that the original is in another process, so that only a store can serve this one."""
        self._journal.home = None

    def start(self, run_id: str | None, own_limit: int | None) -> RunState:
        """Start or resume a run. `own_limit` is the last generation of the user's own loop."""
        if (seed := self.current_seed) is None:
            with self._synced(about=run_id):
                return self._begin(run_id, own_limit, None)
        seed.refuse_if_late()
        run_id = seed.run_id if run_id is None else run_id
        try:
            with self._synced(about=run_id):
                seed.refuse_if_not_free(self._journal, run_id, self.settings.lost_after)
                repeat = seed.repeat_of(self._journal, run_id, own_limit, self.settings)
                if repeat is None:
                    seed.state = seed.runs[run_id] = self._begin(run_id, own_limit, seed.call)
            if repeat is not None:
                seed.state = repeat.start(self._starter, own_limit)
        except RunFinishedError:
            seed.refused_id = run_id
            raise
        assert seed.state is not None
        seed.state.deadline = seed.deadline
        return seed.state

    def _begin(self, run_id: str | None, own_limit: int | None, call: str | None) -> RunState:
        """Write a run's first entry, in a journal that is locked and has caught up."""
        ledger = self._journal.ledger
        fallback = None if self._journal.was_read else self.cap_until_read
        self.guard.check_edition()
        if self._starters_edition != ledger.edition:  # it must forget what it has learned
            self._use(self.settings)
        entry, orders = self._starter.start(ledger, run_id, own_limit, fallback, call)
        entry.edition = self.guard.edition
        if self._journal.home or not entry.revision:  # a checkpoint may hold old settings
            self._announce()
        self._journal.append([entry])
        observed_to = None if entry.record.proposed_cap is None else entry.record.cap
        horizon, unit = self.settings.criterion.horizon, self.settings.unit
        referee = Referee(orders, horizon, own_limit, observed_to, unit)
        return RunState(self._journal, entry, referee, self.settings)

    def snapshot(self, thorough: bool = False, with_records: bool = False) -> Snapshot:
        """The campaign now. If `thorough`, it tries a failing store, and looks for lost runs."""
        self._journal.refresh(self.settings, thorough, with_records)
        return self._journal.snapshot(self.settings, with_records)

    def record(self, run_id: str, with_curve: bool = False) -> RunRecord | None:
        """The run of this name. The curve of an old one takes a new read of the store, once."""
        with self._synced(about=run_id) as ledger:
            entry = ledger.runs.get(run_id)
            if with_curve and entry and entry.record.curve is None and ledger.runs.lacks_curves:
                self._journal.refresh(self.settings, thorough=False, with_records=True)
                entry = ledger.runs[run_id]
        return None if entry is None else entry.record

    def best(self) -> RunRecord | None:
        with self._journal.locked():
            self._journal.sync(self.settings, thorough=True)
            ledger = self._journal.ledger
            if (best := ledger.best(ledger.direction)) is None and ledger.best("min"):
                raise ValueError(f"no run is solved, so to tell the best, {ASK_FOR_DIRECTION}")
            return best

    def is_done(self, run_id: str) -> bool:
        """Whether this run's seed was done when the store was last read. It is not read now."""
        with self._journal.locked():
            return self._journal.ledger.is_done(run_id)

    def is_taken(self, run_id: str) -> bool:
        """Whether a live worker then had it in hand."""
        with self._journal.locked():
            return self._journal.ledger.calls.is_taken(run_id, self.settings.lost_after)

    def seeds_at_work(self) -> set[int]:
        """The seeds whose function had then started a run, and was still at it."""
        with self._journal.locked():
            return self._journal.ledger.calls.seeds_at_work(self.settings.lost_after)

    def unfinished_seeds(self) -> dict[int, str]:
        """The seeds whose run had then finished, but not their function, with that run's id."""
        with self._journal.locked():
            return self._journal.ledger.calls.unfinished_seeds()

    def freeze(self, cap: int | None) -> None:
        with self._synced():
            if cap is not None:
                self._announce()
            self._journal.declare("frozen_cap", cap)

    def declare_race(self, part: object) -> None:
        """Tell the store's readers that a race chooses the seeds, or with None that none does."""
        with self._synced():
            self._journal.declare(RACE, part)

    def declare_once(self, key: str, value: object) -> None:
        """Fix a part of the set-up, or refuse a value other than the one that is fixed."""
        journal = self._journal
        with journal.locked():
            if journal.ledger.declared(key) is None:
                self.sync()
            if journal.ledger.declared(key) is None:
                for seen in journal.ledger.curve_directions if key == "direction" else ():
                    check_same(key, seen, value)
                journal.declare(key, value)
                self.sync()  # another worker may have been first
            may_redo = self.guard.on_change == "redo" and key not in self._declared
            if may_redo and conflict({key: journal.ledger.declared(key)}, {key: value}):
                self.guard.check_edition()
                self.guard.redo(**{key: value})
            check_same(key, journal.ledger.declared(key), value)
            self._declared.add(key)

    def check_function(self, parts: Fingerprint) -> None:
        """Hold the campaign to the function or the command that makes its runs."""
        with self._journal.locked():
            self.glance()
            self.guard.check_function(parts)

    def check_optimiser(self, take: Callable[[], Fingerprint], may_vary: bool = True) -> None:
        """Hold the campaign to what an adapter sees of a run that is about to start."""
        if self.guard.wants_optimiser or not may_vary:
            seen = take()
            with self._journal.locked():
                self.glance()
                self.guard.check_optimiser(seen, self.current_seed is not None, may_vary)

    def drop_parts(self, names: Iterable[str]) -> None:
        with self._synced():
            self.guard.drop(names)

    def add_pilot(self, runs: Iterable[RunRecord], set_up: SetUp) -> None:
        horizon, unit = self.settings.criterion.horizon, self.settings.unit
        with self._synced() as ledger:
            set_up = {key: value for key, value in set_up.items() if key != RACE}
            entries = new_pilot_entries(runs, ledger.runs, horizon, unit)
            if self.settings.goal.has_target:
                check_target(entries)
            if self.settings.goal.reads_curves or self.declared_direction:
                set_up = {**direction_of(entries), **set_up}
            if difference := conflict(set_up, ledger.set_up()):
                raise SetupMismatchError(f"the pilot is of another set-up: {difference}")
            for key, value in set_up.items():
                self.declare_once(key, value)
            self._announce()
            for entry in entries:
                entry.edition = ledger.edition
            self._journal.append([*entries])

    def follow_plan(self, runs: int | None) -> None:
        """In a worker's copy, take on the planned runs of the original."""
        if self.is_copy and runs != self.settings.planned_runs:
            self._use(replace(self.settings, planned_runs=runs))

    def plan(self, runs: int | None) -> None:
        """Set the planned runs."""
        self._use(replace(self.settings, planned_runs=runs))
        with self._synced():
            self._check_horizon()
            self._announce()

    def note_limit(self) -> None:
        """Tell the store's readers that a limit has ended the campaign, whatever was planned."""
        with self._synced() as ledger:
            self._journal.declare(LIMIT_REACHED, ledger.totals.outcomes.total())

    def adopt(self, entries: Iterable[RunEntry | CallEntry]) -> None:
        """Write a seed's entries, but for those that its worker has managed to."""
        with self._journal.locked():
            ledger = self._journal.ledger
            for entry in entries:
                if isinstance(entry, CallEntry):
                    is_news = entry.id in ledger.calls.open
                else:
                    known = ledger.runs.get(entry.record.id)
                    is_news = known is None or known.rank < entry.rank
                if is_news:
                    self._journal.append([entry])

    def write(self, entries: Iterable[CallEntry]) -> None:
        """Write these, and whatever else is still held."""
        self._journal.write(*entries)

    def sync(self) -> None:
        """Catch up with every worker."""
        with self._journal.locked():
            self._journal.sync(self.settings)

    def glance(self) -> None:
        """The same, unless a slow store has just been read. It is for checks ahead of a start."""
        if (connection := self._journal.connection) is None or not connection.is_fresh:
            self.sync()

    def let_go(self) -> Counter[Outcome]:
        """Close the connection, which its next use opens again, and return the outcomes so far."""
        journal = self._journal
        with journal.locked():
            if journal.connection and journal.connection.outage is None:  # or closing would wait
                journal.close()
            return journal.ledger.totals.outcomes.copy()

    def close(self) -> None:
        self._journal.close()

    @contextmanager
    def _synced(self, about: str | None = None) -> Iterator[Ledger]:
        """Lock and catch up. A loop over finished runs must not read a slow store for each."""
        with self._journal.locked():
            if about is None or not self._journal.is_settled(about):
                self._journal.sync(self.settings)
            yield self._journal.ledger

    def _use(self, settings: Settings) -> None:
        self.settings, self._starters_edition = settings, self._journal.ledger.edition
        self._starter = Starter(settings, self.phase, self.origin, shared=self.location is not None)

    def _check_horizon(self) -> None:
        furthest = self._journal.ledger.totals.furthest
        check_horizon(furthest, self.settings.criterion.horizon, self.settings.unit)

    def _announce(self) -> None:
        """Make these settings the stored ones. Opening a campaign only to look must not."""
        ledger, settings = self._journal.ledger, self.settings
        is_news = self._announced is not settings or not settings.has_rule_of(
            ledger.declared("settings")
        )
        if is_news and ledger.totals.furthest <= settings.criterion.horizon:
            self._announced = settings
            self._journal.declare("settings", settings.to_dict())


class Hooks(Listener):
    """Tells the user's hooks and the log of the runs of one Campaign object and its copies.

    Runs of separately opened campaigns are left to their own hooks, or every job of an array would
    report every run.
    """

    def __init__(self, origin: str, unit: Unit) -> None:
        self.origin, self._unit = origin, unit
        self.run_ended: list[Callable[[RunRecord], object]] = []
        self.cap_changed: list[Callable[[int, str], object]] = []
        self.cap: int | None = None
        self._due: deque[Callable[[], object]] = deque()

    def notice(self, old: RunEntry | None, new: RunEntry) -> None:
        if new.origin != self.origin:
            return
        record = new.completed().record
        if old is None and not record.audit and record.cap != self.cap:
            self.cap = record.cap
            logger.info("cap %s: %s", self._unit.brief(record.cap), record.reason)
            cap = self._unit.shown(record.cap)
            self._due.extend(partial(hook, cap, record.reason) for hook in self.cap_changed)
        outcome = latest_outcome(record)
        if outcome is not Outcome.RUNNING and (
            old is None or latest_outcome(old.record) is not outcome
        ):
            logger.debug(
                "run %r: %s at generation %s", record.id, record.outcome, record.generation
            )
            self._due.extend(partial(hook, as_reported(record)) for hook in self.run_ended)

    def fire(self) -> None:
        """Call the hooks that are due. The campaign must not be locked, as they may use it."""
        while self._due:
            try:
                call = self._due.popleft()
            except IndexError:  # another thread was quicker
                return
            try:
                call()
            except Exception as error:
                warn(f"a hook failed, and the campaign goes on: {error!r}")

    def clear(self) -> None:
        self.run_ended, self.cap_changed = [], []
        self._due.clear()


def _refuse_runs_without_target(ledger: Ledger) -> None:
    if not (accounts := {name for name in ledger.accounts if promise_of(name).aim}):
        return
    records = [entry.record for entry in ledger.runs.values() if entry.account in accounts]
    if records and not any(record.solved for record in records):
        raise SetupMismatchError(
            f"the campaign has {plural(len(records), 'run')} made without a target, which would "
            'count as failures: open it with goal="best", or use another store or `name`. To judge '
            "its runs by a target, use `stopgen report --target`"
        )

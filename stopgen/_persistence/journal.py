"""A ledger kept in step with its store, for a campaign or for those who only watch it."""

import atexit
import gc
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from typing import Protocol

from stopgen._errors import StopgenError, StoreError, warn
from stopgen._persistence.connection import Connection
from stopgen._persistence.entries import Declaration, Entry, RunEntry
from stopgen._persistence.ledger import LIMIT_REACHED, Ledger, Snapshot
from stopgen._persistence.saved_fold import SavedFold
from stopgen._persistence.settings import Settings
from stopgen._runs.record import FINAL, Outcome, latest_outcome
from stopgen._stores import open_store

_SECONDS_BETWEEN_SLOW_CHECKS = 0.25

# Of the first read, the listener hears only enough for a worker's copy to know the cap.
_RUNS_FOR_THE_LAST_CAP = 100


class Listener:
    """Hears of changes to a journal's runs. This one does nothing about them."""

    def notice(self, old: RunEntry | None, new: RunEntry) -> None:
        """Take note of a run's new entry, which may not be `completed`. The journal is locked."""

    def fire(self) -> None:
        """Act on what was noticed. The journal is no longer locked."""

    def clear(self) -> None:
        """Forget everything, in the child of a fork."""


class RunInFlight(Protocol):
    def progress(self) -> RunEntry: ...


class Journal:
    """Writes a campaign's entries to its store, and keeps a ledger of all workers' entries.

    It is safe across threads and forks. `append`, `declare`, `read`, `sync` and the ledger need
    `with journal.locked()`.
    """

    def __init__(
        self, location: str | None, name: str, listener: Listener, read_only: bool = False
    ) -> None:
        store = None if location is None else open_store(location, name, read_only)
        self.name, self.shown_location = name, "in memory" if store is None else store.location
        self.ledger = Ledger(packs=store is not None)
        self.connection = None if store is None else Connection(store)
        self._listener = listener
        self.moved: set[RunInFlight] = set()  # runs whose latest report the ledger has not seen
        self.home: int | None = os.getpid()  # the only process where it works without a store
        self._lock = threading.RLock()
        self._next_slow_check = 0.0
        _JOURNALS.add(self)
        if store is not None:
            weakref.finalize(self, store.close).atexit = False

    @property
    def was_read(self) -> bool:
        """False for as long as the store has never answered."""
        return self.connection is None or self.connection.was_read

    @contextmanager
    def locked(self) -> Iterator[None]:
        connection = self.connection
        if connection is None and self.home != os.getpid():
            raise StopgenError(
                "this campaign is in the memory of another process, which would never hear of "
                'runs made here: give it a store, as in Campaign("runs.db", ...)'
            )
        with self._lock:
            try:
                yield
            except (KeyboardInterrupt, SystemExit):
                self.ledger = self.ledger.rebuilt()
                if connection is not None:
                    connection.store.rewind()
                    connection.rescue.rewind()
                raise
            alerts: list[str] = []
            if connection is not None:
                if connection.outage:  # the store may come back empty
                    connection.send(self.ledger.declarations())
                alerts, connection.alerts = connection.alerts, []
        for alert in alerts:
            warn(alert)
        self._listener.fire()

    def is_settled(self, run_id: str) -> bool:
        """Whether the run has finished, and the store is better left alone for a moment."""
        if self.connection is None or not self.connection.is_resting:
            return False
        entry = self.ledger.runs.get(run_id)
        return entry is not None and latest_outcome(entry.record) in FINAL

    def write(self, *entries: Entry) -> None:
        with self.locked():
            self.append([*entries])

    def append(self, entries: list[Entry]) -> None:
        if self.connection is not None:
            self.connection.send(entries)
        self.ledger.apply(entries, self._listener.notice)
        if self.connection is not None:
            self.connection.rescue.created = self.ledger.created
            self.connection.flush(entries)

    def declare(self, key: str, value: object) -> None:
        if self.ledger.declared(key) != value:
            after_the_last = max(time.time(), self.ledger.declared_at(key) + 1e-3)  # clocks differ
            self.append([Declaration(key, value, after_the_last, self.ledger.edition)])

    def read(self) -> None:
        """Take in the store's news, or raise `StoreError`."""
        if self.connection is not None:
            self._take_in(self.connection, self.connection.receive_or_raise())
            self._take_in_rescued(self.connection)

    def sync(self, settings: Settings | None, thorough: bool = False) -> Settings:
        """Catch up with every worker. Unless `thorough`, slow checks wait for their turn.

        Without `settings` it goes by the stored ones and returns those. It then raises
        `StoreError` where a campaign would go on from what it knows.
        """
        now, connection = time.monotonic(), self.connection
        is_slow_turn = thorough or now >= self._next_slow_check
        if settings is None:
            self.read()
            settings = self._stored_settings()
        elif connection is not None:
            connection.flush([], insist=thorough)
            self._take_in(connection, connection.receive(insist=thorough))
            if is_slow_turn and connection.was_read:
                self._take_in_rescued(connection)
        while self.moved:
            if (entry := self.moved.pop().progress()).record.outcome is Outcome.RUNNING:
                self.ledger.apply([entry])
        if is_slow_turn:
            self._next_slow_check = now + _SECONDS_BETWEEN_SLOW_CHECKS
            self.ledger.mark_lost(settings.lost_after)
        self.ledger.learn(as_proposed=settings.observe)
        return settings

    def refresh(self, settings: Settings | None, thorough: bool, with_records: bool) -> Settings:
        """Sync, and from now on hold what a snapshot needs: every record, or every result."""
        with self.locked():
            runs = self.ledger.runs
            if with_records and runs.packs:
                self._rewind_for_curves()
                runs.stop_packing()
            current = self.sync(settings, thorough)
            if self.ledger.finals is None and not current.goal.needs_target:
                self.ledger.keep_finals()
                if self._rewind_for_curves():
                    current = self.sync(settings, thorough)
            return current

    def snapshot(self, settings: Settings, with_records: bool) -> Snapshot:
        """The campaign as last refreshed, to look at without the lock."""
        with self.locked():
            ledger, connection = self.ledger, self.connection
            is_at_its_limit = ledger.declared(LIMIT_REACHED) == ledger.totals.outcomes.total()
            return Snapshot(
                name=self.name,
                settings=settings,
                set_up=ledger.set_up(),
                fingerprint=(ledger.declared("fingerprint") or {}).get("parts", {}),
                frozen_cap=ledger.declared("frozen_cap"),
                totals=ledger.totals.copy(),
                evidence=ledger.evidence.copy(),
                accounts={key: account.copy() for key, account in ledger.accounts.items()},
                milestones=tuple(ledger.milestones),
                in_flight=tuple(ledger.runs[run_id].record for run_id in ledger.in_flight),
                recent_ends=tuple(ledger.recent_ends),
                outage=None if connection is None else connection.outage,
                damage=() if connection is None else tuple(connection.damage),
                awaited=ledger.awaited,
                best=ledger.best(ledger.direction),
                planned_runs=None if is_at_its_limit else settings.planned_runs,
                unfinished_seeds=len(ledger.calls.unfinished_seeds()),
                open_calls=len(ledger.calls.open),
                rescued=None if connection is None else connection.rescue.notice,
                finals=None if ledger.finals is None else ledger.finals.view(),
                records=tuple(ledger.records(settings) if with_records else ()),
            )

    def close(self) -> None:
        if self.connection is not None:
            with self.locked():
                self.connection.store.patient = True
                self.connection.flush([], insist=True)
                self.connection.store.close()

    def before_fork(self) -> None:
        """Let no connection cross: SQLite's locks break, and a socket would have two users."""
        self._lock.acquire()
        if self.connection is not None:
            self.connection.store.close()

    def after_fork_in_parent(self) -> None:
        self._lock.release()

    def after_fork_in_child(self) -> None:
        self._lock = threading.RLock()
        self._listener.clear()  # the parent's hooks hear of the child's runs

    def _stored_settings(self) -> Settings:
        try:
            return Settings.from_dict(self.ledger.declared("settings"))
        except (TypeError, ValueError, KeyError):
            raise StoreError(
                f"{self.shown_location} has no readable settings for campaign {self.name!r}: "
                "opening it with Campaign() writes them"
            ) from None

    def _rewind_for_curves(self) -> bool:
        """If any curves were left to the store, have the next read fetch them, and say so."""
        if self.connection is None or not self.ledger.runs.lacks_curves:
            return False
        self.connection.store.rewind()
        return True

    def _take_in(self, connection: Connection, news: Iterable[Entry]) -> None:
        ledger = self.ledger
        is_first = not (connection.was_read or ledger.runs)
        is_blank = ledger.created is None and ledger.finals is None and not ledger.changes
        with _collector_paused():
            if is_first and is_blank and ledger.runs.packs and connection.outage is None:
                self.ledger = SavedFold(connection).read(ledger, news)
            else:
                ledger.apply(news, None if is_first else self._listener.notice)
        for entry in self.ledger.runs.last(_RUNS_FOR_THE_LAST_CAP) if is_first else ():
            self._listener.notice(None, entry)

    def _take_in_rescued(self, connection: Connection) -> None:
        """Count the runs in this machine's rescue files, whether or not the store takes them."""
        ledger = self.ledger
        connection.rescue.created = ledger.created
        is_unborn, entries = ledger.created is None, connection.rescue.take_new()
        for entry in entries:
            changes = ledger.changes
            ledger.apply([entry], self._listener.notice)
            if isinstance(entry, RunEntry) and ledger.changes > changes:
                connection.rescue.unsaved.add(entry.record.id)
        is_due = entries and (connection.rescue.unsaved or connection.rescue.has_own)
        if is_due and not connection.store.read_only:
            connection.send([*entries, *ledger.declarations()])  # the last, those that hold, win
            connection.flush([])
        if is_unborn and ledger.created is not None:
            connection.alerts.append(
                f"this campaign never reached {connection.store.location}, and goes on from its "
                f"rescue files in {connection.rescue.folder}"
            )
            self._take_in_rescued(connection)


class Follower:
    """Follows one stored campaign, and writes nothing. Each `snapshot` reads only what is new."""

    def __init__(self, location: str, name: str) -> None:
        self._journal = Journal(location, name, Listener(), read_only=True)
        self._last: tuple[object, Snapshot] | None = None
        self._location, self._fetched = location, dict[object, RunEntry]()

    def snapshot(self, with_records: bool = False) -> Snapshot:
        """Catch up, or raise `StoreError` and keep what was known.

        Where nothing has changed, it returns the very same snapshot as before.
        """
        journal = self._journal
        try:
            settings = journal.refresh(None, thorough=True, with_records=with_records)
        finally:
            journal.close()  # or SQLite could not fold in its log when the last worker leaves
        ledger, link = journal.ledger, journal.connection
        trouble = link and (len(link.damage), link.rescue.notice)
        state = ledger, ledger.changes, trouble, with_records
        if self._last is None or self._last[0] != state:
            self._last = state, journal.snapshot(settings, with_records)
        return self._last[1]

    def count(self, outcome: Outcome) -> int:
        """How many runs `latest` can give."""
        return len(self._journal.ledger.listed[outcome])

    def latest(self, outcome: Outcome, count: int, skip: int = 0) -> list[RunEntry]:
        """The campaign's own runs of a latest outcome in `LISTED`, the last to come to it first."""
        ledger = self._journal.ledger
        ids = islice(reversed(ledger.listed[outcome]), skip, skip + count)
        return [ledger.runs[run_id] for run_id in ids]

    def own_runs(self, ids: Iterable[str] | None = None) -> Iterator[tuple[int, RunEntry]]:
        """These runs, or all from the last to start, with their places. No pilots, and no copies.

        The last 600 have their curves.
        """
        runs, copies = self._journal.ledger.runs, self._journal.ledger.copies.places
        for place in reversed(range(len(runs))) if ids is None else map(runs.places.get, ids):
            if place is None or place in copies:
                continue
            if (entry := runs.at(place)).account is not None:
                yield place, entry.completed()

    def changed_runs(self) -> set[str] | None:
        """The ids of those that have changed since the last call. None stands for all."""
        ledger = self._journal.ledger
        changed, ledger.changed_runs = ledger.changed_runs, set()
        return changed

    def with_curve(self, entry: RunEntry) -> RunEntry:
        """If its curve was left to the store, the whole log is read for it, once."""
        if entry.record.curve or not self._journal.ledger.runs.lacks_curves:
            return entry
        if (key := (entry.record.id, entry.rank)) not in self._fetched:
            with closing(open_store(self._location, self._journal.name, read_only=True)) as store:
                runs = (e for e in Connection(store).receive_or_raise() if isinstance(e, RunEntry))
                found = [each for each in runs if (each.record.id, each.rank) == key]
            self._fetched[key] = found[-1].completed() if found else entry
        return self._fetched[key]


def campaign_names(location: str) -> list[str]:
    with closing(open_store(location, "", read_only=True)) as store:
        return store.campaigns()


def chosen_name(location: str, name: str | None) -> str:
    """The campaign that is meant: the one named, or else the only one."""
    names = campaign_names(location)
    if name in names or (name is None and len(names) == 1):
        return name or names[0]
    where = open_store(location, "").location
    if not names:
        raise StoreError(f"{where} holds no campaign yet")
    problem = "several campaigns" if name is None else f"no campaign {name!r}"
    raise StoreError(
        f"{where} holds {problem}: choose from {', '.join(map(repr, names))} with --name"
    )


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Reading makes no cycles, but its many objects would set off scans of the whole heap."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


_JOURNALS: "weakref.WeakSet[Journal]" = weakref.WeakSet()
_FORKING = threading.local()


def _before_fork() -> None:
    _FORKING.held = sorted(_JOURNALS, key=id)
    for journal in _FORKING.held:
        journal.before_fork()


def _after_fork(carry_on: Callable[[Journal], None]) -> None:
    while _FORKING.held:
        carry_on(_FORKING.held.pop())


@atexit.register
def _close_all() -> None:
    for journal in list(_JOURNALS):
        with suppress(Warning):  # raised only where warnings are errors, and it has been logged
            journal.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(Journal.after_fork_in_parent),
        after_in_child=lambda: _after_fork(Journal.after_fork_in_child),
    )

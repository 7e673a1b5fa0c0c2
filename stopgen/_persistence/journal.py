"""A ledger kept in step with its store, safe across threads and forks."""

import atexit
import gc
import os
import threading
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from stopgen._errors import StopgenError, warn
from stopgen._persistence.backlog import Backlog
from stopgen._persistence.connection import Connection
from stopgen._persistence.drafts import Draft, completed
from stopgen._persistence.entries import Declaration, Entry, RunEntry
from stopgen._persistence.ledger import Ledger
from stopgen._persistence.settings import Settings
from stopgen._persistence.snapshot import Snapshot, records_with_horizons
from stopgen._runs.record import FINAL, Outcome, latest_outcome
from stopgen._stores.base import Store

_SECONDS_BETWEEN_SLOW_CHECKS = 0.25

# Of a backlog, the listener hears only enough for a worker's copy to know the cap.
_RUNS_FOR_THE_LAST_CAP = 100


class Listener:
    """Hears of changes to a journal's runs. This one does nothing about them."""

    def notice(self, old: RunEntry | None, new: RunEntry) -> None:
        """Take note of a run's new entry. The journal is locked."""

    def fire(self) -> None:
        """Act on what was noticed. The journal is no longer locked."""

    def clear(self) -> None:
        """Forget everything, in the child of a fork."""


class RunInFlight(Protocol):
    def progress(self) -> RunEntry: ...


class Journal:
    """Writes a campaign's entries to its store, and keeps a ledger of all workers' entries.

    `append`, `declare`, `apply`, `read`, `keep_all_curves`, `keep_finals`, `sync` and the ledger
    need `with journal.locked()`.
    """

    def __init__(self, store: Store | None, listener: Listener, as_proposed: bool = False) -> None:
        self.ledger = Ledger(as_proposed, keeps_all_curves=store is None)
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

    @property
    def state(self) -> object:
        """Stays equal for as long as a snapshot would show the same."""
        link = self.connection
        return (
            self.ledger,
            self.ledger.changes,
            link and (link.outage, len(link.damage), link.rescue.notice),
        )

    @contextmanager
    def locked(self) -> Iterator[None]:
        if self.connection is None and self.home != os.getpid():
            raise StopgenError(
                "this campaign is in the memory of another process, which would never hear of "
                'runs made here: give it a store, as in Campaign("runs.db", ...)'
            )
        with self._lock:
            try:
                yield
            except (KeyboardInterrupt, SystemExit):
                self.ledger = self.ledger.rebuilt()
                if self.connection is not None:
                    self.connection.store.rewind()
                    self.connection.rescue.rewind()
                raise
            if (
                self.connection is not None and self.connection.outage
            ):  # the store may come back empty
                for declaration in self.ledger.declarations():
                    self.connection.send(declaration)
            alerts = self._take_alerts()
        for alert in alerts:
            warn(alert)
        self._listener.fire()

    def is_settled(self, run_id: str) -> bool:
        """Whether the run has finished, and the store is better left alone for a moment."""
        if self.connection is None or not self.connection.is_resting:
            return False
        entry = self.ledger.runs.get(run_id)
        return entry is not None and latest_outcome(entry.record) in FINAL

    def write(self, entry: RunEntry) -> None:
        with self.locked():
            self.append([entry])

    def append(self, entries: list[Entry]) -> None:
        if self.connection is not None:
            for entry in entries:
                self.connection.send(entry)
        self.apply(entries)
        if self.connection is not None:
            self.connection.flush(entries)

    def declare(self, key: str, value: object) -> None:
        if self.ledger.declared(key) != value:
            after_the_last = max(time.time(), self.ledger.declared_at(key) + 1e-3)  # clocks differ
            self.append([Declaration(key, value, after_the_last)])

    def apply(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if not isinstance(entry, RunEntry):
                self.ledger.apply(entry)
                continue
            old = self.ledger.runs.get(entry.record.id)
            self.ledger.apply(entry)
            if old is not entry and self.ledger.runs[entry.record.id] is entry:
                self._listener.notice(old, entry)

    def read(self) -> None:
        """Take in the store's news, or raise `StoreError`."""
        if self.connection is not None:
            self._take_in(self.connection, self.connection.receive_or_raise())
            self._take_in_rescued(self.connection)

    def keep_all_curves(self) -> None:
        """Hold every run's curve from now on. The next read fetches those that were let go."""
        self.ledger.keeps_all_curves = True
        self.ledger.runs.unpack()
        if self.ledger.lacks_curves and self.connection is not None:
            self.connection.store.rewind()
            self.ledger.lacks_curves = False

    def keep_finals(self) -> None:
        """Hold every run's result from now on. The next read fetches the curves that it needs."""
        if self.ledger.finals is None:
            self.ledger.keep_finals()
            if self.ledger.lacks_curves and self.connection is not None:
                self.connection.store.rewind()

    def sync(self, lost_after: float, thorough: bool = False) -> None:
        """Catch up with every worker. Unless `thorough`, slow checks wait for their turn."""
        now = time.monotonic()
        is_slow_turn = thorough or now >= self._next_slow_check
        if self.connection is not None:
            self.connection.flush([], insist=thorough)
            self._take_in(self.connection, self.connection.receive(insist=thorough))
            if is_slow_turn and self.connection.was_read:
                self._take_in_rescued(self.connection)
        while self.moved:
            if (entry := self.moved.pop().progress()).record.outcome is Outcome.RUNNING:
                self.ledger.apply(entry)
        if is_slow_turn:
            self._next_slow_check = now + _SECONDS_BETWEEN_SLOW_CHECKS
            self.ledger.mark_lost(lost_after)
        self.ledger.learn()

    def snapshot(self, name: str, settings: Settings, with_records: bool = False) -> Snapshot:
        """The campaign as last read, to look at without the lock."""
        with self.locked():
            ledger, connection = self.ledger, self.connection
            return Snapshot(
                name=name,
                settings=settings,
                set_up=ledger.set_up(),
                frozen_cap=ledger.declared("frozen_cap"),
                totals=ledger.totals.copy(),
                evidence=ledger.evidence.copy(),
                accounts={key: account.copy() for key, account in ledger.accounts.items()},
                milestones=tuple(ledger.milestones),
                in_flight=tuple(entry.record for entry in ledger.in_flight()),
                recent_ends=tuple(ledger.activity.recent_ends),
                outage=None if connection is None else connection.outage,
                damage=() if connection is None else tuple(connection.damage),
                awaited=ledger.awaited,
                rescued=None if connection is None else connection.rescue.notice,
                finals=None if ledger.finals is None else ledger.finals.view(),
                records=tuple(records_with_horizons(ledger, settings) if with_records else ()),
            )

    def flush(self) -> None:
        if self.connection is not None:
            with self.locked():
                self.connection.flush([])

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

    def _take_in(self, connection: Connection, news: Iterable[Draft | Declaration]) -> None:
        ledger = self.ledger
        wants_all = ledger.keeps_all_curves or ledger.finals is not None
        with _collector_paused():
            if connection.was_read or ledger.runs or wants_all:
                self.apply(map(completed, news))
                return
            try:
                ledger.load(Backlog(news))
            except Exception:
                connection.store.rewind()  # what had been read is gone
                raise
        for entry in ledger.runs.last(_RUNS_FOR_THE_LAST_CAP):
            self._listener.notice(None, entry)

    def _take_in_rescued(self, connection: Connection) -> None:
        """Count the runs in this machine's rescue files, whether or not the store takes them."""
        ledger = self.ledger
        is_unborn, entries = ledger.created is None, connection.rescue.take_new(ledger.created)
        for entry in entries:
            changes = ledger.changes
            self.apply([entry])
            if isinstance(entry, RunEntry) and ledger.changes > changes:
                connection.rescue.unsaved.add(entry.record.id)
        is_due = entries and (connection.rescue.unsaved or connection.rescue.has_own)
        if is_due and not connection.store.read_only:
            for entry in *entries, *ledger.declarations():  # of declarations, those that hold
                connection.send(entry)
            connection.flush([])
        if is_unborn and ledger.created is not None:
            connection.alerts.append(
                f"this campaign never reached {connection.store.location}, and goes on from its "
                f"rescue files in {connection.rescue.folder}"
            )
            self._take_in_rescued(connection)

    def _take_alerts(self) -> list[str]:
        if self.connection is None:
            return []
        alerts, self.connection.alerts = self.connection.alerts, []
        return alerts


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


def _after_fork_in_parent() -> None:
    while _FORKING.held:
        _FORKING.held.pop().after_fork_in_parent()


def _after_fork_in_child() -> None:
    while _FORKING.held:
        _FORKING.held.pop().after_fork_in_child()


@atexit.register
def _close_all() -> None:
    for journal in list(_JOURNALS):
        with suppress(Warning):  # raised only where warnings are errors, and it has been logged
            journal.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=_after_fork_in_parent,
        after_in_child=_after_fork_in_child,
    )

"""A ledger kept in step with its store, safe across threads and forks."""

import atexit
import gc
import os
import threading
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from stopgen._campaign.entries import Declaration, Entry, RunEntry
from stopgen._campaign.hooks import Hooks
from stopgen._campaign.ledger import Ledger
from stopgen._campaign.link import Link
from stopgen._campaign.run import Run
from stopgen._errors import StopgenError, warn
from stopgen._stores.base import Store

_SECONDS_BETWEEN_ROLL_CALLS = 0.25


class Journal:
    """`append`, `declare`, `apply`, `read`, `sync` and the ledger need `with journal.locked()`."""

    def __init__(self, store: Store | None, hooks: Hooks, as_proposed: bool = False) -> None:
        self.ledger = Ledger(as_proposed)
        self.link = None if store is None else Link(store)
        self.hooks = hooks
        self.moved: set[Run] = set()  # runs whose latest report the ledger has not seen
        self.home: int | None = os.getpid()  # the only process where it works without a store
        self._lock = threading.RLock()
        self._next_roll_call = 0.0
        _JOURNALS.add(self)
        if store is not None:
            weakref.finalize(self, store.close).atexit = False

    @contextmanager
    def locked(self) -> Iterator[None]:
        if self.link is None and self.home != os.getpid():
            raise StopgenError(
                "this campaign is in the memory of another process, which would never hear of "
                'runs made here: give it a store, as in Campaign("runs.db", ...)'
            )
        with self._lock:
            try:
                yield
            except (KeyboardInterrupt, SystemExit):
                self.ledger = self.ledger.rebuilt()
                if self.link is not None:
                    self.link.store.rewind()
                raise
            if self.link is not None and self.link.outage:  # the store may come back empty
                for declaration in self.ledger.declarations():
                    self.link.send(declaration)
            alerts = self._take_alerts()
        for alert in alerts:
            warn(alert)
        self.hooks.fire()

    def write(self, entry: RunEntry) -> None:
        with self.locked():
            self.append([entry])

    def adopt(self, entry: RunEntry) -> None:
        """Write a worker's entry, unless the worker managed to."""
        with self.locked():
            known = self.ledger.runs.get(entry.record.id)
            if known is None or known.rank < entry.rank:
                self.append([entry])

    def append(self, entries: list[Entry]) -> None:
        if self.link is not None:
            for entry in entries:
                self.link.send(entry)
        self.apply(entries)
        if self.link is not None:
            self.link.flush(entries)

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
                self.hooks.notice(old, entry)

    def read(self) -> None:
        """Take in the store's news, or raise `StoreError`."""
        if self.link is not None:
            with _collector_paused():
                self.apply(self.link.receive_or_raise())

    def sync(self, lost_after: float, thorough: bool = False) -> None:
        """Catch up with every worker. Unless `thorough`, slow checks wait for their turn."""
        now = time.monotonic()
        roll_call = thorough or now >= self._next_roll_call
        if self.link is not None:
            self.link.flush([], insist=thorough)
            self.apply(self.link.receive(insist=thorough))
            if roll_call:
                self.apply(self.link.deliver_rescued(self.ledger.created or 0.0))
        while self.moved:
            if not (run := self.moved.pop()).ended:
                self.ledger.apply(run._progress())
        if roll_call:
            self._next_roll_call = now + _SECONDS_BETWEEN_ROLL_CALLS
            self.ledger.mark_lost(lost_after)
        self.ledger.learn()

    def flush(self) -> None:
        if self.link is not None:
            with self.locked():
                self.link.flush([])

    def close(self) -> None:
        if self.link is not None:
            with self.locked():
                self.link.store.patient = True
                self.link.flush([], insist=True)
                self.link.store.close()

    def _take_alerts(self) -> list[str]:
        if self.link is None:
            return []
        alerts, self.link.alerts = self.link.alerts, []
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
    """Let no connection cross a fork: SQLite's locks break, and a socket would have two users."""
    _FORKING.held = sorted(_JOURNALS, key=id)
    for journal in _FORKING.held:
        journal._lock.acquire()
        if journal.link is not None:
            journal.link.store.close()


def _after_fork_in_parent() -> None:
    while _FORKING.held:
        _FORKING.held.pop()._lock.release()


def _after_fork_in_child() -> None:
    while _FORKING.held:
        journal = _FORKING.held.pop()
        journal._lock = threading.RLock()
        journal.hooks.clear()  # the parent's hooks hear of the child's runs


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

"""A disposable cache of a long log's ledger, so that the next process folds only what is new.

A saved fold is used only if it gives the very ledger that the whole log would: the code is the
same, the store still holds all that was folded, and what it has gained comes after that.
"""

import gzip
import math
import os
import pickle
import secrets
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from stopgen._curves.curve import Curve
from stopgen._passwords import without_passwords
from stopgen._persistence.connection import Connection, home_of, key_of
from stopgen._persistence.entries import Entry
from stopgen._persistence.ledger import Ledger
from stopgen._runs.record import RunRecord
from stopgen._stores.base import NumberedStore

_LEAST_ENTRIES = 5_000  # fewer are folded in about a tenth of a second
_GROWTH = 1.02  # from one saving to the next
_MOST_BYTES = 256 << 20  # for all campaigns together

_SOURCES, _IMPORTED_AT = Path(__file__).parent.parent, time.time()

# The forms that these have in users' pickles are slow, and are not meant to be exact.
_REDUCERS: dict[type, Any] = {
    Curve: lambda curve: (Curve.from_text, (curve.to_text(),)),
    RunRecord: lambda r: (
        partial(RunRecord, **{f.name: getattr(r, f.name) for f in fields(r)}),
        (),
    ),
}


class SavedFold:
    """One campaign's file in the user's own state folder. No trouble with it ever shows."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._store = connection, connection.store
        self._file = home_of(connection.store, "folds")
        self._folder = self._file.parent
        self._latest = -math.inf  # the latest time among the folded entries
        self._due: float = _LEAST_ENTRIES

    def read(self, blank: Ledger, log: Iterable[Entry]) -> Ledger:
        """Make a first read: on from the saved fold, or else of the whole `log`."""
        if (ledger := self._resumed() or blank) is blank:
            ledger.apply(self._in_order(log))
        if ledger.changes >= self._due and not (self._connection.outage or self._connection.damage):
            with suppress(Exception):
                self._save(ledger)
        return ledger

    def _resumed(self) -> Ledger | None:
        connection = self._connection
        try:
            ledger, cursor, self._latest = self._load()
            due = _GROWTH * ledger.changes
            ledger.apply(self._in_order(connection.receive_or_raise(cursor)))
        except Exception:
            self._store.rewind()
            self._latest, connection.damage, connection.alerts = -math.inf, [], []
            with suppress(OSError):
                self._file.unlink()
            return None
        self._due = due
        return ledger

    def _in_order(self, entries: Iterable[Entry]) -> Iterable[Entry]:
        return entries if isinstance(self._store, NumberedStore) else self._by_time(entries)

    def _by_time(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        """Writers' files are merged by time, so a late entry may belong inside the saved fold."""
        for number, entry in enumerate(entries):
            if (when := entry.time) > self._latest:
                self._latest = when
            elif number == 0 and self._latest > -math.inf:  # no file's news begins earlier
                raise ValueError("the saved fold lacks an earlier entry")
            yield entry

    def _load(self) -> tuple[Ledger, object, float]:
        with self._file.open("rb") as file:
            is_private = _is_private(os.fstat(file.fileno())) and _is_private(self._folder.lstat())
            if not is_private or file.readline() != _code_line():
                raise ValueError("another user, or other code, saved the fold")
            ledger, cursor, latest = pickle.loads(gzip.decompress(file.read()))
        return ledger, cursor, latest

    def _save(self, ledger: Ledger) -> None:
        declared, folder = str(ledger.declarations()), self._folder
        has_password = "password" in declared.lower() or without_passwords(declared) != declared
        if has_password or not folder.is_absolute():  # as it is for a user without a home
            return
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not _is_private(folder.lstat()):
            return
        draft = folder / secrets.token_hex(8)
        try:
            draft.touch(0o600, exist_ok=False)
            with draft.open("wb") as file:
                file.write(_code_line())
                with gzip.open(file, "wb", compresslevel=0) as checksummed:
                    pickler = pickle.Pickler(checksummed)
                    pickler.dispatch_table = _REDUCERS
                    pickler.dump((ledger, self._store.cursor, self._latest))
            draft.replace(self._file)
        finally:
            draft.unlink(missing_ok=True)
        room = _MOST_BYTES
        for each in sorted(folder.iterdir(), key=os.path.getmtime, reverse=True):
            if (room := room - each.stat().st_size) < 0:
                each.unlink()


def _is_private(status: os.stat_result) -> bool:
    return os.name == "posix" and status.st_uid == os.getuid() and not status.st_mode & 0o077


def _code_line() -> bytes:
    """Stands for the code that is running. As for Python's own cache, sizes and times tell."""
    paths = [f"{at}/{name}" for at, _, names in os.walk(_SOURCES) for name in names]
    sources = [*map(os.stat, sorted(path for path in paths if path.endswith(".py")))]
    if max(each.st_mtime for each in sources) > _IMPORTED_AT:
        raise ValueError("the code has been edited since it was imported")
    stamps = [(each.st_size, each.st_mtime) for each in sources]
    return f"{key_of(_SOURCES, stamps, sys.version, msgspec.__version__)}\n".encode()

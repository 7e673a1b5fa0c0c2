"""A campaign's connection to its store, which outlasts the store's failures."""

import hashlib
import heapq
import math
import os
import secrets
import time
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from operator import itemgetter
from pathlib import Path

from msgspec import structs

from stopgen._errors import StoreError, logger
from stopgen._persistence.entries import (
    CallEntry,
    Declaration,
    Entry,
    RunEntry,
    decode,
    encode,
    format_of,
)
from stopgen._runs.record import Outcome, latest_outcome
from stopgen._runs.solution import UNCHANGED
from stopgen._stores.base import FIRST_FORMAT, Portions, Store
from stopgen._text import plural

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0

_ENTRIES_IN_HAND, _LEAST_BATCH, _LARGEST_BATCH = 2000, 4, 50  # the least holds a job of one run

# Marks the declarations of a campaign that has never reached its store.
_FOUNDING = ".founding.jsonl"


class Connection:
    """Sends and receives entries. While the store fails, it holds them and tries again later.

    An outcome that cannot be sent also goes to a rescue file on this machine, for any process
    of the campaign here to count and deliver. Problems collect in `alerts`.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self.outage: str | None = None
        self.was_read, self._read_at, self._read_seconds = False, -math.inf, 0.0
        self.damage: list[str] = []
        self.alerts: list[str] = []
        self._unsent: dict[tuple[str, ...], Entry] = {}
        self._solutions: dict[str, tuple[object, ...]] = {}  # last sent, of the runs in flight
        self._pause, self._retry_at = _FIRST_PAUSE, 0.0
        self._format = FIRST_FORMAT  # that the store is known to have
        self._is_empty = True  # for all that is known
        self.rescue = RescueFiles(store)
        self._rescued_declarations: list[Declaration] = []

    @property
    def is_resting(self) -> bool:
        """Whether the store is slow to read, and has only just been read."""
        return time.monotonic() < self._read_at + self.store.rest_seconds

    @property
    def is_fresh(self) -> bool:
        """Whether that was less long ago than the read took, so that another would add little."""
        return self.is_resting and time.monotonic() < self._read_at + self._read_seconds

    def send(self, entries: Iterable[Entry]) -> None:
        """Hold these for the next `flush`, which delivers only the best entry of each run."""
        for entry in entries:
            if isinstance(entry, Declaration):
                self._unsent["declare", entry.key] = entry
            elif isinstance(entry, CallEntry):
                self._unsent["call", entry.id, entry.call] = entry
            else:
                held = self._unsent.get(key := ("run", entry.record.id, str(entry.edition)))
                if not (isinstance(held, RunEntry) and held.rank > entry.rank):
                    self._unsent[key] = entry

    def flush(self, fresh: list[Entry], insist: bool = False) -> None:
        """Deliver what is held. Of the `fresh` entries, rescue the outcomes if that fails."""
        if self.store.read_only:
            return
        if self._unsent and (insist or time.monotonic() >= self._retry_at):
            try:
                self._append(list(self._unsent.values()))
            except StoreError as error:
                self._failed(error)
            else:
                self._unsent.clear()
                self._succeeded()
        if not self._unsent:
            self.rescue.clear()
            self._rescued_declarations = []
        elif outcomes := [e for e in fresh if isinstance(e, RunEntry) and _must_last(e)]:
            self._rescue(outcomes)
        elif calls := [e for e in fresh if isinstance(e, CallEntry) and e.state != "again"]:
            with suppress(OSError):  # at worst a seed is run again
                self.rescue.keep(calls)

    def receive(self, insist: bool = False) -> Iterator[Entry]:
        """The news, oldest first; none while the store is failing."""
        if insist or time.monotonic() >= self._retry_at:
            try:
                yield from self.receive_or_raise()
            except StoreError as error:
                self._failed(error)

    def receive_or_raise(self, cursor: object = None) -> Iterator[Entry]:
        """Reads and decodes as it goes, so that a long log never stands in memory whole."""
        began = time.monotonic()
        news = self.store.read_new() if cursor is None else self.store.read_from(cursor)
        self._is_empty &= cursor is None
        sizes = Portions(_ENTRIES_IN_HAND, _LEAST_BATCH, _LARGEST_BATCH)
        for batch in merged([self._decoded(iter(stream), sizes) for stream in news.streams]):
            yield from batch
        self.was_read, self._read_at = True, time.monotonic()
        self._read_seconds = self._read_at - began
        known = set(self.damage) if news.damage else ()  # a torn record is met at every read
        self._note_damage([line for line in news.damage if line not in known])
        if not self._unsent:
            self._succeeded()

    def _decoded(self, stream: Iterator[str], sizes: Portions) -> Iterator[list[Entry]]:
        """A stream's entries in batches, as decoding many in a row is quicker."""
        unreadable, failure = 0, None
        for size in sizes:
            texts: list[str] = []
            try:
                texts += islice(stream, size)
            except StoreError as error:  # it must wait, as the store will not give these again
                failure = error
            self._is_empty &= not texts
            batch = [*filter(None, map(decode, texts))]
            unreadable += len(texts) - len(batch)
            if batch:
                yield batch
            if len(texts) < size:
                break
        if unreadable:
            self._note_damage([f"{self.store.location} has {unreadable} unreadable entries"])
        if failure is not None:
            raise failure

    def _append(self, entries: list[Entry]) -> None:
        if (version := max(map(format_of, entries))) > self._format:
            self.store.raise_format(version)
            self._format = version
        texts = [encode(self._without_repeats(entry)) for entry in entries]
        self.store.append(texts, durable=any(map(_must_last, entries)))
        self._is_empty = False

    def _without_repeats(self, entry: Entry) -> Entry:
        """A run in flight sends its solution only when that has changed."""
        if not (isinstance(entry, RunEntry) and (record := entry.record).solution):
            return entry
        sent, now = self._solutions.pop(record.id, None), (record.best, record.solution)
        if latest_outcome(record) is not Outcome.RUNNING:
            return entry
        self._solutions[record.id] = now
        if sent != now:
            return entry
        return structs.replace(entry, record=replace(record, solution=UNCHANGED))

    def _note_damage(self, damage: list[str]) -> None:
        if damage:
            self.damage += damage
            more = f" (and {len(damage) - 1} more)" if len(damage) > 1 else ""
            self.alerts.append(f"{damage[0]}{more}; skipped")

    def _rescue(self, outcomes: list[RunEntry]) -> None:
        what = f"run {outcomes[0].record.id!r}" if len(outcomes) == 1 else f"{len(outcomes)} runs"
        declarations = [e for e in self._unsent.values() if isinstance(e, Declaration)]
        try:
            self.rescue.keep(outcomes)
            fate = f"It waits in {self.rescue.folder} until the store is back"
        except OSError as error:
            text = "".join(f"{encode(entry)}\n" for entry in outcomes)
            fate = f"Nor could it be kept on this machine ({error}), so here it is: {text}"
        if declarations and declarations != self._rescued_declarations:
            with suppress(OSError):  # they say how to read the runs, as by a new horizon
                self.rescue.keep(declarations, founding=self.was_read and self._is_empty)
                self._rescued_declarations = declarations
        self.alerts.append(f"the outcome of {what} is not saved yet: {self.outage}. {fate}")

    def _failed(self, error: StoreError) -> None:
        if self.outage is None:
            self.alerts.append(f"{error}. Runs go on from what is known, and stopgen will retry")
        self._format, self._solutions = FIRST_FORMAT, {}  # it may come back as a new store
        self.outage, self.store.patient = str(error), False
        self._retry_at = time.monotonic() + self._pause
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def _succeeded(self) -> None:
        if self.outage is not None:
            logger.info("%s is back", self.store.location)
        self.outage, self._pause, self._retry_at = None, _FIRST_PAUSE, 0.0
        self.store.patient = True


class RescueFiles:
    """The rescue files of one campaign. A file is written whole, and never changed.

    They lie in a folder for the store's location. Their names begin with a key to the campaign
    itself, which finds them after the store has moved, or under another spelling of its URL.

    Attributes:
        unsaved: The ids of those of their runs that the store lacks.
        created: When the campaign began, or None if nothing is known of it. It is in that key.
    """

    def __init__(self, store: Store) -> None:
        self.folder = home_of(store, "unsaved")
        self.unsaved: set[str] = set()
        self._campaign = store.campaign
        self.created: float | None = None
        self._taken: dict[Path, set[str]] = {}  # with the ids of the runs in each
        self._outdated: set[Path] = set()

    @property
    def notice(self) -> str | None:
        """Tells users of the runs that only these files hold."""
        if not (files := [file for file, ids in self._taken.items() if ids & self.unsaved]):
            return None
        runs = self.unsaved & set().union(*self._taken.values())
        return (
            f"The figures include {plural(len(runs), 'run')} that the store could not take, from "
            f"the rescue files in {files[0].parent}. Opening the campaign with Campaign() moves "
            "them into the store. Other machines may hold more."
        )

    @property
    def has_own(self) -> bool:
        """Whether `clear` would delete any."""
        return any(file.parent == self.folder for file in self._taken)

    def keep(self, entries: Sequence[Entry], founding: bool = False) -> None:
        """Write a new file, or raise `OSError`."""
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f"{key_of(self._campaign, self.created)}-{secrets.token_hex(8)}.draft"
        with draft.open("w", encoding="ascii") as file:
            file.writelines(f"{encode(entry)}\n" for entry in entries)
            file.flush()
            os.fsync(file.fileno())
        kept = draft.replace(draft.with_suffix(_FOUNDING if founding else ".jsonl"))
        self._taken[kept] = _ids(entries)
        self.unsaved |= _ids(entries)

    def take_new(self) -> list[Entry]:
        """The entries not seen before, in start order, less those of an earlier store here."""
        files = self._files()
        self._taken = {file: ids for file, ids in self._taken.items() if file in files}
        found: list[Entry] = []
        for file in files - self._taken.keys() - self._outdated:
            with suppress(OSError):  # another process has just delivered it
                lines = file.read_text("ascii", "replace").splitlines()
                decoded = filter(None, map(decode, lines))
                entries = [e.completed() if isinstance(e, RunEntry) else e for e in decoded]
                if entries and entries[0].time >= (self.created or 0.0):
                    self._taken[file] = _ids(entries)
                    found += entries
                else:
                    self._outdated.add(file)
        return sorted(found, key=lambda e: e.record.started if isinstance(e, RunEntry) else 0.0)

    def rewind(self) -> None:
        """Make the next `take_new` give every file again. Until then none is deleted."""
        self._taken = {}

    def clear(self) -> None:
        """Note that the store holds all that was taken or written, and delete those files.

        Files for another location stay, as a copy of the store there may still lack them.
        """
        for file in [file for file in self._taken if file.parent == self.folder]:
            del self._taken[file]
            with suppress(OSError):
                file.unlink()
        self.unsaved = set()

    def _files(self) -> set[Path]:
        try:
            if self.created is None:
                return {*self.folder.glob(f"*{_FOUNDING}")}
            anywhere = f"*/{key_of(self._campaign, self.created)}-*.jsonl"
            return {*self.folder.glob("*.jsonl"), *self.folder.parent.glob(anywhere)}
        except OSError:
            return set()


def home_of(store: Store, kind: str) -> Path:
    """Where the user's state folder keeps things of this kind for a campaign."""
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
    return Path(state, "stopgen", kind, key_of(store.location, store.campaign))


def merged(streams: Sequence[Iterator[list[Entry]]]) -> Iterator[Iterable[Entry]]:
    """The entries of all writers in the order of their times, with each writer's kept in order.

    It does what `heapq.merge` does, but by sorting many at once, which is several times quicker.
    """
    if len(streams) == 1:
        yield from streams[0]
        return
    reached = [(-math.inf, number) for number in range(len(streams))]
    pool: list[tuple[float, Entry]] = []  # each with the latest time so far in its stream
    left_over, by_time = 0, itemgetter(0)
    while reached:
        latest, number = reached[0]
        if batch := next(streams[number], None):
            for entry in batch:
                when = entry.record.updated if type(entry) is RunEntry else entry.time  # for speed
                if when > latest:
                    latest = when
                pool.append((latest, entry))
            heapq.heapreplace(reached, (latest, number))
        else:
            heapq.heappop(reached)
        if len(pool) > 2 * left_over or not reached:
            pool.sort(key=by_time)
            sure = bisect_right(pool, reached[0][0] if reached else math.inf, key=by_time)
            yield map(itemgetter(1), pool[:sure])
            del pool[:sure]
            left_over = len(pool)


def _must_last(entry: Entry) -> bool:
    """All but a run's progress and a call's news. That includes a success that a run outlives."""
    if not isinstance(entry, RunEntry):
        return isinstance(entry, Declaration)
    record = entry.record
    is_at_its_success = record.solved and record.last_position == record.position
    return is_at_its_success or latest_outcome(record) is not Outcome.RUNNING


def key_of(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


def _ids(entries: Sequence[Entry]) -> set[str]:
    return {entry.record.id for entry in entries if isinstance(entry, RunEntry)}

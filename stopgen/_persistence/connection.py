"""A campaign's connection to its store, which outlasts the store's failures."""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from stopgen._errors import StoreError, logger
from stopgen._persistence.drafts import Draft, draft_of
from stopgen._persistence.entries import Declaration, Entry, RunEntry, encode, format_of
from stopgen._persistence.merging import merged
from stopgen._persistence.rescue import RescueFiles
from stopgen._runs.record import Outcome, latest_outcome
from stopgen._stores.base import FIRST_FORMAT, Store
from stopgen._stores.portions import Portions

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0

_ENTRIES_IN_HAND, _LARGEST_BATCH = 2000, 50


class Connection:
    """Sends and receives entries. While the store fails, it holds them and tries again later.

    An outcome that cannot be sent also goes to a rescue file on this machine, for any process
    of the campaign here to count and deliver. Problems collect in `alerts`.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self.outage: str | None = None
        self.was_read, self._read_at = False, -math.inf
        self.damage: list[str] = []
        self.alerts: list[str] = []
        self._unsent: dict[tuple[str, str], Entry] = {}
        self._pause, self._retry_at = _FIRST_PAUSE, 0.0
        self._format = FIRST_FORMAT  # that the store is known to have
        self._is_empty = True  # for all that is known
        self.rescue = RescueFiles(store)
        self._rescued_declarations: list[Declaration] = []

    @property
    def is_resting(self) -> bool:
        """Whether the store is slow to read, and has only just been read."""
        return time.monotonic() < self._read_at + self.store.rest_seconds

    def send(self, entry: Entry) -> None:
        key = ("run", entry.record.id) if isinstance(entry, RunEntry) else ("declare", entry.key)
        held = self._unsent.get(key)
        if not (
            isinstance(held, RunEntry) and isinstance(entry, RunEntry) and held.rank > entry.rank
        ):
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

    def receive(self, insist: bool = False) -> Iterator[Draft | Declaration]:
        """The news, oldest first; none while the store is failing."""
        if insist or time.monotonic() >= self._retry_at:
            try:
                yield from self.receive_or_raise()
            except StoreError as error:
                self._failed(error)

    def receive_or_raise(self) -> Iterator[Draft | Declaration]:
        """Reads and decodes as it goes, so that a long log never stands in memory whole."""
        news = self.store.read_new()
        sizes = Portions(_ENTRIES_IN_HAND, 1, _LARGEST_BATCH)
        yield from merged([self._decoded(stream, sizes) for stream in news.streams])
        self.was_read, self._read_at = True, time.monotonic()
        self._note_damage(news.damage)
        if not self._unsent:
            self._succeeded()

    def _decoded(
        self, stream: Iterable[str], sizes: Portions
    ) -> Iterator[list[tuple[float, Draft | Declaration]]]:
        """Batches of entries, each with the latest time so far, as a stream keeps its order."""
        texts, latest, unreadable = iter(stream), -math.inf, 0
        for size in sizes:
            if not (drafts := [*map(draft_of, islice(texts, size))]):
                break
            batch = []
            for draft in drafts:
                if draft is None:
                    unreadable += 1
                    continue
                when = draft.record.updated if isinstance(draft, Draft) else draft.time
                if when > latest:
                    latest = when
                batch.append((latest, draft))
            self._is_empty = False
            if batch:
                yield batch
        if unreadable:
            self._note_damage([f"{self.store.location} has {unreadable} unreadable entries"])

    def _append(self, entries: list[Entry]) -> None:
        if (version := max(map(format_of, entries))) > self._format:
            self.store.raise_format(version)
            self._format = version
        self.store.append([*map(encode, entries)], durable=any(map(_must_last, entries)))
        self._is_empty = False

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
        self._format = FIRST_FORMAT  # it may come back as a new store
        self.outage, self.store.patient = str(error), False
        self._retry_at = time.monotonic() + self._pause
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def _succeeded(self) -> None:
        if self.outage is not None:
            logger.info("%s is back", self.store.location)
        self.outage, self._pause, self._retry_at = None, _FIRST_PAUSE, 0.0
        self.store.patient = True


def _must_last(entry: Entry) -> bool:
    """All but a run's progress. That includes a success after which the run goes on."""
    if not isinstance(entry, RunEntry):
        return True
    record = entry.record
    is_at_its_success = record.solved and record.last_generation == record.generation
    return is_at_its_success or latest_outcome(record) is not Outcome.RUNNING

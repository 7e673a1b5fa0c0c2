"""A campaign's connection to its store, which outlasts the store's failures."""

import hashlib
import heapq
import os
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

from stopgen._errors import StoreError, logger
from stopgen._persistence.entries import Entry, RunEntry, decode, encode, format_of
from stopgen._runs.record import Outcome, latest_outcome
from stopgen._stores.base import FIRST_FORMAT, Store

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0


class Connection:
    """Sends and receives entries. While the store fails, it holds them and tries again later.

    An outcome that cannot be sent also goes to a rescue file on this machine, which any process
    of the campaign here delivers once the store is back. Problems collect in `alerts`.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self.outage: str | None = None
        self.was_read = False
        self.damage: list[str] = []
        self.alerts: list[str] = []
        self._unsent: dict[tuple[str, str], Entry] = {}
        self._pause, self._retry_at = _FIRST_PAUSE, 0.0
        self._format = FIRST_FORMAT  # that the store is known to have
        self._rescue_folder = _rescue_folder(store)

    def send(self, entry: Entry) -> None:
        key = ("run", entry.record.id) if isinstance(entry, RunEntry) else ("declare", entry.key)
        self._unsent[key] = entry

    def flush(self, fresh: list[Entry], insist: bool = False) -> None:
        """Deliver what is held. Of the `fresh` entries, rescue the outcomes if that fails."""
        if self._unsent and (insist or time.monotonic() >= self._retry_at):
            try:
                self._append(list(self._unsent.values()))
            except StoreError as error:
                self._failed(error)
            else:
                self._unsent.clear()
                self._succeeded()
        if self._unsent and (
            outcomes := [e for e in fresh if isinstance(e, RunEntry) and _must_last(e)]
        ):
            self._rescue(outcomes)

    def receive(self, insist: bool = False) -> Iterator[Entry]:
        """The news, oldest first; none while the store is failing."""
        if insist or time.monotonic() >= self._retry_at:
            try:
                yield from self.receive_or_raise()
            except StoreError as error:
                self._failed(error)

    def receive_or_raise(self) -> Iterator[Entry]:
        """Reads and decodes as it goes, so that a long log never stands in memory whole."""
        news = self.store.read_new()
        yield from heapq.merge(*map(self._decoded, news.streams), key=attrgetter("time"))
        self.was_read = True
        self._note_damage(news.damage)
        if not self._unsent:
            self._succeeded()

    def _decoded(self, texts: Iterable[str]) -> Iterator[Entry]:
        unreadable = 0
        for text in texts:
            if entry := decode(text):
                yield entry
            else:
                unreadable += 1
        if unreadable:
            self._note_damage([f"{self.store.location} has {unreadable} unreadable entries"])

    def _append(self, entries: list[Entry]) -> None:
        if (version := max(map(format_of, entries))) > self._format:
            self.store.raise_format(version)
            self._format = version
        self.store.append([*map(encode, entries)], durable=any(map(_must_last, entries)))

    def _note_damage(self, damage: list[str]) -> None:
        if damage:
            self.damage += damage
            more = f" (and {len(damage) - 1} more)" if len(damage) > 1 else ""
            self.alerts.append(f"{damage[0]}{more}; skipped")

    def deliver_rescued(self, created: float) -> list[Entry]:
        """Send on the rescue files, but not those of an earlier store at the same place."""
        delivered: list[Entry] = []
        if self.outage is None and self._rescue_folder.exists():
            for file in self._rescue_folder.glob("*.jsonl"):
                with suppress(OSError, StoreError):  # the file stays for the next try
                    entries = [e for line in file.read_text().splitlines() if (e := decode(line))]
                    if entries and entries[0].time >= created:
                        self._append(entries)
                        delivered += entries
                        file.unlink()
        return delivered

    def _rescue(self, outcomes: list[RunEntry]) -> None:
        text = "".join(f"{encode(entry)}\n" for entry in outcomes)
        what = f"run {outcomes[0].record.id!r}" if len(outcomes) == 1 else f"{len(outcomes)} runs"
        try:
            self._rescue_folder.mkdir(parents=True, exist_ok=True)
            draft = self._rescue_folder / f"{secrets.token_hex(8)}.draft"
            draft.write_text(text)
            draft.replace(draft.with_suffix(".jsonl"))
            fate = f"It waits in {self._rescue_folder} until the store is back"
        except OSError as error:
            fate = f"Nor could it be kept on this machine ({error}), so here it is: {text}"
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


def _rescue_folder(store: Store) -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
    key = hashlib.sha256(ascii((store.location, store.campaign)).encode()).hexdigest()[:16]
    return Path(state, "stopgen", "unsaved", key)

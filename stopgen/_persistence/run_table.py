"""A campaign's runs by id and in start order, with those that are over packed small."""

import pickle
import zlib
from array import array
from collections import Counter
from collections.abc import Container, Hashable, Iterator, Mapping
from dataclasses import fields, replace
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from typing import Any

from stopgen._criteria.policy import RECENT_RUNS
from stopgen._persistence.entries import RunEntry
from stopgen._runs.record import FINAL, Outcome, RunRecord, latest_outcome

# The latest runs keep their curves, as rules learn from those. Learning lags behind the runs in
# flight, so each of those keeps some more.
_LATEST, _MORE_FOR_EACH_IN_FLIGHT = RECENT_RUNS, 12

_RUNS_IN_A_BLOCK = 128

# Runs that ended alike may differ in these, so only `Totals.add_cost` may sum them.
_OWN_FIELDS = (
    *("id", "best", "metrics", "note", "reason", "started", "updated"),
    *("evaluations", "seconds", "last_evaluations", "last_seconds"),
    *("generation", "last_generation"),
)
_LEFT_TO_THE_STORE = "curve", "solution"
_SHARED_FIELDS = [
    f.name for f in fields(RunRecord) if f.name not in _OWN_FIELDS + _LEFT_TO_THE_STORE
]
_ENTRY_FIELDS = RunEntry.__struct_fields__[1:]  # all but the record
_own, _shared, _rest = (attrgetter(*f) for f in (_OWN_FIELDS, _SHARED_FIELDS, _ENTRY_FIELDS))

_RUNNING = Outcome.RUNNING  # looking up a member is slow


class _StandIn(RunEntry, gc=False):
    """The row of every packed run that ended in one way. It has only the fields that they share."""


class RunTable(Mapping[str, RunEntry]):
    """Each run's entry. A packed run leaves its curve to the store, and is unpacked on request.

    A run without a curve is packed when it ends. One with a curve is packed when it drops out of
    the latest, if it is final by then. Otherwise it may need the curve to resume, or to teach.
    All of this holds for a solution too.

    Attributes:
        places: Each run's place in the start order.
        packs: Whether runs are packed at all. Without a store, their curves would be lost.
        lacks_curves: Whether any curve was left to the store.
    """

    def __init__(self, packs: bool) -> None:
        self.places: dict[str, int] = {}
        self.packs, self.lacks_curves = packs, False
        self._rows: list[RunEntry] = []  # by place
        self._old = 0  # the runs before this place are no longer among the latest
        self._stand_ins: dict[Hashable, _StandIn] = {}
        self._slots = array("q")  # by place, where in the blocks a packed run is
        self._blocks: list[bytes] = []
        self._next_block: list[Any] = []
        self._packed_last: tuple[int, RunEntry] | None = None

    def __len__(self) -> int:
        return len(self.places)

    def __iter__(self) -> Iterator[str]:
        return iter(self.places)

    def __contains__(self, run_id: object) -> bool:
        return run_id in self.places

    def __getitem__(self, run_id: str) -> RunEntry:
        return self.at(self.places[run_id]).completed()

    def at(self, place: int) -> RunEntry:
        """The entry at a place in the start order. It may not be `completed` yet."""
        if type(row := self._rows[place]) is not _StandIn:
            return row
        if self._packed_last and self._packed_last[0] == place:
            return self._packed_last[1]  # a worker's own entries come back with its next read
        block, slot = divmod(self._slots[place], _RUNS_IN_A_BLOCK)
        runs = _opened(self._blocks[block]) if block < len(self._blocks) else self._next_block
        own, rest = runs[slot]
        return RunEntry(replace(row.record, **dict(zip(_OWN_FIELDS, own, strict=True))), *rest)

    def last(self, count: int) -> list[RunEntry]:
        """The last runs to start, in start order."""
        return [self[run_id] for run_id in islice(reversed(self.places), count)][::-1]

    def running_from(self, place: int) -> Iterator[tuple[int, str]]:
        """The places and ids of the runs in flight, from this place on."""
        rows = self._rows
        places = range(place, len(rows))
        return ((p, rows[p].record.id) for p in places if rows[p].record.outcome is _RUNNING)

    def endings(self, start: int, stop: int, but: Container[int]) -> Iterator[tuple[RunEntry, int]]:
        """The runs between two places, as entries with the number of runs that each stands for."""
        rows = self._rows[start:stop]
        if but:
            rows = [row for place, row in enumerate(rows, start) if place not in but]
        return ((row.completed(), runs) for row, runs in Counter(rows).items())

    def add(self, entry: RunEntry, in_flight: int) -> None:
        """Give a new run the next place, and pack those that it pushes out of the latest."""
        rows, place = self._rows, len(self._rows)
        rows.append(entry)
        self._slots.append(0)
        self.places[entry.record.id] = place
        if entry.record.outcome is not _RUNNING:
            self.put(place, entry)
        while self.packs and place - self._old >= _LATEST + _MORE_FOR_EACH_IN_FLIGHT * in_flight:
            record = rows[self._old].record
            if (record.curve is not None or record.solution) and latest_outcome(record) in FINAL:
                self.lacks_curves = True
                self._pack(self._old, rows[self._old])
            self._old += 1

    def put(self, place: int, entry: RunEntry) -> None:
        self._rows[place], record = entry, entry.record
        if (record.last_outcome or record.outcome) is _RUNNING:
            return
        if not self.packs:
            entry.completed()  # now, as it then shares its strings with other entries
        elif record.curve is None and not record.solution:
            self._pack(place, entry)

    def stop_packing(self) -> None:
        """Hold every entry whole, for those who will go through them all."""
        self._rows = [*self.values()]
        self.packs = self.lacks_curves = False
        self._stand_ins, self._blocks, self._next_block = {}, [], []

    def _pack(self, place: int, entry: RunEntry) -> None:
        record = entry.record
        ending = _shared(record), entry.account
        if (stand_in := self._stand_ins.get(ending)) is None:
            values = dict(zip(_SHARED_FIELDS, ending[0], strict=True))
            shared = RunRecord(id="", generation=None, **values)
            stand_in = self._stand_ins[ending] = _StandIn(shared, account=entry.account)
        block = self._next_block
        self._slots[place] = len(self._blocks) * _RUNS_IN_A_BLOCK + len(block)
        block.append((_own(record), _rest(entry)))
        self._packed_last = (place, entry) if record.curve is None and not record.solution else None
        self._rows[place] = stand_in  # last, so that Ctrl-C leaves the run whole or packed
        if len(block) == _RUNS_IN_A_BLOCK:
            self._blocks.append(zlib.compress(pickle.dumps(block), 1))
            self._next_block = []


@lru_cache(maxsize=32)  # a log that is read again goes back and forth among the runs in flight
def _opened(block: bytes) -> Any:
    return pickle.loads(zlib.decompress(block))  # made by this process, never by a store

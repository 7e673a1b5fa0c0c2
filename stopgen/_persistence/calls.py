"""Which runs still wait for their seed's function to return, and whether a worker is at it."""

import secrets
import time
from collections.abc import Iterator, Mapping

from stopgen._persistence.entries import CallEntry, RunEntry, has_died, this_worker
from stopgen._runs.record import FINISHED, RunRecord, latest_outcome

CALLS_IN_THIS_PROCESS: set[str] = set()  # those under way


def new_call(seed: int) -> str:
    """A name for one call of a seed's function."""
    return f"{seed}:{secrets.token_hex(4)}"


class Calls:
    """The part of a ledger that follows calls. It holds next to nothing of those that returned.

    Attributes:
        open: By id, the entry that counts of each run whose call has not returned, with its curve.
    """

    def __init__(self) -> None:
        self.open: dict[str, RunEntry] = {}
        self._latest: dict[tuple[str, str], CallEntry] = {}  # by run id and call

    def note(self, old: RunEntry | None, new: RunEntry) -> None:
        """Take in that `new` now counts for its run, in place of `old`."""
        run_id = new.record.id
        if old is not None and old.call is not None and run_id not in self.open:
            if old.call == new.call:
                return
            # It had returned, and a later entry may make it count again.
            self._latest[run_id, old.call] = CallEntry(old.call, run_id, "returned", old.time)
        latest = self._latest.get((run_id, new.call or ""))
        if new.call is None or (latest is not None and latest.state == "returned"):
            self.open.pop(run_id, None)
        else:
            self.open[run_id] = new

    def hear(self, entry: CallEntry, runs: Mapping[str, RunEntry]) -> bool:
        """Take in how a call stands, and say whether that was news."""
        key, waiting = (entry.id, entry.call), self.open.get(entry.id)
        if waiting is None:
            if entry.id in runs and runs[entry.id].call == entry.call:
                return False
        elif waiting.call == entry.call and entry.state == "returned":
            del self.open[entry.id]
            self._latest.pop(key, None)
            return True
        if key in self._latest and self._latest[key].rank >= entry.rank:
            return False
        self._latest[key] = entry
        return True

    def is_taken(self, run_id: str, lost_after: float) -> bool:
        """Whether a call is still at work on this run: its worker is not lost, nor has it left."""
        if (entry := self.open.get(run_id)) is None or entry.call is None:
            return False
        worker, heard = entry.worker, entry.heard or entry.time
        if (latest := self._latest.get((run_id, entry.call))) and latest.time >= heard:
            if latest.state != "again":
                return False
            worker, heard = latest.worker, latest.time
        if worker == this_worker():
            return entry.call in CALLS_IN_THIS_PROCESS
        return heard >= time.time() - lost_after and not has_died(worker)

    def unfinished_seeds(self) -> dict[int, str]:
        """The seeds whose run has finished, but not their function, each with that run's id."""
        return {seed: run.id for seed, run in self._by_seed() if latest_outcome(run) in FINISHED}

    def seeds_at_work(self, lost_after: float) -> set[int]:
        return {seed for seed, run in self._by_seed() if self.is_taken(run.id, lost_after)}

    def _by_seed(self) -> Iterator[tuple[int, RunRecord]]:
        for entry in self.open.values():
            if (seed := (entry.call or "").partition(":")[0]).isdecimal():
                yield int(seed), entry.record

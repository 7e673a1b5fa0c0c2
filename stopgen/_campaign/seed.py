"""The call of a seed's function that a thread is in, and the runs that it has started."""

import math
import time
from collections.abc import Hashable
from contextvars import ContextVar
from dataclasses import dataclass, field

from stopgen._campaign.repeat import Repeat
from stopgen._campaign.run_state import RunState
from stopgen._errors import RunFinishedError
from stopgen._persistence.calls import CALLS_IN_THIS_PROCESS
from stopgen._persistence.entries import CallEntry, RunEntry
from stopgen._persistence.journal import Journal
from stopgen._persistence.settings import Settings
from stopgen._runs.record import FINAL, FINISHED, Outcome, at_its_end, latest_outcome


class OutOfTimeError(RunFinishedError):
    """Leaves a seed's function that would start a run after the deadline."""


@dataclass
class CurrentSeed:
    """How run_campaign names and marks the runs that the user's function starts.

    Attributes:
        campaign: Its `Coordinator.identity`.
        run_id: For a run that the function does not name.
        call: The mark in the entries of its runs.
        deadline: The `time.monotonic()` at which its run ends, and no other starts.
        is_search: A run that the deadline ends is then not made again, which would erase its best.
        state: The run that it started last.
        runs, repeats: By id, those that count, and those that are only made again.
        refused_id: A run that it tried to start, which was finished or `is_taken` by a worker.
    """

    campaign: Hashable
    run_id: str
    call: str
    deadline: float = math.inf
    is_search: bool = False
    state: RunState | None = None
    runs: dict[str, RunState] = field(default_factory=dict)
    repeats: dict[str, Repeat] = field(default_factory=dict)
    refused_id: str | None = None
    is_taken: bool = False
    _came_too_late: bool = False

    @property
    def is_out_of_time(self) -> bool:
        """Whether the deadline has ended one of its runs, or kept one from starting."""
        return self._came_too_late or (self.state is not None and self.state.is_out_of_time)

    def refuse_if_late(self) -> None:
        if time.monotonic() >= self.deadline:
            self._came_too_late = True
            raise OutOfTimeError("the time is up, so no run starts")

    def refuse_if_not_free(self, journal: Journal, run_id: str, lost_after: float) -> None:
        """Keep the function's first run from doing what another call does, or has done."""
        if self.state is not None:
            return
        if run_id == self.run_id and journal.ledger.is_done(run_id):
            raise RunFinishedError(f"another worker has finished run {run_id!r}")
        calls = journal.ledger.calls
        # A cluster repeats a task, and so its call, only if it knows the worker to be dead.
        if calls.is_taken(run_id, lost_after) and calls.open[run_id].call != self.call:
            self.is_taken = True
            raise RunFinishedError(f"another worker has run {run_id!r} in flight")

    def repeat_of(
        self, journal: Journal, run_id: str, own_limit: int | None, settings: Settings
    ) -> Repeat | None:
        """What stands in for this run, if starting it would only go over finished ground."""
        waiting = journal.ledger.calls.open.get(run_id)
        known = journal.ledger.runs.get(run_id) if waiting is None else waiting.completed()
        if run_id in self.runs or known is None or known.account is None:
            return None
        end, repeat = at_its_end(known.record), self.repeats.get(run_id)
        if end.outcome is Outcome.BUDGET:
            goes_further = own_limit is None or own_limit > (end.generation or 0)
            if goes_further or (repeat and repeat.ends_alike()):
                self.repeats.pop(run_id, None)  # a further stage, which counts
                return None
        elif end.outcome not in FINAL or not (waiting or repeat):
            return None
        if repeat is None:
            repeat = self.repeats[run_id] = Repeat(journal, known, settings)
            CALLS_IN_THIS_PROCESS.add(known.call or self.call)
        return repeat

    def entries(self) -> list[RunEntry]:
        """What the campaign should hold of the function's runs."""
        repeated = [repeat.entry for repeat in self.repeats.values()]
        return [state.entry for state in self.runs.values()] + repeated

    def end(self, error: BaseException | None) -> list[CallEntry]:
        """End the last run as the function left it, and return how the call stands with each."""
        if self.state is not None:
            self.state.leave(error)
        ends = [(state.entry, state.entry.record) for state in self.runs.values()]
        ends += [(repeat.entry, repeat.record) for repeat in self.repeats.values()]
        words = []
        for entry, record in ends:
            if entry.call is not None:
                if self.is_out_of_time:
                    is_done = error is None and self.is_search and not self.repeats
                else:
                    is_done = error is None and latest_outcome(record) in FINISHED
                words.append(
                    CallEntry(entry.call, record.id, "returned" if is_done else "left", time.time())
                )
                CALLS_IN_THIS_PROCESS.discard(entry.call)
        return words


CURRENT_SEED: ContextVar[CurrentSeed | None] = ContextVar("stopgen's current seed", default=None)

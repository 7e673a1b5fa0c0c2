"""Makes a finished run again, for a seed whose function did not get to return."""

import math
import time
from dataclasses import replace

from msgspec import structs

from stopgen._campaign.referee import Referee, Ruling
from stopgen._campaign.run_state import RunState
from stopgen._campaign.starter import Starter
from stopgen._criteria.policy import Orders
from stopgen._persistence.entries import CallEntry, RunEntry, this_worker
from stopgen._persistence.journal import Journal, Listener
from stopgen._persistence.settings import Settings
from stopgen._runs.record import FINISHED, Outcome, RunRecord, at_its_end, latest_outcome
from stopgen._units import Unit, milliseconds

_ENDED_BY_ORDERS = Outcome.CAPPED, Outcome.STOPPED, Outcome.HORIZON


class Repeat(Listener):
    """A run that is made again in a journal of its own, so that it adds no evidence or cost.

    Only its metrics reach the campaign, and only if it ends as the first did. Otherwise they would
    describe another run than the one whose outcome they stand beside.

    Attributes:
        entry: The first run's, with the metrics that it has gained.
        record: The repeat's own, as last written.
    """

    def __init__(self, journal: Journal, first: RunEntry, settings: Settings) -> None:
        self.entry, known = first, first.record
        self.record = RunRecord(
            id=known.id,
            outcome=Outcome.RUNNING,
            generation=None,
            cap=min(known.cap, settings.criterion.horizon),
            reason=known.reason,
            audit=known.audit,
            proposed_cap=known.proposed_cap,
            started=known.started,
            no_target=known.no_target,
            unit=known.unit,
        )
        self._journal, self._settings = journal, settings
        self._aside = Journal(None, journal.name, self)
        self._aside.declare("direction", journal.ledger.declared("direction"))
        self._revision = 0

    @property
    def has_strayed(self) -> bool:
        """Whether it has finished, but not as the first did."""
        return latest_outcome(self.record) in FINISHED and not self.ends_alike()

    def start(self, starter: Starter, own_limit: int | None) -> RunState:
        """Start it under the first run's orders, or resume it for the function's next stage."""
        so_far = RunEntry(self.record, self._revision, self.entry.account)
        entry, _ = starter.resume(so_far, own_limit)
        self._aside.write(entry)
        referee = _Retracer(self.entry.record, self._settings, own_limit)
        if self._settings.unit is not Unit.MILLISECONDS:
            return RunState(self._aside, entry, referee, self._settings)
        state = _OnTheFirstClock(self._aside, entry, referee, self._settings)
        state.first_end = at_its_end(self.entry.record)
        return state

    def notice(self, old: RunEntry | None, new: RunEntry) -> None:
        self.record, self._revision = new.record, new.revision

    def fire(self) -> None:
        """Hand on the metrics, or else show other workers that this one is at it."""
        first = self.entry
        if self.ends_alike():
            metrics = {**first.record.metrics, **self.record.metrics}
            if metrics != first.record.metrics:
                record = replace(first.record, metrics=metrics)
                self.entry = structs.replace(first, record=record, revision=first.revision + 1)
                self._journal.write(self.entry)
        elif first.call is not None:
            word = CallEntry(first.call, first.record.id, "again", time.time(), this_worker())
            self._journal.write(word)

    def ends_alike(self) -> bool:
        """Whether it has ended as the first did, but for costs, which go by the clock."""
        a, b = self.entry.record, self.record
        ends = {(r.outcome, r.generation, r.last_outcome, r.last_generation) for r in (a, b)}
        if a.best is None or b.best is None:
            return len(ends) == 1
        return len(ends) == 1 and math.isclose(a.best, b.best, rel_tol=1e-6)


class _OnTheFirstClock(RunState):
    """No clock repeats itself, so this run gets to the first's end in the same generation."""

    first_end: RunRecord

    def _position_at(
        self, generation: int, evaluations: int | None, seconds: float | None, now: float
    ) -> int:
        end, position = self.first_end, self.first_end.position or 0
        if end.outcome is Outcome.HORIZON:  # its last generation may have ended past that
            position = max(position, int(milliseconds(end.seconds or 0.0)))
        if (beyond := generation - (end.generation or 0)) < 0:
            return 0
        return position + beyond * max(position // ((end.generation or 0) + 1), 1)


class _Retracer(Referee):
    """Ends a run where its orders ended the first, as a finished run no longer has its rule."""

    def __init__(self, first: RunRecord, settings: Settings, own_limit: int | None) -> None:
        horizon = settings.criterion.horizon
        orders = Orders(min(first.cap, horizon), first.reason)
        super().__init__(orders, horizon, own_limit, unit=settings.unit)
        self._end = at_its_end(first)

    def verdict(
        self, generation: int, position: int, solved: bool, best: float, median: float
    ) -> Ruling | None:
        end, last = self._end, self._end.position or 0
        if end.outcome in _ENDED_BY_ORDERS and position >= last and (end.solved_late or not solved):
            return Ruling(end.outcome, last, end.note, bool(end.solved_late))
        return super().verdict(generation, position, solved, best, median)

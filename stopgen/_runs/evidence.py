"""The one place where the way that a run ended becomes evidence."""

from typing import NamedTuple

from stopgen._runs.record import FINAL, Outcome, RunRecord
from stopgen._statistics.counts import Counts


class Ending(NamedTuple):
    """All that the statistics need of a run. `own_limit` is where the user's loop would end."""

    outcome: Outcome
    generation: int | None
    cap: int
    own_limit: int | None = None

    @classmethod
    def of(cls, record: RunRecord) -> "Ending":
        return cls(record.outcome, record.generation, record.cap, record.budget)

    def under_cap(self, cap: int | None) -> "Ending":
        """How the run would have ended with this cap too."""
        if cap is None or self.generation is None:
            return self
        if self.generation > cap:
            return Ending(Outcome.CAPPED, cap, cap)
        return self._replace(cap=min(self.cap, cap))

    def add_to(self, counts: Counts, weight: int = 1) -> None:
        """Add `weight` such runs to the counts, or take them out if it is negative."""
        outcome, generation, cap, own_limit = self
        if generation is None:
            return
        if outcome is Outcome.GAVE_UP:
            limit = cap if own_limit is None else min(cap, own_limit)
            counts.give_up(generation, max(limit, generation), weight)
        elif outcome in FINAL or generation == own_limit:
            counts.add(generation, outcome is Outcome.SOLVED, weight)
        else:
            counts.cut(generation, weight)

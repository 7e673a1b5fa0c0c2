"""Running sums over a campaign's runs, so that a summary never has to walk them."""

from collections import Counter
from copy import copy
from dataclasses import dataclass, field

from stopgen._persistence.entries import RunEntry
from stopgen._runs.evidence import Ending
from stopgen._runs.record import Outcome, at_its_end
from stopgen._statistics.cost import CostSums
from stopgen._statistics.counts import Counts
from stopgen._statistics.tally import tally


@dataclass
class Totals:
    """`counts` and `costs` hold every run as last heard of. The rest leaves out pilot runs."""

    counts: Counts = field(default_factory=Counts)
    costs: CostSums = field(default_factory=CostSums)
    pilot_runs: int = 0
    pilot_stops: Counter[str] = field(default_factory=Counter)  # by rule
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    broken: Counts = field(default_factory=Counts)  # crashed and lost runs
    capped_at: Counter[int] = field(default_factory=Counter)
    ended_early: Counter[tuple[int, int | None]] = field(default_factory=Counter)  # and own limits
    furthest: int = 0  # that any run ever went
    generations: int = 0
    evaluations: int = 0
    seconds: float = 0.0
    # In observe-only mode: what came after the caps and stops that runs would have got.
    generations_past_proposal: int = 0
    successes_past_proposal: int = 0

    def copy(self) -> "Totals":
        return Totals(**{name: copy(value) for name, value in vars(self).items()})

    def add(self, entry: RunEntry, weight: int) -> None:
        record, ending = entry.record, Ending.of(entry.record)
        ending.add_to(self.counts, weight)
        if record.generation is not None:
            self.costs.add(record.generation, record.evaluations, weight)
        if entry.account is None:
            self.pilot_runs += weight
            if ending.is_stopped:
                tally(self.pilot_stops, ending.rule, weight)
            return
        self.outcomes[record.outcome] += weight
        if record.generation is None:
            return
        spent = at_its_end(record)
        last = spent.generation or 0
        self.furthest = max(self.furthest, last)
        self.generations += weight * (last + 1)
        self.evaluations += weight * (spent.evaluations or 0)
        self.seconds += weight * (spent.seconds or 0.0)
        if record.outcome in (Outcome.CAPPED, Outcome.STOPPED):
            tally(self.ended_early, (record.generation, record.budget), weight)
        if record.outcome is Outcome.CAPPED:
            tally(self.capped_at, record.generation, weight)
        elif record.outcome in (Outcome.CRASHED, Outcome.LOST):
            ending.add_to(self.broken, weight)
        if record.proposed_cap is not None:
            proposed = Ending.as_proposed(record).generation or 0
            if record.generation > proposed:
                self.generations_past_proposal += weight * (last - proposed)
                self.successes_past_proposal += weight * record.solved

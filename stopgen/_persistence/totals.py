"""Running sums over a campaign's runs, so that a summary never has to walk them."""

from collections import Counter
from copy import copy
from dataclasses import dataclass, field

from stopgen._persistence.entries import RunEntry
from stopgen._persistence.settings import promise_of
from stopgen._runs.breaks import BROKEN, Breaks, stretches_in
from stopgen._runs.evidence import Ending
from stopgen._runs.record import Outcome
from stopgen._statistics.counts import Counts
from stopgen._statistics.effort import CostSums
from stopgen._statistics.tally import tally


@dataclass
class Totals:
    """`counts`, `costs` and `breaks` hold every run as last heard of. The rest leave out pilots.

    `capped_at` is keyed by the position where a run ended, and the one that it could have reached
    otherwise: the horizon that it started under, or its own lower limit. So are `run_on_capped_at`
    and `run_on_stopped_at`, which hold the runs that a success would not have ended.
    """

    counts: Counts = field(default_factory=Counts)
    costs: CostSums = field(default_factory=CostSums)
    breaks: Breaks = field(default_factory=Breaks)
    copies: int = 0  # of other runs, and so left out of all else
    pilot_runs: int = 0
    pilot_stops: Counter[str] = field(default_factory=Counter)  # by rule
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    broken: Counts = field(default_factory=Counts)  # crashed and lost runs
    capped_at: Counter[tuple[int, int]] = field(default_factory=Counter)
    stopped_under: Counter[tuple[int, int]] = field(default_factory=Counter)  # by cap and limit
    run_on_capped_at: Counter[tuple[int, int]] = field(default_factory=Counter)
    run_on_stopped_at: Counter[tuple[int, int]] = field(default_factory=Counter)
    run_on_stops: Counter[str] = field(default_factory=Counter)  # by rule
    furthest: int = 0  # that any run ever went
    spent: int = 0  # in the campaign's unit
    abandoned: int = 0  # likewise, and besides: what was run again after a break
    generations: int = 0
    evaluations: int = 0
    seconds: float = 0.0
    # Of the runs that were only observed: all, and what came after the caps and stops proposed.
    spent_observed: int = 0
    successes_observed: int = 0
    spent_past_proposal: int = 0
    successes_past_proposal: int = 0

    def copy(self) -> "Totals":
        return Totals(**{name: copy(value) for name, value in vars(self).items()})

    def add_ending(self, entry: RunEntry, weight: int) -> None:
        """Add what goes by how a run ended, so that runs that ended alike can be added at once."""
        record, ending = entry.record, Ending.of(entry.record)
        ending.add_to(self.counts, weight)
        self.breaks.add(record, weight)
        if entry.account is None:
            self.pilot_runs += weight
            if ending.is_stopped:
                tally(self.pilot_stops, ending.rule, weight)
            return
        self.outcomes[record.outcome] += weight
        if record.position is None:
            return
        last = (record.last_position or 0) if record.last_outcome else record.position
        length = last + (record.unit is None)  # generation 0 costs as much as any other
        self.spent += weight * length
        for first, end, _ in stretches_in(record.abandoned) if record.abandoned else ():
            self.abandoned += weight * (end - first + (record.unit is None))
        if record.outcome in (Outcome.CAPPED, Outcome.STOPPED):
            promise = promise_of(entry.account)
            horizon = promise.horizon
            limit = horizon if record.budget is None else min(horizon, record.budget)
            span, runs_on = (record.position, limit), not promise.stop_at_success
            if record.outcome is Outcome.CAPPED:
                tally(self.capped_at, span, weight)
                if runs_on:
                    tally(self.run_on_capped_at, span, weight)
            elif ending.is_stopped:
                tally(self.stopped_under, (record.cap, limit), weight)
                if runs_on:
                    tally(self.run_on_stopped_at, span, weight)
                    tally(self.run_on_stops, ending.rule, weight)
        elif record.outcome in BROKEN:
            ending.add_to(self.broken, weight)
        if record.proposed_cap is not None:
            self.spent_observed += weight * length
            self.successes_observed += weight * record.solved
            proposed = Ending.as_proposed(record).position or 0
            if record.position > proposed:
                self.spent_past_proposal += weight * (last - proposed)
                self.successes_past_proposal += weight * record.solved

    def add_cost(self, entry: RunEntry, weight: int) -> None:
        """Add the rest, which differs from run to run. The entry need not be `completed`."""
        record = entry.record
        if (last := record.position) is None:
            return
        evaluations, seconds = record.evaluations, record.seconds
        self.costs.add(last, evaluations, weight)
        if entry.account is None:
            return
        if record.last_outcome:
            last = record.last_position or 0
            evaluations, seconds = record.last_evaluations, record.last_seconds
        if last > self.furthest:
            self.furthest = last
        self.generations += weight * ((record.last_generation or record.generation or 0) + 1)
        self.evaluations += weight * (evaluations or 0)
        self.seconds += weight * (seconds or 0.0)

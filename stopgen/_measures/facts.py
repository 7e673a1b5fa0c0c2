"""What is known of one set-up's runs, in one form for a campaign and for runs that were read."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from stopgen._criteria.criterion import StoppingCriterion, goal_with, unit_of
from stopgen._criteria.goal import goal_for
from stopgen._criteria.policy import RECENT_RUNS, Evidence
from stopgen._curves.curve import Direction
from stopgen._measures.results import Assessment, Results
from stopgen._persistence.ledger import Snapshot
from stopgen._persistence.settings import promise_of
from stopgen._runs.breaks import BROKEN, Breaks
from stopgen._runs.columns import OUTCOMES
from stopgen._runs.copies import copies_in_words
from stopgen._runs.drift import Drift, StartOrder, result_drift, success_drift
from stopgen._runs.evidence import learn_from
from stopgen._runs.finals import Finals
from stopgen._runs.recasting import at_their_ends, with_horizon
from stopgen._runs.record import Outcome, RunRecord, is_pilot_id
from stopgen._runs.run_set import RunSet
from stopgen._runs.set_up import RACE, SetUp
from stopgen._statistics.counts import Counts
from stopgen._statistics.estimates import Estimates
from stopgen._text import plural
from stopgen._units import Unit

_NEARLY_THERE = 0.95  # of the horizon, as when a loop stops one short of it

MOST_BLIND = 0.25  # stops that nothing has checked, as a share of the successes

SEARCHED = "a search restarts runs without measuring what they would have found"
RACED = "a race chose the number of seeds by their results"
RACE_ADVICE = (
    f"A raced set-up has no figures of its own, as {RACED}. For the race's answer, use compare on "
    "the whole study. For figures, make all of the race's seeds with Study.run, or with stopgen "
    "run without --race."
)


class Facts(ABC):
    """Sums over one set-up's runs.

    Attributes:
        broken: The counts of the runs that crashed or got lost.
        source_warnings: What only the store or the reader can tell.
    """

    name: str
    set_up: SetUp
    has_target: bool
    direction: Direction | None
    criterion: StoppingCriterion
    estimates: Estimates
    outcomes: Counter[Outcome]
    broken: Counts
    breaks: Breaks
    source_warnings: Sequence[str]

    @cached_property
    def evidence(self) -> Estimates:
        """What a cap may rest on: the runs before the oldest in flight, unless they drift."""
        return Estimates(self._counts_in_order(), self.criterion.horizon, self.parts)

    @abstractmethod
    def _counts_in_order(self) -> Counts: ...

    @property
    def unit(self) -> Unit:
        return unit_of(self.criterion)

    @property
    def reach(self) -> int:
        return reach_of(self)

    @cached_property
    def best_of_search(self) -> RunRecord | None:
        """The best run, if runs are restarted by their fitness and one has reported that."""
        record = self._best() if goal_for(self.criterion).is_search and self.direction else None
        return None if record is None or record.best is None else record

    @property
    def has_no_rate(self) -> bool:
        """Whether they are a search whose successes are too few beside its unaudited stops."""
        unaudited, successes = self.estimates.counts.stops.unaudited, self.estimates.successes
        return self.best_of_search is not None and unaudited >= MOST_BLIND * successes

    @abstractmethod
    def _best(self) -> RunRecord | None: ...

    @cached_property
    def is_raced(self) -> bool:
        """Whether a race chose how many they are, and no later call has made all of its seeds."""
        match self.set_up.get(RACE):
            case {"counted": int(counted), "plan": {"seeds": int() | list() as seeds}}:
                most = seeds if isinstance(seeds, int) else len(seeds)
                ended = self.outcomes.total() - self.outcomes[Outcome.RUNNING] - self.pilot_runs
                return ended < max(most, counted + 1)
        return RACE in self.set_up

    @property
    def bias(self) -> str | None:
        """What keeps the runs from giving any estimate or cap, however many they are."""
        return RACED if self.is_raced else SEARCHED if self.has_no_rate else None

    @cached_property
    def drift(self) -> Drift | None:
        """How the runs differ among themselves, if they do. They then share no figure."""
        if self.bias:
            return None
        if (drift := self._success_drift()) or self.has_target:
            return drift
        errors, tolerance = self.assessment.errors_in_start_order(), self.assessment.tolerance
        return result_drift(self.start_order, errors, self.criterion.top, tolerance or 0.0)

    def _success_drift(self) -> Drift | None:
        horizon = self.criterion.horizon
        return success_drift(self.start_order, horizon, self.unit) if self.has_target else None

    @property
    def parts(self) -> list[Counts]:
        """Those of a drift in successes, as `Estimates` takes them."""
        return [each.counts for each in self.drift.estimates] if self.drift else []

    @cached_property
    def pilot_runs(self) -> int:
        """How many of the `outcomes` are a pilot's."""
        return 0

    @property
    @abstractmethod
    def start_order(self) -> StartOrder: ...

    @property
    @abstractmethod
    def finals(self) -> Finals: ...

    @property
    @abstractmethod
    def assessment(self) -> Assessment:
        """Of the runs' final fitness."""

    @property
    @abstractmethod
    def results(self) -> Results:
        """What that assessment comes to."""


class CampaignFacts(Facts):
    """Those of a campaign. They come from its sums, and so cost the same for any number of runs."""

    def __init__(self, snapshot: Snapshot) -> None:
        settings, totals = snapshot.settings, snapshot.totals
        self.snapshot, self.name, self.criterion = snapshot, snapshot.name, settings.criterion
        self.has_target, self.direction = settings.goal.has_target, snapshot.set_up.get("direction")
        self.estimates = Estimates(totals.counts, self.criterion.horizon)
        self.outcomes, self.broken, self.breaks = totals.outcomes, totals.broken, totals.breaks
        self.set_up, self.source_warnings = snapshot.set_up, [*store_warnings(snapshot)]

    def _counts_in_order(self) -> Counts:
        return self.snapshot.evidence.counts

    def _best(self) -> RunRecord | None:
        return self.snapshot.best

    @cached_property
    def start_order(self) -> StartOrder:
        evidence = self.snapshot.evidence
        earlier = {milestone.runs: milestone.counts for milestone in self.snapshot.milestones}
        splits = [runs for runs in earlier if runs >= self.snapshot.totals.pilot_runs]
        return StartOrder(
            evidence.runs, evidence.counts, splits, lambda runs: evidence.counts - earlier[runs]
        )

    @cached_property
    def finals(self) -> Finals:
        finals = Finals.of(()) if self.snapshot.finals is None else self.snapshot.finals
        return finals.without_risks() if has_stale_risks(self.snapshot) else finals

    @cached_property
    def assessment(self) -> Assessment:
        snapshot, settings, finals = self.snapshot, self.snapshot.settings, self.finals
        tolerance, has_changed = settings.goal.standing(snapshot.evidence)
        oldest = min((record.started for record in snapshot.in_flight), default=np.inf)
        observed, in_order = settings.observe, int((finals["started"] <= oldest).sum())
        return Assessment(
            finals, self.direction, self.criterion, tolerance, observed, has_changed, in_order
        )

    @cached_property
    def results(self) -> Results:
        totals = self.snapshot.totals
        spent = totals.spent_observed if self.snapshot.settings.observe else totals.spent
        return self.assessment.results(totals.counts, spent, totals.pilot_stops, totals.capped_at)


class RunFacts(Facts):
    """Those of runs that were read, by this criterion or else by their own."""

    def __init__(self, runs: RunSet, criterion: StoppingCriterion | None = None) -> None:
        columns = runs.columns
        self.runs, self.name, self.has_target = runs, runs.name, runs.has_target
        self.criterion, self.estimates = criterion or criterion_for(runs), runs.estimates
        by_code = np.bincount(columns.outcome, minlength=len(OUTCOMES)).tolist()
        self.outcomes = Counter(dict(zip(OUTCOMES, by_code, strict=True)))
        self.broken = columns.take(columns.ended_as(*BROKEN)).counts()
        self.breaks, self.direction = Breaks.of(columns), runs.direction
        self.set_up, self.source_warnings = runs.set_up, runs.warnings

    @cached_property
    def pilot_runs(self) -> int:
        ids = self.runs.columns.optional.get("id", ()) if self.runs.criterion else ()
        return sum(map(is_pilot_id, ids))

    def _counts_in_order(self) -> Counts:
        runs, ended = self.runs, self.runs.columns.rows_before_any_in_flight()
        return runs.counts if ended == len(runs) else runs.columns.take(slice(ended)).counts()

    @property
    def start_order(self) -> StartOrder:
        return self.runs.start_order

    def _best(self) -> RunRecord | None:
        return self.runs.best()

    def _success_drift(self) -> Drift | None:
        return self.runs.drift

    @cached_property
    def finals(self) -> Finals:
        runs = self.runs
        if (runs.columns.last_positions() > runs.horizon).any():  # pilot runs may have gone further
            runs = with_horizon(runs, runs.horizon)
        return Finals.of(runs.columns.records(), runs.direction)

    @cached_property
    def assessment(self) -> Assessment:
        columns = self.runs.columns
        was_cut = columns.ended_as(Outcome.STOPPED, Outcome.CAPPED).any()
        observed = bool(not was_cut and (columns.numbers("proposed_cap") >= 0).any())
        tolerance, has_changed = self._standing(observed)
        finished = at_their_ends(columns).finished()
        in_order = int(finished[: columns.rows_before_any_in_flight()].sum())
        return Assessment(
            self.finals, self.direction, self.criterion, tolerance, observed, has_changed, in_order
        )

    @cached_property
    def results(self) -> Results:
        runs = self.runs
        ends = np.minimum(runs.columns.last_positions(), runs.horizon)
        spent = int(np.maximum(runs.unit.cost_of(ends), 0).sum())
        return self.assessment.results(runs.counts, spent, Counter())

    def _standing(self, observed: bool) -> tuple[float | None, bool]:
        """The tolerance in force, and whether the goal has set its earlier runs aside.

        Only a campaign's runs have a tolerance, and not if they were stopped under another.
        """
        own, columns = self.runs.criterion, self.runs.columns
        if own is None or not (observed or self.criterion.tolerance == own.tolerance):
            return None, False
        evidence, ended = Evidence(), columns.rows_before_any_in_flight()
        with_curve = np.flatnonzero([curve is not None for curve in columns.curves()[:ended]])
        for record in columns.take(with_curve[-RECENT_RUNS:]).records():
            learn_from(evidence, record, as_proposed=observed)
        return goal_for(self.criterion).standing(evidence)


def criterion_for(runs: RunSet, **options: Any) -> StoppingCriterion:
    """The options given, and for the others the campaign's own or the defaults."""
    horizon, own = max(runs.horizon, 1), runs.criterion
    options = {"tolerance": runs.tolerance, **options}
    given = {name: value for name, value in options.items() if value is not None}
    if own is None:
        given.setdefault("goal", goal_with(runs.has_target))
        return StoppingCriterion(horizon=horizon, unit=runs.unit, **given)
    return replace(own, horizon=horizon, min_cap=min(own.min_cap, horizon), **given)


def reach_of(runs: RunSet | Facts) -> int:
    """The horizon, or the furthest that enough runs went if caps kept them from it."""
    estimates = runs.estimates
    reach = estimates.table.reach_within(estimates.horizon or 0)
    return min(reach, loop_end(estimates) or reach)


def loop_end(estimates: Estimates) -> int | None:
    """Where the user's loop seems to end, well short of the horizon.

    Most runs that gave up did so there, and none went further. They met a limit, which says nothing
    of what they would have found later.
    """
    if not (counts := estimates.counts).gave_up:
        return None
    ends = (end for end, _ in counts.gave_up)
    last = max([0, *ends, *counts.solved, *counts.censored, *counts.cut_short])
    at_last = sum(runs for (end, _), runs in counts.gave_up.items() if end == last)
    is_short = 0 < last < _NEARLY_THERE * (estimates.horizon or 0) - 1
    return last if is_short and at_last >= max(3, counts.gave_up.total() / 2) else None


def store_warnings(snapshot: Snapshot) -> Iterator[str]:
    """What only the store can tell. Runs that are read from it carry these along."""
    damage = snapshot.damage
    if snapshot.outage:
        yield f"The store is not answering, so these figures may be out of date: {snapshot.outage}."
    if damage:
        yield f"Damage was skipped in {plural(len(damage), 'place')}: {damage[0]}."
    if snapshot.rescued:
        yield snapshot.rescued
    if snapshot.totals.copies:
        yield copies_in_words(snapshot.totals.copies)


def has_stale_risks(snapshot: Snapshot) -> bool:
    """Whether some rules stated their risk for another goal, top or tolerance than today's."""
    aims = {promise_of(key).aim for key, account in snapshot.accounts.items() if account.spent}
    aim = promise_of(snapshot.settings.account).aim
    return bool(aim and aims - {aim})

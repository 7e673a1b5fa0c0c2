"""What is known of one set-up's runs, in one form for a campaign and for runs that were read."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from stopgen._criteria.criterion import StoppingCriterion, goal_with, unit_of
from stopgen._criteria.goal import goal_for
from stopgen._criteria.policy import RECENT_RUNS, Evidence
from stopgen._curves.curve import Direction
from stopgen._measures.results import Assessment, Results
from stopgen._persistence.ledger import MILESTONE_GROWTH, Snapshot
from stopgen._runs.breaks import BROKEN, Breaks
from stopgen._runs.columns import OUTCOMES, Columns
from stopgen._runs.copies import copies_in_words
from stopgen._runs.evidence import Ending, learn_from
from stopgen._runs.finals import Finals
from stopgen._runs.recasting import at_their_ends, with_horizon
from stopgen._runs.record import Outcome, is_pilot_id
from stopgen._runs.run_set import RunSet
from stopgen._statistics.counts import Counts
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.types import Floats, Ints
from stopgen._text import plural
from stopgen._units import Unit

_NEARLY_THERE = 0.95  # of the horizon, as when a loop stops one short of it
_MOST_SETTINGS = 5


@dataclass(frozen=True)
class StartOrder:
    """The runs that started before the oldest one in flight.

    Attributes:
        milestones: The numbers of runs after which they may be split in two. None lies among the
            pilot runs, which may come from a sorted table.
        since: Gives the counts of the runs after one of those.
        is_assumed: Whether the order is only that of a table's rows or of some files' names.
    """

    runs: int
    counts: Counts
    milestones: Sequence[int]
    since: Callable[[int], Counts]
    is_assumed: bool = False


class Facts(ABC):
    """Sums over one set-up's runs.

    Attributes:
        evidence: The estimates that a cap may rest on: of the runs before the oldest in flight.
        broken: The counts of the runs that crashed or got lost.
        source_warnings: What only the store or the reader can tell.
    """

    name: str
    has_target: bool
    direction: Direction | None
    criterion: StoppingCriterion
    estimates: Estimates
    evidence: Estimates
    outcomes: Counter[Outcome]
    broken: Counts
    breaks: Breaks
    source_warnings: Sequence[str]

    @property
    def unit(self) -> Unit:
        return unit_of(self.criterion)

    @property
    def reach(self) -> int:
        """The horizon, or the furthest that enough runs went if caps kept them from it."""
        return _reach(self.estimates)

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
        self.evidence = Estimates(snapshot.evidence.counts, self.criterion.horizon)
        self.outcomes, self.broken, self.breaks = totals.outcomes, totals.broken, totals.breaks
        self.source_warnings = [*store_warnings(snapshot)]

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
        return self.snapshot.finals or Finals.of(())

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
        self.breaks, self.source_warnings = Breaks.of(columns), runs.warnings
        self.direction, self.evidence = runs.direction, evidence_of(runs)

    @cached_property
    def start_order(self) -> StartOrder:
        """As the ledger has it, so that a report finds the drift that the summary does."""
        runs, size = self.runs, self.runs.columns.rows_before_any_in_flight()
        is_observing = bool((runs.columns.numbers("proposed_cap")[-1:] >= 0).any())
        columns = runs.columns.take(slice(size))
        since = partial(_counts_since, columns, is_observing)
        counts = runs.counts if size == len(runs) and not is_observing else since(0)
        is_assumed = "reason" not in columns.optional  # a campaign gives each run one
        is_rearranged = _is_rearranged(columns, is_assumed)
        pilots = 0 if is_assumed else sum(map(is_pilot_id, columns.optional.get("id", ())))
        milestones = [] if is_rearranged else [n for n in _milestones(columns) if n >= pilots]
        return StartOrder(size, counts, milestones, since, is_assumed)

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


def evidence_of(runs: RunSet) -> Estimates:
    """The runs that started before the oldest one in flight, which is all a cap may rest on."""
    if (ended := runs.columns.rows_before_any_in_flight()) == len(runs):
        return runs.estimates
    return Estimates(runs.columns.take(slice(ended)).counts(), runs.horizon)


def reach_of(runs: RunSet) -> int:
    """The horizon, or the furthest that enough runs went if caps kept them from it."""
    return _reach(runs.estimates)


def _reach(estimates: Estimates) -> int:
    reach = estimates.table.reach_within(estimates.horizon or 0)
    return min(reach, loop_end(estimates) or reach)


def loop_end(estimates: Estimates) -> int | None:
    """Where the user's loop seems to end, well short of the horizon.

    Most runs that gave up did so there, and none went further. They met a limit, which says nothing
    of what they would have found later.
    """
    counts = estimates.counts
    ends = (end for end, _ in counts.gave_up)
    last = max([0, *ends, *counts.solved, *counts.censored, *counts.cut_short])
    at_last = sum(runs for (end, _), runs in counts.gave_up.items() if end == last)
    is_short = 0 < last < _NEARLY_THERE * (estimates.horizon or 0) - 1
    return last if is_short and at_last >= max(3, counts.gave_up.total() / 2) else None


def store_warnings(snapshot: Snapshot) -> Iterator[str]:
    """What only the store can tell. Runs that are read from it carry these along."""
    settings, damage = snapshot.settings, snapshot.damage
    if snapshot.outage:
        yield f"The store is not answering, so these figures may be out of date: {snapshot.outage}."
    if damage:
        yield f"Damage was skipped in {plural(len(damage), 'place')}: {damage[0]}."
    if snapshot.rescued:
        yield snapshot.rescued
    if snapshot.totals.copies:
        yield copies_in_words(snapshot.totals.copies)
    others = (account for key, account in snapshot.accounts.items() if key != settings.account)
    rests_on_risks = not settings.goal.has_target and snapshot.totals.outcomes[Outcome.STOPPED]
    if rests_on_risks and any(account.spent for account in others):
        yield (
            "Some runs had their rules under other settings. The loss goes by the risk stated "
            "then, which says little if the goal, top or tolerance has changed."
        )


def _is_sorted(values: Floats | Ints) -> bool:
    """Whether they only rise or only fall, as in a table that someone has sorted."""
    rises, falls = (values[1:] > values[:-1]).any(), (values[1:] < values[:-1]).any()
    return bool(rises != falls)


def _is_rearranged(columns: Columns, is_assumed: bool) -> bool:
    """Whether a table's rows have been sorted by something that tells how the runs went."""
    ids = columns.optional.get("id", np.array([]))
    numbers = np.array([float(each) for each in map(str, ids.tolist()) if each.isdecimal()])
    has_numbers = len(numbers) == len(columns.outcome)
    is_numbered = has_numbers and _is_sorted(numbers)
    if not is_assumed and (is_numbered or not has_numbers):
        return False  # a campaign's runs are in start order, unless their seeds say otherwise
    solved = columns.ended_as(Outcome.SOLVED)
    keys = [solved, columns.position, columns.position[solved]]
    keys += map(columns.numbers, ("best", "evaluations", "seconds"))
    if not is_numbered:  # a metric of few values is a setting, whose change is the very drift
        metrics = (each for each in columns.metrics.values() if each.dtype != object)
        keys += (each for each in metrics if len(np.unique(each)) > _MOST_SETTINGS)
    is_grouped = 0 < np.count_nonzero(np.diff(columns.outcome)) < len(np.unique(columns.outcome))
    return bool(is_grouped) or any(_is_sorted(key[~np.isnan(key)]) for key in keys)


def _counts_since(columns: Columns, as_proposed: bool, runs: int) -> Counts:
    later = columns.take(slice(runs, None))
    if not as_proposed:
        return later.counts()
    counts = Counts()
    for record in later.records():
        Ending.as_proposed(record).add_to(counts)
    return counts


def _milestones(columns: Columns) -> list[int]:
    """Each is due when the runs have grown enough, and one of them since had the usual cap."""
    is_usual = ~(columns.numbers("audit") > 0) | ~np.isnan(columns.numbers("audit_rate"))
    usual, milestones = np.flatnonzero(is_usual) + 1, [0]
    while (row := usual.searchsorted(milestones[-1], "right")) < len(usual):
        milestones.append(max(int(usual[row]), math.ceil(milestones[-1] * MILESTONE_GROWTH)))
    return milestones[1:]

"""What the warnings rest on, in one form for a campaign and for runs read from anywhere."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from stopgen._criteria.criterion import StoppingCriterion
from stopgen._persistence.ledger import MILESTONE_GROWTH
from stopgen._persistence.snapshot import Snapshot
from stopgen._runs.breaks import BROKEN, Breaks
from stopgen._runs.columns import OUTCOMES, Columns
from stopgen._runs.evidence import Ending
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._statistics.counts import Counts
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.types import Floats, Ints


@dataclass(frozen=True)
class StartOrder:
    """The runs that started before the oldest one in flight.

    Attributes:
        milestones: The numbers of runs after which they may be split in two.
        since: Gives the counts of the runs after one of those.
        is_assumed: Whether the order is only that of a table's rows or of some files' names.
    """

    runs: int
    counts: Counts
    milestones: Sequence[int]
    since: Callable[[int], Counts]
    is_assumed: bool = False


@dataclass(frozen=True)
class Facts:
    """Sums over one set-up's runs. `broken` holds those that crashed or got lost."""

    criterion: StoppingCriterion
    estimates: Estimates
    outcomes: Counter[Outcome]
    broken: Counts
    breaks: Breaks
    start_order: StartOrder


def facts_of_campaign(snapshot: Snapshot, estimates: Estimates) -> Facts:
    totals, evidence = snapshot.totals, snapshot.evidence
    earlier = {milestone.runs: milestone.counts for milestone in snapshot.milestones}
    order = StartOrder(
        evidence.runs, evidence.counts, [*earlier], lambda runs: evidence.counts - earlier[runs]
    )
    criterion = snapshot.settings.criterion
    return Facts(criterion, estimates, totals.outcomes, totals.broken, totals.breaks, order)


def facts_of_runs(runs: RunSet, criterion: StoppingCriterion) -> Facts:
    columns = runs.columns
    by_code = np.bincount(columns.outcome, minlength=len(OUTCOMES)).tolist()
    outcomes = Counter(dict(zip(OUTCOMES, by_code, strict=True)))
    broken = columns.take(columns.ended_as(*BROKEN)).counts()
    return Facts(criterion, runs.estimates, outcomes, broken, Breaks.of(columns), _order_of(runs))


def is_observing(columns: Columns) -> bool:
    """Whether the latest run was only observed."""
    return bool((columns.numbers("proposed_cap")[-1:] >= 0).any())


def _order_of(runs: RunSet) -> StartOrder:
    """As the ledger has it, so that a report finds the drift that the summary does."""
    size, as_proposed = runs.columns.rows_before_any_in_flight(), is_observing(runs.columns)
    columns = runs.columns.take(slice(size))
    since = partial(_counts_since, columns, as_proposed)
    counts = runs.counts if size == len(runs) and not as_proposed else since(0)
    is_assumed = "reason" not in columns.optional  # a campaign gives each run one
    successes = columns.generation[columns.ended_as(Outcome.SOLVED)]
    milestones = [] if is_assumed and is_sorted(successes) else _milestones(columns)
    return StartOrder(size, counts, milestones, since, is_assumed)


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


def is_sorted(values: Floats | Ints) -> bool:
    """Whether they only rise or only fall, as in a table that someone has sorted."""
    rises, falls = (values[1:] > values[:-1]).any(), (values[1:] < values[:-1]).any()
    return bool(rises != falls)

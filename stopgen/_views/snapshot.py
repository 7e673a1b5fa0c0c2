"""Everything that a view shows, as plain figures."""

import math
import weakref
from dataclasses import dataclass

import numpy as np

from stopgen._analysis.common import criterion_for, evaluation_cost, evidence_of
from stopgen._campaign.journal import Journal
from stopgen._campaign.ledger import Milestone
from stopgen._campaign.summary import Summary
from stopgen._criteria.criterion import StoppingCriterion
from stopgen._readers.runs import Runs
from stopgen._statistics.cost import Cost
from stopgen._statistics.effort import KOZAS_Z, runs_needed
from stopgen._statistics.estimator import Estimator, estimator_of, fit_or_none
from stopgen._statistics.types import Floats, Interval, Ints

_MOST_POINTS, _MOST_BINS, _HISTORY_POINTS = 400, 40, 40


@dataclass(frozen=True, eq=False)
class Curves:
    """Each array has a value for each of `generation`, and NaN where there is none.

    `bin_share` is the share of all runs that first succeed from each of `bin_edges` to the next.
    """

    criterion: StoppingCriterion
    cap: int
    generation: Ints
    observed: Floats
    low: Floats
    high: Floats
    modelled: Floats
    observed_epsilon: Floats
    modelled_epsilon: Floats
    observed_effort: Floats
    modelled_effort: Floats
    effort_unit: str
    z: float
    bin_edges: Ints
    bin_share: Floats


@dataclass(frozen=True)
class Moment:
    """The estimates after so many runs, and the cap of that time."""

    runs: int
    cap: int
    success_rate: float | None
    success_rate_interval: Interval | None
    mu: float | None
    mu_interval: Interval | None
    sigma: float | None
    sigma_interval: Interval | None


@dataclass(frozen=True, eq=False)
class Snapshot:
    """`summary` is None for runs that come from a table or from logs."""

    summary: Summary | None
    curves: Curves
    history: tuple[Moment, ...]


_MOMENTS: "weakref.WeakKeyDictionary[Milestone, dict[StoppingCriterion, Moment]]" = (
    weakref.WeakKeyDictionary()
)


def campaign_snapshot(summary: Summary, journal: Journal) -> Snapshot:
    """Its cost does not grow with the runs, as each moment of the history is fitted only once."""
    criterion = summary.criterion
    with journal.locked():
        estimator = estimator_of(journal.ledger.totals.counts.copy(), criterion.horizon)
        cost = journal.ledger.totals.costs.line()
        milestones = list(journal.ledger.milestones)
    history = []
    for milestone in milestones:
        known = _MOMENTS.setdefault(milestone, {})
        if criterion not in known:
            then = estimator_of(milestone.counts, criterion.horizon)
            known[criterion] = _moment(milestone.runs, milestone.cap, then, criterion.confidence)
        history.append(known[criterion])
    if (runs := summary.runs + summary.pilot_runs) > (history[-1].runs if history else 0):
        history.append(_moment(runs, summary.live_cap.cap, estimator, criterion.confidence))
    return Snapshot(
        summary, curves_of(estimator, criterion, summary.live_cap.cap, cost), tuple(history)
    )


def runs_curves(runs: Runs, z: float = KOZAS_Z, per_step: int | None = None) -> Curves:
    criterion = criterion_for(runs)
    cap = criterion._guarded.decide(evidence_of(runs)).cap
    return curves_of(runs.estimator, criterion, cap, evaluation_cost(runs, per_step), z)


def runs_history(runs: Runs, criterion: StoppingCriterion | None = None) -> tuple[Moment, ...]:
    """The runs in their order, with the standalone cap that each beginning of them supports."""
    criterion, history = criterion or criterion_for(runs), []
    ended = runs._columns.rows_before_any_in_flight()
    for count in (
        np.unique(np.geomspace(1, ended, _HISTORY_POINTS).round().astype(int)) if ended else ()
    ):
        then = estimator_of(runs._columns.take(slice(count)).counts(), runs.horizon)
        history.append(
            _moment(int(count), criterion._guarded.decide(then).cap, then, criterion.confidence)
        )
    return tuple(history)


def curves_of(
    estimator: Estimator,
    criterion: StoppingCriterion,
    cap: int,
    evaluations: Cost | None,
    z: float = KOZAS_Z,
) -> Curves:
    table, horizon, fit = estimator._table, criterion.horizon, fit_or_none(estimator)
    last_success = int(table.event_generations[-1]) if table.successes else 0
    # Most points go where the successes are, which may be a sliver of the horizon.
    spans = (np.linspace(0, end, _MOST_POINTS // 2) for end in (last_success, horizon))
    generation = np.union1d(*(np.ceil(span).astype(np.int64) for span in spans))
    known = np.where(table.knows(horizon) | (generation <= table.reach), 1, np.nan)
    observed = table.probability(generation) * known
    low, high = table.band(generation, criterion.confidence)
    modelled = fit._probabilities(generation) if fit else np.full(len(generation), np.nan)
    spent = (evaluations or Cost(1, 1)).through(generation)

    def epsilon(solved: Floats) -> Floats:
        whole = solved[-1] if criterion.error == "relative" else 1.0
        return 1 - solved / (whole or np.nan)

    def effort(solved: Floats) -> Floats:
        return runs_needed(np.where(solved > 1e-12, solved, np.nan), z) * spent

    bins = min(_MOST_BINS, max(8, 2 * math.isqrt(table.successes)))
    width = math.ceil((last_success + 1) / bins)
    edges = np.arange(0, last_success + 1 + width, width)
    return Curves(
        criterion,
        cap,
        generation,
        observed,
        low * known,
        high * known,
        modelled,
        epsilon(observed),
        epsilon(modelled),
        effort(observed),
        effort(modelled),
        "evaluations" if evaluations else "generations",
        z,
        edges,
        np.diff(table.probability(edges - 1)),
    )


def _moment(runs: int, cap: int, estimator: Estimator, confidence: float) -> Moment:
    fit, rate = fit_or_none(estimator, confidence=confidence), estimator.success_rate
    return Moment(
        runs,
        cap,
        rate,
        None if rate is None else estimator.success_rate_interval(confidence),
        fit.mu if fit else None,
        fit.mu_interval if fit else None,
        fit.sigma if fit else None,
        fit.sigma_interval if fit else None,
    )

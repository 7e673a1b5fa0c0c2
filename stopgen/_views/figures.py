"""Everything that a view shows, as plain figures."""

import math
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from stopgen._analysis.common import criterion_for, evaluation_cost, evidence_of
from stopgen._criteria.criterion import StoppingCriterion, safe_cap
from stopgen._criteria.decision import Decision
from stopgen._criteria.goals.keep import stated_epsilon
from stopgen._criteria.terms import unit_of
from stopgen._persistence.ledger import Milestone
from stopgen._persistence.snapshot import Snapshot
from stopgen._runs.run_set import RunSet
from stopgen._statistics.cost import Cost
from stopgen._statistics.effort import KOZAS_Z, runs_needed
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.fit import modelled_probabilities
from stopgen._statistics.types import Floats, Interval, Ints
from stopgen._summary.summary import Summary
from stopgen._units import IN_UNIT, LOG_OF_UNIT, Position, Unit, in_public_unit
from stopgen._views.result_figures import ResultSeries, result_series

_MOST_POINTS, _MOST_BINS, _HISTORY_POINTS, _STATED_POINTS = 400, 40, 40, 60


@dataclass(frozen=True, eq=False)
class Series:
    """Each array has a value for each of `generation`, and NaN where there is none.

    `bin_share` is the share of all runs that first succeed from each of `bin_edges` to the next.
    With `has_stops`, what is observed includes the estimated successes of stopped runs, and
    `highest_epsilon` is the ε if as many of those came late as is plausible. Positions are in the
    `unit` that users see.
    """

    criterion: StoppingCriterion
    cap: Position
    generation: Annotated[Ints, IN_UNIT]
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
    bin_edges: Annotated[Ints, IN_UNIT]
    bin_share: Floats
    has_stops: bool
    highest_epsilon: Floats
    unit: Unit = Unit.GENERATIONS

    @property
    def step(self) -> float:
        """From one position that a run can have to the next."""
        return float(Unit.named(self.unit).shown(1))


@dataclass(frozen=True)
class Moment:
    """The estimates after so many runs, the cap of that time, and the share stopped so far.

    `cap` is a cap only if the runs since the moment before were `is_capped`. They were not if it
    is the horizon, or if all were pilot runs, which this campaign never capped.
    """

    runs: int
    cap: Position
    success_rate: float | None
    success_rate_interval: Interval | None
    mu: Annotated[float | None, LOG_OF_UNIT]
    mu_interval: Annotated[Interval | None, LOG_OF_UNIT]
    sigma: float | None
    sigma_interval: Interval | None
    share_stopped: float
    is_capped: bool
    is_pilot: bool = False


@dataclass(frozen=True, eq=False)
class StatedEpsilon:
    """The ε that stopgen would state for a cap at each `generation`, and its `decisions`.

    If it `is_cautious`, it allows for a late success that no run has shown yet.
    """

    generation: Ints
    epsilon: Floats
    decisions: tuple[Decision, ...]
    is_cautious: bool


@dataclass(frozen=True, eq=False)
class Figures:
    """`summary` is None for runs that come from a table or from logs.

    Without a target, `results` takes the place of `curves` and `history`.
    """

    summary: Summary | None
    curves: Series | None
    history: tuple[Moment, ...]
    results: ResultSeries | None = None
    stated: StatedEpsilon | None = None


_MOMENTS: "weakref.WeakKeyDictionary[Milestone, dict[StoppingCriterion, Moment]]" = (
    weakref.WeakKeyDictionary()
)


def campaign_figures(summary: Summary, snapshot: Snapshot) -> Figures:
    """What to show of a campaign. Each moment of its history is fitted only once."""
    criterion = snapshot.settings.criterion
    if summary.results and snapshot.finals is not None:
        results = result_series(snapshot.finals, summary.results.direction, criterion.horizon)
        return Figures(summary, None, (), results)
    estimates = Estimates(snapshot.totals.counts, criterion.horizon)
    cost = snapshot.totals.costs.line()
    cap, history = unit_of(criterion).checked("cap", summary.live_cap.cap), []
    for milestone in snapshot.milestones:
        known = _MOMENTS.setdefault(milestone, {})
        if criterion not in known:
            then = Estimates(milestone.counts, criterion.horizon)
            moment = _moment(milestone.runs, milestone.cap, then, criterion)
            known[criterion] = _of_pilot_runs(moment) if milestone.is_pilot else moment
        history.append(known[criterion])
    if (runs := summary.runs + summary.pilot_runs) > (history[-1].runs if history else 0):
        now = _moment(runs, cap, estimates, criterion)
        if summary.observe:  # milestones hold the stops as proposed
            proposed = Estimates(snapshot.evidence.counts, criterion.horizon)
            now = replace(now, share_stopped=_share_stopped(proposed))
        history.append(now if summary.runs else _of_pilot_runs(now))
    curves = series_of(estimates, criterion, cap, cost)
    evidence = Estimates(snapshot.evidence.counts, criterion.horizon)
    stated = stated_for(criterion, evidence, [summary.live_cap, summary.standalone_cap])
    return Figures(summary, curves, tuple(history), None, stated)


def stated_for(
    criterion: StoppingCriterion, evidence: Estimates, decisions: Iterable[Decision]
) -> StatedEpsilon | None:
    """The curve on which these decisions, as users see them, lie. None if they state no ε."""
    unit, stating = unit_of(criterion), {d.cap: d for d in decisions if d.reason.startswith("ε")}
    if not stating:
        return None
    caps = [unit.checked("cap", cap) for cap in stating]
    if criterion.goal != "keep" or criterion.method == "curves":  # its one cap is the standalone
        criterion = replace(criterion, goal="keep", method="guarded")
    last = min(criterion.horizon - 1, 2.5 * max(caps))
    around_caps = np.maximum([*caps, *np.subtract(caps, 1)], 0)  # where it often drops
    generation = np.union1d(np.linspace(0, last, _STATED_POINTS).astype(np.int64), around_caps)
    epsilon = np.array([stated_epsilon(criterion, evidence, cap) for cap in generation.tolist()])
    is_cautious = criterion.method == "guarded" and criterion.error == "relative"
    return StatedEpsilon(unit.shown(generation), epsilon, tuple(stating.values()), is_cautious)


def runs_series(runs: RunSet, z: float = KOZAS_Z, per_step: int | None = None) -> Series:
    criterion = criterion_for(runs)
    cap = safe_cap(criterion, evidence_of(runs)).cap
    return series_of(runs.estimates, criterion, cap, evaluation_cost(runs, per_step), z)


def runs_history(runs: RunSet, criterion: StoppingCriterion | None = None) -> tuple[Moment, ...]:
    """The runs in their order, with the standalone cap that each beginning of them supports."""
    criterion, history = criterion or criterion_for(runs), []
    ended = runs.columns.rows_before_any_in_flight()
    for count in (
        np.unique(np.geomspace(1, ended, _HISTORY_POINTS).round().astype(int)) if ended else ()
    ):
        then = Estimates(runs.columns.take(slice(count)).counts(), runs.horizon)
        history.append(_moment(int(count), safe_cap(criterion, then).cap, then, criterion))
    return tuple(history)


def series_of(
    estimates: Estimates,
    criterion: StoppingCriterion,
    cap: int,
    evaluations: Cost | None,
    z: float = KOZAS_Z,
) -> Series:
    table, horizon, fit = estimates.table, criterion.horizon, estimates.fit_or_none()
    last_success = int(table.event_generations[-1]) if table.successes else 0
    # Most points go where the successes are, which may be a sliver of the horizon.
    spans = (np.linspace(0, end, _MOST_POINTS // 2) for end in (last_success, horizon))
    generation = np.union1d(*(np.ceil(span).astype(np.int64) for span in spans))
    known = np.where(table.knows(horizon) | (generation <= table.reach), 1, np.nan)
    observed = table.probability(generation) * known
    low, high = table.band(generation, criterion.confidence)
    modelled = modelled_probabilities(fit, generation) if fit else np.full(len(generation), np.nan)
    latest = table.at_level(criterion.confidence, "latest") if table.at_level else table
    unit = unit_of(criterion)
    cost, cost_unit = (evaluations, "evaluations") if evaluations else (Cost(1, 1), "generations")
    if unit is not Unit.GENERATIONS:  # a run's position is then its cost
        cost, cost_unit = Cost(0, unit.shown(1)), str(unit.public)
    spent = cost.through(generation)

    def epsilon(solved: Floats) -> Floats:
        whole = solved[-1] if criterion.error == "relative" else 1.0
        return 1 - solved / (whole or np.nan)

    def effort(solved: Floats) -> Floats:
        return runs_needed(np.where(solved > 1e-12, solved, np.nan), z) * spent

    bins = min(_MOST_BINS, max(8, 2 * math.isqrt(table.successes)))
    width = math.ceil((last_success + 1) / bins)
    edges = np.arange(0, last_success + 1 + width, width)
    series = Series(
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
        cost_unit,
        z,
        edges,
        np.diff(table.probability(edges - 1)),
        table.at_level is not None,
        np.maximum(epsilon(latest.probability(generation)), epsilon(observed)),
        unit,
    )
    return in_public_unit(series, unit)


def _share_stopped(estimates: Estimates) -> float:
    return estimates.counts.stops.stopped.total() / max(estimates.runs, 1)


def _of_pilot_runs(moment: Moment) -> Moment:
    return replace(moment, is_capped=False, is_pilot=True)


def _moment(runs: int, cap: int, estimates: Estimates, criterion: StoppingCriterion) -> Moment:
    confidence = criterion.confidence
    fit, rate = estimates.fit_or_none(confidence=confidence), estimates.success_rate
    moment = Moment(
        runs,
        cap,
        rate,
        None if rate is None else estimates.success_rate_interval(confidence),
        fit.mu if fit else None,
        fit.mu_interval if fit else None,
        fit.sigma if fit else None,
        fit.sigma_interval if fit else None,
        _share_stopped(estimates),
        cap < criterion.horizon,
    )
    return in_public_unit(moment, unit_of(criterion))

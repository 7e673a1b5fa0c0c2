"""The numbers behind the charts, of a bounded size. `/snapshot.json` gives them as they are."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any
from weakref import WeakKeyDictionary

import numpy as np

from stopgen._criteria.criterion import StoppingCriterion, safe_cap, stated_epsilon, unit_of
from stopgen._criteria.policy import Decision
from stopgen._curves.curve import SIGN, Direction
from stopgen._measures.effort import cost_and_unit
from stopgen._measures.facts import CampaignFacts, Facts, RunFacts, criterion_for, loop_end
from stopgen._measures.support import support_of
from stopgen._persistence.ledger import Milestone, Snapshot
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._statistics.effort import KOZAS_Z, Cost, runs_needed
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.fit import modelled_probabilities
from stopgen._statistics.types import Bools, Floats, Interval, Ints
from stopgen._summary.summary import Summary
from stopgen._units import IN_UNIT, LOG_OF_UNIT, Position, Unit, in_public_unit

_SUCCESS_POINTS, _SUCCESS_BINS, _HISTORY_POINTS, _STATED_POINTS = 400, 40, 40, 60
_RESULT_POINTS, _RESULT_BINS = 1000, 30


@dataclass(frozen=True, eq=False)
class SuccessSeries:
    """When runs succeed. Each array has a value for each of `generation`, or NaN.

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
class ResultSeries:
    """The finished runs in start order. Of many, the arrays by `run` hold an even sample.

    Positions are in the unit that users see.

    Attributes:
        run: The run's number among them, from 1. Every run that set a record is there.
        fitness, best_so_far: Its result, and the best up to it. NaN where there is none.
        generation, is_stopped: Where it ended, and whether a rule or a cap ended it. If the runs
            were only `observed`, these say what would have been.
        share_stopped: The share of such runs up to it.
        bin_edges, bin_stopped, bin_others: A histogram of all the results. Wild ones would flatten
            it, so those that are `beyond` it are only counted.
    """

    direction: Direction | None
    horizon: Position
    observed: bool
    run: Ints
    fitness: Floats
    best_so_far: Floats
    generation: Annotated[Floats, IN_UNIT]
    is_stopped: Bools
    share_stopped: Floats
    bin_edges: Floats
    bin_stopped: Ints
    bin_others: Ints
    beyond: int


@dataclass(frozen=True, eq=False)
class ShownRuns:
    """The runs that a view shows, alike for a campaign and for runs that were read whole.

    Attributes:
        facts: What the estimates rest on.
        own_facts: What gives the outcomes and the results. It differs in a report on a campaign,
            whose `facts` count pilot runs too, and may go by another ε.
        decisions: The caps, as users see them. The charts mark the first.
        history: Works out that series, which takes time.
        summary: None for runs that come from a table or from logs.
        cost, z: A run's evaluations, if they are known, and the chance for Koza's effort.
    """

    facts: Facts
    own_facts: Facts
    decisions: tuple[Decision, ...]
    history: Callable[[], list[Moment]]
    summary: Summary | None = None
    cost: Cost | None = None
    z: float = KOZAS_Z

    @property
    def unit(self) -> Unit:
        """The one that users see."""
        return self.facts.unit.public

    @property
    def horizon(self) -> float:
        """In that unit."""
        horizon: float = self.facts.unit.shown(self.facts.criterion.horizon)
        return horizon


def shown_campaign(summary: Summary, snapshot: Snapshot) -> ShownRuns:
    facts, caps = CampaignFacts(snapshot), (summary.live_cap, summary.standalone_cap)
    cost = snapshot.totals.costs.line()
    return ShownRuns(facts, facts, caps, lambda: _campaign_history(summary, facts), summary, cost)


def shown_runs(runs: RunSet, **options: float) -> ShownRuns:
    """`options` are those of the criterion by which the runs get their standalone cap."""
    facts = RunFacts(runs, criterion_for(runs, **options))
    cap = in_public_unit(safe_cap(facts.criterion, facts.evidence), runs.unit)
    return ShownRuns(facts, facts, (cap,), lambda: _runs_history(runs, facts))


def success_series(runs: ShownRuns) -> SuccessSeries:
    criterion, estimates, unit = runs.facts.criterion, runs.facts.estimates, runs.facts.unit
    table, horizon = estimates.table, criterion.horizon
    last_success = int(table.event_positions[-1]) if table.successes else 0
    # Most points go where the successes are, which may be a sliver of the horizon.
    spans = (np.linspace(0, end, _SUCCESS_POINTS // 2) for end in (last_success, horizon))
    generation = np.union1d(*(np.ceil(span).astype(np.int64) for span in spans))
    knows_all = table.knows(horizon) and loop_end(estimates) is None
    known = np.where(knows_all | (generation <= min(table.reach, runs.facts.reach)), 1, np.nan)
    observed, low, high = known * np.array((support := support_of(runs.facts)).curve(generation))
    fit = estimates.fit_or_none() if support.is_sound else None
    modelled = modelled_probabilities(fit, generation) if fit else np.full(len(generation), np.nan)
    latest = table.at_level(criterion.confidence, "latest") if table.at_level else table
    cost, cost_unit = cost_and_unit(runs.facts, runs.cost)
    spent = cost.through(generation)

    def epsilon(solved: Floats) -> Floats:
        whole = solved[-1] if criterion.error == "relative" else 1.0
        return 1 - solved / (whole or np.nan)

    def effort(solved: Floats) -> Floats:
        return runs_needed(np.where(solved > 1e-12, solved, np.nan), runs.z) * spent

    bins = min(_SUCCESS_BINS, max(8, 2 * math.isqrt(table.successes)))
    width = math.ceil((last_success + 1) / bins)
    edges = np.arange(0, last_success + 1 + width, width)
    series = SuccessSeries(
        criterion,
        unit.checked("cap", runs.decisions[0].cap),
        generation,
        observed,
        low,
        high,
        modelled,
        epsilon(observed),
        epsilon(modelled),
        effort(observed),
        effort(modelled),
        cost_unit,
        runs.z,
        edges,
        np.diff(table.probability(edges - 1)),
        table.at_level is not None,
        np.maximum(epsilon(latest.probability(generation)), epsilon(observed)),
        unit,
    )
    return in_public_unit(series, unit)


def stated_series(runs: ShownRuns) -> StatedEpsilon | None:
    """The curve on which the runs' caps lie. None if they state no ε."""
    criterion, unit, evidence = runs.facts.criterion, runs.facts.unit, runs.facts.evidence
    if not (stating := {each.cap: each for each in runs.decisions if each.states_epsilon}):
        return None
    caps = [unit.checked("cap", cap) for cap in stating]
    if runs.summary is None or criterion.goal != "keep" or criterion.method == "curves":
        criterion = replace(criterion, goal="keep", method="guarded")  # as for a standalone cap
    last = min(criterion.horizon - 1, 2.5 * max(caps))
    around_caps = np.maximum([*caps, *np.subtract(caps, 1)], 0)  # where it often drops
    generation = np.union1d(np.linspace(0, last, _STATED_POINTS).astype(np.int64), around_caps)
    epsilon = np.array([stated_epsilon(criterion, evidence, g) for g in generation.tolist()])
    is_cautious = criterion.method == "guarded" and criterion.error == "relative"
    return StatedEpsilon(unit.shown(generation), epsilon, tuple(stating.values()), is_cautious)


_MOMENTS = WeakKeyDictionary[Milestone, dict[StoppingCriterion, Moment]]()


def _campaign_history(summary: Summary, facts: CampaignFacts) -> list[Moment]:
    """Each milestone is fitted only once, however often a view is refreshed."""
    criterion, history = facts.criterion, []
    for milestone in facts.snapshot.milestones:
        known = _MOMENTS.setdefault(milestone, {})
        if criterion not in known:
            then, cap = Estimates(milestone.counts, criterion.horizon), milestone.cap
            known[criterion] = _moment(milestone.runs, cap, then, criterion, milestone.is_pilot)
        history.append(known[criterion])
    if (runs := summary.runs + summary.pilot_runs) > (history[-1].runs if history else 0):
        cap = facts.unit.checked("cap", summary.live_cap.cap)
        now = _moment(runs, cap, facts.estimates, criterion, is_pilot=not summary.runs)
        if summary.observe:  # milestones hold the stops as proposed
            now = replace(now, share_stopped=_share_stopped(facts.evidence))
        history.append(now)
    return _borne_out(history, facts)


def _runs_history(runs: RunSet, facts: Facts) -> list[Moment]:
    """The runs in their order, with the standalone cap that each beginning of them supports."""
    if not (ended := runs.columns.rows_before_any_in_flight()):
        return []
    criterion, history = facts.criterion, []
    for count in np.unique(np.geomspace(1, ended, _HISTORY_POINTS).round().astype(int)).tolist():
        then = Estimates(runs.columns.take(slice(count)).counts(), runs.horizon)
        history.append(_moment(count, safe_cap(criterion, then).cap, then, criterion))
    return _borne_out(history, facts)


def _borne_out(history: list[Moment], facts: Facts) -> list[Moment]:
    """Without the estimates, if the runs bear no single figures."""
    if not facts.has_target or support_of(facts).is_sound:
        return history
    names = (name + end for name in ("success_rate", "mu", "sigma") for end in ("", "_interval"))
    unknown: dict[str, Any] = dict.fromkeys(names)
    return [replace(moment, **unknown) for moment in history]


def _moment(
    runs: int, cap: int, estimates: Estimates, criterion: StoppingCriterion, is_pilot: bool = False
) -> Moment:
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
        cap < criterion.horizon and not is_pilot,
        is_pilot,
    )
    return in_public_unit(moment, unit_of(criterion))


def _share_stopped(estimates: Estimates) -> float:
    return estimates.counts.stops.stopped.total() / max(estimates.runs, 1)


def result_series(facts: Facts) -> ResultSeries:
    finals, direction = facts.finals, facts.direction
    sign, fitness, ends = SIGN[direction or "min"], finals["fitness"], finals["position"]
    is_stopped = finals.ended_as(Outcome.STOPPED, Outcome.CAPPED)
    observed = bool(not is_stopped.any() and (finals["observed_end"] >= 0).any())
    if observed:
        is_stopped, ends = finals["observed_end"] < ends, np.fmin(finals["observed_end"], ends)
    best = sign * np.fmin.accumulate(sign * fitness)
    is_record = (fitness == best) & (best != np.append(np.nan, best[:-1]))
    rows = np.union1d(_sample(np.arange(len(best))), _sample(np.flatnonzero(is_record)))
    edges = _bin_edges(fitness[np.isfinite(fitness)], sign)
    stopped, others = (np.histogram(fitness[kind], edges)[0] for kind in (is_stopped, ~is_stopped))
    series = ResultSeries(
        direction,
        facts.criterion.horizon,
        observed,
        rows + 1,
        fitness[rows],
        best[rows],
        ends[rows],
        is_stopped[rows],
        is_stopped.cumsum()[rows] / (rows + 1),
        edges,
        stopped,
        others,
        int((~np.isnan(fitness)).sum() - stopped.sum() - others.sum()),
    )
    return in_public_unit(series, facts.unit)


def _sample(rows: Ints) -> Ints:
    """Evenly spaced, with the first and the last."""
    places = np.linspace(0, len(rows) - 1, min(len(rows), _RESULT_POINTS))
    return np.take(rows, places.round().astype(np.int64))


def _bin_edges(fitness: Floats, sign: float) -> Floats:
    """From the best result to the worst that is no wild failure."""
    errors = np.clip(sign * fitness, -1e300, 1e300) if len(fitness) else np.zeros(1)
    best, most = errors.min(), np.quantile(errors, 0.75, method="lower")
    worst = errors[errors <= most + 3 * (most - best)].max() if most > best else errors.max()
    if worst - best <= 1e-9 * abs(best):
        return np.sort(sign * (best + np.array([-1, 1]) * (0.05 * abs(best) or 0.5)))
    bins = int(np.clip(2 * np.sqrt(len(errors)), 5, _RESULT_BINS))
    if (errors == errors.round()).all() and worst - best < 2**40:  # whole bins, or they form a comb
        width = np.ceil((worst - best + 1) / bins)
        return np.sort(sign * np.arange(best - 0.5, worst + width, width))
    return np.sort(sign * np.linspace(best, worst, bins + 1))

"""What the analyses share: their input, their criterion and the cost of a generation."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from stopgen import _checks
from stopgen._campaign.pilot import is_pilot_id
from stopgen._criteria.criterion import StoppingCriterion
from stopgen._criteria.decision import Decision
from stopgen._criteria.goals import goal_with
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._statistics.cost import Cost
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.life_table import LifeTable
from stopgen._summary.waiting import with_wait
from stopgen._summary.warnings import warnings_of
from stopgen._text import plural
from stopgen._units import Unit

_COST_TOLERANCE = 0.1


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


def decided(runs: RunSet, decide: Callable[[Estimates], Decision]) -> Decision:
    """The decision on that evidence. Its reason names the run in flight, if that holds it up."""
    evidence, row = evidence_of(runs), runs.columns.rows_before_any_in_flight()
    awaited = next((record.id for record in runs.columns.take(slice(row, None)).records()), None)
    return with_wait(decide(evidence), awaited, evidence.successes, runs.estimates.successes)


def reach_of(runs: RunSet) -> int:
    """The horizon, or the furthest that enough runs went if caps kept them from it."""
    return runs.estimates.table.reach_within(runs.horizon)


def table_within_reach(runs: RunSet) -> LifeTable:
    """Without the thin tail, where one lucky run would look like certain success."""
    return runs.counts.successes(reach_of(runs))


def evaluation_cost(runs: RunSet, per_step: int | None = None) -> Cost | None:
    """From the sizes given, else from the evaluations recorded; None if there is neither."""
    if runs.unit is not Unit.GENERATIONS:
        if per_step is not None:
            raise ValueError("per_step (--per-step) is only for runs counted in generations")
        return Cost(0, 1) if runs.unit is Unit.EVALUATIONS else None
    if (first := runs.population) is None:
        if per_step is not None:
            raise ValueError(
                "per_step (--per-step) needs the initial population (--population) too"
            )
        return runs.columns.costs("evaluations").line()
    return Cost(
        first, first if per_step is None else _checks.whole("per_step", per_step, minimum=1)
    )


def cost_and_unit(runs: RunSet, evaluations: Cost | None) -> tuple[Cost, str]:
    """What a run costs up to a position, and in what: exactly, unless it counts generations."""
    if runs.unit is not Unit.GENERATIONS:
        return Cost(0, runs.unit.shown(1)), str(runs.unit.public)
    return (evaluations, "evaluations") if evaluations else (Cost(1, 1), "generations")


class Budget(NamedTuple):
    """So much compute, and what a run costs in the same unit."""

    amount: float
    unit: str
    cost: Cost


def budget_of(
    runs: RunSet,
    cost: Cost | None,
    evaluations: float | None,
    seconds: float | None,
    generations: float | None,
) -> Budget | None:
    """The one budget that the user gave, if any. `cost` is in evaluations."""
    if sum(amount is not None for amount in (evaluations, seconds, generations)) > 1:
        raise ValueError("give a budget of evaluations, of seconds or of generations: only one")
    if runs.unit is not Unit.GENERATIONS:
        cost, unit = cost_and_unit(runs, None)
        given = {"evaluations": evaluations, "seconds": seconds, "generations": generations}
        if (amount := given.pop(unit)) is not None:
            return Budget(_checks.positive(f"budget_{unit}", amount), unit, cost)
        for other in (name for name, amount in given.items() if amount is not None):
            raise ValueError(
                f"these runs count {unit}: give the budget in those, or --unit {other}"
            )
        return None
    if generations is not None:
        return Budget(
            _checks.positive("budget_generations", generations), "generations", Cost(1, 1)
        )
    if evaluations is not None:
        if cost is None:
            raise ValueError("these runs record no evaluations: give population= (--population)")
        return Budget(_checks.positive("budget_evaluations", evaluations), "evaluations", cost)
    if seconds is None:
        return None
    if (pace := runs.columns.costs("seconds").mean()) is None:
        raise ValueError("these runs record no times: give the budget in evaluations")
    return Budget(_checks.positive("budget_seconds", seconds), "seconds", pace)


def cost_warning(runs: RunSet, cost: Cost | None) -> Iterator[str]:
    """If the recorded evaluations make no sense, or are not what the sizes given imply."""
    if runs.unit is not Unit.GENERATIONS:
        return
    sums = runs.columns.costs("evaluations")
    if sums.is_flat():
        yield (
            "The recorded evaluations do not grow with the generation. If runs went on after their "
            "success, they overstate what it cost: leave that column out, and give --population."
        )
    if runs.population is None or cost is None or not sums.runs:
        return
    given, recorded = float(cost.through(sums.t / sums.runs - 1)), sums.c / sums.runs
    if abs(given - recorded) > _COST_TOLERANCE * recorded:
        yield (
            f"By the population given, a run costs {given:,.0f} evaluations on average, but these "
            f"recorded {recorded:,.0f}. Effort and budgets go by the population, and ERT by the "
            "records. To use the records alone, leave out --population."
        )


def missing_values_warning(name: str, missing: int, finished: int) -> Iterator[str]:
    if missing:
        yield f"{name} leaves out {missing:,} of {plural(finished, 'finished run')}, which lack it."


def headline(name: str, runs: int, successes: int, horizon: int, unit: Unit) -> str:
    return f"{name}: {runs_in_words(runs, successes, horizon, unit)}"


def runs_in_words(runs: int, successes: int, horizon: int, unit: Unit) -> str:
    return f"{plural(runs, 'run')}, {successes:,} solved, horizon {unit.brief(horizon)}"


def pilot_warning(runs: RunSet) -> Iterator[str]:
    if runs.criterion and (pilots := sum(map(is_pilot_id, runs.columns.optional.get("id", ())))):
        yield f"These include {plural(pilots, 'pilot run')}."


def cap_note(reason: str) -> str:
    """The reason for a cap as a sentence. One that says there is none needs no label."""
    return f"N{reason[1:]}." if reason.startswith("no cap") else f"Cap: {reason}."


def _grounds(runs: RunSet) -> str:
    """What the figures know of the runs that were stopped."""
    stops = runs.counts.stops
    grounds = ["the risk that the rules stated"] * any(f.risk_of_stopped for f in stops.by_rule())
    if audits := stops.went_on.total():
        grounds.append(plural(audits, "audit run"))
    if not grounds:
        return "No audit run has gone past a stop, so nothing shows what they would have found."
    return (
        "Rates, fits and efforts estimate what they would be without those stops, going by "
        f"{' and '.join(grounds)}."
    )


def stops_note(runs: RunSet) -> Iterator[str]:
    if stopped := runs.counts.stops.stopped.total():
        yield f"Stopped by their fitness: {plural(stopped, 'run')}. {_grounds(runs)}"


def data_warnings(runs: RunSet, epsilon: float) -> list[str]:
    """What a summary says in its rows about how these runs ended, and then its warnings."""
    notes, unit = [*stops_note(runs)], runs.unit
    if running := int(runs.columns.ended_as(Outcome.RUNNING).sum()):
        notes.append(f"Still in flight, and censored where they stand: {plural(running, 'run')}.")
    if (reach := reach_of(runs)) < runs.horizon:
        notes.append(
            f"Too few runs went past {unit.at(reach)} to show what happens up to the horizon of "
            f"{unit.brief(runs.horizon)}, so the figures leave that out. See also --horizon "
            f"{unit.shown(reach)}."
        )
    return [*notes, *pilot_warning(runs), *warnings_of(runs, criterion_for(runs, epsilon=epsilon))]

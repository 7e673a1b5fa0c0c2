"""What the analyses share: their input, their criterion and the cost of a generation."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from stopgen import _checks
from stopgen._campaign.health import crash_warning, slip_warnings, with_failures
from stopgen._campaign.pilot import is_pilot_id
from stopgen._campaign.record import Outcome
from stopgen._criteria.criterion import StoppingCriterion
from stopgen._criteria.decision import plural
from stopgen._readers.runs import Runs
from stopgen._statistics.cost import Cost
from stopgen._statistics.estimator import Estimator, estimator_of
from stopgen._statistics.life_table import LifeTable

_COST_TOLERANCE = 0.1


def criterion_for(runs: Runs, **options: Any) -> StoppingCriterion:
    """The options given, and for the others the campaign's own or the defaults."""
    horizon, own = max(runs.horizon, 1), runs._criterion
    given = {name: value for name, value in options.items() if value is not None}
    if own is None:
        return StoppingCriterion(horizon=horizon, **given)
    return replace(own, horizon=horizon, min_cap=min(own.min_cap, horizon), **given)


def evidence_of(runs: Runs) -> Estimator:
    """The runs that started before the oldest one in flight, which is all a cap may rest on."""
    if (ended := runs._columns.rows_before_any_in_flight()) == len(runs):
        return runs.estimator
    return estimator_of(runs._columns.take(slice(ended)).counts(), runs.horizon)


def reach_of(runs: Runs) -> int:
    """The horizon, or the furthest that enough runs went if caps kept them from it."""
    return runs.estimator._table.reach_within(runs.horizon)


def table_within_reach(runs: Runs) -> LifeTable:
    """Without the thin tail, where one lucky run would look like certain success."""
    return runs._counts.successes(reach_of(runs))


def evaluation_cost(runs: Runs, per_step: int | None = None) -> Cost | None:
    """From the sizes given, else from the evaluations recorded; None if there is neither."""
    if (first := runs._population) is None:
        if per_step is not None:
            raise ValueError(
                "per_step (--per-step) needs the initial population (--population) too"
            )
        return runs._columns.costs("evaluations").line()
    return Cost(
        first, first if per_step is None else _checks.whole("per_step", per_step, minimum=1)
    )


def cost_warning(runs: Runs, cost: Cost | None) -> Iterator[str]:
    """If the recorded evaluations make no sense, or are not what the sizes given imply."""
    sums = runs._columns.costs("evaluations")
    if sums.is_flat():
        yield (
            "The recorded evaluations do not grow with the generation. If runs went on after their "
            "success, they overstate what it cost: leave that column out, and give --population."
        )
    if runs._population is None or cost is None or not sums.runs:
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


def success_rate_if_crashes_fail(runs: Runs, epsilon: float) -> float | None:
    crashes = _crashes(runs, epsilon)
    return None if crashes is None else with_failures(*crashes)


def _crashes(runs: Runs, epsilon: float) -> tuple[Estimator, int] | None:
    """The other runs and the number crashed or lost, if those exceed ε of all runs."""
    broken = runs._columns.ended_as(Outcome.CRASHED, Outcome.LOST)
    if broken.sum() <= epsilon * len(runs):
        return None
    return estimator_of(runs._columns.take(~broken).counts(), runs.horizon), int(broken.sum())


def headline(name: str, runs: int, successes: int, horizon: int) -> str:
    return f"{name}: {plural(runs, 'run')}, {successes:,} solved, horizon {horizon}"


def data_warnings(runs: Runs, epsilon: float) -> list[str]:
    """What anyone who quotes figures from these runs should know."""
    columns, warnings = runs._columns, [*runs.warnings, *slip_warnings(runs.estimator)]
    if running := int(columns.ended_as(Outcome.RUNNING).sum()):
        warnings.append(
            f"Still in flight, and censored where they stand: {plural(running, 'run')}."
        )
    if (reach := reach_of(runs)) < runs.horizon:
        warnings.append(
            f"Too few runs went past generation {reach} to show what happens up to the horizon of "
            f"{runs.horizon}, so the figures leave that out. See also --horizon {reach}."
        )
    if runs._criterion and (pilots := sum(map(is_pilot_id, columns.optional.get("id", ())))):
        warnings.append(f"These include {plural(pilots, 'pilot run')}.")
    if crashes := _crashes(runs, epsilon):
        warnings.append(crash_warning(*crashes, len(runs)))
    return warnings

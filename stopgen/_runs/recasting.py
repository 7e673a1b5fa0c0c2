"""Runs as they would have been under another horizon, target or unit."""

from dataclasses import replace

import numpy as np

from stopgen._curves.costs import amount_at, best_possible_at, recounted
from stopgen._curves.curve import SIGN, Curve, Direction, amounts_at_points, cut_at
from stopgen._errors import InputError
from stopgen._runs.breaks import at_pace
from stopgen._runs.columns import CODE, OUTCOMES, Column, Columns
from stopgen._runs.record import AT_BOTH_ENDS, Outcome, old_solved_late
from stopgen._runs.run_set import RunSet
from stopgen._statistics.effort import Cost, CostSums
from stopgen._statistics.types import Bools, Floats, Ints
from stopgen._text import plural, printable
from stopgen._units import Unit, milliseconds

NEVER = np.iinfo(np.int64).max  # the position of success of a run that had none

EQUAL_COSTS = 1.05  # up to this ratio, as the evaluations of a generation vary by chance

_OPTIONAL_AT_BOTH_ENDS = [name for name in AT_BOTH_ENDS if name not in ("outcome", "position")]
_LIMITS = "budget", "proposed_cap", "proposed_stop", "resumed_from", "earlier_horizon"


def at_their_ends(old: Columns) -> Columns:
    """The whole of each run that ran on, as if it had had no success."""
    ran_on, outcome = old.ran_on(), old.outcome.copy()
    for row in np.flatnonzero(ran_on):
        outcome[row] = CODE[Outcome(old.optional["last_outcome"][row])]
    optional = {name: c for name, c in old.optional.items() if not name.startswith("last_")}
    for name in optional.keys() & set(_OPTIONAL_AT_BOTH_ENDS):
        optional[name] = np.where(ran_on, old.numbers(f"last_{name}"), optional[name])
    return replace(old, outcome=outcome, position=old.last_positions(), optional=optional)


def _with_successes(ends: Columns, old: Columns, rows: Bools) -> Columns:
    """The reverse, for these rows: `ends` says where they got to, and `old` when they succeeded."""
    optional, names = dict(ends.optional), np.array([str(one) for one in OUTCOMES], dtype=object)
    optional["last_outcome"] = np.where(rows, names[ends.outcome], np.array(None))
    optional["last_position"] = np.where(rows, ends.position, np.nan)
    for name in _OPTIONAL_AT_BOTH_ENDS:
        optional[f"last_{name}"] = np.where(rows, ends.numbers(name), np.nan)
        optional[name] = np.where(rows, old.numbers(name), ends.numbers(name))
    return replace(
        ends,
        outcome=np.where(rows, old.outcome, ends.outcome),
        position=np.where(rows, old.position, ends.position),
        optional=optional,
    )


# Another horizon


def with_horizon(runs: RunSet, horizon: int) -> RunSet:
    """The runs as they would be under another horizon. Those that went past it are cut there."""
    old = runs.columns
    if old.ran_on().any():
        ends = with_horizon(replace(runs, columns=at_their_ends(old)), horizon)
        in_time = old.ran_on() & (old.position <= horizon)
        return replace(ends, columns=_with_successes(ends.columns, old, in_time))
    place = runs.unit.at(horizon)
    columns, warnings = _shortened(old, np.full(len(runs), horizon), f"runs cut at {place}", place)
    outcome = _outcomes_at(old, horizon)
    columns = _without_notes(columns, old.ended_as(Outcome.STOPPED) & (outcome != old.outcome))
    # A risk counts the successes up to its run's cap, and the prior needs that of every run.
    if ((old.cap > horizon) & ~np.isnan(old.numbers("stop_risk"))).any():
        columns = columns.without("stop_risk")
    columns = replace(columns, outcome=outcome, cap=np.minimum(old.cap, horizon))
    return replace(runs, horizon=horizon, columns=columns, warnings=(*runs.warnings, *warnings))


def _outcomes_at(old: Columns, horizon: int) -> Column:
    """A run that went past this horizon, or was cut off just there, has reached it."""
    was_ended = old.ended_as(Outcome.CAPPED, Outcome.BUDGET, Outcome.STOPPED)
    reached = (old.position > horizon) | (was_ended & (old.position == horizon))
    return np.where(reached, np.uint8(CODE[Outcome.HORIZON]), old.outcome)


def _without_notes(old: Columns, rows: Bools) -> Columns:
    """Drop what was noted of how these runs ended, as they now end otherwise."""
    blanks = {"note": np.array(None), "solved_late": np.array(np.nan)}
    stale = blanks.keys() & old.optional.keys()
    return old.with_fields({k: np.where(rows, blanks[k], old.optional[k]) for k in stale})


def _shortened(old: Columns, ends: Ints, cut_runs: str, after: str) -> tuple[Columns, list[str]]:
    """The runs, each ended by its position in `ends`, with warnings. Outcomes stay as they are.

    Args:
        cut_runs: Names the runs that end sooner, in a warning.
        after: Names their new end, likewise.
    """
    position = np.minimum(old.position, ends)
    cut, optional, warnings = position < old.position, dict(old.optional), []
    if "proposed_stop" in optional:  # a rule is not asked at a run's last generation
        stop = optional["proposed_stop"]
        optional["proposed_stop"] = np.where(stop >= ends, np.nan, stop)
    if not cut.any():
        return replace(old, optional=optional), []

    on_a_point = np.array([c is not None and p in c.generations for c, p in _cut(old, position)])
    if line := old.costs("evaluations").line():
        share = line.through(position[cut]) / line.through(old.position[cut])
        own = _spent_by(old, position, Unit.EVALUATIONS)
        evaluations = optional["evaluations"] = old.numbers("evaluations").astype(float)
        evaluations[cut] = np.where(np.isnan(own), evaluations[cut] * share, own).round()
        is_read = on_a_point.all() and not np.isnan(own).any()
        if not is_read and (np.abs(old.evaluations() - line.through(old.position)) > 0.5).any():
            warnings.append(f"The evaluations of {cut_runs} are estimates.")
    else:
        optional.pop("evaluations", None)
    # These are never estimated, as later generations may take far longer.
    for name, unit in ("seconds", Unit.MILLISECONDS), ("generation", Unit.GENERATIONS):
        if name in optional:
            own, optional[name] = _spent_by(old, position, unit), optional[name].astype(float)
            is_read = on_a_point.all() and not np.isnan(own).any()
            optional[name][cut] = unit.shown(own) if is_read else np.nan

    curves, best, possible = _read_from_curves(old, position)
    if "curve" in optional:
        optional["curve"], optional["best_possible"] = curves, possible
    has_lost_best = (np.isnan(best) & ~np.isnan(old.numbers("best"))).any()
    if has_lost_best:  # the rest would be a biased sample
        del optional["best"]
    elif "best" in optional:
        optional["best"] = best
        warnings += _thinning_warning(best[cut], possible[cut], cut_runs)
    if "solution" in optional:  # it stays only with the fitness that it has
        is_later = cut & (best != old.numbers("best"))
        optional["solution"] = np.where(is_later, np.array(None), optional["solution"])
    if old.metrics or has_lost_best:
        warnings.append(f"Metrics are left out, as they were measured after {after}.")
    return Columns(old.outcome, position, old.cap, optional), warnings


def _cut(old: Columns, position: Ints) -> list[tuple[Curve | None, int]]:
    """The curve and the new end of each run that now ends sooner."""
    curves = old.curves()
    return [(curves[row], int(position[row])) for row in np.flatnonzero(position < old.position)]


def _spent_by(old: Columns, position: Ints, unit: Unit) -> Floats:
    """What each of those runs had spent by then, going by its curve, or NaN."""
    return np.array([amount_at(c, unit, end) if c else np.nan for c, end in _cut(old, position)])


def _read_from_curves(old: Columns, position: Ints) -> tuple[Column, Column, Column]:
    """Each run's curve and best fitness at that position, and any better one that it may hide."""
    curves, best = np.array(old.curves(), dtype=object), old.numbers("best").copy()
    cut, possible = position < old.position, old.numbers("best_possible").copy()
    best[cut] = np.nan
    for row in np.flatnonzero(cut) if "curve" in old.optional else ():
        if (curve := curves[row]) is not None:
            end = int(position[row])
            curves[row], best[row] = cut_at(curve, end), curve.best_at(end)
            if best[row] != curve.best[-1]:  # else the doubt of an earlier cut remains
                hidden = best_possible_at(curve, end)
                possible[row] = np.nan if hidden == best[row] else hidden
    return curves, best, possible


def _thinning_warning(best: Floats, possible: Floats, cut_runs: str) -> list[str]:
    if np.isnan(gap := np.fmax.reduce(np.abs(possible - best), initial=np.nan)):
        return []
    return [f"As their curves were thinned, {cut_runs} may have been better by up to {gap:.3g}."]


# Another target, by the runs' curves


def meets(fitness: Floats, target: float, tolerance: float, direction: Direction) -> Bools:
    return fitness <= target + tolerance if direction == "min" else fitness >= target - tolerance


def directed(old: Columns, direction: Direction) -> Columns:
    """The runs, with the best so far in each curve that holds whatever its run reported."""
    curves = np.array(old.curves(), dtype=object)
    for row, curve in enumerate(curves):
        if curve and curve.direction is None:
            best = SIGN[direction] * np.fmin.accumulate(SIGN[direction] * curve.best)
            points = curve.generations, best, curve.median
            curves[row] = Curve(*points, direction, curve.resolution, costs=curve.costs)
    return old.with_fields({"curve": curves})


def lacking_curves(columns: Columns) -> Ints:
    """The runs that would need a curve. Among runs with curves, a failure may have had only NaN."""
    has_curve = np.array([curve is not None for curve in columns.curves()])
    lacks = ~has_curve & (columns.position >= 0)
    if has_curve.any():
        lacks &= columns.ended_as(Outcome.SOLVED) | ~np.isnan(columns.numbers("best"))
    return np.flatnonzero(lacks)


def first_successes(
    columns: Columns, target: float, tolerance: float, direction: Direction
) -> tuple[Ints, int]:
    """When each curve first meets the target, and the most by which thinning may show that late."""
    first, doubt = np.full(len(columns.outcome), NEVER), 0
    for row, curve in enumerate(columns.curves()):
        if curve and (met := meets(curve.best, target, tolerance, direction)).any():
            point = int(met.argmax())
            first[row] = curve.generations[point]
            gap = first[row] - (curve.generations[point - 1] if point else -1)
            doubt = max(doubt, min(curve.resolution, int(gap)) - 1)
    return first, doubt


def changed_by(old: Columns, first: Ints) -> Bools:
    """Which runs would end otherwise with these successes."""
    return np.asarray(((first != NEVER) != old.ended_as(Outcome.SOLVED)) | (first < old.position))


def solved_at(old: Columns, first: Ints) -> tuple[Columns, list[str]]:
    """The runs with these successes in place of their own, with warnings."""
    columns, warnings = _shortened(old, first, "runs that met the target sooner", "the successes")
    outcome = np.where(old.ended_as(Outcome.SOLVED), np.uint8(CODE[Outcome.HORIZON]), old.outcome)
    outcome[first != NEVER] = CODE[Outcome.SOLVED]
    columns = _without_notes(columns, changed_by(old, first))
    if ((old.numbers("seconds") > 0) & np.isnan(columns.numbers("seconds"))).any():
        warnings.append("The seconds of runs that met the target sooner are left out.")
    return replace(columns.without("stop_risk"), outcome=outcome), warnings


# Another unit, by what each run reported


def can_recount(runs: RunSet, unit: Unit) -> bool:
    """Whether every run that reported says how far it got in this unit."""
    return unit is runs.unit or not _lacking(runs, unit)


def recount(runs: RunSet, unit: Unit, horizon: int | None = None) -> RunSet:
    """The runs, with their positions in this unit, and their curves where those have its costs.

    Args:
        horizon: In the new unit. By default, as far as every full-length run got, so that no
            failure needs a guess.
    """
    if unit is runs.unit:
        return runs if horizon is None else with_horizon(runs, horizon)
    if lacking := _lacking(runs, unit):
        advice = ": give --population (population=)" * (unit is Unit.EVALUATIONS)
        raise InputError(
            f"{printable(runs.name)} cannot be counted in {unit.public}, as {lacking:,} of "
            f"{plural(len(runs), 'run')} recorded none{advice}"
        )
    ends, columns = whole_in(runs, unit).columns, _in_unit(runs, unit)
    is_whole = ends.ended_as(Outcome.HORIZON)
    if is_whole.any():
        shared = int(ends.position[is_whole].min())
    else:
        shared = max(int(ends.position.max(initial=1)), _horizon_by_pace(runs, unit))

    limit = max(shared, horizon or 0)
    late = columns.ended_as(Outcome.SOLVED) & (columns.position > limit)
    was_uncapped, ran_on = runs.columns.cap >= runs.horizon, runs.columns.ran_on()
    ends, on_fitness = _with_fitness_at(ends, limit, unit)
    ends, columns = (_within(part, limit, was_uncapped, shared) for part in (ends, columns))
    columns = _with_successes(ends, columns, ran_on & ~late) if ran_on.any() else ends
    warnings = (*runs.warnings, *(() if runs.has_target else on_fitness))
    if late.any():
        columns = columns.without("stop_risk")  # it counts those successes too
        if horizon is None:
            warnings += (
                f"The horizon is {unit.span(shared)}, which every full-length run reached. That "
                f"leaves out {plural(int(late.sum()), 'later success')}: see --horizon.",
            )
    criterion = runs.criterion and replace(
        runs.criterion, horizon=max(limit, 1), min_cap=0, unit=unit
    )
    result = replace(
        runs, horizon=limit, columns=columns, warnings=warnings, criterion=criterion, unit=unit
    )
    return result if horizon in (None, limit) else with_horizon(result, horizon or 0)


def whole_in(runs: RunSet, unit: Unit) -> RunSet:
    """Each run to its very end, counted in this unit. None is cut, and the horizon is left."""
    whole = replace(runs, columns=at_their_ends(runs.columns))
    if unit is runs.unit:
        return whole
    columns = _in_unit(whole, unit)
    if any(whole.columns.curves()):
        columns = columns.with_fields({"curve": _curves_in(whole, unit)})
    return replace(whole, columns=columns, unit=unit)


def slack(unit: Unit) -> float:
    """The share of a budget that counts as all of it, since whole generations never fill one."""
    return 1 if unit is Unit.GENERATIONS else 1 / EQUAL_COSTS


def amounts_of(runs: RunSet, unit: Unit) -> Floats:
    """How far each run got, or NaN."""
    columns = runs.columns
    if unit is Unit.MILLISECONDS:
        return np.asarray(milliseconds(columns.numbers("seconds")))
    if runs.unit is Unit.GENERATIONS:
        generations = columns.position.astype(float)
    else:
        generations = columns.numbers("generation")
    if unit is Unit.GENERATIONS:
        return generations
    recorded = columns.evaluations().astype(float)
    return np.where(np.isnan(recorded), (runs.population or np.nan) * (generations + 1), recorded)


def _curves_in(runs: RunSet, unit: Unit) -> Column:
    """Each run's curve, or None if nothing tells what its points cost."""
    curves, totals = np.full(len(runs), None), amounts_of(runs, unit)
    cost = _fixed_cost(runs) if (runs.unit, unit) == (Unit.GENERATIONS, Unit.EVALUATIONS) else None
    for row, curve in enumerate(runs.columns.curves()):
        if curve is not None:
            amounts = amounts_at_points(curve, unit)
            if cost and np.isnan(amounts[:-1]).all():
                amounts = np.round(cost.through(curve.generations))
            elif np.isnan(amounts[-1]):
                amounts[-1] = totals[row]
            curves[row] = recounted(curve, runs.unit, unit, np.minimum(amounts, totals[row]))
    return curves


def _fixed_cost(runs: RunSet) -> Cost | None:
    """The evaluations of every generation, if the user said or the runs' totals show them.

    Runs of one length show nothing, and a line can be drawn through any two lengths.
    """
    totals, ends = amounts_of(runs, Unit.EVALUATIONS), runs.columns.position
    totals, ends = totals[ends >= 0], ends[ends >= 0]
    sums, lengths = CostSums.of(ends, totals), len(np.unique(ends))
    costs = [Cost(runs.population, runs.population)] if runs.population else []
    costs += filter(None, [sums.mean(), sums.line()][: max(lengths - 1, 0)])
    return next((cost for cost in costs if (abs(cost.through(ends) - totals) < 0.5).all()), None)


def _with_fitness_at(old: Columns, horizon: int, unit: Unit) -> tuple[Columns, list[str]]:
    """The runs with the curve and the best fitness that they had at the horizon, and warnings."""
    curves, best, possible = _read_from_curves(old, np.minimum(old.position, horizon))
    lacks_curve = np.array([curve is None for curve in old.curves()], dtype=bool)
    own, place = old.numbers("best"), unit.at(horizon)
    best = np.where(lacks_curve & (slack(unit) * old.position <= horizon), own, best)
    if lost := int((lacks_curve & np.isnan(best) & ~np.isnan(own)).sum()):
        return old.without("best").without("curve"), [  # the rest would be a biased sample
            f"The final fitness is left out, as {plural(lost, 'run')} went past {place} and kept "
            f"no {unit.public} on a curve. Report them at each generation, or leave out --unit."
        ]
    fields = {
        name: new for name, new in (("curve", curves), ("best", best)) if name in old.optional
    }
    fields |= {"best_possible": possible} if "curve" in fields else {}
    return old.with_fields(fields), _thinning_warning(best, possible, f"runs cut at {place}")


def _lacking(runs: RunSet, unit: Unit) -> int:
    return int((np.isnan(amounts_of(runs, unit)) & (runs.columns.position >= 0)).sum())


def _horizon_by_pace(runs: RunSet, unit: Unit) -> int:
    """Where no run reached the horizon: the least that any would have got to by then."""
    whole = at_their_ends(runs.columns)
    uncapped = replace(whole, cap=np.full(len(runs), runs.horizon))
    reached = _in_unit(replace(runs, columns=uncapped), unit).cap[whole.position >= 0]
    return int(reached.min()) if len(reached) else 1


def _in_unit(runs: RunSet, unit: Unit) -> Columns:
    """Each run's end is what it reported. A limit that it never met goes by its own pace."""
    old, has_reported = runs.columns, runs.columns.position >= 0
    amounts = np.where(has_reported, np.nan_to_num(amounts_of(runs, unit)), 0)
    # A count of generations starts at 0, so it is one less than the work done.
    before, after = int(runs.unit is Unit.GENERATIONS), int(unit is Unit.GENERATIONS)
    pace = (amounts + after) / np.maximum(old.position + before, 1)

    def converted(limit: Column) -> Column:
        return np.asarray(np.maximum(np.round((limit + before) * pace) - after, 0))

    optional = {name: column for name, column in old.optional.items() if name != "curve"}
    optional |= {name: converted(optional[name]) for name in _LIMITS if name in optional}
    curves = old.curves()
    for name in optional.keys() & set(_LIMITS):  # one that it passed is on its curve
        for row in np.flatnonzero(old.optional[name] < old.position):
            if (curve := curves[row]) and (
                met := amount_at(curve, unit, old.optional[name][row])
            ) >= 0:
                optional[name][row] = round(met)
    if "abandoned" in optional:
        pairs = zip(optional["abandoned"], pace, strict=True)
        optional["abandoned"] = np.array([at_pace(*pair) for pair in pairs], dtype=object)
    if before:
        optional["generation"] = np.where(has_reported, old.position, np.nan)
    elif after:
        optional = {k: v for k, v in optional.items() if not k.endswith("generation")}
    outcome = old.outcome.copy()
    solved_late, notes = old.numbers("solved_late"), old.numbers("note")
    for row in np.flatnonzero(old.ended_as(Outcome.HORIZON)) if not before else ():
        if solved_late[row] > 0 or old_solved_late(notes[row]):
            outcome[row] = CODE[Outcome.SOLVED]  # it may be in time by the new unit
    cap = np.where(has_reported, converted(old.cap), 2**62).astype(np.int64)
    position = np.where(has_reported, amounts, -1).astype(np.int64)
    return Columns(outcome, position, cap, optional, old.metrics)


def _within(old: Columns, horizon: int, was_uncapped: Column, shared: int) -> Columns:
    """As in a live campaign, a run that went past the horizon ends there, and keeps its metrics."""
    cap = np.where(was_uncapped, np.maximum(old.cap, shared), old.cap)
    outcome, position = _outcomes_at(old, horizon), np.minimum(old.position, horizon)
    return replace(old, outcome=outcome, position=position, cap=np.minimum(cap, horizon))

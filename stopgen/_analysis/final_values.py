"""What each run measured by its end, and what it might have measured had nothing cut it short.

A run that was stopped, or that ended at the target, is measured early. The set-up that loses more
runs so would seem to differ where it does not, so each such value is only known to lie in a range.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from stopgen._analysis.common import criterion_for
from stopgen._analysis.equal_terms import slack
from stopgen._analysis.final_fitness import results_of
from stopgen._analysis.ranks import against_sample
from stopgen._analysis.report import metric_values
from stopgen._curves.curve import SIGN, Curve, Direction
from stopgen._curves.stakes import top_count
from stopgen._runs.finals import final_fitness
from stopgen._runs.record import Outcome
from stopgen._runs.recounting import amounts_of, recount
from stopgen._runs.run_set import RunSet
from stopgen._runs.shortening import at_their_ends
from stopgen._statistics.types import Bools, Floats, Interval, Ints
from stopgen._summary.without_target import finals_of
from stopgen._units import Unit


@dataclass(frozen=True, eq=False)
class FinalValues:
    """One element a run. All but `measured` are turned so that the lower value wins.

    Attributes:
        measured: As reported, or NaN for an unfinished run and one that lacks the value.
        score: What is ranked, if that is taken at face value.
        low, high: The limits of the score that the whole run would have had.
        is_estimated: Whether some were read from a curve at a cost that no report gave.
    """

    measured: Floats
    score: Floats
    low: Floats
    high: Floats
    is_estimated: bool = False

    @property
    def doubtful(self) -> int:
        return int((self.low < self.high).sum())

    def medians(self) -> tuple[float, float, float]:
        """That of the scores, and its limits."""
        with np.errstate(invalid="ignore"):  # midway between the infinities, anything may be
            score, low, high = np.nanmedian(self.score), np.median(self.low), np.median(self.high)
        return float(score), float(np.fmax(low, -np.inf)), float(np.fmin(high, np.inf))


@dataclass(frozen=True)
class RankContrast:
    """A is the chance that a run of the first has the lower score, with ties as halves."""

    effect_size: float
    effect_size_range: Interval
    face_value_p: float
    p_value: float


def contrast(first: FinalValues, second: FinalValues) -> RankContrast:
    """Mann-Whitney's test, with each value in doubt set where it most weakens the difference."""
    known = (values.score[~np.isnan(values.score)] for values in (second, first))
    at_face_value = against_sample(*known)
    worst, best = against_sample(second.low, first.high), against_sample(second.high, first.low)
    p_value = 1.0
    if worst.effect_size > 0.5 or best.effect_size < 0.5:
        p_value = (worst if worst.effect_size > 0.5 else best).p_value
    return RankContrast(
        at_face_value.effect_size,
        Interval(worst.effect_size, best.effect_size),
        at_face_value.p_value,
        p_value,
    )


def direction_in(block: Sequence[RunSet]) -> Direction | None:
    return next((runs.direction for runs in block if runs.direction), None)


def fitness_values(
    block: Sequence[RunSet], unit: Unit, end: int, direction: Direction
) -> list[FinalValues]:
    """Each set-up's best fitness by this cost.

    Nobody knows how far past the target a run that ended there would have got. So if any did,
    every result that is as good as theirs is a tie.
    """
    finals = [_final_errors(runs, direction) for runs in block]
    record = min(np.nanmin(errors) for errors in finals)
    parts = [
        _fitness(runs, errors, _hopes(runs, errors, record), unit, end, SIGN[direction])
        for runs, errors in zip(block, finals, strict=True)
    ]
    floor = max(part.score[ended_at_target].max(initial=-np.inf) for part, ended_at_target in parts)
    return [
        replace(part, **{n: np.maximum(getattr(part, n), floor) for n in ("score", "low", "high")})
        for part, _ in parts
    ]


def other_values(block: Sequence[RunSet], metric: str, unit: Unit) -> list[FinalValues]:
    """Each set-up's metric. A run is whole if it gave up, or had as long as any set-up's did."""
    ends = [_at_their_ends(runs) for runs in block]
    longest = max(_budget(runs, unit) for runs in ends)
    needed = longest * slack(unit)
    is_time, result = metric == "seconds", []
    for runs, whole in zip(block, ends, strict=True):
        values = np.where(runs.columns.finished(), metric_of(runs, metric), np.nan)
        # The time to the target is what people mean by a run's seconds.
        is_known = whole.columns.ended_as(Outcome.GAVE_UP, *[Outcome.SOLVED] * is_time)
        is_known = (is_known | (_spent(whole, unit) >= needed)) & ~np.isnan(values)
        low = np.where(is_known, values, np.nan_to_num(values) if is_time else -np.inf)
        result.append(FinalValues(values, values, low, np.where(is_known, values, np.inf)))
    return result


def metric_of(runs: RunSet, metric: str) -> Floats:
    """Each run's value, or NaN. Refuses a metric that no finished run has."""
    finished = runs.columns.finished()
    numeric = {n: v for n, v in metric_values(runs).items() if not np.isnan(v[finished]).all()}
    if metric not in numeric:
        known = ", ".join(map(repr, numeric)) or "none"
        raise ValueError(f"{runs.name} has no numeric metric {metric!r}; it has {known}")
    return numeric[metric]


def position_at(runs: RunSet, unit: Unit, cost: int | Ints) -> Floats:
    """Where each run stood at a cost, in the unit of its curve, if its pace was even.

    Args:
        runs: With none that ran on.
        cost: One, or a column of several, for which there is then a row each.
    """
    if unit is runs.unit:
        return np.asarray(cost + np.zeros(len(runs)))
    own, other = int(runs.unit is Unit.GENERATIONS), int(unit is Unit.GENERATIONS)
    share = (cost + other) / np.maximum(amounts_of(runs, unit) + other, 1)
    return np.asarray(np.floor(share * (runs.columns.generation + own) + 1e-9) - own)


def even_pace_warning(unit: Unit) -> str:
    return (
        f"The fitness at equal {unit.public} is read from each run's curve, as if the run had "
        "kept an even pace. That is an estimate, unless all its generations cost the same. For "
        f'exact values, run with unit="{unit.public}".'
    )


def _at_their_ends(runs: RunSet) -> RunSet:
    return replace(runs, columns=at_their_ends(runs.columns))


def _spent(runs: RunSet, unit: Unit) -> Floats:
    """What each run had cost when it was measured, which can be past its horizon."""
    return np.fmax(amounts_of(runs, unit), runs.columns.generation if unit is runs.unit else -1)


def _budget(runs: RunSet, unit: Unit) -> float:
    """What a full-length run costs."""
    is_full = runs.columns.ended_as(Outcome.HORIZON)
    if is_full.any():
        return float(_spent(runs, unit)[is_full].min())
    return recount(runs, unit).horizon


def _final_errors(runs: RunSet, direction: Direction) -> Floats:
    fitness = np.array([final_fitness(record, direction) for record in runs.columns.records()])
    if np.isnan(fitness).all():
        raise ValueError(f"{runs.name} has no run with a fitness to compare")
    return np.asarray(SIGN[direction] * fitness)


def _fitness(
    runs: RunSet, final: Floats, hopes: Floats, unit: Unit, end: int, sign: float
) -> tuple[FinalValues, Bools]:
    """The values at `end`, and which runs had ended at the target before it."""
    columns = (ends := _at_their_ends(runs)).columns
    position = position_at(ends, unit, end)
    went_on, is_stopped = columns.generation > position, columns.ended_as(Outcome.STOPPED)
    is_whole = columns.ended_as(Outcome.HORIZON, Outcome.GAVE_UP, Outcome.SOLVED)
    is_whole |= columns.generation >= position

    score, hidden, curves = final.copy(), np.full(len(final), np.inf), columns.curves()
    for row in np.flatnonzero(went_on).tolist():
        if curve := curves[row]:
            so_far = sign * curve.best[curve.generations <= position[row]]
            score[row] = np.fmin.reduce(so_far, initial=np.inf)
            hidden[row] = _thinned_out(curve, position[row], sign)
    has_curve = np.array([curve is not None for curve in curves])
    is_late = ~has_curve & (slack(unit) * _spent(ends, unit) > end)
    low = np.where(is_whole, np.fmin(score, hidden), np.where(is_stopped, hopes, -np.inf))
    high = np.where(is_late, np.inf, score)
    is_unknown = np.isnan(score)
    score[~(is_whole | columns.finished())] = np.nan
    values = FinalValues(
        sign * score,
        score,
        np.where(is_unknown, -np.inf, low),
        np.where(is_unknown, np.inf, high),
        unit is not runs.unit and bool((went_on & has_curve).any()),
    )
    return values, columns.ended_as(Outcome.SOLVED) & (columns.generation < position) & ~is_unknown


def _thinned_out(curve: Curve, position: float, sign: float) -> float:
    """The least error that a curve shows only later, and that may have come by this position."""
    ahead = curve.generations - position
    may_have_come = (ahead > 0) & (ahead < curve.resolution) & (ahead != 0).all()
    return float(np.fmin.reduce(sign * curve.best[may_have_come][:1], initial=np.inf))


def _hopes(runs: RunSet, final: Floats, record: float) -> Floats:
    """The best that each run could have reached if it was stopped, going by the campaign's promise.

    As many as may have been lost could have matched the block's `record`, and those are taken to
    be the worst. Any other was within the tolerance of its result, or would not have been among
    the `top`.
    """
    is_stopped = runs.columns.ended_as(Outcome.STOPPED)
    unbounded = np.full(len(final), -np.inf)
    if runs.has_target or not is_stopped.any():
        return unbounded
    results, _ = results_of(runs, finals_of(runs), criterion_for(runs, confidence=0.9))
    if results.share_lost_interval is None or results.tolerance is None:
        return unbounded
    errors = np.nan_to_num(final, nan=np.inf, posinf=np.inf, neginf=-np.inf)
    last = top_count(results.top, len(errors)) - 1
    matter = (errors <= np.sort(errors)[last]).sum()
    lost = math.ceil(results.share_lost_interval.high * matter - 1e-9)
    worst_first = np.flatnonzero(is_stopped)[np.argsort(-errors[is_stopped])]
    errors[worst_first[:lost]] = -np.inf
    return np.asarray(np.minimum(errors - results.tolerance, np.sort(errors)[last]).clip(record))

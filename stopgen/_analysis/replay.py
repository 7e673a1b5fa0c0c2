"""What stopgen would have done to runs that went their full length."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from stopgen import _checks
from stopgen._analysis.common import criterion_for
from stopgen._analysis.playback import Recording, play, record_under, totals_of, with_curve
from stopgen._analysis.tables import Cell, Result, Table
from stopgen._criteria.criterion import StoppingCriterion
from stopgen._criteria.goals import Goal, goal_for
from stopgen._criteria.goals.own_rule import Applied, name_of
from stopgen._criteria.orders import Orders
from stopgen._criteria.stagnation import Stagnation
from stopgen._criteria.terms import GoalName, Method, Terms
from stopgen._readers.options import SourceOptions
from stopgen._readers.read import Source, read_run_set
from stopgen._runs.columns import Columns
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._statistics.types import Error
from stopgen._text import plural

if TYPE_CHECKING:
    from typing_extensions import Unpack

_MOST_SHUFFLES, _MOST_SHUFFLED_RUNS = 20, 200_000

# Following a curve costs far more than applying a cap, so this many runs are played in all.
_MOST_CURVES = 4_000


@dataclass(frozen=True)
class Playthrough:
    """One pass over the runs, or the mean of several. Shares are of what the full runs had."""

    generations: float
    successes: float
    share_saved: float
    share_lost: float | None
    generations_per_success: float | None


@dataclass(frozen=True)
class Score:
    """What one way of stopping did, with the runs in their order and in so many shuffles."""

    in_order: Playthrough
    shuffles: int
    shuffled_mean: Playthrough | None
    shuffled_worst: Playthrough | None


@dataclass(frozen=True)
class SideBySide:
    """Ways of stopping, each on the first `runs` runs.

    `stagnation` stops every run that stalls for `patience`, as a framework's own setting does.
    `audited_stagnation` lets some go on, as `Campaign(rule=Stagnation(patience))` does.
    """

    runs: int
    cap: Score
    curves: Score | None
    patience: int | None
    stagnation: Score | None
    audited_stagnation: Score | None


@dataclass(frozen=True, kw_only=True)
class Replay(Result):
    """What `replay` finds. `full` is the runs as they were, each stopping at its success.

    `side_by_side` is given if the runs have fitness curves.
    """

    name: str
    criterion: StoppingCriterion
    runs: int
    full: Playthrough
    in_order: Playthrough
    shuffles: int
    shuffled_mean: Playthrough | None
    shuffled_worst: Playthrough | None
    warnings: tuple[str, ...]
    side_by_side: SideBySide | None = None

    def _title(self) -> str:
        return (
            f"Replay of {self.name}: {plural(self.runs, 'run')}, horizon {self.criterion.horizon}"
        )

    def _tables(self) -> Iterator[Table]:
        c, goal = self.criterion, goal_for(self.criterion)
        passes = {
            "Without stopgen": self.full,
            "In their order": self.in_order,
            f"Mean of {self.shuffles} shuffles": self.shuffled_mean,
            "Shuffle that lost most": self.shuffled_worst,
        }
        rows: list[list[Cell]] = [
            [
                label,
                p.generations,
                p.successes,
                p.share_saved,
                p.share_lost,
                p.generations_per_success,
            ]
            for label, p in passes.items()
            if p
        ]
        yield Table(
            f"{c.error.title()} ε = {c.epsilon:g}, {c.method} method"
            if goal.keeps_epsilon
            else goal.aim().capitalize(),
            ["", "Generations", "Successes", "Saved", "Lost", "Per success"],
            rows,
            "Saved and lost are shares of the generations and successes without stopgen.",
        )
        if self.side_by_side:
            yield _side_by_side_table(self.side_by_side)


def _side_by_side_table(side: SideBySide) -> Table:
    scores = {
        "Cap": side.cap,
        "Curves": side.curves,
        f"Patience {side.patience}": side.stagnation,
        f"Patience {side.patience}, audited": side.audited_stagnation,
    }
    rows: list[list[Cell]] = []
    for label, score in scores.items():
        if score:
            mean = score.shuffled_mean or score.in_order
            worst = score.shuffled_worst or score.in_order
            shares = mean.share_saved, mean.share_lost, worst.share_lost
            rows.append([label, *shares, mean.generations_per_success])
    note = f"Means and the worst of {plural(side.cap.shuffles, 'shuffle')}."
    if side.curves and (fewer := side.curves.shuffles) < side.cap.shuffles:
        note += f" Rules that read curves are slower to play, and had {fewer or 'only one order'}."
    if side.patience:
        note += " A patience promises no ε. Audited, it lets some runs go on, as with rule=."
    header = ["", "Saved", "Lost", "Most lost", "Per success"]
    return Table(f"Side by side, on {plural(side.runs, 'run')}", header, rows, note)


def replay(
    source: Source,
    *,
    epsilon: float | None = None,
    confidence: float | None = None,
    goal: GoalName | None = None,
    method: Method | None = None,
    error: Error | None = None,
    patience: int | None = None,
    seed: int = 0,
    **options: "Unpack[SourceOptions]",
) -> Replay:
    """Feed full-length runs to a new campaign one by one: in their order, and in shuffled orders.

    Runs with fitness curves also get the cap and the curve method side by side.

    Args:
        source: Anything that `read_runs` takes, or what it returns.
        epsilon, confidence, goal, method, error: As for `StoppingCriterion`. By default the
            campaign's own, if the source is one.
        patience: Score `Stagnation(patience)` too. The runs must have fitness curves.
        seed: Sets the shuffles and the audit runs.
        options: As for `read_runs`.
    """
    runs, seed = read_run_set(source, **options), _checks.whole("seed", seed)
    criterion = criterion_for(
        runs, epsilon=epsilon, confidence=confidence, goal=goal, method=method, error=error
    )
    rule, own_goal = None if patience is None else Stagnation(patience), goal_for(criterion)
    if not own_goal.has_target:
        raise ValueError(
            f"replay counts successes, and the goal {criterion.goal!r} has none: give --goal keep, "
            "and a --target"
        )
    columns, warnings = _full_length(runs), [*runs.warnings]
    if unfinished := len(runs) - len(columns.outcome):
        warnings.append(f"Left out as unfinished: {plural(unfinished, 'run')}.")
    ends, solved = columns.generation.tolist(), columns.ended_as(Outcome.SOLVED).tolist()
    played = [*map(Recording, ends, solved)]

    curves, side = columns.take(slice(_MOST_CURVES)).curves(), None
    first = [
        with_curve(run, curve, criterion.horizon, rule.patience if rule else None)
        for run, curve in zip(played, curves, strict=False)
    ]
    if lack := _lack_of_curves(first, any(curves)):
        if rule or own_goal.reads_curves:
            raise ValueError(f"a patience and the curve method need fitness curves, but {lack}")
        warnings += [f"The curve method is left out, as {lack}."] * any(curves)
    else:
        side = _side_by_side(criterion, rule, first, seed)
        warnings += _thinning_warning(first) if rule else ()

    if own_goal.reads_curves and side and side.curves:
        if len(first) < len(played):
            warnings.append(f"Only the first {len(first):,} runs were played.")
        played, score = first, side.curves
    elif side and len(first) == len(played):
        score = side.cap
    else:
        score = _score(own_goal, played, seed)
    return Replay(
        name=runs.name,
        criterion=criterion,
        runs=len(played),
        full=_against(_in_full(played), played),
        **vars(score),
        warnings=tuple(warnings),
        side_by_side=side,
    )


def _side_by_side(
    criterion: StoppingCriterion, rule: Stagnation | None, runs: list[Recording], seed: int
) -> SideBySide:
    by_cap = replace(criterion, method="guarded") if goal_for(criterion).reads_curves else criterion
    curves = plain = audited = None
    with suppress(ValueError):  # not all terms go with that method
        curves = goal_for(replace(criterion, method="curves"))
    if rule:
        horizon, orders = criterion.horizon, Orders(criterion.horizon, "", Applied(rule))
        stopped = totals_of(record_under(orders, run, horizon) for run in runs)
        plain = Score(_against(stopped, runs), 0, None, None)
        audited = _score(goal_for(Terms(horizon=horizon), name_of(rule), rule), runs, seed)
    return SideBySide(
        runs=len(runs),
        cap=_score(goal_for(by_cap), runs, seed),
        curves=_score(curves, runs, seed) if curves else None,
        patience=rule.patience if rule else None,
        stagnation=plain,
        audited_stagnation=audited,
    )


def _score(goal: Goal, runs: list[Recording], seed: int) -> Score:
    """Goals that get one seed see the same shuffles."""
    rng = np.random.default_rng(seed)
    most_shuffled = _MOST_CURVES - len(runs) if goal.reads_curves else _MOST_SHUFFLED_RUNS
    in_order = _against(totals_of(play(goal, runs, rng.random())), runs)
    shuffled = [
        totals_of(play(goal, [runs[row] for row in rng.permutation(len(runs))], rng.random()))
        for _ in range(min(_MOST_SHUFFLES, most_shuffled // len(runs)))
    ]
    if not shuffled:
        return Score(in_order, 0, None, None)
    mean, worst = np.mean(shuffled, axis=0).tolist(), min(shuffled, key=lambda totals: totals[1])
    return Score(in_order, len(shuffled), _against(mean, runs), _against(worst, runs))


def _lack_of_curves(runs: list[Recording], has_any: bool) -> str | None:
    """What keeps a rule from following these runs."""
    if not has_any:
        return "these runs have none: use logs with a row for each generation, or report best="
    if lacking := sum(run.curve is None and run.end > 0 for run in runs):
        return f"the curve or its direction (--direction) is missing in {plural(lacking, 'run')}"
    return None


def _thinning_warning(runs: list[Recording]) -> Iterator[str]:
    if (longer := max(run.curve.resolution if run.curve else 1 for run in runs) - 1) > 0:
        yield (
            f"Thinned curves make a stall look up to {plural(longer, 'generation')} longer, so the "
            "patience may save and lose less than this."
        )


def _full_length(runs: RunSet) -> Columns:
    columns = runs.columns
    if stopped := int(columns.ended_as(Outcome.STOPPED).sum()):
        raise ValueError(
            f"replay needs runs that went to their success or the horizon ({runs.horizon}), but a "
            f"rule stopped {plural(stopped, 'run')}: record runs with observe=True"
        )
    short = columns.ended_as(Outcome.CAPPED, Outcome.BUDGET, Outcome.HORIZON)
    short &= columns.generation < runs.horizon
    if short.any():
        raise ValueError(
            f"replay needs runs that went to their success or the horizon ({runs.horizon}), but "
            f"{plural(int(short.sum()), 'run')} stopped sooner: use --horizon "
            f"{columns.generation[short].min()}, or record runs with observe=True"
        )
    ended = columns.ended_as(Outcome.SOLVED, Outcome.GAVE_UP) | (columns.generation >= runs.horizon)
    ended &= columns.generation >= 0
    if not ended.any():
        raise ValueError(f"{runs.name} has no finished runs to replay")
    return columns.take(ended)


def _in_full(runs: list[Recording]) -> tuple[int, int]:
    return sum(run.end + 1 for run in runs), sum(run.solved for run in runs)


def _against(played: tuple[float, float], runs: list[Recording]) -> Playthrough:
    (generations, successes), full = played, _in_full(runs)
    return Playthrough(
        generations,
        successes,
        1 - generations / full[0],
        1 - successes / full[1] if full[1] else None,
        generations / successes if successes else None,
    )

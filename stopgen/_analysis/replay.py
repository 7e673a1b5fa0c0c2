"""What stopgen would have done to runs that went their full length."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from stopgen import _checks
from stopgen._analysis.best_replay import BestReplay, best_replay
from stopgen._analysis.common import criterion_for
from stopgen._analysis.playback import Recording, record_under, totals_of
from stopgen._analysis.recordings import (
    campaigns_of,
    lack_of_curves,
    recordings_of,
    thinning_warning,
)
from stopgen._analysis.tables import Cell, Result, Table
from stopgen._criteria.criterion import StoppingCriterion
from stopgen._criteria.goals import Goal, goal_for, has_target
from stopgen._criteria.goals.own_rule import Applied, name_of
from stopgen._criteria.orders import Orders
from stopgen._criteria.stagnation import Stagnation
from stopgen._criteria.terms import GOAL_NAMES, GoalName, Method, Terms, unit_of
from stopgen._readers.options import SourceOptions
from stopgen._readers.read import Source, read_run_set
from stopgen._statistics.types import Error
from stopgen._text import plural
from stopgen._units import Length, Unit, in_public_unit

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class Playthrough:
    """One pass over the runs, or the mean of several. Shares are of what the full runs had."""

    generations: Length
    successes: float
    share_saved: float
    share_lost: float | None
    generations_per_success: Length | None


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
    patience: float | None
    stagnation: Score | None
    audited_stagnation: Score | None


@dataclass(frozen=True, kw_only=True)
class Replay(Result):
    """What `replay` finds.

    Attributes:
        name, runs, criterion: What was played, and under which terms.
        unit: What every field named for generations counts.
        full: The runs as they were, each stopping at its success. This and the next three have
            `generations`, `successes`, `share_saved`, `share_lost` and `generations_per_success`.
        in_order: Under stopgen, with the runs in their own order.
        shuffled_mean, shuffled_worst: Over so many `shuffles`: the mean, and the greatest loss.
        side_by_side: The cap, the curve method and any patience, if the runs have fitness curves.
        side_by_side_reason: Why curves that they have could not be played.
        warnings: What to know before quoting these figures.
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
    side_by_side_reason: str | None = None
    unit: Unit = Unit.GENERATIONS

    def _title(self) -> str:
        horizon = self.unit.brief(self.criterion.horizon)
        return f"Replay of {self.name}: {plural(self.runs, 'run')}, horizon {horizon}"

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
        note = f"Saved and lost are shares of the {self.unit} and successes without stopgen."
        if self.side_by_side_reason:
            note += f" The curve method is left out, as {self.side_by_side_reason}."
        yield Table(
            f"{c.error.title()} ε = {c.epsilon:g}, {c.method} method"
            if goal.keeps_epsilon
            else goal.aim().capitalize(),
            ["", self.unit.title(), "Successes", "Saved", "Lost", "Per success"],
            rows,
            note,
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
    top: float | None = None,
    patience: float | None = None,
    seed: int = 0,
    **options: "Unpack[SourceOptions]",
) -> Replay | BestReplay:
    """Feed full-length runs to a new campaign one by one: in their order, and in shuffled orders.

    Runs with fitness curves also get the cap and the curve method side by side. Runs without a
    target, or any with `goal="best"`, give a `BestReplay`.

    Args:
        source: Anything that `read_runs` takes, or what it returns.
        epsilon, confidence, goal, method, error, top: As for `StoppingCriterion`. By default the
            campaign's own, if the source is one.
        patience: Score `Stagnation(patience)` too. The runs must have fitness curves.
        seed: Sets the shuffles and the audit runs.
        options: As for `read_runs`. Without a target, `tolerance` is that of the goal.

    Returns:
        A `Replay`, or without a target a `BestReplay`. Both print as tables.
    """
    drops_target = goal is not None and not has_target(_checks.choice("goal", goal, GOAL_NAMES))
    runs = read_run_set(source, goal=goal if drops_target else None, **options)
    seed, rule = _checks.whole("seed", seed), None if patience is None else Stagnation(patience)
    terms = {"epsilon": epsilon, "confidence": confidence, "method": method, "error": error}
    criterion = criterion_for(runs, goal=goal, top=top, **terms)
    own_goal = goal_for(criterion)
    if not own_goal.has_target:
        return in_public_unit(best_replay(runs, criterion, rule, seed), runs.unit)
    if not runs.has_target:
        raise ValueError(f"the goal {goal!r} counts successes, so give these runs a --target")
    if top is not None:
        raise ValueError("--top (top=) is for runs without a target: add --goal best (goal='best')")

    played, first, warnings = recordings_of(runs, criterion.horizon, rule)
    side = None
    if lack := lack_of_curves(first, runs):
        if rule or own_goal.reads_curves:
            raise ValueError(f"a patience and the curve method need fitness curves, but {lack}")
    else:
        side = _side_by_side(criterion, rule, first, seed)
        warnings += thinning_warning(first, runs.unit) if rule else ()

    if own_goal.reads_curves and side and side.curves:
        if len(first) < len(played):
            warnings.append(f"Only the first {len(first):,} runs were played.")
        played, score = first, side.curves
    elif side and len(first) == len(played):
        score = side.cap
    else:
        score = _score(own_goal, played, seed)
    result = Replay(
        name=runs.name,
        criterion=criterion,
        runs=len(played),
        full=_against(_in_full(played, runs.unit), played, runs.unit),
        **vars(score),
        warnings=tuple(warnings),
        side_by_side=side,
        side_by_side_reason=lack if any(runs.columns.curves()) else None,
        unit=runs.unit,
    )
    return in_public_unit(result, runs.unit)


def _side_by_side(
    criterion: StoppingCriterion, rule: Stagnation | None, runs: list[Recording], seed: int
) -> SideBySide:
    by_cap = replace(criterion, method="guarded") if goal_for(criterion).reads_curves else criterion
    curves = plain = audited = None
    with suppress(ValueError):  # not all terms go with that method
        curves = goal_for(replace(criterion, method="curves"))
    if rule:
        orders, unit = Orders(criterion.horizon, "", Applied(rule)), unit_of(criterion)
        stopped = totals_of((record_under(orders, run, criterion) for run in runs), unit)
        plain = Score(_against(stopped, runs, unit), 0, None, None)
        terms = Terms(horizon=criterion.horizon, unit=criterion.unit)
        audited = _score(goal_for(terms, name_of(rule), rule), runs, seed)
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
    first, *shuffled = (totals_of(each, goal.unit) for each in campaigns_of(goal, runs, seed))
    in_order = _against(first, runs, goal.unit)
    if not shuffled:
        return Score(in_order, 0, None, None)
    mean, worst = np.mean(shuffled, axis=0).tolist(), min(shuffled, key=lambda totals: totals[1])
    return Score(
        in_order, len(shuffled), *(_against(each, runs, goal.unit) for each in (mean, worst))
    )


def _in_full(runs: list[Recording], unit: Unit) -> tuple[int, int]:
    return sum(unit.cost_of(run.end) for run in runs), sum(run.solved for run in runs)


def _against(played: tuple[float, float], runs: list[Recording], unit: Unit) -> Playthrough:
    (generations, successes), full = played, _in_full(runs, unit)
    return Playthrough(
        generations,
        successes,
        1 - generations / full[0],
        1 - successes / full[1] if full[1] else None,
        generations / successes if successes else None,
    )

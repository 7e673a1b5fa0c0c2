"""What stopgen would have done to runs that went their full length."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from stopgen import _checks
from stopgen._analysis.playback import (
    Recording,
    campaigns_of,
    lack_of_curves,
    recordings_of,
    stopped_by,
    totals_of,
)
from stopgen._analysis.result import Result
from stopgen._analysis.tables import Cell, Table
from stopgen._criteria.criterion import (
    GOAL_NAMES,
    GoalName,
    Method,
    StoppingCriterion,
    has_target,
    unit_of,
)
from stopgen._criteria.goal import Goal, goal_for
from stopgen._criteria.own_rule import Stagnation, name_of
from stopgen._curves.curve import SIGN, Direction, error_at
from stopgen._curves.past_run import History, PastRun
from stopgen._curves.wanted import TopRuns
from stopgen._measures.facts import RunFacts, criterion_for
from stopgen._readers.factors import of_one_set_up
from stopgen._readers.options import SourceOptions
from stopgen._readers.read import read_run_set
from stopgen._readers.sources import Source
from stopgen._runs.record import RunRecord
from stopgen._statistics.types import Error
from stopgen._text import plural
from stopgen._units import Length, Unit, in_public_unit

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Plays runs to a goal in their order, and then in shuffles that are the same for every goal.
_Campaigns = Callable[[Goal, list[Recording]], Iterator[list[RunRecord]]]


@dataclass(frozen=True)
class Playthrough:
    """One pass over the runs, or the mean of several. Shares are of what the full runs had."""

    generations: Length
    successes: float
    share_saved: float
    share_lost: float | None
    generations_per_success: Length | None


@dataclass(frozen=True)
class BestPlaythrough:
    """One pass over the runs. `share_lost` is of the runs that matter, and `best` is of all."""

    generations: Length
    share_saved: float
    share_lost: float
    best: float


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
class _Replayed(Result):
    """What was played."""

    name: str
    criterion: StoppingCriterion
    unit: Unit
    runs: int
    shuffles: int
    warnings: tuple[str, ...]

    def _title(self) -> str:
        horizon = self.unit.brief(self.criterion.horizon)
        return f"Replay of {self.name}: {plural(self.runs, 'run')}, horizon {horizon}"


@dataclass(frozen=True, kw_only=True)
class Replay(_Replayed):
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

    full: Playthrough
    in_order: Playthrough
    shuffled_mean: Playthrough | None
    shuffled_worst: Playthrough | None
    side_by_side: SideBySide | None = None
    side_by_side_reason: str | None = None

    def _tables(self) -> Iterator[Table]:
        c, goal = self.criterion, goal_for(self.criterion)
        passes = {
            "Without stopgen": self.full,
            "In their order": self.in_order,
            f"Mean of {self.shuffles} shuffles": self.shuffled_mean,
            "Shuffle that lost most": self.shuffled_worst,
        }
        note = f"Saved and lost are shares of the {self.unit} and successes without stopgen."
        if self.side_by_side_reason:
            note += f" The curve method is left out, as {self.side_by_side_reason}."
        yield Table(
            f"{c.error.title()} ε = {c.epsilon:g}, {c.method} method"
            if goal.keeps_epsilon
            else goal.aim().capitalize(),
            ["", self.unit.title(), "Successes", "Saved", "Lost", "Per success"],
            [[label, *astuple(each)] for label, each in passes.items() if each],
            note,
        )
        if self.side_by_side:
            yield _side_by_side_table(self.side_by_side)


@dataclass(frozen=True, kw_only=True)
class BestReplay(_Replayed):
    """What `replay` finds for runs without a target.

    Attributes:
        name, runs, direction, criterion: What was played, and under which terms.
        runs_that_matter: Those that ended among the best `criterion.top`, ties included.
        runs_beyond_plateau: If most of those share one result, the runs that beat it. Each
            `share_lost` is then the larger of the two groups' shares.
        tolerance: One of them is lost if it is stopped more than this short of its final fitness.
        full: The runs as they were.
        in_order, shuffled_mean, shuffled_worst: Under the curve method, in their order and over so
            many `shuffles`. The last has the worst of each figure, perhaps of different shuffles.
        stagnation: With every run stopped once it has stalled for `patience`.
        unit: What that and each pass's `generations` count.
        warnings: What to know before quoting these figures.
    """

    direction: Direction
    runs_that_matter: int
    runs_beyond_plateau: int
    tolerance: float
    full: BestPlaythrough
    in_order: BestPlaythrough
    shuffled_mean: BestPlaythrough | None
    shuffled_worst: BestPlaythrough | None
    patience: float | None
    stagnation: BestPlaythrough | None

    def _tables(self) -> Iterator[Table]:
        passes = {
            "Without stopgen": self.full,
            "Curves, in their order": self.in_order,
            f"Curves, mean of {plural(self.shuffles, 'shuffle')}": self.shuffled_mean,
            "Curves, worst of each figure": self.shuffled_worst,
            f"Patience {self.patience}": self.stagnation,
        }
        note = (
            f"Lost is the share of the best {plural(self.runs_that_matter, 'run')} that were "
            f"stopped more than {self.tolerance:g} short of their final fitness."
        )
        if self.runs_beyond_plateau:
            beyond = plural(self.runs_beyond_plateau, "run")
            note += f" Most end on a plateau, so it is that of the {beyond} beyond it, if larger."
        if self.criterion.tolerance is None:
            note += " That tolerance comes from the spread of the results: set it with --tolerance."
        yield Table(
            f"Keeping {goal_for(self.criterion).aim()}",
            ["", self.unit.title(), "Saved", "Lost", "Best result"],
            [[label, *astuple(each)] for label, each in passes.items() if each],
            note + " A patience promises no ε." * bool(self.patience),
        )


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
    note = note if side.cap.shuffles else "With the runs in their order."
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
    runs = of_one_set_up(read_run_set(source, goal=goal if drops_target else None, **options))
    seed, rule = _checks.whole("seed", seed), None if patience is None else Stagnation(patience)
    terms = {"epsilon": epsilon, "confidence": confidence, "method": method, "error": error}
    criterion = criterion_for(runs, goal=goal, top=top, **terms)
    if runs.has_target and top is not None:
        raise ValueError("--top (top=) is for runs without a target: add --goal best (goal='best')")
    if goal_for(criterion).has_target and not runs.has_target:
        raise ValueError(f"the goal {goal!r} counts successes, so give these runs a --target")
    score = _replay_of_successes if runs.has_target else _replay_of_results
    facts = RunFacts(runs, criterion)

    def campaigns(goal: Goal, played: list[Recording]) -> Iterator[list[RunRecord]]:
        """Runs that drift are played only in their order, as a shuffle would pool them."""
        return islice(campaigns_of(goal, played, seed), 1 if facts.drift else None)

    return in_public_unit(score(facts, rule, campaigns), runs.unit)


def _replay_of_successes(facts: RunFacts, rule: Stagnation | None, campaigns: _Campaigns) -> Replay:
    runs, criterion = facts.runs, facts.criterion
    goal, side = goal_for(criterion), None
    played, first, warnings = recordings_of(facts, rule)
    if not (lack := lack_of_curves(first, runs)):
        side = _side_by_side(criterion, rule, first, campaigns)
    elif rule or goal.needs_fitness:
        raise ValueError(f"a patience and the curve method need fitness curves, but {lack}")
    elif goal.reads_curves:  # restarts make do with caps
        goal = goal_for(criterion := replace(criterion, method="guarded"))
    if goal.reads_curves and side and side.curves:
        warnings += _first_only(first, played)
        played, score = first, side.curves
    elif side and len(first) == len(played):
        score = side.cap
    else:
        score = _score(goal, played, campaigns)
    return Replay(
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


def _side_by_side(
    criterion: StoppingCriterion,
    rule: Stagnation | None,
    runs: list[Recording],
    campaigns: _Campaigns,
) -> SideBySide:
    by_cap = replace(criterion, method="guarded") if goal_for(criterion).reads_curves else criterion
    curves = plain = audited = None
    with suppress(ValueError):  # not all terms go with that method
        curves = goal_for(replace(criterion, method="curves"))
    if rule:
        unit = unit_of(criterion)
        stopped = totals_of(stopped_by(rule, runs, criterion), unit)
        plain = Score(_against(stopped, runs, unit), 0, None, None)
        terms = StoppingCriterion(horizon=criterion.horizon, unit=criterion.unit)
        audited = _score(goal_for(terms, name_of(rule), rule), runs, campaigns)
    return SideBySide(
        runs=len(runs),
        cap=_score(goal_for(by_cap), runs, campaigns),
        curves=_score(curves, runs, campaigns) if curves else None,
        patience=rule.patience if rule else None,
        stagnation=plain,
        audited_stagnation=audited,
    )


def _score(goal: Goal, runs: list[Recording], campaigns: _Campaigns) -> Score:
    first, *shuffled = (totals_of(each, goal.unit) for each in campaigns(goal, runs))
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


def _replay_of_results(
    facts: RunFacts, rule: Stagnation | None, campaigns: _Campaigns
) -> BestReplay:
    runs, criterion = facts.runs, facts.criterion
    everything, played, warnings = recordings_of(facts, rule)
    if (lack := lack_of_curves(played, runs)) or runs.direction is None:
        raise ValueError(f"a replay without a target needs fitness curves, but {lack}")
    goal, sign, unit = goal_for(criterion), SIGN[runs.direction], runs.unit
    finals = np.array([error_at(run.curve, sign) for run in played])
    past = [PastRun(run.curve, run.end, run.solved, True) for run in played if run.curve]
    tolerance = goal.matters.wanted(History.of(past, criterion.horizon)).tolerance
    in_full, _ = _in_full(played, unit)

    top = TopRuns.of(finals, criterion.top, tolerance)

    def scored(records: list[RunRecord]) -> list[BestPlaythrough]:
        """For each group, sets the records against the whole curves that they were played from."""
        whole = np.array([error_at(record.curve, sign) for record in records])
        reached = np.array([error_at(r.curve, sign, r.position or 0) for r in records])
        is_short, (spent, _) = reached > whole + tolerance, totals_of(records, unit)
        best = sign * float(reached.min())
        return [
            BestPlaythrough(spent, 1 - spent / in_full, float(is_short[group].mean()), best)
            for group in TopRuns.of(whole, criterion.top, tolerance).groups
        ]

    in_order, *shuffled = map(scored, campaigns(goal, played))
    by_group = [_mean_and_worst(passes, sign) for passes in zip(*shuffled, strict=True)]
    mean, worst = map(_lost_most, zip(*by_group, strict=True)) if shuffled else (None, None)
    warnings += _first_only(played, everything)
    return BestReplay(
        name=runs.name,
        criterion=criterion,
        direction=runs.direction,
        runs=len(played),
        runs_that_matter=int(top.matter.sum()),
        runs_beyond_plateau=int(top.beyond.sum()),
        tolerance=tolerance,
        full=BestPlaythrough(in_full, 0.0, 0.0, sign * float(finals.min())),
        in_order=_lost_most(in_order),
        shuffles=len(shuffled),
        shuffled_mean=mean,
        shuffled_worst=worst,
        patience=rule.patience if rule else None,
        stagnation=_lost_most(scored(stopped_by(rule, played, criterion))) if rule else None,
        warnings=tuple(warnings),
        unit=unit,
    )


def _lost_most(groups: Sequence[BestPlaythrough]) -> BestPlaythrough:
    return max(groups, key=lambda group: group.share_lost)


def _mean_and_worst(passes: Sequence[BestPlaythrough], sign: float) -> list[BestPlaythrough]:
    figures, badness = np.array([*map(astuple, passes)]), np.array([1, -1, 1, sign])
    worst = badness * (badness * figures).max(axis=0)
    mean = figures.mean(axis=0).clip(figures.min(axis=0), figures.max(axis=0))  # for rounding
    return [BestPlaythrough(*each.tolist()) for each in (mean, worst)]


def _first_only(played: Sequence[Recording], everything: Sequence[Recording]) -> Iterator[str]:
    if len(played) < len(everything):
        yield f"Only the first {len(played):,} runs were played."

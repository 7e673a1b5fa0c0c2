"""What stopgen would have done to runs that went their full length."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from stopgen import _checks
from stopgen._analysis.common import criterion_for
from stopgen._analysis.tables import Cell, Result, Table
from stopgen._campaign.referee import Referee
from stopgen._criteria.criterion import StoppingCriterion
from stopgen._criteria.dispatcher import Dispatcher
from stopgen._criteria.evidence import Account, Evidence
from stopgen._criteria.goals import goal_for
from stopgen._criteria.terms import GoalName, Method
from stopgen._readers.read import ReadOptions, Source, read_run_set
from stopgen._runs.columns import OUTCOMES, Columns
from stopgen._runs.evidence import Ending
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._statistics.types import Error
from stopgen._text import plural

if TYPE_CHECKING:
    from typing_extensions import Unpack

_MOST_SHUFFLES, _MOST_SHUFFLED_RUNS = 20, 200_000


@dataclass(frozen=True)
class Playthrough:
    """One pass over the runs, or the mean of several. Shares are of what the full runs had."""

    generations: float
    successes: float
    share_saved: float
    share_lost: float | None
    generations_per_success: float | None


@dataclass(frozen=True, kw_only=True)
class Replay(Result):
    """What `replay` finds. `full` is the runs as they were, each stopping at its success."""

    name: str
    criterion: StoppingCriterion
    runs: int
    full: Playthrough
    in_order: Playthrough
    shuffles: int
    shuffled_mean: Playthrough | None
    shuffled_worst: Playthrough | None
    warnings: tuple[str, ...]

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


def replay(
    source: Source,
    *,
    epsilon: float | None = None,
    confidence: float | None = None,
    goal: GoalName | None = None,
    method: Method | None = None,
    error: Error | None = None,
    seed: int = 0,
    **options: "Unpack[ReadOptions]",
) -> Replay:
    """Feed full-length runs to a new campaign one by one: in their order, and in shuffled orders.

    Args:
        source: Anything that `read_runs` takes, or what it returns.
        epsilon, confidence, goal, method, error: As for `StoppingCriterion`. By default the
            campaign's own, if the source is one.
        seed: Sets the shuffles and the audit runs.
        options: As for `read_runs`.
    """
    runs, rng = read_run_set(source, **options), np.random.default_rng(_checks.whole("seed", seed))
    criterion = criterion_for(
        runs, epsilon=epsilon, confidence=confidence, goal=goal, method=method, error=error
    )
    columns = _full_length(runs)
    count = len(columns.outcome)
    full = int((columns.generation + 1).sum()), int(columns.ended_as(Outcome.SOLVED).sum())

    in_order = _play(criterion, columns, rng.random())
    shuffles = min(_MOST_SHUFFLES, _MOST_SHUFFLED_RUNS // count)
    shuffled = [
        _play(criterion, columns.take(rng.permutation(count)), rng.random())
        for _ in range(shuffles)
    ]
    left_out = [f"Left out as unfinished: {plural(len(runs) - count, 'run')}."] * (
        count < len(runs)
    )
    return Replay(
        name=runs.name,
        criterion=criterion,
        runs=count,
        full=_against(full, full),
        in_order=_against(in_order, full),
        shuffles=shuffles,
        shuffled_mean=_against(np.mean(shuffled, axis=0).tolist(), full) if shuffled else None,
        shuffled_worst=_against(min(shuffled, key=lambda p: p[1]), full) if shuffled else None,
        warnings=(*runs.warnings, *left_out),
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
    return Columns(columns.outcome[ended], columns.generation[ended], columns.cap[ended])


def _play(criterion: StoppingCriterion, columns: Columns, phase: float) -> tuple[int, int]:
    """The generations and successes of a serial campaign, without the cost of its records."""
    dispatcher, evidence, account = (
        Dispatcher(goal_for(criterion), None, phase),
        Evidence(),
        Account(),
    )
    generations = 0
    for code, end in zip(columns.outcome.tolist(), columns.generation.tolist(), strict=True):
        orders, recorded = dispatcher.orders(evidence, account), OUTCOMES[code]
        last = min(end, orders.ceiling)
        solved = recorded is Outcome.SOLVED and last == end
        verdict = Referee(orders, criterion.horizon).verdict(last, solved, np.nan, np.nan)
        outcome = verdict.outcome if verdict else Outcome.GAVE_UP
        Ending(outcome, last, orders.ceiling).add_to(evidence.counts)
        evidence.runs += 1
        account.add(orders.ceiling, orders.audit, orders.price)
        generations += last + 1
    return generations, evidence.counts.solved.total()


def _against(played: tuple[float, float], full: tuple[int, int]) -> Playthrough:
    generations, successes = played
    return Playthrough(
        generations,
        successes,
        1 - generations / full[0],
        1 - successes / full[1] if full[1] else None,
        generations / successes if successes else None,
    )

"""What stopgen would have done to runs that went their full length."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from stopgen import _checks
from stopgen._analysis.common import criterion_for
from stopgen._analysis.tables import Cell, Result, Table
from stopgen._campaign.record import Outcome
from stopgen._criteria.criterion import Goal, StoppingCriterion
from stopgen._criteria.decision import plural
from stopgen._criteria.keep import Method
from stopgen._criteria.live import Account, LivePolicy
from stopgen._readers.read import ReadOptions, Source, read_runs
from stopgen._readers.runs import Columns, Runs
from stopgen._statistics.counts import Counts
from stopgen._statistics.types import Error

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
        c = self.criterion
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
            "Restarts"
            if c.goal == "restart"
            else f"{c.error.title()} ε = {c.epsilon:g}, {c.method} method",
            ["", "Generations", "Successes", "Saved", "Lost", "Per success"],
            rows,
            "Saved and lost are shares of the generations and successes without stopgen.",
        )


def replay(
    source: Source,
    *,
    epsilon: float | None = None,
    confidence: float | None = None,
    goal: Goal | None = None,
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
    runs, rng = read_runs(source, **options), np.random.default_rng(_checks.whole("seed", seed))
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


def _full_length(runs: Runs) -> Columns:
    columns = runs._columns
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
    policy, evidence, account = LivePolicy(criterion, None, phase), Counts(), Account()
    solved, gave_up = columns.ended_as(Outcome.SOLVED), columns.ended_as(Outcome.GAVE_UP)
    generations = 0
    for row, end in enumerate(columns.generation.tolist()):
        decision, audit = policy.assign(evidence, row, account)
        account.add(decision.cap, audit)
        generations += min(end, decision.cap) + 1
        if gave_up[row] and end < decision.cap:
            evidence.give_up(end, decision.cap)
        else:
            evidence.add(min(end, decision.cap), bool(solved[row]) and end <= decision.cap)
    return generations, evidence.solved.total()


def _against(played: tuple[float, float], full: tuple[int, int]) -> Playthrough:
    generations, successes = played
    return Playthrough(
        generations,
        successes,
        1 - generations / full[0],
        1 - successes / full[1] if full[1] else None,
        generations / successes if successes else None,
    )

"""What a stop would have cost in each past run: a success, or one of the best results."""

import math
from dataclasses import dataclass

import numpy as np

from stopgen._curves.past_run import WORST, History
from stopgen._statistics.types import Bools, Ints

TOP_RUN = "top run"


@dataclass(frozen=True, eq=False)
class Stakes:
    """The runs that a goal wants, and the states at which a stop would have lost one.

    Attributes:
        wanted: For each run, whether it is one.
        wanted_from: For each of those, the number of the mark by which that was plain.
        pending: For each run and mark, whether a stop there would have been a loss.
        shown_at: For each of those, the number of the mark by which that was plain.
        target: The error that a wanted run reaches.
        least_gap: The least improvement that counts.
        typical: The generations that a wanted run typically needs.
        noun: What a wanted run is called.
    """

    wanted: Bools
    wanted_from: Ints
    pending: Bools
    shown_at: Ints
    target: float
    least_gap: float
    typical: float
    noun: str

    @property
    def count(self) -> int:
        return int(self.wanted.sum())


def successes(history: History) -> Stakes:
    """Wants every success. The worst fitness that one had stands in for the target."""
    solved, ended_by = history.solved, history.going.sum(axis=1)
    return Stakes(
        wanted=solved,
        wanted_from=ended_by,
        pending=history.going & solved[:, None],
        shown_at=np.broadcast_to(ended_by[:, None], history.going.shape),
        target=float(history.errors[solved, -1].max(initial=-WORST)),
        least_gap=0.0,
        typical=_typical(history.ends[solved]),
        noun="success",
    )


def best_results(history: History, top: float, tolerance: float) -> Stakes:
    """Wants the runs that end among the `top` share, to within `tolerance` of their results."""
    errors, finals = history.errors, history.errors[:, -1]
    bar = np.sort(finals)[: top_count(top, len(finals))].max(initial=-WORST)
    wanted, wanted_from = finals <= bar, (errors <= bar).argmax(axis=1)
    pending = wanted[:, None] & (errors > finals[:, None] + tolerance)
    needs = history.marks[pending[wanted].sum(axis=1)]
    improved_at = (errors[:, None, :] < (errors - tolerance)[:, :, None]).argmax(axis=2)
    return Stakes(
        wanted=wanted,
        wanted_from=wanted_from,
        pending=pending,
        shown_at=np.maximum(improved_at, wanted_from[:, None]),
        target=float(bar),
        least_gap=tolerance,
        typical=_typical(needs),
        noun=TOP_RUN,
    )


def top_count(top: float, runs: int) -> int:
    """How many of these runs are the `top` share, rounded up and before any ties."""
    return math.ceil(top * runs * (1 - 1e-12))  # in floats, 0.07 * 100 is just over 7


def _typical(generations: Ints) -> float:
    return float(np.median(generations)) + 1 if len(generations) else 1.0

"""What matters to a goal: which past runs it wants, and where a stop would have lost one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from stopgen._curves.past_run import WORST, History, PastRun
from stopgen._statistics.types import Bools, Floats, Ints

# The default tolerance, as a share of the distance from the median result to the best.
_TOLERANCE_SHARE = 0.02

# The change test looks for losses at this many times their stated odds, and fires when the audit
# runs are this much likelier under that change. Three losses close together are enough.
_ODDS_RATIO, _ALARM_RATIO = 10, 100


@dataclass(frozen=True, eq=False)
class WantedRuns:
    """The runs of a `History` that must not be lost, and where a stop would have lost them.

    Attributes:
        is_wanted: For each run, whether it is one of them.
        known_from: For each run, the number of the mark from which it was known to be wanted.
        pending: For each run and mark, whether a stop there would have been a loss.
        shown_at: For each run and mark, the number of the mark at which that became known.
        target: The error that a wanted run reaches.
        tolerance: How far short of its result a run may be stopped at no loss.
        needs: The generations that each wanted run needed.
        noun: What a wanted run is called.
        plateau: The error that most of them end on, if there is one.
        beyond: Those that beat it, if any did. They have an ε of their own.
    """

    is_wanted: Bools
    known_from: Ints
    pending: Bools
    shown_at: Ints
    target: float
    tolerance: float
    needs: Ints
    noun: str
    plateau: float | None = None
    beyond: "WantedRuns | None" = None

    @property
    def count(self) -> int:
        return len(self.needs)


class WhatMatters(Protocol):
    """The first part of a goal. If it `has_target`, that is successes, and else final fitness."""

    has_target: ClassVar[bool]

    def aim(self) -> str:
        """What is protected, for a title. It is empty for successes, which go without saying."""

    def wanted(self, history: History) -> WantedRuns: ...


class Successes:
    """Wants every success. The worst fitness that one had stands in for the target."""

    has_target: ClassVar[bool] = True

    def aim(self) -> str:
        return ""

    def wanted(self, history: History) -> WantedRuns:
        solved, ended_by = history.solved, history.going.sum(axis=1)
        return WantedRuns(
            is_wanted=solved,
            known_from=ended_by,
            pending=history.going & solved[:, None],
            shown_at=np.broadcast_to(ended_by[:, None], history.going.shape),
            target=float(history.errors[solved, -1].max(initial=-WORST)),
            tolerance=0.0,
            needs=history.ends[solved],
            noun="success",
        )


@dataclass(frozen=True)
class BestResults:
    """Wants the runs that end among the `top` share, to within a tolerance of their results."""

    top: float
    given_tolerance: float | None
    has_target: ClassVar[bool] = False

    def aim(self) -> str:
        return "every result" if self.top == 1 else f"the best {100 * self.top:g}% of results"

    def tolerance(self, history: History) -> float:
        """The user's, or one from the better half of the results, which has no wild failures."""
        if self.given_tolerance is not None:
            return self.given_tolerance
        finals = history.errors[history.whole, -1]
        finals = finals[np.abs(finals) < WORST]
        spread = np.median(finals) - finals.min() if len(finals) else 0.0
        return float(f"{_TOLERANCE_SHARE * spread:.1g}")

    def wanted(self, history: History) -> WantedRuns:
        finals, tolerance = history.errors[:, -1], self.tolerance(history)
        best = TopRuns.of(finals, self.top, tolerance)
        wanted = _reaching(history, best.matter, tolerance, "top run")
        if best.beyond.any():
            beyond = _reaching(history, best.beyond, tolerance, "plateau-beating run")
            wanted = replace(wanted, beyond=beyond)
        return replace(wanted, plateau=best.plateau)


def _reaching(history: History, is_wanted: Bools, tolerance: float, noun: str) -> WantedRuns:
    """These runs, which are the best so many, each until it is within tolerance of its result."""
    errors, finals = history.errors, history.errors[:, -1]
    bar = finals[is_wanted].max(initial=-WORST)
    known_from = (errors <= bar).argmax(axis=1)
    pending = is_wanted[:, None] & (errors > finals[:, None] + tolerance)
    improved_at = (errors[:, None, :] < (errors - tolerance)[:, :, None]).argmax(axis=2)
    return WantedRuns(
        is_wanted=is_wanted,
        known_from=known_from,
        pending=pending,
        shown_at=np.maximum(improved_at, known_from[:, None]),
        target=float(bar),
        tolerance=tolerance,
        needs=history.marks[pending[is_wanted].sum(axis=1)],
        noun=noun,
    )


class TopRuns(NamedTuple):
    """Whom ε protects without a target. Stops, summaries and replays all go by this.

    Attributes:
        matter: For each run, whether it ends among the `top` share, or level with the last of them.
        plateau: The error that most of those end on, to within the tolerance, if there is one.
        beyond: For each run, whether it beats the plateau by more than the tolerance.
    """

    matter: Bools
    plateau: float | None
    beyond: Bools

    @classmethod
    def of(cls, finals: Floats, top: float, tolerance: float) -> "TopRuns":
        """From each run's final error."""
        ranked = np.sort(finals)
        bar = ranked[: top_count(top, len(finals))].max(initial=-np.inf)
        matter, near = finals <= bar, ranked[ranked <= bar + tolerance]
        if len(near) > 1:
            middle = near[len(near) // 2]  # a result that most of them share is also their median
            beyond = finals < middle - tolerance
            if (~beyond & (finals <= middle + tolerance)).sum() > len(near) / 2:
                return cls(matter, float(middle), beyond)
        return cls(matter, None, np.zeros_like(matter))

    @property
    def groups(self) -> list[Bools]:
        """Each is promised ε by itself, so the share lost is the larger of theirs."""
        return [group for group in (self.beyond, self.matter) if group.any()]


def top_count(top: float, runs: int) -> int:
    """How many of these runs are the `top` share, rounded up and before any ties."""
    return math.ceil(top * runs * (1 - 1e-12))  # in floats, 0.07 * 100 is just over 7


class Examples(NamedTuple):
    """The runs that a rule learns from. If the problem `has_changed`, earlier ones are left out."""

    history: History
    wanted: WantedRuns
    has_changed: bool = False

    @classmethod
    def of(cls, runs: Sequence[PastRun], horizon: int, matters: WhatMatters) -> "Examples":
        history = History.of(runs, horizon)
        return cls(history, matters.wanted(history))


def latest_change(runs: Sequence[PastRun], history: History, wanted: WantedRuns) -> int:
    """The index of the run from which audit runs last lost far more than their rules stated, or 0.

    This is Page's cumulative sum test (Biometrika 41, 1954).
    """
    change = start = 0
    evidence = 0.0
    for place, run in enumerate(runs[: len(history.ends)]):
        if (risk := run.audit_risk) is None:
            continue
        mark = history.marks.searchsorted(run.proposed_stop or 0, "right") - 1
        is_loss = run.proposed_stop is not None and bool(wanted.pending[place, mark])
        if evidence <= 0:
            start, evidence = place, 0.0
        evidence += is_loss * math.log(_ODDS_RATIO) - math.log1p((_ODDS_RATIO - 1) * risk)
        if evidence > math.log(_ALARM_RATIO):
            change, evidence = start, 0.0
    return change

"""What stops would have done to full-length runs without a target."""

import math
from collections.abc import Iterator
from dataclasses import astuple, dataclass

import numpy as np

from stopgen._analysis import recordings
from stopgen._analysis.playback import Recording, record_under, totals_of
from stopgen._analysis.tables import Result, Table
from stopgen._criteria.criterion import StoppingCriterion
from stopgen._criteria.goals.best import Best
from stopgen._criteria.goals.own_rule import Applied
from stopgen._criteria.orders import Orders
from stopgen._criteria.stagnation import Stagnation
from stopgen._criteria.terms import Terms
from stopgen._curves.curve import SIGN, Curve, Direction
from stopgen._curves.past_run import History, PastRun
from stopgen._curves.stakes import top_count
from stopgen._runs.record import RunRecord
from stopgen._runs.run_set import RunSet
from stopgen._statistics.types import Floats
from stopgen._text import plural
from stopgen._units import Length, Unit


@dataclass(frozen=True)
class BestPlaythrough:
    """One pass over the runs. `share_lost` is of the runs that matter, and `best` is of all."""

    generations: Length
    share_saved: float
    share_lost: float
    best: float


@dataclass(frozen=True, kw_only=True)
class BestReplay(Result):
    """What `replay` finds for runs without a target.

    Attributes:
        name, runs, direction, criterion: What was played, and under which terms.
        runs_that_matter: Those that ended among the best `criterion.top`, ties included.
        tolerance: One of them is lost if it is stopped more than this short of its final fitness.
        full: The runs as they were.
        in_order, shuffled_mean, shuffled_worst: Under the curve method. The last has the worst of
            each figure, which may come from different shuffles.
        stagnation: With every run stopped once it has stalled for `patience`.
        unit: What that and each pass's `generations` count.
        warnings: What to know before quoting these figures.
    """

    name: str
    criterion: StoppingCriterion
    direction: Direction
    runs: int
    runs_that_matter: int
    tolerance: float
    full: BestPlaythrough
    in_order: BestPlaythrough
    shuffles: int
    shuffled_mean: BestPlaythrough | None
    shuffled_worst: BestPlaythrough | None
    patience: float | None
    stagnation: BestPlaythrough | None
    warnings: tuple[str, ...]
    unit: Unit = Unit.GENERATIONS

    def _title(self) -> str:
        runs = plural(self.runs, "run")
        return f"Replay of {self.name}: {runs}, horizon {self.unit.brief(self.criterion.horizon)}"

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
        if self.criterion.tolerance is None:
            note += " That tolerance comes from the spread of the results: set it with --tolerance."
        yield Table(
            f"Keeping {Best(self.criterion).aim()}",
            ["", self.unit.title(), "Saved", "Lost", "Best result"],
            [[label, *astuple(each)] for label, each in passes.items() if each],
            note + " A patience promises no ε." * bool(self.patience),
        )


@dataclass(frozen=True)
class _Scorer:
    """Sets records against the whole curves that they were played from."""

    sign: float
    generations: int
    bar: float  # the worst final error of a run that matters
    tolerance: float
    unit: Unit

    def score(self, records: list[RunRecord]) -> BestPlaythrough:
        finals = np.array([_error(record.curve, self.sign) for record in records])
        reached = np.array([_error(r.curve, self.sign, r.generation) for r in records])
        lost = (reached > finals + self.tolerance)[finals <= self.bar]
        spent, _ = totals_of(records, self.unit)
        best = self.sign * float(reached.min())
        return BestPlaythrough(spent, 1 - spent / self.generations, float(lost.mean()), best)

    def mean_and_worst(self, passes: list[BestPlaythrough]) -> list[BestPlaythrough]:
        figures = np.array([*map(astuple, passes)])
        badness = np.array([1, -1, 1, self.sign])
        worst = badness * (badness * figures).max(axis=0)
        mean = figures.mean(axis=0).clip(figures.min(axis=0), figures.max(axis=0))  # for rounding
        return [BestPlaythrough(*each.tolist()) for each in (mean, worst)]


def best_replay(
    runs: RunSet, criterion: StoppingCriterion, rule: Stagnation | None, seed: int
) -> BestReplay:
    """Play the runs to the curve method, and to the rule if there is one."""
    everything, played, warnings = recordings.recordings_of(runs, criterion.horizon, rule)
    if (lack := recordings.lack_of_curves(played, runs)) or runs.direction is None:
        raise ValueError(f"a replay without a target needs fitness curves, but {lack}")
    if len(played) < len(everything):
        warnings.append(f"Only the first {len(played):,} runs were played.")
    goal, sign, horizon = Best(criterion), SIGN[runs.direction], criterion.horizon
    finals = np.sort([_error(run.curve, sign) for run in played])
    bar = float(finals[top_count(criterion.top, len(finals)) - 1])
    past = [PastRun(run.curve, run.end, run.solved, True) for run in played if run.curve]
    tolerance = goal.tolerance(History.of(past, horizon))
    spent = sum(runs.unit.cost_of(run.end) for run in played)
    scorer = _Scorer(sign, spent, bar, tolerance, runs.unit)

    in_order, *shuffled = map(scorer.score, recordings.campaigns_of(goal, played, seed))
    mean, worst = scorer.mean_and_worst(shuffled) if shuffled else (None, None)
    warnings += recordings.thinning_warning(played, runs.unit) if rule else ()
    warnings += _tie_warning(finals, bar, criterion.top)
    return BestReplay(
        name=runs.name,
        criterion=criterion,
        direction=runs.direction,
        runs=len(played),
        runs_that_matter=int((finals <= bar).sum()),
        tolerance=tolerance,
        full=BestPlaythrough(scorer.generations, 0.0, 0.0, sign * float(finals[0])),
        in_order=in_order,
        shuffles=len(shuffled),
        shuffled_mean=mean,
        shuffled_worst=worst,
        patience=rule.patience if rule else None,
        stagnation=scorer.score(_stopped_by(rule, played, criterion)) if rule else None,
        warnings=tuple(warnings),
        unit=runs.unit,
    )


def _tie_warning(finals: Floats, bar: float, top: float) -> Iterator[str]:
    """If a plateau makes the share lost a poor guide to the runs that escaped it."""
    better, wanted = int((finals < bar).sum()), int((finals <= bar).sum())
    if better and wanted > 2 * top_count(top, len(finals)):
        share = math.floor(1e4 * better / len(finals)) / 1e4
        yield (
            f"Ties make {wanted:,} of {len(finals):,} runs matter, so the share lost among the "
            f"{better:,} that did better may be far higher. To score those, use --top {share:g}."
        )


def _stopped_by(rule: Stagnation, runs: list[Recording], terms: Terms) -> list[RunRecord]:
    return [record_under(Orders(terms.horizon, "", Applied(rule)), run, terms) for run in runs]


def _error(curve: Curve | None, sign: float, generation: int | None = None) -> float:
    """At a generation, or at the end. With no fitness yet, it is the worst that there is."""
    if curve is None:
        return math.inf
    best = float(curve.best[-1]) if generation is None else curve.best_at(generation)
    return math.inf if math.isnan(best) else sign * best

"""The runs that stops and caps have not biased, and their fitness at any generation."""

from dataclasses import dataclass

import numpy as np

from stopgen._curves.curve import SIGN, Curve
from stopgen._errors import NotEnoughDataError
from stopgen._runs.columns import Columns
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._statistics.types import Floats, Ints
from stopgen._text import plural

_FEWEST_RUNS, _MOST_RUNS = 5, 2_000

# If more than this share of a log's runs end early, their fitness probably had a part in it.
_MOST_UNEXPLAINED = 0.1


def left_alone(runs: RunSet) -> Columns:
    """The runs that were bound for the horizon from their start, which makes them a fair sample."""
    columns = runs.columns.take(slice(runs.columns.rows_before_any_in_flight()))
    had_rule = ~np.isnan(columns.numbers("audit_rate")) & np.isnan(columns.numbers("proposed_cap"))
    uncapped = np.fmin(columns.cap, columns.numbers("budget")) >= runs.horizon
    return columns.take(uncapped & (~had_rule | (columns.numbers("audit") == 1)))


@dataclass(frozen=True, eq=False)
class FairSample:
    """Whole runs without a target. An error is a fitness times `sign`, so lower is better.

    `curves` is None if some runs have only their final fitness.
    """

    sign: float
    finals: Floats
    curves: list[Curve | None] | None
    warnings: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.finals)

    def errors_at(self, generations: Ints) -> Floats:
        """A row for each run. It is infinite before the run's first fitness."""
        if self.curves is None:
            return np.repeat(self.finals[:, None], len(generations), axis=1)
        errors = np.full((len(self), len(generations)), np.inf)
        for row, curve in enumerate(self.curves):
            if curve is not None:
                so_far = np.fmin.accumulate(np.append(np.inf, self.sign * curve.best))
                errors[row] = so_far[curve.generations.searchsorted(generations, "right")]
        return errors

    def last_gains(self, tolerance: float) -> Ints:
        """The generation at which each run with a curve came within `tolerance` of its result."""
        gains = [
            curve.generations[(self.sign * curve.best <= final + tolerance).argmax()]
            for curve, final in zip(self.curves or (), self.finals, strict=False)
            if curve is not None
        ]
        return np.array(gains, dtype=np.int64)


def fair_sample(runs: RunSet) -> FairSample:
    """The runs whose results can stand for those of new runs, with what their reader must know."""
    unexplained = _ended_early_unexplained(runs)
    columns = left_alone(runs)
    is_whole = columns.ended_as(Outcome.SOLVED, Outcome.GAVE_UP) & (columns.generation >= 0)
    is_whole |= columns.generation >= runs.horizon
    by_design = len(runs) - len(is_whole) - unexplained
    warnings = []
    if by_design:
        warnings.append(
            f"Left out: {plural(by_design, 'run')} that a cap or a stop could end, or that waited "
            "on one in flight. Even those that ran on would bias the figures."
        )
    if broken := unexplained + int((~is_whole).sum()):
        warnings.append(
            f"Left out as unfinished: {plural(broken, 'run')}. If their fitness had a part in "
            "that, the figures are biased."
        )
    if is_whole.sum() > _MOST_RUNS:
        warnings.append(f"Only the first {_MOST_RUNS:,} whole runs were used.")
    columns = columns.take(np.flatnonzero(is_whole)[:_MOST_RUNS])
    if len(columns.outcome) < _FEWEST_RUNS or runs.direction is None:
        raise NotEnoughDataError(
            f"a plan without a target needs the fitness of {_FEWEST_RUNS} runs that were free to "
            f"reach the horizon ({runs.horizon}) and did, but {runs.name} has "
            f"{len(columns.outcome)}: make more with observe=True, or give a lower --horizon"
        )
    if early := int((columns.generation < runs.horizon).sum()):
        warnings.append(
            f"Solved or gave up before the horizon: {plural(early, 'run')}. Each is taken to gain "
            "nothing later, and still to cost its whole length."
        )
    sign, curves, best = SIGN[runs.direction], columns.curves(), columns.numbers("best")
    pairs = list(zip(curves, best, strict=True))
    finals = sign * np.array([curve.best[-1] if curve else value for curve, value in pairs])
    if unknown := int(np.isnan(finals).sum()):
        warnings.append(f"Counted as the worst, for lack of a fitness: {plural(unknown, 'run')}.")
    has_curves = any(curves) and all(curve or np.isnan(value) for curve, value in pairs)
    finals = np.where(np.isnan(finals), np.inf, finals)
    return FairSample(sign, finals, curves if has_curves else None, tuple(warnings))


def _ended_early_unexplained(runs: RunSet) -> int:
    """How many logs just end. Refuses many, as the runs that went on would be the lucky ones."""
    columns = runs.columns
    early = columns.ended_as(Outcome.CAPPED) & (columns.generation < runs.horizon)
    if "reason" in columns.optional:  # a campaign gave these their caps beforehand
        early &= np.array([not isinstance(text, str) for text in columns.optional["reason"]], bool)
    if early.sum() > _MOST_UNEXPLAINED * len(runs):
        raise ValueError(
            f"{early.sum():,} of {plural(len(runs), 'run')} ended before the horizon "
            f"({runs.horizon}), and the rest may be no fair sample: say --gave-up if their "
            f"results are final, or use --horizon {columns.generation[early].min()}"
        )
    return int(early.sum())

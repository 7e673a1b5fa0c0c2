"""Makes full-length runs ready for a replay, and plays them in their order and in shuffles."""

from collections.abc import Iterator

import numpy as np

from stopgen._analysis.common import criterion_for
from stopgen._analysis.playback import Recording, play, with_curve
from stopgen._criteria.goals import Goal
from stopgen._criteria.stagnation import Stagnation
from stopgen._runs.columns import Columns
from stopgen._runs.record import Outcome, RunRecord
from stopgen._runs.run_set import RunSet
from stopgen._summary.warnings import warnings_of
from stopgen._text import plural
from stopgen._units import Unit

_MOST_SHUFFLES, _MOST_SHUFFLED_RUNS = 20, 200_000

# Following a curve costs far more than applying a cap, so this many runs are played in all.
_MOST_CURVES = 4_000


def recordings_of(
    runs: RunSet, horizon: int, rule: Stagnation | None
) -> tuple[list[Recording], list[Recording], list[str]]:
    """All the finished runs, the first of them again with their curves, and the warnings."""
    columns, warnings = _full_length(runs), warnings_of(runs, criterion_for(runs))
    if unfinished := len(runs) - len(columns.outcome):
        warnings.append(f"Left out as unfinished: {plural(unfinished, 'run')}.")
    if runs.unit is not Unit.GENERATIONS:
        warnings.append(
            "Runs end here exactly at their cap or stop. Live ones finish their generation first, "
            "so they save and lose a little less."
        )
    ends, solved = columns.generation.tolist(), columns.ended_as(Outcome.SOLVED).tolist()
    bare, curves = [*map(Recording, ends, solved)], columns.take(slice(_MOST_CURVES)).curves()
    patience = runs.unit.checked("patience", rule.patience, minimum=1) if rule else None
    first = [
        with_curve(run, curve, horizon, patience) for run, curve in zip(bare, curves, strict=False)
    ]
    return bare, first, warnings


def campaigns_of(goal: Goal, runs: list[Recording], seed: int) -> Iterator[list[RunRecord]]:
    """The records of the runs in their order, then of each shuffle. One seed, one set of those."""
    rng = np.random.default_rng(seed)
    most_shuffled = _MOST_CURVES - len(runs) if goal.reads_curves else _MOST_SHUFFLED_RUNS
    yield play(goal, runs, rng.random())
    for _ in range(min(_MOST_SHUFFLES, most_shuffled // len(runs))):
        yield play(goal, [runs[row] for row in rng.permutation(len(runs))], rng.random())


def lack_of_curves(runs: list[Recording], source: RunSet) -> str | None:
    """What keeps a rule from following these runs."""
    if not any(source.columns.curves()):
        other = f", in a campaign of {source.unit.public}" * (source.unit is not Unit.GENERATIONS)
        return (
            f"these runs have none: use logs with a row for each generation, or report best={other}"
        )
    if lacking := sum(run.curve is None and run.end > 0 for run in runs):
        return f"the curve or its direction (--direction) is missing in {plural(lacking, 'run')}"
    return None


def thinning_warning(runs: list[Recording], unit: Unit) -> Iterator[str]:
    """If a patience cannot be played exactly."""
    if (longer := max(run.curve.resolution if run.curve else 1 for run in runs) - 1) > 0:
        yield (
            f"Thinned curves make a stall look up to {unit.span(longer)} longer, so the "
            "patience may save and lose less than this."
        )


def _full_length(runs: RunSet) -> Columns:
    columns = runs.columns
    need = f"replay needs runs that went to {'their success or ' * runs.has_target}the horizon"
    need += f" ({runs.unit.brief(runs.horizon)})"
    if stopped := int(columns.ended_as(Outcome.STOPPED).sum()):
        raise ValueError(
            f"{need}, but a rule stopped {plural(stopped, 'run')}: record runs with observe=True"
        )
    short = columns.ended_as(Outcome.CAPPED, Outcome.BUDGET, Outcome.HORIZON)
    short &= columns.generation < runs.horizon
    if short.any():
        raise ValueError(
            f"{need}, but {plural(int(short.sum()), 'run')} stopped sooner: use --horizon "
            f"{runs.unit.shown(columns.generation[short].min())}, or record runs with observe=True"
        )
    ended = columns.ended_as(Outcome.SOLVED, Outcome.GAVE_UP) | (columns.generation >= runs.horizon)
    ended &= columns.generation >= 0
    if not ended.any():
        raise ValueError(f"{runs.name} has no finished runs to replay")
    return columns.take(ended)

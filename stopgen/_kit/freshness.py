"""Notices a start from generation 0 with a population that has evolved already.

Counted as it stands, such a run succeeds too early and too cheaply, or one experiment becomes many
runs. An adapter may know that the population came with its fitness. Else only its values can tell,
and as a lucky random start may look the same, they never lead to more than a warning.
"""

import weakref

from stopgen._curves.curve import Curve, Direction
from stopgen._errors import warn
from stopgen._kit import core, starting
from stopgen._kit.core import Campaign, Run, RunRecord
from stopgen._kit.objectives import is_better

_WARNED: "weakref.WeakSet[Campaign]" = weakref.WeakSet()

# The id of each campaign's first run in this process, and its best fitness in generation 0.
_FIRST: "weakref.WeakKeyDictionary[Campaign, tuple[str, float]]" = weakref.WeakKeyDictionary()


def check_before_start(
    campaign: Campaign, run_id: starting.RunId | None, evaluated: bool | None, certain: bool
) -> bool:
    """Go by what the adapter knows of the population, and say whether that cast doubt on it."""
    earlier = starting.earlier_record(campaign, run_id)
    if earlier is None:
        if evaluated:
            _warn_of_a_new_run(campaign, "an evaluated population")
        return bool(evaluated)
    has_a_sign = core.is_second_start(campaign) if evaluated is None else evaluated
    if not (has_a_sign and earlier.generation) or core.is_final(earlier):
        return False
    if certain:
        raise ValueError(_ask_for_an_offset(earlier))
    _warn_of_a_restart(earlier)
    return True


def check_generation_0(
    campaign: Campaign, run: Run, best: float, median: float, direction: Direction | None
) -> None:
    """Go by the fitness, before it is reported."""
    earlier = core.at_its_end(run.record)
    if earlier.generation and earlier.curve is not None:
        if _has_evolved(median, earlier.curve, earlier.generation, direction):
            _warn_of_a_restart(earlier)
    elif best == best:  # NaN differs from itself
        first_id, first_best = _FIRST.setdefault(campaign, (run.id, best))
        if campaign not in _WARNED and is_better(median, first_best, direction):
            first = starting.earlier_record(campaign, first_id)
            if first is not None and _may_be_a_stage_before(median, first, direction):
                _warn_of_a_new_run(campaign, "a population that seems to have evolved")


def _has_evolved(median: float, earlier: Curve, reached: int, direction: Direction | None) -> bool:
    """Whether half the population beats all of the earlier start, or it is where that left off.

    Two random populations of 20 do the first about once in 5,000 times.
    """
    if is_better(median, earlier.best[0], direction):
        return True
    has_moved = reached > 1 and is_better(median, earlier.median[0], direction)
    return bool(has_moved and median == earlier.median[-1])


def _may_be_a_stage_before(median: float, first: RunRecord, direction: Direction | None) -> bool:
    """Whether it ended as a stage does, and this median is nearer to its end than to its start.

    Among a hundred small random populations, one often beats the first run's start by luck alone.
    """
    if first.outcome != "budget":
        return False
    if first.curve is None:
        return True
    return is_better(median, first.curve.median[0] / 2 + first.curve.median[-1] / 2, direction)


def _ask_for_an_offset(earlier: RunRecord) -> str:
    return (
        f"run {earlier.id!r} got to generation {earlier.generation}, and this call seems to carry "
        "it on: give the generation that it goes on from as offset=, or offset=0 if it starts again"
    )


def _warn_of_a_restart(earlier: RunRecord) -> None:
    warn(f"{_ask_for_an_offset(earlier)}. For now it is counted from generation 0")


def _warn_of_a_new_run(campaign: Campaign, origin: str) -> None:
    if campaign not in _WARNED:
        _WARNED.add(campaign)
        warn(
            f"a new run starts from {origin}, and the work behind that is not counted. Islands or "
            "stages of one experiment must be one run, or the success rate and the effort are "
            "wrong: report all islands together, and give each stage the same run_id and its "
            "offset. If this is a run of its own, say so with offset=0"
        )

"""Notices a start from generation 0 with a population that has evolved already.

Counted as it stands, such a run succeeds too early and too cheaply, or one experiment becomes many
runs. An adapter may know that the population came with its fitness. Else only its values can tell.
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
    campaign: Campaign, run_id: starting.RunId | None, evaluated: bool | None
) -> None:
    """Go by what the adapter knows of the population."""
    earlier = starting.earlier_record(campaign, run_id)
    if earlier is None:
        if evaluated:
            _warn_of_a_new_run(campaign, "an evaluated population")
    elif earlier.generation and not core.is_final(earlier):
        is_second_call = evaluated is None and core.is_second_start(campaign)
        if evaluated or is_second_call:
            raise _refusal(earlier)


def check_generation_0(
    campaign: Campaign, run: Run, best: float, median: float, direction: Direction | None
) -> None:
    """Go by the fitness, before it is reported. A refused run stays where it was."""
    earlier = core.at_its_end(run.record)
    if earlier.generation and earlier.curve is not None:
        if _has_evolved(median, earlier.curve, earlier.generation, direction):
            run.finish("interrupted", "carried on without an offset")
            raise _refusal(earlier)
    elif best == best:  # NaN differs from itself
        first_id, first_best = _FIRST.setdefault(campaign, (run.id, best))
        if campaign not in _WARNED and is_better(median, first_best, direction):
            first = starting.earlier_record(campaign, first_id)
            if first is not None and first.outcome == "budget":  # as each stage of a run ends
                _warn_of_a_new_run(campaign, "a population that seems to have evolved")


def _has_evolved(median: float, earlier: Curve, reached: int, direction: Direction | None) -> bool:
    """Whether half the population beats all of the earlier start, or it is where that left off.

    Two random populations of 20 do the first about once in 5,000 times.
    """
    if is_better(median, earlier.best[0], direction):
        return True
    has_moved = reached > 1 and is_better(median, earlier.median[0], direction)
    return bool(has_moved and median == earlier.median[-1])


def _refusal(earlier: RunRecord) -> ValueError:
    return ValueError(
        f"run {earlier.id!r} got to generation {earlier.generation}, and this call seems to carry "
        "it on: give the generation that it goes on from as offset=, or offset=0 if it starts again"
    )


def _warn_of_a_new_run(campaign: Campaign, origin: str) -> None:
    if campaign not in _WARNED:
        _WARNED.add(campaign)
        warn(
            f"a new run starts from {origin}, and the work behind that is not counted. Islands or "
            "stages of one experiment must be one run, or the success rate and the effort are "
            "wrong: report all islands together, and give each stage the same run_id and its "
            "offset. If this is a run of its own, say so with offset=0"
        )

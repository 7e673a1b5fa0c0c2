"""Starts or resumes a run, and refuses a start that would make one experiment into many runs.

Counted from generation 0, a population that has evolved already succeeds too early and too cheaply.
It is refused if it comes from another of the campaign's runs, or plainly carries on an unfinished
one. Where a lucky second try could look the same, it gets a warning.
"""

import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from stopgen import _checks
from stopgen._campaign.campaign import Campaign, RunId, coordinator_of
from stopgen._campaign.run import Run, state_of
from stopgen._campaign.seed import CURRENT_SEED
from stopgen._campaign.starter import checked_id
from stopgen._curves.curve import Direction
from stopgen._errors import SetupMismatchError, warn
from stopgen._kit.lineage import LINEAGES, Stage
from stopgen._kit.target import is_better
from stopgen._runs.record import FINAL, RunRecord, as_reported, at_its_end, latest_outcome

Advice = Callable[[int], str]

_WARNED_OF_BUDGET: "weakref.WeakSet[Campaign]" = weakref.WeakSet()

_FEWEST_TO_TELL = 5  # a smaller population's median says too little about its past

_ONE_RUN = (
    "Islands or stages of one experiment are one run: step all islands together, and report them "
    "once a generation, as in `monitor.report(generation, evaluated, population=everyone)` with "
    "stopgen_deap.Monitor, or with a stopgen.Tracker"
)


class NoOffset(int):
    """A default of 0 that can be told from a 0 that the user gave."""


def checked_campaign(campaign: object) -> Campaign:
    if not isinstance(campaign, Campaign):
        raise TypeError(f"campaign must be a stopgen.Campaign, got {campaign!r}")
    return campaign


def checked_offset(offset: object, run_id: RunId | None) -> int:
    if offset is None or isinstance(offset, NoOffset):
        return NoOffset()
    result = _checks.generation("offset", offset)
    if result and run_id is None and CURRENT_SEED.get() is None:
        raise ValueError("offset resumes a run, so give its run_id too, or it would count twice")
    return result


def assigned_run_id(campaign: Campaign) -> str | None:
    """The id that run_campaign gives to a run started here without one."""
    seed = coordinator_of(campaign).current_seed
    return None if seed is None else seed.run_id


def earlier_record(campaign: Campaign, run_id: RunId | None) -> RunRecord | None:
    """The run that `campaign.start_run(run_id)` would resume.

    It may lack its curve, which for an old run would take a new read of the whole store.
    """
    run_id = assigned_run_id(campaign) if run_id is None else run_id
    record = None if run_id is None else coordinator_of(campaign).record(checked_id(run_id))
    return record and at_its_end(as_reported(record))


def record_so_far(run: Run) -> RunRecord:
    """The whole run. Before its first report that is the stored record, which is quicker to get."""
    state = state_of(run)
    return at_its_end(state.entry.record if state.generation < 0 else state.record)


def declare(campaign: Campaign, target: str | None, direction: Direction | None) -> None:
    """Tell the campaign both, or neither if it holds to another.

    Unless it reads curves or was given a direction, each of its runs may have one of its own.
    """
    inside = coordinator_of(campaign)
    if not inside.settings.goal.reads_curves and inside.declared_direction is None:
        direction = None
    is_opposed = direction is not None and campaign.direction not in (None, direction)
    if is_opposed and inside.snapshot().set_up.get("target") in (None, target):
        better = "higher" if direction == "max" else "lower"
        raise SetupMismatchError(
            f"the campaign's direction is {campaign.direction!r}, but for this optimiser a "
            f"{better} fitness is better: use a new campaign, with direction={direction!r} or "
            "none, as the adapter supplies it"
        )
    if target is not None:
        campaign.declare_target(target)
    if direction is not None and inside.declared_direction is None:
        campaign.declare_direction(direction)


def own_limit(
    campaign: Campaign, offset: int, budget: int | None, advice: Advice | None
) -> int | None:
    """The last generation that the budget allows, if that may come before the horizon."""
    if budget is None:
        return None
    last = offset + _checks.whole("budget", budget)
    if campaign.unit != "generations":  # only the run can show which comes first
        return last if last <= _checks.MAX_GENERATION else None
    if last >= campaign.horizon:
        return None
    if advice is not None:
        _warn_of_a_short_budget(campaign, last, advice(campaign.horizon - offset))
    return last


def review_budget(campaign: Campaign, run: Run, offset: int, advice: Advice | None) -> None:
    """Warn if a limit on generations has ended a run that counts evaluations or seconds."""
    if campaign.unit == "generations" or advice is None:
        return
    record = at_its_end(run.record)
    if record.outcome == "budget" and (spent := getattr(record, campaign.unit)):
        reached = record.generation or 0
        ample = math.ceil(2 * (reached + 1) * campaign.horizon / spent)
        _warn_of_a_short_budget(campaign, reached, f"more, such as {advice(ample - offset)}")


def _warn_of_a_short_budget(campaign: Campaign, last: int, remedy: str) -> None:
    if campaign not in _WARNED_OF_BUDGET:
        _WARNED_OF_BUDGET.add(campaign)
        settings = coordinator_of(campaign).settings
        warn(
            f"this run can only reach generation {last}, short of the horizon "
            f"({settings.unit.brief(settings.criterion.horizon)}), and is censored there: to reach "
            f"the horizon, use {remedy}"
        )


def check_before_start(
    campaign: Campaign, run_id: RunId | None, evaluated: bool | None, certain: bool
) -> bool:
    """Go by what the adapter knows of the population, and say whether that cast doubt on it."""
    earlier = earlier_record(campaign, run_id)
    if earlier is None:
        return False
    if evaluated is None:  # go by whether run_campaign's function has started this seed before
        seed = coordinator_of(campaign).current_seed
        evaluated = seed is not None and seed.state is not None
    if not (evaluated and earlier.generation) or latest_outcome(earlier) in FINAL:
        return False
    if certain:
        raise ValueError(f"{_ask_for_an_offset(earlier)}. {_ONE_RUN}")
    _warn_of_a_restart(earlier)
    return True


def check_generation_0(
    campaign: Campaign,
    run: Run,
    stage: Stage,
    individuals: Sequence[Any],
    median: float,
    direction: Direction | None,
) -> None:
    """Go by the initial population, before it is reported."""
    earlier, lineage = record_so_far(run), LINEAGES.get(campaign)
    if lineage and (parent := lineage.parent_of(stage, individuals, median, direction)):
        if parent.run_id == run.id:
            raise ValueError(f"{_ask_for_an_offset(earlier)}. {_ONE_RUN}")
        raise ValueError(
            f"this population has evolved already, in run {parent.run_id!r}, so one experiment "
            f"would count as many runs. {_ONE_RUN}. A stage can also go on with that run's run_id "
            "and its offset. If the runs so far were such parts, take a new campaign. If this is "
            "a run of its own, say so with offset=0"
        )
    if stage.start.total() < _FEWEST_TO_TELL:
        return
    if _has_evolved(median, earlier, direction):
        _warn_of_a_restart(earlier)
    elif lineage and (first := lineage.first):
        # A strategy such as CMA-ES samples each population anew, so only its fitness can tell.
        is_ahead = is_better(median, first.best, direction)
        if is_ahead and _may_go_on_from(earlier_record(campaign, first.run_id), median, direction):
            lineage.first = None
            warn(
                f"this run seems to have evolved already, as it starts where run {first.run_id!r} "
                f"ended. {_ONE_RUN}. If this is a run of its own, say so with offset=0"
            )


def _may_go_on_from(record: RunRecord | None, median: float, direction: Direction | None) -> bool:
    """Whether a run ended as a stage does, and this median is nearer to its end than to its start.

    Luck can do that too, now and then, so it is no ground for a refusal.
    """
    if record is None or record.outcome != "budget" or record.curve is None:
        return False
    return is_better(median, record.curve.median[0] / 2 + record.curve.median[-1] / 2, direction)


def _has_evolved(median: float, record: RunRecord, direction: Direction | None) -> bool:
    """Whether half the population beats all of the earlier start, or it is where that left off.

    Two random populations of 20 do the first about once in 5,000 times.
    """
    if not (reached := record.generation) or (earlier := record.curve) is None:
        return False
    if is_better(median, earlier.best[0], direction):
        return True
    has_moved = reached > 1 and is_better(median, earlier.median[0], direction)
    return bool(has_moved and median == earlier.median[-1])


def _ask_for_an_offset(earlier: RunRecord) -> str:
    return (
        f"run {earlier.id!r} got to generation {earlier.generation}, and this call seems to carry "
        "it on: give the generation that it goes on from as offset=, or offset=0 if it starts again"
    )


def _warn_of_a_restart(earlier: RunRecord) -> None:
    warn(f"{_ask_for_an_offset(earlier)}. For now it is counted from generation 0")

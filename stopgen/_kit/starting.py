"""Starts or resumes a run, and refuses a start that would count one twice."""

import math
import weakref
from collections.abc import Callable

from stopgen import _checks
from stopgen._curves.curve import Direction
from stopgen._errors import SetupMismatchError, warn
from stopgen._kit import core
from stopgen._kit.core import Campaign, Run, RunRecord

RunId = str | int
Advice = Callable[[int], str]

_WARNED: "weakref.WeakSet[Campaign]" = weakref.WeakSet()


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
    if result and run_id is None and not core.is_inside_run_campaign():
        raise ValueError("offset resumes a run, so give its run_id too, or it would count twice")
    return result


def earlier_record(campaign: Campaign, run_id: RunId | None) -> RunRecord | None:
    """The run that `campaign.start_run(run_id)` would resume."""
    run_id = core.assigned_run_id(campaign) if run_id is None else run_id
    record = None if run_id is None else core.record_without_curve(campaign, run_id)
    return record and core.at_its_end(record)


def declare(campaign: Campaign, target: str | None, direction: Direction | None) -> None:
    """Tell the campaign both, or neither if it holds to another.

    Unless it reads curves or was given a direction, each of its runs may have one of its own.
    """
    if not core.reads_curves(campaign) and core.declared_direction(campaign) is None:
        direction = None
    is_opposed = direction is not None and campaign.direction not in (None, direction)
    if is_opposed and core.declared_target(campaign) in (None, target):
        better = "higher" if direction == "max" else "lower"
        raise SetupMismatchError(
            f"the campaign's direction is {campaign.direction!r}, but for this optimiser a "
            f"{better} fitness is better: use a new campaign, with direction={direction!r} or "
            "none, as the adapter supplies it"
        )
    if target is not None:
        campaign.declare_target(target)
    if direction is not None and core.declared_direction(campaign) is None:
        campaign.declare_direction(direction)


def start_run(
    campaign: Campaign,
    target: str | None,
    direction: Direction | None,
    run_id: RunId | None,
    offset: int,
    budget: int | None,
    advice: Advice | None,
) -> Run:
    if run_id is not None:
        core.checked_id(run_id)  # refuses a bad id before the target is stored
    last = None if budget is None else offset + _checks.whole("budget", budget)
    if campaign.unit != "generations":  # only the run can show which comes first
        is_a_limit = last is not None and last <= _checks.MAX_GENERATION
    elif is_a_limit := last is not None and last < campaign.horizon:
        _warn_of_a_short_budget(
            campaign, last, None if advice is None else advice(campaign.horizon - offset)
        )
    declare(campaign, target, direction)
    return campaign.start_run(run_id, budget=last if is_a_limit else None)


def review_budget(campaign: Campaign, run: Run, offset: int, advice: Advice | None) -> None:
    """Warn if a limit on generations has ended a run that counts evaluations or seconds."""
    if campaign.unit == "generations" or advice is None:
        return
    record = core.at_its_end(run.record)
    if record.outcome == "budget" and (spent := getattr(record, campaign.unit)):
        reached = record.generation or 0
        ample = math.ceil(2 * (reached + 1) * campaign.horizon / spent)
        _warn_of_a_short_budget(campaign, reached, f"more, such as {advice(ample - offset)}")


def _warn_of_a_short_budget(campaign: Campaign, last: int | None, remedy: str | None) -> None:
    if remedy is not None and campaign not in _WARNED:
        _WARNED.add(campaign)
        warn(
            f"this run can only reach generation {last}, short of the horizon "
            f"({core.horizon_in_words(campaign)}), and is censored there: to reach the horizon, "
            f"use {remedy}"
        )

"""Tells a campaign how many runs are to come, so that its stops can begin early."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._persistence.totals import Totals
from stopgen._running.limits import Limits
from stopgen._runs.record import Outcome

# A new plan costs a refit and an entry in the store, so one stands while the runs to come are
# within this share of it.
_SLACK = 0.2


@contextmanager
def plan_from_budget(
    campaign: Campaign, limits: Limits, most_runs: float
) -> Iterator[Callable[[], None]]:
    """Yields a function that brings the estimate up to date. Leaving withdraws the estimate.

    No run spends more of ε than has been earned, so a wrong plan costs only savings. A plan of the
    user's own stands, unless the campaign has got past it.
    """
    coordinator = coordinator_of(campaign)
    given = coordinator.settings.planned_runs
    if not (limits.is_only_a_budget and coordinator.settings.goal.reads_curves) or (
        given and given > coordinator.snapshot().totals.outcomes.total()
    ):
        yield lambda: None
        return

    def update() -> None:
        totals, planned = coordinator.snapshot().totals, coordinator.settings.planned_runs
        if (estimate := _affordable_runs(totals, limits)) is not None:
            started = totals.outcomes.total()
            estimate = max(math.ceil(min(estimate, most_runs)), started + 1)
            if planned is None or abs(estimate - planned) > _SLACK * (estimate - started):
                coordinator.plan(estimate)

    try:
        yield update
    finally:
        if coordinator.settings.planned_runs != given:
            coordinator.plan(given)


def _affordable_runs(totals: Totals, limits: Limits) -> float | None:
    """How many the budget buys in all, at the cost so far. Those in flight count as half done."""
    started, running = totals.outcomes.total(), totals.outcomes[Outcome.RUNNING]
    share = limits.share_spent(totals)
    return (started - running / 2) / share if share > 0 and started > running else None
